//! A route's time by stage, in one process: `cargo bench --bench stages`.
//!
//! `SKILLROUTE_BENCH_SET` names a folder with `tools.jsonl` and `cases.jsonl`.

use std::hint::black_box;
use std::path::PathBuf;
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use serde_json::{Value, json};
use skillroute::access::Caller;
use skillroute::catalog::Catalog;
use skillroute::document;
use skillroute::route::{RouteRequest, Timing, route};
use skillroute::settings::Settings;

fn stages(criterion: &mut Criterion) {
    let set = PathBuf::from(std::env::var("SKILLROUTE_BENCH_SET").unwrap_or("evalsets/exclusions".into()));
    let catalog =
        Catalog::load(Settings { skills: vec![set.join("tools.jsonl")], ..Settings::default() }.into()).unwrap();
    let (snapshot, caller) = (catalog.snapshot(), Caller::operator());
    let cases = document::read_text(&set.join("cases.jsonl")).unwrap();
    let bodies: Vec<_> = document::lines::<Value>(&cases)
        .map(|(_, case)| json!({"query": case.unwrap()["query"]}).to_string())
        .collect();
    let requests: Vec<RouteRequest> = bodies.iter().map(|body| serde_json::from_str(body).unwrap()).collect();
    let answers: Vec<_> = requests.iter().map(|request| route(&snapshot, &caller, request).unwrap()).collect();

    let mut group = criterion.benchmark_group("route");
    let mut bodies = bodies.iter().cycle();
    group.bench_function("parse", |b| b.iter(|| serde_json::from_str::<RouteRequest>(bodies.next().unwrap())));

    // Each request gets an ending of its own, so that no cache spares the encoder.
    let mut fresh = requests
        .iter()
        .cycle()
        .zip(0..)
        .map(|(it, n)| RouteRequest::query(format!("{} {n}", it.query.as_deref().unwrap())));
    type Stage = fn(Timing) -> Duration;
    let inner: [(&str, Stage); 3] = [("encode", |it| it.encode), ("rank", |it| it.rank), ("budget", |it| it.budget)];
    for (name, stage) in inner {
        // A stage is timed within whole routes, so that it finds the caches as the encoder leaves them.
        let mut timed = |count| {
            fresh.by_ref().take(count as usize).map(|it| stage(route(&snapshot, &caller, &it).unwrap().timing)).sum()
        };
        group.bench_function(name, |b| b.iter_custom(&mut timed));
    }

    let mut answers = answers.iter().cycle();
    group.bench_function("serialize", |b| b.iter(|| black_box(serde_json::to_vec(answers.next().unwrap()))));
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = stages
}
criterion_main!(benches);
