//! Typed JSON records: reading them and writing them.

use futures::TryStreamExt;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::{AnyExecutor, AssertSqlSafe};

use super::{KEYS_PER_QUERY, Store, Write, placeholders};
use crate::error::{Code, Context, Result};

/// Something the registry stores. Its JSON form is part of the storage format.
pub trait Record: Serialize + DeserializeOwned + Send + Sync {
    const KIND: &str;
    /// Whether replicas keep it in their snapshot, and so receive it among their [`Updates`](super::Updates).
    const FOLLOWED: bool = false;

    fn key(&self) -> String;

    /// What [`Store::each`] and [`Store::expire`] go by.
    fn time(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }
}

impl Store {
    pub async fn get<R: Record>(&self, key: &str) -> Result<Option<R>> {
        Ok(self.get_many(&[key.to_owned()]).await?.pop())
    }

    /// Those of `keys` that exist, in no order.
    pub async fn get_many<R: Record>(&self, keys: &[String]) -> Result<Vec<R>> {
        let mut bodies: Vec<String> = Vec::new();
        for keys in keys.chunks(KEYS_PER_QUERY) {
            let places = placeholders(keys.len());
            let sql = format!("SELECT body FROM records WHERE kind = $1 AND body <> '' AND key IN ({places})");
            let query = sqlx::query_scalar::<_, String>(AssertSqlSafe(sql)).bind(R::KIND);
            bodies.extend(keys.iter().fold(query, |query, key| query.bind(key)).fetch_all(&self.pool).await?);
        }
        // A long minimum keeps a small read off the pool, which may be busy with embeddings.
        bodies.into_par_iter().with_min_len(KEYS_PER_QUERY).map(|body| decode(&body)).collect()
    }

    /// Every record of a kind, in order of key.
    pub async fn list<R: Record>(&self) -> Result<Vec<R>> {
        let query =
            sqlx::query_scalar::<_, String>("SELECT body FROM records WHERE kind = $1 AND body <> '' ORDER BY key");
        query.bind(R::KIND).fetch_all(&self.pool).await?.iter().map(|body| decode(body)).collect()
    }

    /// Hands over the records from `since` on whose keys start with `prefix`, one at a time and in no order.
    pub async fn each<R: Record>(&self, prefix: &str, since: Timestamp, mut receive: impl FnMut(R)) -> Result<()> {
        let sql = "SELECT body FROM records
                   WHERE kind = $1 AND time >= $2 AND substr(key, 1, length($3)) = $3 AND body <> ''";
        let query = sqlx::query_scalar::<_, String>(sql).bind(R::KIND).bind(since.as_second()).bind(prefix);
        let mut bodies = query.fetch(&self.pool);
        while let Some(body) = bodies.try_next().await? {
            receive(decode(&body)?);
        }
        Ok(())
    }

    /// Saves records that replicas do not follow, without waiting for the turn to write.
    pub async fn save<R: Record>(&self, records: &[R]) -> Result<()> {
        const { assert!(!R::FOLLOWED) };
        let mut transaction = self.pool.begin().await?;
        for record in records {
            Row::of(record)?.upsert(&mut *transaction, 0).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Deletes a record that replicas do not follow, without waiting for the turn to write.
    pub async fn remove<R: Record>(&self, key: &str) -> Result<()> {
        const { assert!(!R::FOLLOWED) };
        let query = sqlx::query("DELETE FROM records WHERE kind = $1 AND key = $2");
        query.bind(R::KIND).bind(key).execute(&self.pool).await?;
        Ok(())
    }

    /// Deletes the records of a kind that replicas do not follow, from before `before`.
    pub async fn expire<R: Record>(&self, before: Timestamp) -> Result<()> {
        const { assert!(!R::FOLLOWED) };
        let query = sqlx::query("DELETE FROM records WHERE kind = $1 AND time < $2");
        query.bind(R::KIND).bind(before.as_second()).execute(&self.pool).await?;
        Ok(())
    }
}

impl Write {
    pub async fn put<R: Record>(&mut self, record: &R) -> Result<()> {
        self.put_row(&Row::of(record)?).await
    }

    /// Leaves a tombstone, which is a row with an empty body.
    pub async fn delete<R: Record>(&mut self, key: &str) -> Result<()> {
        let (kind, key) = (R::KIND.into(), key.into());
        self.put_row(&Row { kind, key, body: String::new(), time: 0, followed: R::FOLLOWED }).await
    }

    pub(super) async fn put_row(&mut self, row: &Row) -> Result<()> {
        row.upsert(&mut *self.transaction, if row.followed { self.revision } else { 0 }).await
    }
}

/// A record of any kind.
#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    pub kind: String,
    pub key: String,
    pub body: String,
    pub time: i64,
    pub followed: bool,
}

impl Row {
    fn of<R: Record>(record: &R) -> Result<Self> {
        let (kind, time) = (R::KIND.into(), record.time().as_second());
        Ok(Self { kind, key: record.key(), body: encode(record)?, time, followed: R::FOLLOWED })
    }

    async fn upsert(&self, connection: impl AnyExecutor<'_>, revision: i64) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO records (kind, key, body, time, revision) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (kind, key) DO UPDATE
             SET body = excluded.body, time = excluded.time, revision = excluded.revision",
        );
        let query = query.bind(&self.kind).bind(&self.key).bind(&self.body).bind(self.time).bind(revision);
        query.execute(connection).await?;
        Ok(())
    }
}

pub(super) fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).context(Code::Internal, "cannot write a record")
}

pub(super) fn decode<T: DeserializeOwned>(body: &str) -> Result<T> {
    serde_json::from_str(body).context(Code::StorageUnavailable, "a stored record is damaged")
}
