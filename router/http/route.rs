//! Routing over HTTP.

use axum::Json;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::extract::{AuthOrLocal, Body};
use super::{App, Failure, Routes};
use crate::error::Result;
use crate::route::{Route, RouteRequest, Searched, Timing};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(route)).routes(routes!(search))
}

/// The few skills that fit a conversation, inside a token budget.
///
/// The `Server-Timing` header has the time of each stage.
#[utoipa::path(post, path = "/route", request_body = RouteRequest, responses((status = 200, body = Route), Failure))]
async fn route(service: App, caller: AuthOrLocal, Body(request): Body<RouteRequest>) -> Result<impl IntoResponse> {
    let route = service.route(caller.0, request).await?;
    let Timing { encode, rank, budget } = route.timing;
    let [encode, rank, budget] = [encode, rank, budget].map(|stage| stage.as_secs_f64() * 1e3);
    let timing = format!("encode;dur={encode:.3}, rank;dur={rank:.3}, budget;dur={budget:.3}");
    Ok(([("server-timing", timing)], Json(route)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SearchRequest {
    /// The model's call of the search tool, or its client-side tool search, as the provider sent it.
    #[schema(value_type = Object)]
    call: Value,
    /// This turn's route request, with the `state` that it got. Its text is not read.
    #[serde(default)]
    route: RouteRequest,
}

/// Answers a model that searches for a tool that the route missed.
#[utoipa::path(post, path = "/route/search", request_body = SearchRequest, responses((status = 200, body = Searched), Failure))]
async fn search(service: App, caller: AuthOrLocal, Body(request): Body<SearchRequest>) -> Result<Json<Searched>> {
    service.search(caller.0, request.call, request.route).await.map(Json)
}
