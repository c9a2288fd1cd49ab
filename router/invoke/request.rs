//! What a call is asked, and what it answers.

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::document;
use crate::error::{Code, Error, Result};
use crate::providers::ToolCall;
use crate::upstream::Relay;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InvokeRequest {
    /// The skill's name, or the tool name that a route gave it.
    pub skill: Option<String>,
    /// An object, or the JSON text of one.
    #[serde(alias = "params")]
    #[schema(value_type = Object)]
    pub arguments: Value,
    /// In place of `skill` and `arguments`: the model's tool call, as its provider sent it.
    #[schema(value_type = Option<Object>)]
    pub call: Option<Value>,
    /// By scope. A skill gets only the scopes that it was granted.
    #[schema(value_type = Object)]
    pub context: Map<String, Value>,
    pub project: Option<String>,
    pub flow: Option<String>,
    /// Gives the version that this conversation's routes offer.
    pub conversation_id: Option<String>,
    pub include_testing: bool,
    /// Up to 128 letters, digits, `-`, `_` and `.`. One is made if there is none.
    pub trace_id: Option<String>,
    /// From 0 to 3, in place of the server's setting.
    pub retries: Option<u8>,
    /// Refuses a skill, or a fallback, that is not known to be read-only.
    #[serde(skip)]
    pub read_only: bool,
    /// For a tool of an MCP server.
    #[serde(skip)]
    pub relay: Relay,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Invocation {
    pub status: Status,
    #[schema(value_type = Object)]
    pub data: Value,
    pub error: Option<Error>,
    /// Present when the skill was unavailable and its fallback answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
    /// For a `call`: the tool result to append to the conversation, in the same provider's shape.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub result: Option<Value>,
    pub metrics: Metrics,
    pub trace_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Error,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Fallback {
    pub skill: String,
    /// Why the skill that was asked for did not answer.
    pub because: Error,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Metrics {
    pub duration_ms: f64,
    /// Over all runs.
    pub attempts: u32,
    /// The skill, and then its fallback if that was tried.
    pub runs: Vec<Run>,
}

/// One skill's part in a call, with its retries.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub skill: String,
    #[schema(value_type = String)]
    pub version: Version,
    /// 0 if it was refused before running, or a hook answered.
    pub attempts: u32,
    pub duration_ms: f64,
    pub error: Option<Code>,
    /// Whether it failed through a fault of its own, and not through bad arguments, a refusal or an error that it meant.
    pub faulted: bool,
}

impl InvokeRequest {
    pub fn new(skill: impl Into<String>, arguments: Value) -> Self {
        Self { skill: Some(skill.into()), arguments, ..Self::default() }
    }

    /// Reads a request, or a provider's tool call that stands alone.
    pub fn read(mut body: Value) -> Result<Self> {
        let stands_alone = body["skill"].is_null() && ToolCall::read(&body).is_some();
        if let Some(call) = body.as_object_mut().filter(|_| stands_alone) {
            let beside = ["context", "project", "flow", "conversation_id", "include_testing", "trace_id", "retries"];
            let mut request: Map<_, _> = beside.into_iter().filter_map(|key| call.shift_remove_entry(key)).collect();
            request.insert("call".into(), body);
            body = request.into();
        }
        document::from_value(document::without_nulls(body))
    }

    pub(super) fn tool_call(&self) -> Result<Option<ToolCall>> {
        let unreadable = || Code::InvalidRequest.error("`call` is not a tool call of OpenAI, Anthropic, Gemini or MCP");
        match (&self.skill, &self.call) {
            (Some(_), None) => Ok(None),
            (None, Some(call)) => ToolCall::read(call).map(Some).ok_or_else(unreadable),
            _ => Err(Code::InvalidRequest.error("give either `skill` and `arguments`, or `call`")),
        }
    }
}

impl Invocation {
    pub(super) fn begin(trace_id: String) -> Self {
        let (status, data, metrics) = (Status::Ok, Value::Null, Metrics::default());
        Self { status, data, error: None, fallback: None, result: None, metrics, trace_id }
    }

    pub fn outcome(&self) -> Result<&Value, &Error> {
        self.error.as_ref().map_or(Ok(&self.data), Err)
    }
}

/// The caller's trace id if it is fit to stand in a header and a log, or else the running trace's, or a new one.
pub fn trace_id(given: Option<&str>) -> String {
    let plain =
        |id: &&str| (1..=128).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let known = given.filter(plain).map(Into::into).or_else(crate::telemetry::trace::id);
    known.unwrap_or_else(|| format!("{:032x}", rand::random::<u128>()))
}
