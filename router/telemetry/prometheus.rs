//! This process's metrics, in Prometheus's text format. Every label has a bounded set of values.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use parking_lot::Mutex;

/// From a cached route to a skill's default timeout and beyond.
const SECONDS: [f64; 15] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 15., 60.];

/// Around the default budget of 3,000.
const TOKENS: [f64; 7] = [100., 250., 500., 1000., 2000., 3000., 8000.];

/// Skills that get a label of their own. At some twenty series each, that is 4,000 a replica.
const MAX_SKILL_LABELS: usize = 200;

/// What later skills share. No skill can have this name.
const OTHER_SKILLS: &str = "(other)";

const HELP: [(&str, &str); 10] = [
    ("skillroute_http_requests_total", "Requests answered, by method, route and status."),
    ("skillroute_http_request_seconds", "The time to answer a request."),
    ("skillroute_routes_total", "Routes, by whether any skill fitted."),
    ("skillroute_route_stage_seconds", "The time of each stage of a route."),
    ("skillroute_route_tokens", "The tokens of a route's tools."),
    ("skillroute_calls_total", "Calls of all skills, by outcome: ok, or the error's code."),
    ("skillroute_skill_calls_total", "Calls by skill and outcome."),
    ("skillroute_skill_call_seconds", "The time of a call that ran, with its retries."),
    ("skillroute_canary_rollbacks_total", "Canaries that this process's guard rolled back."),
    ("skillroute_registry_revision", "The registry's revision that this replica has reached."),
];

/// `None` if the program has a recorder of its own, which then gets the metrics.
static RECORDER: LazyLock<Option<PrometheusHandle>> = LazyLock::new(|| {
    let builder = PrometheusBuilder::new().set_buckets(&SECONDS).ok()?;
    let builder = builder.set_buckets_for_metric(Matcher::Suffix("_tokens".into()), &TOKENS).ok()?;
    let handle = builder.install_recorder().ok()?;
    // Help goes by name, whatever the kind.
    HELP.iter().for_each(|(name, help)| metrics::describe_counter!(*name, *help));
    let upkeep = handle.clone();
    // Samples wait in memory until they are put into buckets, and no one may ever scrape.
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_secs(5));
            upkeep.run_upkeep();
        }
    });
    Some(handle)
});

/// Starts keeping metrics. Until then, or the first [`render`], recording one costs nothing.
pub fn install() {
    LazyLock::force(&RECORDER);
}

/// Every series, less those of the skills that `shows` turns down.
pub fn render(shows: impl Fn(&str) -> bool) -> String {
    let text = RECORDER.as_ref().map(PrometheusHandle::render).unwrap_or_default();
    let shown = |line: &&str| line.split_once("skill=\"").and_then(|it| it.1.split('"').next()).is_none_or(&shows);
    text.split_inclusive('\n').filter(shown).collect()
}

/// The value of a `skill` label.
pub fn skill_label(name: &str) -> Arc<str> {
    static LABELS: LazyLock<Mutex<HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);
    let mut labels = LABELS.lock();
    if labels.len() < MAX_SKILL_LABELS && !labels.contains(name) {
        labels.insert(name.into());
    }
    labels.get(name).cloned().unwrap_or_else(|| OTHER_SKILLS.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn skill_labels_are_bounded_and_lasting() {
        let first = skill_label("first");
        let labels: HashSet<_> = (0..1000).map(|n| skill_label(&format!("skill_{n}"))).collect();
        assert!(labels.len() <= MAX_SKILL_LABELS && labels.contains(OTHER_SKILLS));
        assert_eq!((&*first, &*skill_label("first")), ("first", "first"));
    }
}
