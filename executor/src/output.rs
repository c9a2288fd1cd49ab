//! From what a skill writes to an outcome.

use std::fmt::Display;

use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::{Failure, FailureKind, Outcome};

/// A long message keeps this much of each end: about 250 tokens, or a dozen lines of a traceback.
const KEPT_CHARS: usize = 1000;
/// An object with any other key is the skill's own data, and opening it would lose that key.
const ENVELOPE_KEYS: [&str; 6] = ["status", "data", "error", "metrics", "trace_id", "skill_id"];

/// What a command or container wrote.
pub struct Printed {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Printed {
    /// Writes the request, and reads both streams until they close.
    pub async fn exchange(
        request: &Value,
        mut stdin: impl AsyncWrite + Unpin,
        stdout: impl AsyncRead + Unpin,
        stderr: impl AsyncRead + Unpin,
        cap_kb: u32,
    ) -> Result<Printed, Failure> {
        let write = async move {
            // A program that needs no arguments may exit without reading.
            _ = stdin.write_all(format!("{request}\n").as_bytes()).await;
            Ok(())
        };
        let ((), stdout, stderr) = tokio::try_join!(write, read_capped(stdout, cap_kb), read_capped(stderr, cap_kb))?;
        Ok(Printed { stdout, stderr })
    }

    /// The outcome of a program that exited with success.
    pub fn result(&self) -> Outcome {
        parse_json(&self.stdout).map_err(|error| {
            let printed = if self.stdout.trim_ascii().is_empty() { &self.stderr } else { &self.stdout };
            crashed(format!("did not print one JSON value ({error})"), printed)
        })
    }

    /// The failure of a program that ended badly: its error envelope, if it printed one.
    pub fn failure(&self, ending: impl Display) -> Failure {
        match parse_json(&self.stdout).map(open_envelope) {
            Ok(Err(rejection)) => rejection,
            _ => Failure::started(FailureKind::Crashed, self.last_words(format!("the skill {ending}"))),
        }
    }

    /// `message`, then what the program printed about its failure.
    pub fn last_words(&self, message: String) -> String {
        with_printed(message, if self.stderr.is_empty() { &self.stdout } else { &self.stderr })
    }
}

/// Reads to the end, or fails as soon as the cap is passed.
pub async fn read_capped(stream: impl AsyncRead + Unpin, cap_kb: u32) -> Result<Vec<u8>, Failure> {
    let cap = u64::from(cap_kb) << 10;
    let mut bytes = Vec::new();
    stream
        .take(cap + 1)
        .read_to_end(&mut bytes)
        .await
        .map_err(|error| crashed(format!("was cut off: {error}"), b""))?;
    if bytes.len() as u64 > cap { Err(over_cap(cap_kb)) } else { Ok(bytes) }
}

pub fn over_cap(cap_kb: u32) -> Failure {
    crashed(format!("went over its cap of {cap_kb} kB of output"), b"")
}

/// "The skill" and what it did, then what it printed.
pub fn crashed(what_it_did: impl Display, printed: &[u8]) -> Failure {
    Failure::started(FailureKind::Crashed, with_printed(format!("the skill {what_it_did}"), printed))
}

pub fn with_printed(message: String, printed: &[u8]) -> String {
    match String::from_utf8_lossy(printed).trim() {
        "" => message,
        printed => format!("{message}: {printed}"),
    }
}

/// Parses JSON that may start with a byte-order mark.
pub fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
}

/// Takes the data or the error out of `{status, data, error}`. Any other value is the result itself.
pub fn open_envelope(mut value: Value) -> Outcome {
    let Some(fields) = value.as_object_mut() else { return Ok(value) };
    let status = fields.get("status").and_then(Value::as_str).unwrap_or_default().to_ascii_lowercase();
    let is_plain = fields.keys().all(|key| ENVELOPE_KEYS.contains(&key.as_str()));
    let error = fields.get("error").filter(|error| !error.is_null());
    let message = match (status.as_str(), error) {
        ("ok" | "success", None) if is_plain && fields.contains_key("data") => return Ok(value["data"].take()),
        ("error", None) if is_plain => "the skill reported an error, and gave no reason".to_owned(),
        ("error", Some(error)) => describe(error),
        ("failed" | "failure", Some(error)) if is_plain => describe(error),
        _ => return Ok(value),
    };
    Err(Failure::started(FailureKind::Rejected, message))
}

fn describe(error: &Value) -> String {
    let size = error.as_object().map(|fields| fields.len());
    match (error.as_str().or(error["message"].as_str()), error["code"].as_str(), size) {
        (Some(message), _, None | Some(1)) => message.to_owned(),
        (Some(message), Some(code), Some(2)) => format!("{code}: {message}"),
        _ => error.to_string(),
    }
}

/// Cuts the middle out of a long message: what happened is at its start, and why at its end.
pub fn clip(message: String) -> String {
    match (message.char_indices().nth(KEPT_CHARS), message.char_indices().nth_back(KEPT_CHARS)) {
        (Some((head, _)), Some((tail, _))) if head < tail => format!("{} … {}", &message[..head], &message[tail..]),
        _ => message,
    }
}
