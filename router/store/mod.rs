//! All SQL. SQLite and PostgreSQL run the same statements.
//!
//! The registry is a set of typed JSON [`Record`]s, blobs and an audit log. Queries that users make are answered from the
//! catalog's snapshot, so the database only has to write atomically and say what changed since a revision.

mod audit;
mod blobs;
mod connect;
mod definitions;
mod groups;
mod lesson;
mod local_grant;
mod records;
pub mod registration;
mod transfer;
mod updates;

use sqlx::{Any, AnyPool, Transaction};

pub use self::audit::{AuditEvent, AuditQuery, Change};
pub use self::blobs::Blob;
pub use self::connect::SQLITE_FILE;
pub use self::definitions::{Edition, ToolDefinition};
pub use self::groups::key_of;
pub use self::lesson::Lesson;
pub use self::local_grant::LocalGrant;
pub use self::records::Record;
pub use self::transfer::Imported;
pub use self::updates::{Update, Updates};
use crate::error::{Code, Error, Result};

/// The channel on which PostgreSQL tells replicas of a commit.
const CHANNEL: &str = "skillroute";

/// A registry's database. Clones share one pool.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// Set for PostgreSQL, which other machines may share.
    shared_url: Option<String>,
}

/// One atomic change. While it lives no other writer, on any replica, can begin. Dropping it undoes it.
pub struct Write {
    transaction: Transaction<'static, Any>,
    revision: i64,
    notify: bool,
}

impl Store {
    pub fn is_shared(&self) -> bool {
        self.shared_url.is_some()
    }

    pub fn is_closed(&self) -> bool {
        self.pool.is_closed()
    }

    /// Waits for the turn to write.
    pub async fn write(&self) -> Result<Write> {
        let mut transaction = self.pool.begin().await?;
        let next = sqlx::query_scalar("UPDATE revision SET number = number + 1 RETURNING number");
        let revision = next.fetch_one(&mut *transaction).await?;
        Ok(Write { transaction, revision, notify: self.is_shared() })
    }

    /// Waits for statements in flight, and leaves a SQLite database as one file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Write {
    /// Returns once the change is on disk.
    pub async fn commit(mut self) -> Result<()> {
        if self.notify {
            let notify = sqlx::query("SELECT pg_notify($1, '') IS NULL").bind(CHANNEL);
            notify.execute(&mut *self.transaction).await?;
        }
        Ok(self.transaction.commit().await?)
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Code::StorageUnavailable.error(format!("the database failed: {error}"))
    }
}

/// `$2, $3, ...`: the places of a list that follows one other parameter.
fn placeholders(count: usize) -> String {
    (2..count + 2).map(|place| format!("${place}")).collect::<Vec<_>>().join(", ")
}

/// Keys looked up in one statement: well under either database's limit on parameters.
const KEYS_PER_QUERY: usize = 500;
