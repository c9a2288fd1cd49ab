//! Each request's span, log line and metrics, and the endpoint that Prometheus scrapes.

use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use metrics::{counter, gauge, histogram};
use tracing::Span;
use tracing::field::Empty;
use utoipa_axum::routes;

use super::extract::Auth;
use super::{App, Failure, Routes};
use crate::telemetry::{prometheus, trace};
use crate::usage::may_read;

const METHODS: [&str; 7] = ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS"];

/// Machines ask for these every few seconds, and would drown the traces.
const UNTRACED: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(scrape))
}

/// This replica's metrics, for Prometheus. A skill's own series go only to tokens that may read its figures.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String), Failure))]
async fn scrape(service: App, Auth(caller): Auth) -> impl IntoResponse {
    let snapshot = service.catalog.snapshot();
    gauge!("skillroute_registry_revision").set(snapshot.revision as f64);
    let text = prometheus::render(|skill| may_read(&snapshot, &caller, skill));
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}

/// Only the route's pattern is kept: the path and the query are the caller's text.
pub(super) async fn observe(request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = METHODS.into_iter().find(|known| request.method() == *known).unwrap_or("other");
    let route = request.extensions().get().map_or("other", MatchedPath::as_str).to_owned();
    let span = if UNTRACED.contains(&route.as_str()) { Span::none() } else { span(method, &route) };
    let traceparent = request.headers().get(trace::HEADER).cloned();
    let answer = async {
        let mut response = next.run(request).await;
        if let Some(id) = trace::id().and_then(|id| HeaderValue::try_from(id).ok()) {
            response.headers_mut().insert("x-trace-id", id);
        }
        record(method, route, &response, started);
        response
    };
    trace::within(span, traceparent.as_ref().and_then(|value| value.to_str().ok()), answer).await
}

fn span(method: &str, route: &str) -> Span {
    tracing::info_span!(
        target: trace::SPANS,
        "request",
        otel.name = format!("{method} {route}"),
        otel.kind = "server",
        otel.status_code = Empty,
        http.response.status_code = Empty,
    )
}

fn record(method: &'static str, route: String, response: &Response, started: Instant) {
    let (status, time) = (response.status(), started.elapsed());
    let duration_ms = time.as_micros() as f64 / 1e3;
    tracing::debug!(method, route, status = status.as_u16(), duration_ms, trace_id = trace::id(), "answered");
    let span = Span::current();
    span.record("http.response.status_code", i64::from(status.as_u16()));
    span.record("otel.status_code", status.is_server_error().then_some("error"));
    histogram!("skillroute_http_request_seconds", "route" => route.clone()).record(time);
    let status = status.as_str().to_owned();
    counter!("skillroute_http_requests_total", "method" => method, "route" => route, "status" => status).increment(1);
}
