//! What goes to the executor and what comes back.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::net::root_cause;

/// One call of one skill.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub runner: Runner,
    /// What local code and containers receive: `{skill_id, arguments, context, trace_id}`.
    pub request: Value,
    pub grants: Grants,
    /// Covers everything, including a first call's wait for its environment and imports.
    pub timeout: Duration,
    pub trace_id: String,
    /// The W3C `traceparent` of the caller's span. HTTP skills receive it as a header.
    pub traceparent: Option<String>,
}

/// How a skill is called. `code` is a [`Bundle::digest`](crate::Bundle::digest).
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    /// Sends this request, with no proxy, and follows no redirect. A JSON answer becomes JSON, other text a string.
    Http { method: String, url: String, headers: Vec<(String, String)>, body: Option<String> },
    /// Calls `module.function(request)`.
    Python { code: String, module: String, function: String },
    /// Runs a program in the code's folder, with the request on standard input and the result on standard output.
    Command { code: String, command: Vec<String> },
    /// Runs an image that speaks like a command.
    Container { image: String },
}

/// Leaves out a request's URL, headers and body, which may hold secrets.
impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Runner::Http { method, .. } => write!(f, "Http({method})"),
            Runner::Python { code, module, function } => write!(f, "Python({module}.{function} in {code})"),
            Runner::Command { code, command } => write!(f, "Command({command:?} in {code})"),
            Runner::Container { image } => write!(f, "Container({image})"),
        }
    }
}

/// What a skill may use beyond its own folder, its runtime and its scratch folder.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Grants {
    pub network: bool,
    /// Absolute paths, on the executor's machine, that may be read.
    pub read: Vec<PathBuf>,
    /// Absolute paths that may be read and written.
    pub write: Vec<PathBuf>,
    /// Environment variables. The values are secrets: they are scrubbed from every outcome, an HTTP job's too.
    pub env: BTreeMap<String, String>,
}

/// Leaves out the variables' values.
impl fmt::Debug for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grants")
            .field("network", &self.network)
            .field("read", &self.read)
            .field("write", &self.write)
            .field("env", &self.env.keys())
            .finish()
    }
}

/// A skill's result, taken out of its `{status, data, error}` envelope if it came in one.
pub type Outcome = Result<Value, Failure>;

/// Why a job has no result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
    /// False only when the skill surely did nothing, so that any retry is safe.
    pub started: bool,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Timeout,
    /// An exception, bad output, a cap that was hit, or HTTP 500.
    Crashed,
    /// The skill's own error envelope, HTTP 4xx, or a redirect.
    Rejected,
    /// A failed connection, HTTP 408, 429 or 503, or an executor that cannot be reached.
    Transient,
    /// The request went out and its answer was lost: a broken connection, or a gateway's 502 or 504.
    Lost,
    /// The executor is full.
    Overloaded,
    /// The sandbox, Python or the container engine is missing; the message says which.
    Unsupported,
    /// The executor lacks the job's code: upload it and run again.
    MissingCode,
}

impl Failure {
    /// A failure after which the skill may have acted.
    pub fn started(kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure { kind, message: message.into(), started: true, retry_after: None }
    }

    /// A failure before the skill could act.
    pub fn unstarted(kind: FailureKind, message: impl Into<String>) -> Failure {
        Failure { started: false, ..Failure::started(kind, message) }
    }

    /// A request to `peer` that got no answer. The URL is left out, as it may hold a secret.
    pub(crate) fn unanswered(peer: &str, error: reqwest::Error) -> Failure {
        let started = !error.is_connect() && !error.is_builder();
        let kind = match started {
            true => FailureKind::Lost,
            false if error.is_builder() => FailureKind::Crashed,
            false => FailureKind::Transient,
        };
        let cause = root_cause(&error.without_url());
        Failure { started, ..Failure::started(kind, format!("no answer from {peer}: {cause}")) }
    }
}

/// A fault of the executor's own machine while it prepared a call, such as a full disk.
impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Failure::unstarted(FailureKind::Transient, format!("the executor cannot prepare the call: {error}"))
    }
}
