//! One trace from the caller to the executor, by W3C's `traceparent`. It is handed on whether or not spans are exported.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::context::FutureExt;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::{Instrument, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub const HEADER: &str = "traceparent";

/// The target of spans that are only exported. A log line is flat, and names its trace itself.
pub const SPANS: &str = "skillroute::spans";

/// Marks a trace that the caller chose.
struct Adopted;

/// Does `work` in `span`, and that in the trace of `traceparent` if it is a valid one.
pub async fn within<T>(span: Span, traceparent: Option<&str>, work: impl Future<Output = T>) -> T {
    let parent = traceparent.and_then(parse).inspect(|parent| drop(span.set_parent(parent.clone())));
    work.instrument(span).with_context(parent.unwrap_or_else(Context::current)).await
}

/// Makes a span that has not been entered a child of `traceparent`.
pub fn adopt(span: &Span, traceparent: &str) {
    // It fails only when spans are not exported.
    let _ = parse(traceparent).map(|parent| span.set_parent(parent));
}

/// A `traceparent` that joins the trace of this id, unless the work is in that or in a caller's trace already.
pub fn joining(trace_id: &str) -> Option<String> {
    let settled = Context::map_current(|context| context.get::<Adopted>().is_some());
    (!settled && id().as_deref() != Some(trace_id)).then(|| format!("00-{trace_id}-{:016x}-01", rand::random::<u64>()))
}

/// The id of the trace that the running work is in.
pub fn id() -> Option<String> {
    let span = Context::map_current(|context| context.span().span_context().clone());
    span.is_valid().then(|| span.trace_id().to_string())
}

/// What to send along so that another process continues the trace.
pub fn traceparent() -> Option<String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject(&mut headers);
    headers.remove(HEADER)
}

fn parse(traceparent: &str) -> Option<Context> {
    let headers = HashMap::from([(HEADER.to_owned(), traceparent.to_owned())]);
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    context.has_active_span().then(|| context.with_value(Adopted))
}
