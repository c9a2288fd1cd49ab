//! The audit log: who changed what, when, from what and to what. Events are written with their change and never edited.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};

use super::records::{decode, encode};
use super::{Store, Write};
use crate::access::Caller;
use crate::error::Result;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEvent {
    pub id: i64,
    #[schema(value_type = String)]
    pub at: Timestamp,
    pub who: String,
    pub action: String,
    /// The name of the skill, token or other thing that changed.
    pub subject: String,
    /// The team whose publishers may read this event.
    pub team: Option<String>,
    pub reason: Option<String>,
    pub changes: Vec<Change>,
}

/// One value that differs between two documents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    /// The keys that lead to it, joined by `/`.
    pub field: String,
    pub before: Value,
    pub after: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct AuditQuery {
    /// Only events about this skill or token
    #[arg(long)]
    pub subject: Option<String>,
    /// Only events with a lower id: the next page
    #[arg(long)]
    pub before: Option<i64>,
    /// How many events: 100 by default, 1,000 at most
    #[arg(long)]
    pub limit: Option<u16>,
}

impl AuditEvent {
    pub fn new(who: &Caller, action: &str, subject: &str, before: impl Serialize, after: impl Serialize) -> Self {
        Self {
            id: 0,
            at: Timestamp::now(),
            who: who.name.clone(),
            action: action.into(),
            subject: subject.into(),
            team: None,
            reason: None,
            changes: Change::between(before, after),
        }
    }
}

impl Change {
    /// What differs, key by key. Lists are compared whole.
    pub fn between(before: impl Serialize, after: impl Serialize) -> Vec<Self> {
        let mut changes = Vec::new();
        compare("", &json!(before), &json!(after), &mut changes);
        changes
    }
}

fn compare(field: &str, before: &Value, after: &Value, changes: &mut Vec<Change>) {
    if before == after {
        return;
    }
    let opened = match (before, after) {
        (Value::Object(_), Value::Object(_)) => true,
        (Value::Null, Value::Object(_)) | (Value::Object(_), Value::Null) => field.is_empty(),
        _ => false,
    };
    if !opened {
        return changes.push(Change { field: field.into(), before: before.clone(), after: after.clone() });
    }
    let keys = [before, after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    for key in keys.collect::<std::collections::BTreeSet<_>>() {
        let inner = if field.is_empty() { key.clone() } else { format!("{field}/{key}") };
        compare(&inner, &before[key], &after[key], changes);
    }
}

impl Store {
    /// Events, newest first. With `team`, only that team's.
    pub async fn audit(&self, query: &AuditQuery, team: Option<&str>) -> Result<Vec<AuditEvent>> {
        let sql = "SELECT id, body FROM audit WHERE id < $1 AND ($2 = '' OR subject = $2) AND ($3 = '' OR team = $3)
                   ORDER BY id DESC LIMIT $4";
        let rows: Vec<(i64, String)> = sqlx::query_as(sql)
            .bind(query.before.unwrap_or(i64::MAX))
            .bind(query.subject.as_deref().unwrap_or_default())
            .bind(team.unwrap_or_default())
            .bind(i64::from(query.limit.unwrap_or(100).min(1000)))
            .fetch_all(&self.pool)
            .await?;
        rows.iter().map(|(id, body)| Ok(AuditEvent { id: *id, ..decode(body)? })).collect()
    }
}

impl Write {
    pub async fn audit(&mut self, event: &AuditEvent) -> Result<()> {
        let sql = "INSERT INTO audit (id, subject, team, body) SELECT COALESCE(MAX(id), 0) + 1, $1, $2, $3 FROM audit";
        let query = sqlx::query(sql).bind(&event.subject).bind(event.team.as_deref().unwrap_or_default());
        query.bind(encode(event)?).execute(&mut *self.transaction).await?;
        Ok(())
    }
}
