//! Work that keeps a core busy runs a few at a time, behind a short queue. What does not fit is refused at once.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::catalog::blocking;
use crate::error::{Code, Context, Result};

/// How many requests may wait for each worker: enough for a burst, and under a second of short requests.
const QUEUE_PER_WORKER: usize = 64;

pub(super) struct Workers {
    running: Arc<Semaphore>,
    queue: Semaphore,
}

impl Workers {
    pub fn new(count: usize) -> Self {
        Self { running: Arc::new(Semaphore::new(count)), queue: Semaphore::new(count * QUEUE_PER_WORKER) }
    }

    /// Work for a caller that goes away while waiting is never started.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let full = |_| Code::Overloaded.error("too many requests are waiting: try again shortly, or add a replica");
        let waiting = self.queue.try_acquire().map_err(full)?;
        let running = self.running.clone().acquire_owned().await.context(Code::Internal, "no worker")?;
        drop(waiting);
        blocking(move || {
            let _running = running;
            work()
        })
        .await
    }
}
