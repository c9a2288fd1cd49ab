//! What a route and a call leave in the metrics, the log and their spans: names, codes and times, and no text.

use metrics::{counter, histogram};
use tracing::Span;
use tracing::field::Empty;

use crate::access::Caller;
use crate::invoke::{Invocation, Run};
use crate::route::{Route, Timing};
use crate::telemetry::prometheus::skill_label;
use crate::telemetry::trace::{self, SPANS};

pub fn route_span() -> Span {
    tracing::info_span!(target: SPANS, "route", route_id = Empty, skills = Empty, tokens = Empty)
}

pub fn invoke_span(caller: &Caller) -> Span {
    tracing::info_span!(target: SPANS, "invoke", caller = caller.name, skill = Empty, otel.status_code = Empty)
}

/// Call it in a [`route_span`].
pub(super) fn route(route: &Route) {
    let Timing { encode, rank, budget } = route.timing;
    let (route_id, skills, tokens) = (route.route_id.as_str(), route.skills.len() as i64, route.tokens as i64);
    counter!("skillroute_routes_total", "outcome" => if skills == 0 { "empty" } else { "fitted" }).increment(1);
    histogram!("skillroute_route_tokens").record(tokens as f64);
    for (stage, time) in [("encode", encode), ("rank", rank), ("budget", budget)] {
        histogram!("skillroute_route_stage_seconds", "stage" => stage).record(time);
    }
    Span::current().record("route_id", route_id).record("skills", skills).record("tokens", tokens);
    tracing::debug!(route_id, skills, tokens, trace_id = trace::id(), "routed");
}

/// Call it in an [`invoke_span`].
pub fn invocation(caller: &Caller, Invocation { metrics, error, trace_id, .. }: &Invocation) {
    Span::current()
        .record("skill", metrics.runs.first().map(|run| run.skill.as_str()))
        .record("otel.status_code", error.is_some().then_some("error"));
    metrics.runs.iter().for_each(|one| run(&caller.name, one, trace_id));
}

fn run(caller: &str, run: &Run, trace_id: &str) {
    let Run { skill, version, attempts, duration_ms, .. } = run;
    let outcome = serde_json::json!(run.error).as_str().unwrap_or("ok").to_owned();
    if run.faulted {
        tracing::warn!(skill, %version, outcome, attempts, duration_ms, caller, trace_id, "a call failed");
    } else {
        tracing::debug!(skill, %version, outcome, attempts, duration_ms, caller, trace_id, "called");
    }
    let skill = skill_label(skill);
    if *attempts > 0 {
        histogram!("skillroute_skill_call_seconds", "skill" => skill.clone()).record(duration_ms / 1e3);
    }
    counter!("skillroute_calls_total", "outcome" => outcome.clone()).increment(1);
    counter!("skillroute_skill_calls_total", "skill" => skill, "outcome" => outcome).increment(1);
}
