//! The registry as a source: following the database into the catalog, and writing to it in turn.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use semver::Version;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Catalog, Edit, Entry, Listing, Snapshot, blocking};
use crate::error::{Code, Result};
use crate::store::registration::{Registration, Release};
use crate::store::{Blob, Record, Store, Update, Updates, Write};

/// How often the database is asked for changes. A replica must see another's within a second, even if a hint is lost.
const POLL: Duration = Duration::from_millis(400);

/// Skills read from the database at once, which bounds what a start holds beside the catalog.
const BATCH: usize = 2000;

/// One process's copy of the registry. Clones share it.
#[derive(Clone)]
pub struct Replica {
    pub store: Store,
    pub catalog: Arc<Catalog>,
    following: Arc<Mutex<()>>,
    /// Writers of this process queue here rather than each holding a connection.
    writing: Arc<Mutex<()>>,
}

/// The turn to write. Nothing in the registry changes while it is held, so what is checked against `snapshot` still holds
/// at the commit. Dropping it undoes the writes.
pub struct Turn {
    pub snapshot: Arc<Snapshot>,
    write: Write,
    replica: Replica,
    _queue: OwnedMutexGuard<()>,
}

impl Replica {
    pub fn new(store: Store, catalog: Arc<Catalog>) -> Self {
        Self { store, catalog, following: Arc::default(), writing: Arc::default() }
    }

    pub async fn turn(&self) -> Result<Turn> {
        let queue = self.writing.clone().lock_owned().await;
        let write = self.store.write().await?;
        self.catch_up().await?;
        Ok(Turn { snapshot: self.catalog.snapshot(), write, replica: self.clone(), _queue: queue })
    }

    /// Follows other processes' changes until the store is closed. While the database is away, the last snapshot serves.
    pub async fn follow(self) {
        let mut commits = self.store.commits();
        let mut away = false;
        loop {
            let _ = tokio::time::timeout(POLL, commits.next()).await;
            let outcome = self.catch_up().await;
            match &outcome {
                Err(_) if self.store.is_closed() => return,
                Err(error) if !away => tracing::warn!("routing from the last snapshot, since {error}"),
                Ok(()) if away => tracing::info!("following the database again"),
                _ => {}
            }
            away = outcome.is_err();
        }
    }

    /// Brings the catalog to the database's revision.
    pub async fn catch_up(&self) -> Result<()> {
        let following = self.following.clone().lock_owned().await;
        let snapshot = self.catalog.snapshot();
        let lessons = || snapshot.stored_lessons().map(|lesson| lesson.id).collect();
        let Updates { revision, mut registrations, others } =
            self.store.updates_since(snapshot.revision, lessons).await?;
        if revision == snapshot.revision {
            return Ok(());
        }
        let mut listings = Vec::with_capacity(registrations.len());
        while !registrations.is_empty() {
            let batch = registrations.split_off(registrations.len().saturating_sub(BATCH));
            listings.extend(self.listings(&snapshot, batch).await?);
        }
        drop(registrations);
        let catalog = self.catalog.clone();
        // The lock goes along, so that it is held to the end even if this future is dropped.
        blocking(move || {
            let _following = following;
            catalog.edit(|edit| {
                edit.next.revision = revision;
                listings.into_iter().for_each(|listing| edit.put(listing));
                others.into_iter().for_each(|update| apply(edit, update));
            })
        })
        .await
    }

    /// Gives each registration its current versions: those that `snapshot` holds, and the others from the database.
    async fn listings(&self, snapshot: &Snapshot, registrations: Vec<Registration>) -> Result<Vec<Listing>> {
        let mut lacking = Vec::new();
        for registration @ Registration { name, .. } in &registrations {
            let versions = registration.current_versions().into_iter().flatten();
            lacking.extend(versions.filter(|it| snapshot.held(name, it).is_none()).map(|it| (name.as_str(), it)));
        }
        if self.store.is_shared() {
            self.adopt_embeddings(snapshot, &lacking).await?;
        }
        let keys: Vec<_> = lacking.iter().map(|(name, version)| Release::key_for(name, version)).collect();
        let releases = self.store.get_many::<Release>(&keys).await?.into_iter();
        let read: HashMap<_, _> = releases.map(|it| (it.key(), Arc::new(Entry::new(it.skill, it.code)))).collect();
        if let Some(key) = keys.iter().find(|key| !read.contains_key(*key)) {
            return Err(Code::StorageUnavailable.error(format!("the database is damaged: {key} is missing")));
        }
        let find = |name: &str, version: &Version| {
            snapshot.held(name, version).or_else(|| read.get(&Release::key_for(name, version))).cloned()
        };
        Ok(registrations.into_iter().map(|registration| Listing::registered(registration, find)).collect())
    }

    /// Takes the embeddings that another replica computed. One that cannot be used is simply computed again.
    async fn adopt_embeddings(&self, snapshot: &Snapshot, wanted: &[(&str, &Version)]) -> Result<()> {
        let engine = snapshot.index.engine();
        let blobs = wanted.iter().map(|(name, version)| Blob::embedding(name, version, engine.model_id()));
        let adopt = |bytes: Vec<u8>| {
            if let Err(error) = engine.import(&bytes) {
                tracing::warn!("a shared embedding is unusable: {error}");
            }
        };
        self.store.each_blob(&blobs.collect::<Vec<_>>(), adopt).await
    }
}

fn apply(edit: &mut Edit, update: Update) {
    match update {
        Update::Token(token) => drop(edit.next.tokens.insert(token.hash.clone(), token)),
        Update::LocalGrant(grant) => drop(edit.next.local_grants.insert(grant.key(), grant.grants)),
        Update::ToolDefinition(definition) => edit.define(Arc::new(definition)),
        Update::Rules(rules) => edit.next.applied_rules = rules.map(Arc::new),
        Update::Lesson(_, Some(lesson)) => edit.learn(Arc::new(lesson)),
        Update::Lesson(id, None) => edit.forget(id),
    }
}

impl Turn {
    /// Returns once the change is durable and this replica's snapshot has it.
    pub async fn commit(self) -> Result<Arc<Snapshot>> {
        self.write.commit().await?;
        self.replica.catch_up().await?;
        Ok(self.replica.catalog.snapshot())
    }
}

impl Deref for Turn {
    type Target = Write;

    fn deref(&self) -> &Write {
        &self.write
    }
}

impl DerefMut for Turn {
    fn deref_mut(&mut self) -> &mut Write {
        &mut self.write
    }
}
