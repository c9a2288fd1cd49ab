//! What changed since a revision, in the records that replicas follow.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use jiff::Timestamp;

use super::records::decode;
use super::registration::Registration;
use super::{Lesson, LocalGrant, Record, Store, ToolDefinition};
use crate::access::token::Token;
use crate::error::{Code, Result};
use crate::settings::rules::Rules;

/// For how many writes a deleted lesson's tombstone stays. A replica that is further behind looks its lessons up.
const TOMBSTONE_REVISIONS: i64 = 10_000;

/// The followed records that changed, as they now stand.
pub struct Updates {
    /// The revision that they bring a reader to.
    pub revision: i64,
    pub registrations: Vec<Registration>,
    pub others: Vec<Update>,
}

/// `None` means deleted.
pub enum Update {
    Token(Token),
    LocalGrant(LocalGrant),
    ToolDefinition(ToolDefinition),
    Rules(Option<Rules>),
    Lesson(u64, Option<Lesson>),
}

impl Update {
    fn decode(kind: &str, key: &str, body: &str) -> Result<Self> {
        let present = (!body.is_empty()).then_some(body);
        Ok(match kind {
            Token::KIND => Self::Token(decode(body)?),
            LocalGrant::KIND => Self::LocalGrant(decode(body)?),
            ToolDefinition::KIND => Self::ToolDefinition(decode(body)?),
            Rules::KIND => Self::Rules(present.map(decode).transpose()?),
            Lesson::KIND => Self::Lesson(decode(key)?, present.map(decode).transpose()?),
            _ => return Err(Code::StorageUnavailable.error(format!("`{kind}` records are from a newer release"))),
        })
    }
}

impl Store {
    /// What changed after `revision`, for a reader that holds the `lessons` with those ids. The records come from one
    /// statement, so they never show half of a write.
    pub async fn updates_since(&self, revision: i64, lessons: impl FnOnce() -> BTreeSet<u64>) -> Result<Updates> {
        // A reader that starts from nothing has no use for what was deleted.
        let sql = "SELECT kind, key, body, revision FROM records WHERE revision > $1 AND ($1 > 0 OR body <> '')";
        let mut rows = sqlx::query_as::<_, (String, String, String, i64)>(sql).bind(revision).fetch(&self.pool);
        let mut updates = Updates { revision, registrations: Vec::new(), others: Vec::new() };
        while let Some((kind, key, body, written)) = rows.try_next().await? {
            updates.revision = updates.revision.max(written);
            match kind.as_str() {
                Registration::KIND => updates.registrations.push(decode(&body)?),
                other => updates.others.push(Update::decode(other, &key, &body)?),
            }
        }
        drop(rows);
        if revision > 0 && updates.revision - revision > TOMBSTONE_REVISIONS {
            updates.others.extend(self.deleted(lessons()).await?.map(|id| Update::Lesson(id, None)));
        }
        Ok(updates)
    }

    /// Those of some lessons that are no longer stored.
    async fn deleted(&self, mut lessons: BTreeSet<u64>) -> Result<impl Iterator<Item = u64>> {
        self.each("", Timestamp::UNIX_EPOCH, |stored: Lesson| _ = lessons.remove(&stored.id)).await?;
        Ok(lessons.into_iter())
    }

    /// Removes the tombstones of lessons that were deleted long ago.
    pub async fn clear_tombstones(&self) -> Result<()> {
        let sql = "DELETE FROM records
                   WHERE kind = $1 AND body = '' AND revision <= (SELECT MAX(revision) FROM records) - $2";
        sqlx::query(sql).bind(Lesson::KIND).bind(TOMBSTONE_REVISIONS).execute(&self.pool).await?;
        Ok(())
    }
}

impl Record for Token {
    const KIND: &str = "token";
    const FOLLOWED: bool = true;

    fn key(&self) -> String {
        self.hash.clone()
    }
}

impl Record for Rules {
    const KIND: &str = "rules";
    const FOLLOWED: bool = true;

    fn key(&self) -> String {
        "applied".into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn learn(store: &Store, id: u64, in_place_of: Option<u64>) {
        let lesson = json!({
            "id": id, "text": "hi", "used": [], "wrong": [], "inline": false, "by": "me", "at": Timestamp::now(),
        });
        let mut write = store.write().await.unwrap();
        if let Some(old) = in_place_of {
            write.delete::<Lesson>(&old.to_string()).await.unwrap();
        }
        write.put(&serde_json::from_value::<Lesson>(lesson).unwrap()).await.unwrap();
        write.commit().await.unwrap();
    }

    /// The lessons that a reader at `revision` is told to forget.
    async fn forgotten(store: &Store, revision: i64, held: &[u64]) -> Vec<u64> {
        let updates = store.updates_since(revision, || held.iter().copied().collect()).await.unwrap().others;
        updates.into_iter().filter_map(|it| if let Update::Lesson(id, None) = it { Some(id) } else { None }).collect()
    }

    #[tokio::test]
    async fn old_tombstones_go_and_a_reader_that_missed_them_still_forgets() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), None).await.unwrap();
        learn(&store, 1, None).await;
        learn(&store, 2, None).await;
        learn(&store, 3, Some(1)).await;
        store.clear_tombstones().await.unwrap();
        assert_eq!(forgotten(&store, 2, &[1, 2]).await, [1]);

        let skip = sqlx::query("UPDATE revision SET number = number + $1").bind(TOMBSTONE_REVISIONS - 1);
        skip.execute(&store.pool).await.unwrap();
        learn(&store, 4, None).await;
        store.clear_tombstones().await.unwrap();
        let keys = sqlx::query_scalar::<_, String>("SELECT key FROM records ORDER BY key").fetch_all(&store.pool);
        assert_eq!(keys.await.unwrap(), ["2", "3", "4"]);
        assert_eq!(forgotten(&store, 2, &[1, 2]).await, [1]);
    }
}
