//! The registry as a source: following the database into the catalog, and writing to it in turn.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use semver::Version;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Catalog, Edit, Entry, Listing, Snapshot, Source, blocking};
use crate::error::{Code, Result};
use crate::store::registration::{Registration, Release};
use crate::store::{Blob, Record, Store, Update, Write};

/// How often the database is asked for changes. A replica must see another's within a second, even if a hint is lost.
const POLL: Duration = Duration::from_millis(400);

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
        let (updates, revision) = self.store.updates_since(snapshot.revision).await?;
        if updates.is_empty() {
            return Ok(());
        }
        let mut arrivals = self.arrivals(&snapshot, &updates).await?;
        let catalog = self.catalog.clone();
        // The lock goes along, so that it is held to the end even if this future is dropped.
        blocking(move || {
            let _following = following;
            catalog.edit(|edit| {
                edit.next.revision = revision;
                updates.into_iter().for_each(|update| apply(edit, update, &mut arrivals));
            })
        })
        .await
    }

    /// The versions that `updates` put into service and `snapshot` lacks, by release key.
    async fn arrivals(&self, snapshot: &Snapshot, updates: &[Update]) -> Result<HashMap<String, Arc<Entry>>> {
        let mut wanted = Vec::new();
        for update in updates {
            let Update::Registration(registration) = update else { continue };
            let versions = registration.current_versions().into_iter().flatten();
            let lacking = versions.filter(|version| held(snapshot, &registration.name, version).is_none());
            wanted.extend(lacking.map(|version| (registration.name.as_str(), version)));
        }
        if self.store.is_shared() {
            self.adopt_embeddings(snapshot, &wanted).await?;
        }
        let keys: Vec<_> = wanted.iter().map(|(name, version)| Release::key_for(name, version)).collect();
        let releases = self.store.get_many::<Release>(&keys).await?.into_iter();
        let found: HashMap<_, _> = releases.map(|it| (it.key(), Arc::new(Entry::new(it.skill, it.code)))).collect();
        match keys.iter().find(|key| !found.contains_key(*key)) {
            Some(key) => Err(Code::StorageUnavailable.error(format!("the database is damaged: {key} is missing"))),
            None => Ok(found),
        }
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

fn held(snapshot: &Snapshot, name: &str, version: &Version) -> Option<Arc<Entry>> {
    snapshot.registered(name)?.entries().find(|entry| entry.skill.version == *version).cloned()
}

fn apply(edit: &mut Edit, update: Update, arrivals: &mut HashMap<String, Arc<Entry>>) {
    match update {
        Update::Registration(registration) => {
            let name = registration.name.clone();
            let listing = Listing::registered(registration, |version| {
                held(&edit.next, &name, version).or_else(|| arrivals.remove(&Release::key_for(&name, version)))
            });
            edit.put(listing);
        }
        Update::Token(token) => drop(edit.next.tokens.insert(token.hash.clone(), token)),
        Update::LocalGrant(grant) => drop(edit.next.local_grants.insert(grant.key(), grant.grants)),
        Update::ToolDefinition(definition) => edit.define(Arc::new(definition)),
        Update::Rules(rules) => edit.next.applied_rules = rules.map(Arc::new),
        Update::Lesson(_, Some(lesson)) => edit.learn(Arc::new(lesson)),
        Update::Lesson(id, None) => edit.forget(id),
    }
}

impl Listing {
    /// A registered skill, with the entries that `find` has for its current versions.
    pub fn registered(registration: Registration, mut find: impl FnMut(&Version) -> Option<Arc<Entry>>) -> Self {
        let [stable, candidate] = registration.current_versions().map(|version| find(version?));
        Self { name: registration.name.clone(), source: Source::Registry(Box::new(registration)), stable, candidate }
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
