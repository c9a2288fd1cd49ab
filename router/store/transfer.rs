//! A whole registry as JSON Lines, to move it between machines and databases. Embeddings are left out: they are derived.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::Executor;
use utoipa::ToSchema;

use super::records::{Row, decode, encode};
use super::registration::{Registration, Release};
use super::{AuditEvent, Blob, Record, Store, Write};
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
    /// The last line: the checksum of all the others.
    End(String),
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
        let end = encode(&Line::End(checksum(&text)))?;
        Ok(text + &end + "\n")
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
                    imported.skills += usize::from(row.kind == Registration::KIND);
                    imported.versions += usize::from(row.kind == Release::KIND);
                    self.put_row(&row).await?;
                }
                Line::Code { skill, key, base64 } => {
                    let bytes = BASE64_STANDARD.decode(base64).context(Code::InvalidRequest, damaged())?;
                    self.put_blob(&Blob { kind: Blob::CODE, skill, key }, bytes).await?;
                }
                Line::Audit(event) => self.audit(&event).await?,
                Line::End(sum) if text.trim_end().rsplit_once('\n').is_some_and(|(all, _)| checksum(all) == sum) => {
                    return Ok(imported);
                }
                Line::Format(_) | Line::End(_) => break,
            }
        }
        Err(Code::InvalidRequest
            .error("the export was cut short or changed after it was written. Nothing was imported"))
    }
}

/// Of the lines alone, so that a copy with other line endings still imports.
fn checksum(text: &str) -> String {
    let mut hasher = blake3::Hasher::new();
    crate::document::without_bom(text).lines().for_each(|line| _ = hasher.update(line.trim().as_bytes()));
    hasher.finalize().to_string()
}
