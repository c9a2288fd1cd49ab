//! Unfollowed records whose keys put them in groups, such as one project's recordings.

use jiff::Timestamp;

use super::records::decode;
use super::{Record, Store};
use crate::error::Result;

/// A key of fixed width and plain letters for any text. The key of some parts begins every key that adds to them.
pub fn key_of(parts: &[&str]) -> String {
    parts.iter().map(|part| blake3::hash(part.as_bytes()).to_hex()[..32].to_owned()).collect()
}

impl Store {
    /// The records from `since` on whose keys were made of `parts` and more, latest first.
    pub async fn group<R: Record>(&self, parts: &[&str], since: Timestamp, skip: u32, limit: u32) -> Result<Vec<R>> {
        let sql = "SELECT body FROM records WHERE kind = $1 AND time >= $2 AND key LIKE $3 AND body <> ''
                   ORDER BY time DESC, key LIMIT $4 OFFSET $5";
        let query =
            sqlx::query_scalar::<_, String>(sql).bind(R::KIND).bind(since.as_second()).bind(key_of(parts) + "%");
        let bodies = query.bind(i64::from(limit)).bind(i64::from(skip)).fetch_all(&self.pool).await?;
        bodies.iter().map(|body| decode(body)).collect()
    }
}
