//! A whole registry as JSON Lines, to move it between machines and databases. Embeddings are left out: they are derived.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::Executor;
use utoipa::ToSchema;

use super::records::{Row, decode, encode};
use super::registration::{Registration, Release};
use super::{AuditEvent, Blob, Record, Store, Update, Write};
use crate::error::{Code, Context, Result};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    /// The first line.
    Format(usize),
    Record(Row),
    Code {
        skill: String,
        key: String,
        base64: String,
    },
    Audit(AuditEvent),
    /// The last line, without which the file was cut short.
    End {},
}

/// What an import brought.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Imported {
    pub skills: usize,
    pub versions: usize,
}

impl Store {
    /// Everything, as it stood at one moment.
    pub async fn export(&self) -> Result<String> {
        let mut reading = self.pool.begin().await?;
        if self.is_shared() {
            reading.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        }
        let mut text = String::new();
        let mut add = |line: Line| encode(&line).map(|line| text.extend([&line, "\n"]));
        add(Line::Format(Self::FORMAT))?;

        let sql = "SELECT kind, key, body, time, revision FROM records WHERE body <> '' ORDER BY kind, key";
        let mut records = sqlx::query_as::<_, (_, _, _, _, i64)>(sql).fetch(&mut *reading);
        while let Some((kind, key, body, time, revision)) = records.try_next().await? {
            add(Line::Record(Row { kind, key, body, time, followed: revision > 0 }))?;
        }
        drop(records);

        let sql = "SELECT skill, key, bytes FROM blobs WHERE kind = $1 ORDER BY key";
        let mut code = sqlx::query_as::<_, (_, _, Vec<u8>)>(sql).bind(Blob::CODE).fetch(&mut *reading);
        while let Some((skill, key, bytes)) = code.try_next().await? {
            add(Line::Code { skill, key, base64: BASE64_STANDARD.encode(bytes) })?;
        }
        drop(code);

        let mut audit = sqlx::query_scalar::<_, String>("SELECT body FROM audit ORDER BY id").fetch(&mut *reading);
        while let Some(body) = audit.try_next().await? {
            add(Line::Audit(decode(&body)?))?;
        }
        add(Line::End {})?;
        Ok(text)
    }
}

impl Write {
    /// Adds all that an export holds.
    pub async fn import(&mut self, text: &str) -> Result<Imported> {
        let mut lines = crate::document::lines::<Line>(text);
        match lines.next() {
            Some((_, Ok(Line::Format(format)))) if format <= Store::FORMAT => {}
            Some((_, Ok(Line::Format(format)))) => {
                return Err(Code::InvalidRequest.error(format!("this export has format {format}: upgrade skillroute")));
            }
            _ => return Err(Code::InvalidRequest.error("this is not a file that `skillroute skills export` wrote")),
        }
        let mut imported = Imported::default();
        for (number, line) in lines {
            let damaged = || format!("line {number} of the export is damaged");
            match line.context(Code::InvalidRequest, damaged())? {
                Line::Record(row) => {
                    imported.count(&row).context(Code::InvalidRequest, damaged())?;
                    self.put_row(&row).await?;
                }
                Line::Code { skill, key, base64 } => {
                    let bytes = BASE64_STANDARD.decode(base64).context(Code::InvalidRequest, damaged())?;
                    self.put_blob(&Blob { kind: Blob::CODE, skill, key }, bytes).await?;
                }
                Line::Audit(event) => self.audit(&event).await?,
                Line::Format(_) => return Err(Code::InvalidRequest.error(damaged())),
                Line::End {} => return Ok(imported),
            }
        }
        Err(Code::InvalidRequest.error("the export was cut short: its last line is missing. Nothing was imported"))
    }
}

impl Imported {
    /// Counts a row, after making sure that replicas will be able to read it.
    fn count(&mut self, row: &Row) -> Result<()> {
        if row.followed {
            Update::decode(&row.kind, &row.key, &row.body)?;
        }
        match row.kind.as_str() {
            Registration::KIND => self.skills += 1,
            Release::KIND => self.versions += decode::<Release>(&row.body).map(|_| 1)?,
            _ => {}
        }
        Ok(())
    }
}
