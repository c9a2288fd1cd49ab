//! Typed JSON records: reading them, writing them, and following their changes.

use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::{AnyExecutor, AssertSqlSafe};
use utoipa::ToSchema;

use super::registration::Registration;
use super::{KEYS_PER_QUERY, Store, ToolDefinition, Write, placeholders};
use crate::access::mask;
use crate::access::token::Token;
use crate::error::{Code, Context, Result};
use crate::settings::rules::Rules;
use crate::skill::Permissions;

/// Something the registry stores. Its JSON form is part of the storage format.
pub trait Record: Serialize + DeserializeOwned + Send + Sync {
    const KIND: &str;
    /// Whether replicas keep it in their snapshot, and so receive it as an [`Update`].
    const FOLLOWED: bool = false;

    fn key(&self) -> String;

    /// What [`Store::list`] and [`Store::expire`] go by.
    fn time(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH
    }
}

/// A followed record as it now stands. `None` means deleted.
pub enum Update {
    Registration(Registration),
    Token(Token),
    LocalGrant(LocalGrant),
    ToolDefinition(ToolDefinition),
    Rules(Option<Rules>),
    Lesson(u64, Option<Lesson>),
}

/// What an admin granted to a skill in a `--skills` folder. It holds for that file alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LocalGrant {
    pub name: String,
    pub file: PathBuf,
    pub grants: Permissions,
}

/// A labelled request that the ranker learns from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Lesson {
    pub id: u64,
    pub text: String,
    /// With `wrong` empty too, nothing fitted.
    pub used: Vec<String>,
    pub wrong: Vec<String>,
    /// Only this project's routes learn from it.
    pub project: Option<String>,
    /// It is about the tools that `by` sends with its requests, and teaches no one else.
    pub inline: bool,
    pub by: String,
    #[schema(value_type = String)]
    pub at: Timestamp,
    #[schema(value_type = Option<String>)]
    pub expires: Option<Timestamp>,
}

impl Lesson {
    /// Ids from here on are for `--examples`, which belong to one process. Stored ones are far below.
    pub const FIRST_LOCAL_ID: u64 = 1 << 63;

    /// More than the ranker reads of a lesson.
    const MAX_CHARS: usize = 1000;

    /// What may be stored of a request's text: it is masked, and a long one keeps its two ends.
    pub fn kept_of(text: &str) -> String {
        ends(&mask::text(&Self::read_of(text)), Self::MAX_CHARS)
    }

    /// As much of a text as [`Self::kept_of`] reads. The cut lies well inside what that drops, so that no number is
    /// split before it is masked.
    pub fn read_of(text: &str) -> String {
        ends(text.trim(), 3 * Self::MAX_CHARS)
    }

    pub fn fits_nothing(&self) -> bool {
        self.used.is_empty() && self.wrong.is_empty()
    }

    /// Every skill that it calls used or wrong.
    pub fn skills(&self) -> impl Iterator<Item = &String> {
        self.used.iter().chain(&self.wrong)
    }

    pub fn teaches(&self, project: Option<&str>) -> bool {
        self.project.is_none() || self.project.as_deref() == project
    }
}

/// A text of at most `limit` characters, with its middle left out if need be.
fn ends(text: &str, limit: usize) -> String {
    let (head, tail) = (text.char_indices().nth(limit / 2), text.char_indices().nth_back(limit / 2 - 2));
    match head.zip(tail).filter(|_| text.chars().nth(limit).is_some()) {
        Some(((head, _), (tail, _))) => format!("{}…{}", &text[..head], &text[tail..]),
        None => text.into(),
    }
}

impl LocalGrant {
    pub fn key_for(name: &str, file: &Path) -> String {
        format!("{name} {}", Self::anchored(file).display())
    }

    /// One spelling of a path: absolute, and without `..`. Links stay, so a grant outlasts a deployment that swaps one.
    pub fn anchored(path: &Path) -> PathBuf {
        let mut plain = PathBuf::new();
        for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
            if part != Component::ParentDir || !plain.pop() {
                plain.push(part);
            }
        }
        plain
    }
}

impl Record for LocalGrant {
    const KIND: &str = "local_grant";
    const FOLLOWED: bool = true;

    fn key(&self) -> String {
        Self::key_for(&self.name, &self.file)
    }
}

impl Record for Lesson {
    const KIND: &str = "lesson";
    const FOLLOWED: bool = true;

    fn key(&self) -> String {
        self.id.to_string()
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

impl Update {
    fn decode(kind: &str, key: &str, body: &str) -> Result<Self> {
        let present = (!body.is_empty()).then_some(body);
        Ok(match kind {
            Registration::KIND => Self::Registration(decode(body)?),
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
    /// The followed records that changed after `revision`, and the revision that they bring a reader to.
    /// It is one statement, so it never shows half of a write.
    pub async fn updates_since(&self, revision: i64) -> Result<(Vec<Update>, i64)> {
        // A reader that starts from nothing has no use for what was deleted.
        let sql = "SELECT kind, key, body, revision FROM records WHERE revision > $1 AND ($1 > 0 OR body <> '')";
        let query = sqlx::query_as(sql);
        let rows: Vec<(String, String, String, i64)> = query.bind(revision).fetch_all(&self.pool).await?;
        let latest = rows.iter().map(|row| row.3).max().unwrap_or(revision);
        let updates = rows.iter().map(|(kind, key, body, _)| Update::decode(kind, key, body));
        Ok((updates.collect::<Result<_>>()?, latest))
    }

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

    /// Every record of a kind from `since` on, oldest first.
    pub async fn list<R: Record>(&self, since: Timestamp) -> Result<Vec<R>> {
        self.list_under("", since).await
    }

    /// Those of [`Self::list`] whose keys start with `prefix`.
    pub async fn list_under<R: Record>(&self, prefix: &str, since: Timestamp) -> Result<Vec<R>> {
        let sql = "SELECT body FROM records WHERE kind = $1 AND time >= $2 AND substr(key, 1, length($3)) = $3
                   AND body <> '' ORDER BY time, key";
        let query = sqlx::query_scalar::<_, String>(sql).bind(R::KIND).bind(since.as_second()).bind(prefix);
        query.fetch_all(&self.pool).await?.iter().map(|body| decode(body)).collect()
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

    pub async fn delete<R: Record>(&mut self, key: &str) -> Result<()> {
        self.put_row(&Row {
            kind: R::KIND.into(),
            key: key.into(),
            body: String::new(),
            time: 0,
            followed: R::FOLLOWED,
        })
        .await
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
