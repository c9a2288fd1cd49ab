//! The warm parents: a bounded number, each kept while it is in use.
//!
//! A call holds its parent, so one that leaves the pool ends only after its calls in flight.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::python::Parent;
use super::runtime::Runtime;
use crate::{Config, Failure, Grants};

/// How often idle and dead parents are looked for.
const SWEEP: Duration = Duration::from_secs(1);

/// All that must be equal for two calls to share a parent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub digest: String,
    module: String,
    function: String,
    grants: Grants,
    /// Landlock grants files, not names: a granted file that an editor has replaced needs a new parent.
    granted_inodes: Vec<Option<u64>>,
}

impl Key {
    pub fn new(digest: &str, module: &str, function: &str, grants: &Grants, runtime: &Runtime) -> Key {
        let paths = [&grants.read, &grants.write].into_iter().flat_map(|paths| runtime.hidden.subtract_from(paths));
        Key {
            digest: digest.to_owned(),
            module: module.to_owned(),
            function: function.to_owned(),
            grants: grants.clone(),
            granted_inodes: paths.map(|path| path.metadata().ok().map(|file| file.ino())).collect(),
        }
    }
}

pub struct Pool {
    slots: Mutex<HashMap<Key, Slot>>,
    capacity: usize,
}

struct Slot {
    parent: Arc<OnceCell<Arc<Parent>>>,
    used: Instant,
}

impl Slot {
    fn is_dead(&self) -> bool {
        self.parent.get().is_some_and(|parent| parent.has_ended())
    }
}

impl Pool {
    pub fn new(config: &Config) -> Arc<Pool> {
        let pool = Arc::new(Pool { slots: Mutex::default(), capacity: config.warm_skills });
        tokio::spawn(sweep(Arc::downgrade(&pool), Duration::from_secs(config.warm_seconds.into())));
        pool
    }

    /// The living parent for `key`. Of several callers that find none, one runs its `start` and the others wait.
    pub async fn get_or_start(
        &self,
        key: Key,
        start: impl Future<Output = Result<Parent, Failure>>,
    ) -> Result<Arc<Parent>, Failure> {
        self.slot(key).get_or_try_init(|| async { start.await.map(Arc::new) }).await.cloned()
    }

    pub fn remove(&self, is_unwanted: impl Fn(&Key) -> bool) {
        self.slots.lock().retain(|key, _| !is_unwanted(key));
    }

    fn slot(&self, key: Key) -> Arc<OnceCell<Arc<Parent>>> {
        let mut slots = self.slots.lock();
        let living = slots.remove(&key).filter(|slot| !slot.is_dead());
        let parent = living.map(|slot| slot.parent).unwrap_or_default();
        slots.insert(key, Slot { parent: parent.clone(), used: Instant::now() });
        if slots.len() > self.capacity
            && let Some(idlest) = slots.iter().min_by_key(|(_, slot)| slot.used).map(|(key, _)| key.clone())
        {
            slots.remove(&idlest);
        }
        parent
    }
}

async fn sweep(pool: Weak<Pool>, idle_limit: Duration) {
    loop {
        tokio::time::sleep(SWEEP).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.slots.lock().retain(|_, slot| slot.used.elapsed() < idle_limit && !slot.is_dead());
    }
}
