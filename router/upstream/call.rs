//! One call of a server's tool, with its progress and its cancellation.

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest, RequestId, ServerResult,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::connect::root_cause;
use super::server::Server;
use super::tap::Listener;
use crate::error::{Code, Error};

/// What passes between an MCP client and the server behind us, besides arguments and result.
#[derive(Clone, Debug, Default)]
pub struct Relay {
    /// The request's `_meta`.
    pub meta: Map<String, Value>,
    /// Gets the parameters of each progress notification, in order.
    pub progress: Option<mpsc::Sender<Value>>,
}

/// Why a call has no good result.
pub enum Fault {
    /// The server answered with an error. A tool's own is whole under `result`, and the protocol's under `upstream`.
    Answered(Error),
    /// The server could not be reached, and nothing was sent.
    Away(Error),
    /// The connection broke, perhaps after the tool had acted.
    Lost(Error),
}

/// Tells the server that a call is no longer wanted, if it is dropped while it still has the call's id.
struct Pending(Peer<RoleClient>, Option<RequestId>);

impl Server {
    pub async fn call(&self, tool: &str, arguments: &Value, relay: &Relay) -> Result<Value, Fault> {
        let name = &self.listed.name;
        let away = |why| Fault::Away(Code::Unavailable.error(format!("the server `{name}` is unavailable: {why}")));
        let peer = self.peer().await.map_err(away)?;
        let failed = |message: String| Code::ExecutionFailed.error(message);
        let in_flight = self.calls.clone();
        let answer = send(peer, tool, arguments, relay).await;
        drop(in_flight);
        match answer {
            Ok(ServerResult::InputRequiredResult(_) | ServerResult::CreateTaskResult(_)) => {
                Err(Fault::Answered(failed(format!(
                    "`{tool}` needs more from the client than skillroute passes on: connect `{name}` directly"
                ))))
            }
            Ok(result) => whole(json!(result)),
            Err(ServiceError::McpError(error)) => {
                Err(Fault::Answered(failed(error.message.to_string()).with("upstream", error)))
            }
            Err(error @ ServiceError::ResponseTooLarge { .. }) => {
                Err(Fault::Answered(Code::TooLarge.error(cause(&error))))
            }
            Err(error) => {
                self.changed.notify_one();
                Err(Fault::Lost(failed(format!("the server `{name}` failed during the call: {}", cause(&error)))))
            }
        }
    }
}

async fn send(
    peer: Peer<RoleClient>,
    tool: &str,
    arguments: &Value,
    relay: &Relay,
) -> Result<ServerResult, ServiceError> {
    let mut params = CallToolRequestParams::new(tool.to_owned());
    params.arguments = arguments.as_object().cloned();
    let mut request = CallToolRequest::new(params);
    if let Some(progress) = &relay.progress {
        request.extensions.insert(Listener(progress.clone()));
    }
    let options = PeerRequestOptions::no_options().with_meta(relay.meta.clone().into());
    let sent = peer.send_cancellable_request(ClientRequest::CallToolRequest(request), options).await?;
    let mut pending = Pending(peer, Some(sent.id.clone()));
    let answer = sent.await_response().await;
    pending.1 = None;
    answer
}

fn whole(result: Value) -> Result<Value, Fault> {
    if result["isError"] != true {
        return Ok(result);
    }
    let texts: Vec<_> =
        result["content"].as_array().into_iter().flatten().filter_map(|it| it["text"].as_str()).collect();
    let message = if texts.is_empty() { "the tool reported an error".into() } else { texts.join("\n") };
    Err(Fault::Answered(Code::ExecutionFailed.error(message).with("result", result)))
}

pub(super) fn cause(error: &ServiceError) -> String {
    match error {
        ServiceError::TransportSend(error) => root_cause(&*error.error),
        ServiceError::TransportClosed => "it closed the connection".into(),
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its answer is over {} MiB", max_line_length >> 20)
        }
        other => other.to_string(),
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.1.take(), tokio::runtime::Handle::try_current()) {
            let (peer, reason) = (self.0.clone(), "the caller no longer wants it".to_owned());
            runtime.spawn(async move {
                peer.notify_cancelled(CancelledNotificationParam::new(Some(id), Some(reason))).await
            });
        }
    }
}
