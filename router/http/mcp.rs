//! `/mcp`: the MCP door, behind the same tokens as the rest.

use std::sync::Arc;

use axum::http::request::Parts;
use axum::routing::{MethodRouter, post};

use super::extract::{Auth, MAX_JSON, Raw};
use crate::mcp::HttpDoor;
use crate::service::Service;

pub(super) fn endpoint(service: Arc<Service>) -> MethodRouter<Arc<Service>> {
    let door = Arc::new(HttpDoor::new(service));
    post(async move |Auth(caller): Auth, parts: Parts, Raw(body): Raw<MAX_JSON>| door.answer(caller, parts, body).await)
}
