//! The one table of errors: a stable code, its HTTP status, and a message that names the cause and the mend.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs. Codes never change their meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidRequest,
    InvalidSettings,
    Unauthenticated,
    PermissionDenied,
    Vetoed,
    NotFound,
    SkillNotFound,
    MethodNotAllowed,
    NameTaken,
    VersionExists,
    Conflict,
    Regression,
    InUse,
    InvalidState,
    TooLarge,
    InvalidSkill,
    InvalidArguments,
    InvalidPlan,
    BudgetTooSmall,
    Overloaded,
    Internal,
    ExecutionFailed,
    Unavailable,
    ModelUnavailable,
    StorageUnavailable,
    Timeout,
}

impl Code {
    /// The HTTP status that carries this code.
    pub fn status(self) -> u16 {
        use Code::*;
        match self {
            InvalidRequest | InvalidSettings => 400,
            Unauthenticated => 401,
            PermissionDenied | Vetoed => 403,
            NotFound | SkillNotFound => 404,
            MethodNotAllowed => 405,
            NameTaken | VersionExists | Conflict | Regression | InUse | InvalidState => 409,
            TooLarge => 413,
            InvalidSkill | InvalidArguments | InvalidPlan | BudgetTooSmall => 422,
            Overloaded => 429,
            Internal => 500,
            ExecutionFailed => 502,
            Unavailable | ModelUnavailable | StorageUnavailable => 503,
            Timeout => 504,
        }
    }

    /// An error of this kind.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: Box::default() }
    }
}

/// Every failure that a user sees, through any door.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// The cause and the mend, in words.
    pub message: String,
    /// Facts for programs, such as `field`, `line`, `step` or `conflicts`.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub details: Box<Map<String, Value>>,
}

impl Error {
    /// Adds a fact for programs beside the message.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.details.insert(key.into(), serde_json::json!(value));
        self
    }

    /// The same failure, as one of another kind.
    pub fn coded(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// The line of the text that is at fault, where that is known.
    pub fn line(&self) -> Option<usize> {
        self.details.get("line")?.as_u64().map(|line| line as usize)
    }

    /// Puts the file, and the `line` if there is one, before the message.
    pub fn in_file(self, file: &std::path::Path) -> Self {
        let line = self.line().map(|line| format!(":{line}")).unwrap_or_default();
        Self { message: format!("{}{line}: {}", file.display(), self.message), ..self }
    }
}

/// Turns another library's failure into ours, saying what was being done.
pub trait Context<T> {
    fn context(self, code: Code, doing: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::fmt::Display> Context<T> for Result<T, E> {
    fn context(self, code: Code, doing: impl std::fmt::Display) -> Result<T> {
        self.map_err(|cause| code.error(format!("{doing}: {cause}")))
    }
}
