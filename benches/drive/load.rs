//! One catalog: latency, inline tools, examples, throughput and overload.

use std::path::Path;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::json;

use crate::probe::{Probe, Queries, lines, median, percentile, repeat};
use crate::rig::Site;

const SPELL: Duration = Duration::from_secs(5);

pub async fn run(set: &Path) {
    let (tools, queries) = (set.join("tools.jsonl"), Queries::of(set));
    let serve = |site: &Site| Probe::serve(site, &["--skills", tools.to_str().unwrap()]);
    let site = Site::sqlite();
    latency(&serve(&site), &queries).await;
    inline(&tools, &queries).await;
    if let Ok(examples) = set.join("examples.jsonl").canonicalize() {
        let other = Site::sqlite();
        let flags = ["--skills", tools.to_str().unwrap(), "--examples", examples.to_str().unwrap()];
        taught(&serve(&site), &Probe::serve(&other, &flags), &queries).await;
    }
    let cores = std::thread::available_parallelism().unwrap().get();
    for workers in (0..).map(|doubling| 1 << doubling).take_while(|workers| *workers <= cores) {
        let probe = serve(site.write("config.yaml", format!("workers: {workers}")));
        let capacity = throughput(&probe, &queries, workers * 4).await;
        println!("{workers} workers: {capacity:.0} routes/s");
        if workers * 2 > cores {
            overload(&probe, &queries, capacity * 2.0).await;
        }
    }
}

async fn latency(probe: &Probe, queries: &Queries) {
    probe.routes(queries, 200).await;
    let times = probe.routes(queries, 1000).await;
    let encoder = percentile(times.iter().map(|it| it.encode_ms), 0.5);
    let rest = percentile(times.iter().map(|it| it.ms - it.encode_ms), 0.5);
    let p99 = percentile(times.iter().map(|it| it.ms), 0.99);
    println!("route: median {:.2} ms, P99 {p99:.2}; encoder {encoder:.2}, all else {rest:.2}", median(&times));

    // A core that has slept for as long as a route takes is slow to wake, and its caches are cold.
    let idle = repeat(200, async |_| {
        tokio::time::sleep(Duration::from_secs_f64(encoder / 1e3)).await;
        probe.get("/healthz").await.ok()
    });
    println!("/healthz after as long a pause: {:.2} ms", median(&idle.await));
}

/// The same requests, without examples and with them.
async fn taught(plain: &Probe, taught: &Probe, queries: &Queries) {
    let (mut without, mut with) = (Vec::new(), Vec::new());
    for _ in 0..20 {
        let bodies: Vec<_> = (0..50).map(|_| json!({"query": queries.next()}).to_string()).collect();
        for (probe, times) in [(plain, &mut without), (taught, &mut with)] {
            times.extend(repeat(bodies.len(), async |n| probe.post("/route", bodies[n].clone()).await.ok()).await);
        }
    }
    println!("with examples, a route takes {:.2} times as long", median(&with) / median(&without));
}

/// The same 200 tools, registered and sent with each request.
async fn inline(tools: &Path, queries: &Queries) {
    let (site, tools) = (Site::sqlite(), json!(lines(tools).into_iter().take(200).collect::<Vec<_>>()).to_string());
    let probe = Probe::serve(site.write("tools.json", &tools), &["--skills", "tools.json"]);
    let pairs = repeat(500, async |_| {
        let query = queries.next();
        let body = format!(r#"{{"query": {}, "tools": {tools}}}"#, json!(query));
        let registered = probe.post("/route", json!({"query": query}).to_string()).await.ok();
        let inline = probe.post("/route", body).await.ok();
        (inline.ms - inline.encode_ms) - (registered.ms - registered.encode_ms)
    });
    println!("200 inline tools add {:.2} ms to a registered route", percentile(pairs.await, 0.5));
}

async fn throughput(probe: &Probe, queries: &Queries, connections: usize) -> f64 {
    let started = Instant::now();
    let connection = async |_| {
        let mut count = 0;
        while started.elapsed() < SPELL {
            count += probe.routes(queries, 1).await.len();
        }
        count
    };
    join_all((0..connections).map(connection)).await.iter().sum::<usize>() as f64 / started.elapsed().as_secs_f64()
}

/// Requests arrive at `rate` whether or not earlier ones were answered.
async fn overload(probe: &Probe, queries: &Queries, rate: f64) {
    let started = tokio::time::Instant::now();
    let arrival = async |n: usize| {
        tokio::time::sleep_until(started + Duration::from_secs_f64(n as f64 / rate)).await;
        probe.route(queries).await
    };
    let times = join_all((0..(rate * SPELL.as_secs_f64()) as usize).map(arrival)).await;
    let (refused, served): (Vec<_>, Vec<_>) = times.iter().partition(|it| it.status == 429);
    assert!(served.iter().all(|it| it.status == 200));
    println!(
        "at twice that: {} served in a median of {:.0} ms, {} refused with 429 in {:.2} ms",
        served.len(),
        median(served.iter().copied()),
        refused.len(),
        median(refused.iter().copied())
    );
}
