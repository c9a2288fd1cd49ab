//! A second chance: answering a model that searches for a tool that the route missed.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::budget::Claim;
use super::{Reason, Route, RouteRequest, Routing};
use crate::access::Caller;
use crate::catalog::Snapshot;
use crate::error::Result;
use crate::providers::Format;
use crate::providers::search::SearchCall;

#[derive(Debug, Serialize, ToSchema)]
pub struct Searched {
    /// The tool result to append to the conversation, in the shape of the call's provider.
    #[schema(value_type = Object)]
    pub result: Value,
    /// The tools for the next model request, with what was found among them.
    pub route: Route,
}

/// Answers `call`. `request` is the turn's route request, with the `state` that it got; its text is not read.
pub fn search(snapshot: &Snapshot, caller: &Caller, call: &Value, request: RouteRequest) -> Result<Searched> {
    let call = SearchCall::read(call)?;
    let request =
        RouteRequest { query: Some(call.query.clone()), messages: None, format: Some(call.format()), ..request };
    let claim = if call.format() == Format::Anthropic { Claim::Referenced } else { Claim::Picked };
    let mut result = Value::Null;
    let route = Routing { snapshot, caller, request: &request, strategy: None, claim, encoded: None }.run(|sent| {
        let found = sent.iter().filter(|(skill, _)| !matches!(skill.reason, Reason::Carried | Reason::Whitelist));
        result =
            call.answer(&found.map(|(skill, definition)| (skill.tool_name.as_str(), *definition)).collect::<Vec<_>>());
    })?;
    Ok(Searched { result, route })
}
