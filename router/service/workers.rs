//! Work that keeps a core busy runs a few at a time, behind a short queue. What does not fit is refused at once.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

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
        let work = move || {
            let _running = running;
            work()
        };
        match Handle::current().runtime_flavor() {
            // Waking another thread, and being woken by it, would add a tenth to a short route.
            RuntimeFlavor::MultiThread => block_in_place(|| catch_unwind(AssertUnwindSafe(work)))
                .unwrap_or_else(|_| Err(Code::Internal.error("a task failed"))),
            _ => blocking(work).await,
        }
    }
}
