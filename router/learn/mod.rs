//! Learning from use: feedback that the ranker takes up at once, and recorded routes to label.
//!
//! These are the only ways in which a request's text is stored. It is masked first, and it expires.

mod bounds;
mod feedback;
mod lessons;
mod recording;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

pub use self::feedback::{Feedback, Taught};
pub use self::lessons::{LessonPage, LessonQuery};
pub use self::recording::{Label, Recording, RecordingQuery};
use crate::catalog::Replica;
use crate::error::Result;

/// How long a recorded route waits to be written with others.
const BATCH: Duration = Duration::from_secs(1);

/// How many batches pass between looks for what has expired.
const BATCHES_PER_SWEEP: u32 = 60;

pub struct Learner {
    replica: Replica,
    /// Recorded routes, not yet masked or written.
    waiting: Mutex<Vec<Recording>>,
    /// Held while a batch is written, so that a flush returns only when all before it is stored.
    flushing: tokio::sync::Mutex<()>,
}

impl Learner {
    pub fn new(replica: Replica) -> Self {
        Self { replica, waiting: Mutex::default(), flushing: Default::default() }
    }

    /// Writes recordings and deletes expired text, for good.
    pub async fn keep(self: Arc<Self>) {
        for round in (0..BATCHES_PER_SWEEP).cycle() {
            tokio::time::sleep(BATCH).await;
            if let Err(error) = self.flush().await {
                tracing::warn!("recorded routes are lost, since {error}");
            }
            if round == 0
                && let Err(error) = self.sweep().await
            {
                tracing::warn!("expired text stays for now, since {error}");
            }
        }
    }

    async fn sweep(&self) -> Result<()> {
        let now = Timestamp::now();
        self.replica.store.expire::<Recording>(now).await?;
        self.expire_lessons(now).await?;
        self.replica.store.clear_tombstones().await
    }
}
