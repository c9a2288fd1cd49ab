//! Bytes that belong to a skill: its uploaded code, and embeddings that replicas share.

use skillroute_executor::Bundle;
use sqlx::AssertSqlSafe;

use super::{KEYS_PER_QUERY, Store, Write, placeholders};
use crate::error::{Code, Context, Result};

/// The address of some bytes, which never change.
pub struct Blob {
    pub(super) kind: &'static str,
    pub(super) skill: String,
    pub(super) key: String,
}

impl Blob {
    pub(super) const CODE: &str = "code";

    /// A skill's files, by their digest.
    pub fn code(skill: &str, digest: &str) -> Self {
        Self { kind: Self::CODE, skill: skill.into(), key: format!("code/{skill}/{digest}") }
    }

    /// A version's embeddings under one model.
    pub fn embedding(skill: &str, version: &semver::Version, model: &str) -> Self {
        Self { kind: "embedding", skill: skill.into(), key: format!("embedding/{skill}/{version}/{model}") }
    }
}

impl Store {
    /// A skill's files, unless it was retired.
    pub async fn code(&self, blob: &Blob) -> Result<Option<Bundle>> {
        let mut found = None;
        self.each_blob(std::slice::from_ref(blob), |bytes| found = Some(bytes)).await?;
        found.as_deref().map(Bundle::from_bytes).transpose().context(Code::StorageUnavailable, &blob.key)
    }

    /// Hands over those of `blobs` that exist, in no order. They must be of one kind.
    pub async fn each_blob(&self, blobs: &[Blob], mut receive: impl FnMut(Vec<u8>)) -> Result<()> {
        for blobs in blobs.chunks(KEYS_PER_QUERY) {
            let sql = format!("SELECT bytes FROM blobs WHERE kind = $1 AND key IN ({})", placeholders(blobs.len()));
            let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(blobs[0].kind);
            let found = blobs.iter().fold(query, |query, blob| query.bind(&blob.key)).fetch_all(&self.pool).await?;
            found.into_iter().for_each(&mut receive);
        }
        Ok(())
    }
}

impl Write {
    pub async fn put_blob(&mut self, blob: &Blob, bytes: Vec<u8>) -> Result<()> {
        let sql = "INSERT INTO blobs (key, kind, skill, bytes) VALUES ($1, $2, $3, $4) ON CONFLICT (key) DO NOTHING";
        let query = sqlx::query(sql).bind(&blob.key).bind(blob.kind).bind(&blob.skill).bind(bytes);
        query.execute(&mut *self.transaction).await?;
        Ok(())
    }

    pub async fn delete_blobs(&mut self, skill: &str) -> Result<()> {
        sqlx::query("DELETE FROM blobs WHERE skill = $1").bind(skill).execute(&mut *self.transaction).await?;
        Ok(())
    }
}
