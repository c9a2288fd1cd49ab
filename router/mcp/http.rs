//! Streamable HTTP. No request depends on an earlier one, so any replica can answer it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use parking_lot::Mutex;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Notify;

use super::{Door, Model};
use crate::access::Caller;
use crate::service::Service;

/// A client that initializes cancels a call by a request of its own, which names the call by a number that is unique
/// only to that client. The session id that it is given is a label to tell it from others, and stands for no state.
const SESSION: &str = "mcp-session-id";

pub struct HttpDoor {
    transport: StreamableHttpService<Door, NeverSessionManager>,
    /// Calls in flight, by caller, session and request id.
    calls: Mutex<HashMap<String, Weak<Visit>>>,
}

/// One request.
pub(super) struct Visit {
    pub caller: Caller,
    cancelled: Notify,
}

/// As much of a message as tells whether it begins or cancels a call.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    id: Value,
    method: String,
    params: Cancellation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Cancellation {
    request_id: Value,
}

impl HttpDoor {
    pub fn new(service: Arc<Service>) -> Self {
        let door = Door { service, model: Model::ready(), described: None };
        // Every request has shown a token, which a web page that rebinds a name to this host does not have.
        let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
        let config =
            config.with_legacy_session_mode(false).with_json_response(true).with_max_request_body_bytes(usize::MAX);
        Self {
            transport: StreamableHttpService::new(move || Ok(door.clone()), Arc::default(), config),
            calls: Mutex::default(),
        }
    }

    /// Answers a request that has been authenticated, and whose body has been read within a limit.
    pub async fn answer(&self, caller: Caller, mut parts: Parts, body: Bytes) -> Response {
        let message: Outline = serde_json::from_slice(&body).unwrap_or_default();
        let visit = Arc::new(Visit { caller, cancelled: Notify::new() });
        if let Some(session) = parts.headers.remove(SESSION) {
            self.track(&visit, &session, &message);
        }
        parts.extensions.insert(visit);
        let mut response = self.transport.handle(Request::from_parts(parts, Body::from(body))).await.map(Body::new);
        if message.method == "initialize" {
            response.headers_mut().insert(SESSION, rand::random::<u64>().into());
        }
        response
    }

    fn track(&self, visit: &Arc<Visit>, session: &HeaderValue, message: &Outline) {
        let key = |id: &Value| format!("{:?} {session:?} {id}", visit.caller.name);
        let mut calls = self.calls.lock();
        if message.method == "tools/call" {
            calls.retain(|_, call| call.strong_count() > 0);
            calls.insert(key(&message.id), Arc::downgrade(visit));
        } else if message.method == "notifications/cancelled"
            && let Some(call) = calls.get(&key(&message.params.request_id)).and_then(Weak::upgrade)
        {
            call.cancelled.notify_one();
        }
    }
}

pub(super) fn visit(context: &RequestContext<RoleServer>) -> Option<&Arc<Visit>> {
    context.extensions.get::<Parts>()?.extensions.get()
}

/// Completes when another request cancels this one.
pub(super) async fn cancellation(context: &RequestContext<RoleServer>) {
    match visit(context) {
        Some(visit) => visit.cancelled.notified().await,
        None => std::future::pending().await,
    }
}
