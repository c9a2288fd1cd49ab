//! Calling skills over HTTP.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use utoipa_axum::routes;

use super::extract::{Auth, Body};
use super::{App, Failure, Routes, failure};
use crate::error::Result;
use crate::invoke::{Invocation, InvokeRequest, Plan, PlanOutcome};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(invoke)).routes(routes!(plan))
}

/// Calls a skill.
///
/// The body may also be a provider's tool call alone. A call that fails has the same shape, under its error's status.
#[utoipa::path(post, path = "/invoke", request_body = InvokeRequest, responses((status = 200, body = Invocation), Failure))]
async fn invoke(service: App, Auth(caller): Auth, Body(body): Body<Value>) -> Result<Response> {
    let invocation = service.invoke(&caller, InvokeRequest::read(body)?).await;
    Ok(match &invocation.error {
        Some(error) => failure(error, &invocation),
        None => Json(invocation).into_response(),
    })
}

/// Runs a graph of calls. The answer has every step's outcome, also when one fails.
#[utoipa::path(post, path = "/plan", request_body = Plan, responses((status = 200, body = PlanOutcome), Failure))]
async fn plan(service: App, Auth(caller): Auth, Body(plan): Body<Plan>) -> Result<Json<PlanOutcome>> {
    service.run_plan(&caller, plan).await.map(Json)
}
