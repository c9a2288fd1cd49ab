//! `call_tool`: an invocation in MCP's shape. What another MCP server answered goes back as it came.

use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, ProgressNotificationParam, ProgressToken};
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::Door;
use crate::access::Caller;
use crate::document;
use crate::error::{Code, Error, Result};
use crate::invoke::{Invocation, InvokeRequest};
use crate::upstream::Relay;

/// How many progress notifications may wait for a slow client.
const PROGRESS_BACKLOG: usize = 256;

/// An argument beside `arguments` is refused: dropping it would run the tool with less than the model meant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    name: String,
    #[serde(default)]
    arguments: Value,
}

impl Door {
    pub(super) async fn call(
        &self,
        caller: &Caller,
        arguments: Value,
        read_only: bool,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult> {
        let Call { name, arguments } =
            document::from_value(arguments).map_err(|error| error.coded(Code::InvalidArguments))?;
        // Its server may have yet to say what tools it has.
        if self.service.catalog.snapshot().listing(&name).is_none()
            && let Err(why) = self.service.upstreams.reach(&name).await
            && caller.is_admin()
        {
            return Err(Code::Unavailable.error(format!("the server of `{name}` is unavailable: {why}")));
        }
        let token = context.meta.get_progress_token();
        let (progress, steps) = token.as_ref().map(|_| mpsc::channel(PROGRESS_BACKLOG)).unzip();
        let relay = Relay { meta: passed_on(&context.meta), progress };
        let invoking =
            self.service.invoke(caller, InvokeRequest { read_only, relay, ..InvokeRequest::new(name, arguments) });
        self.result(match token.zip(steps) {
            Some((token, steps)) => reporting(invoking, steps, token, context).await,
            None => invoking.await,
        })
    }

    fn result(&self, Invocation { data, error, metrics, fallback, .. }: Invocation) -> Result<CallToolResult> {
        let snapshot = self.service.catalog.snapshot();
        let listing = metrics.runs.last().and_then(|run| snapshot.listing(&run.skill));
        // A tool may be gone by the time that it answers.
        let is_upstream = listing.is_none_or(|listing| listing.definition().is_some());
        let as_it_came = |result: &Value| is_upstream.then(|| CallToolResult::deserialize(result).ok()).flatten();
        if let Some(error) = error {
            return error.details.get("result").and_then(as_it_came).ok_or(error);
        }
        let mut result = as_it_came(&data).unwrap_or_else(|| match data {
            Value::Object(_) => CallToolResult::structured(data),
            Value::String(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            other => CallToolResult::success(vec![ContentBlock::text(other.to_string())]),
        });
        let instead = fallback.map(|it| format!("`{}` answered instead, since {}", it.skill, it.because));
        result.content.extend(instead.map(ContentBlock::text));
        Ok(result)
    }
}

/// Runs a call, and sends the client all of its progress before its result.
async fn reporting(
    invoking: impl Future<Output = Invocation>,
    mut steps: mpsc::Receiver<Value>,
    token: ProgressToken,
    context: &RequestContext<RoleServer>,
) -> Invocation {
    let report = async |step: Value| {
        if let Ok(mut step) = serde_json::from_value::<ProgressNotificationParam>(step) {
            step.progress_token = token.clone();
            let _ = context.peer.notify_progress(step).await;
        }
    };
    let mut invoking = std::pin::pin!(invoking);
    let invocation = loop {
        tokio::select! {
            Some(step) = steps.recv() => report(step).await,
            invocation = &mut invoking => break invocation,
        }
    };
    while let Ok(step) = steps.try_recv() {
        report(step).await;
    }
    invocation
}

/// A request's `_meta`, less what concerns only the connection that it came by.
fn passed_on(meta: &Map<String, Value>) -> Map<String, Value> {
    let passes = |key: &str| key != "progressToken" && !key.starts_with("io.modelcontextprotocol/");
    meta.iter().filter(|(key, _)| passes(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// An error as a result, which the model gets to read and can act on.
pub(super) fn failure(error: Error) -> CallToolResult {
    let hint = if error.code == Code::SkillNotFound { " (search_tools gives the exact names)" } else { "" };
    let mut result = CallToolResult::error(vec![ContentBlock::text(format!("{error}{hint}"))]);
    result.structured_content = Some(json!({"error": error}));
    result
}
