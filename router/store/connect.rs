//! Opening a database, migrating it, and hearing of other replicas' commits.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::PgListener;
use sqlx::{AnyConnection, Connection, Executor, SqlSafeStr};

use super::{CHANNEL, Store};
use crate::error::{Code, Context, Result};

/// The registry in a data folder.
pub const SQLITE_FILE: &str = "registry.db";

/// Each step of the storage format, oldest first. A released step is never edited.
const MIGRATIONS: &[(&str, &str)] = &[("registry", include_str!("migrations/0001_registry.sql"))];

/// With `synchronous` below FULL, a power cut can lose a commit that was acknowledged.
const SQLITE_SETUP: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";

/// A replica that hangs while writing must not hold the turn for good.
const POSTGRES_SETUP: &str = "SET idle_in_transaction_session_timeout = '120s'; SET client_min_messages = warning";

/// How long a statement waits for a connection before the database counts as away.
const PATIENCE: Duration = Duration::from_secs(5);

impl Store {
    /// The storage format that this release writes.
    pub const FORMAT: usize = MIGRATIONS.len();

    /// Opens the PostgreSQL database at `url`, or else the SQLite file in `folder`, and brings it to this format.
    /// A database of a newer format is refused, unchanged.
    pub async fn open(folder: &Path, url: Option<&str>) -> Result<Self> {
        sqlx::any::install_default_drivers();
        match url {
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Self::connect(url, POSTGRES_SETUP, Some(url.into())).await
            }
            Some(_) => {
                Err(Code::InvalidSettings.error("the database must be a postgres:// URL; leave it out for SQLite"))
            }
            None => {
                let unusable = format!("cannot use the data folder {}", folder.display());
                // SQLite has no lock for migrations, and several processes may start at once.
                let turn = File::open(folder).and_then(|lock| lock.lock().map(|()| lock));
                let _turn = turn.context(Code::StorageUnavailable, &unusable)?;
                let file =
                    std::path::absolute(folder.join(SQLITE_FILE)).context(Code::StorageUnavailable, &unusable)?;
                let file = url::Url::from_file_path(file).map_err(|()| Code::StorageUnavailable.error(unusable))?;
                Self::connect(&format!("sqlite://{}?mode=rwc", file.path()), SQLITE_SETUP, None).await
            }
        }
    }

    async fn connect(url: &str, setup: &'static str, shared_url: Option<String>) -> Result<Self> {
        let pool = AnyPoolOptions::new()
            .max_connections(8)
            .acquire_timeout(PATIENCE)
            .after_connect(move |connection, _| Box::pin(async move { connection.execute(setup).await.map(drop) }))
            .connect(url)
            .await;
        let pool = match pool {
            Err(sqlx::Error::PoolTimedOut) => Err(obstacle(url, setup).await),
            other => other,
        };
        let store = Self { pool: pool.context(Code::StorageUnavailable, "cannot open the database")?, shared_url };
        if let Err(error) = store.migrate().await {
            store.close().await;
            return Err(error);
        }
        Ok(store)
    }

    async fn migrate(&self) -> Result<()> {
        let steps = MIGRATIONS.iter().zip(1..).map(|(&(name, sql), version)| {
            Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        match Migrator::with_migrations(steps.collect()).run(&self.pool).await {
            Err(MigrateError::VersionMissing(found)) => Err(Code::StorageUnavailable.error(format!(
                "this registry has format {found}, from a newer release, and this release reads up to format {}: \
                 upgrade skillroute. Nothing was changed",
                Self::FORMAT
            ))),
            other => other.context(Code::StorageUnavailable, "cannot migrate the database"),
        }
    }

    /// Yields soon after another replica commits. It is a hint: it never yields on SQLite, and misses what
    /// happens while the database is away, so a follower also polls.
    pub fn commits(&self) -> BoxStream<'static, ()> {
        let Some(url) = self.shared_url.clone() else { return futures::stream::pending().boxed() };
        let hints = futures::stream::unfold((url, None), |(url, listener)| async move {
            let listener = next_commit(&url, listener).await.ok();
            if listener.is_none() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            Some(((), (url, listener)))
        });
        hints.boxed()
    }
}

/// Why no connection can be made. A pool tries until its time is up, and then says only that.
async fn obstacle(url: &str, setup: &'static str) -> sqlx::Error {
    let attempt = async { AnyConnection::connect(url).await?.execute(setup).await };
    tokio::time::timeout(PATIENCE, attempt).await.ok().and_then(Result::err).unwrap_or(sqlx::Error::PoolTimedOut)
}

async fn next_commit(url: &str, listener: Option<PgListener>) -> sqlx::Result<PgListener> {
    let Some(mut listener) = listener else {
        let mut listener = PgListener::connect(url).await?;
        return listener.listen(CHANNEL).await.map(|()| listener);
    };
    listener.recv().await.map(|_| listener)
}
