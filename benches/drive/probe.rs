//! Timed requests, and figures from them.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use serde_json::{Value, json};
use skillroute::document;

use crate::rig::{ADMIN, Server, Site};

/// A server, and a client that times it with less in the way than the tests' own.
pub struct Probe {
    pub pid: u32,
    pub url: String,
    pub http: reqwest::Client,
    server: Option<Server>,
}

pub struct Timed {
    pub status: u16,
    pub ms: f64,
    /// The encoder's part, by `Server-Timing`.
    pub encode_ms: f64,
}

/// Runs the tests' blocking rig off the runtime's thread.
pub fn aside<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

impl Probe {
    pub fn serve(site: &Site, arguments: &[&str]) -> Self {
        let server = aside(|| site.serve(arguments));
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        Self { pid: server.process.id(), url: server.url.clone(), http, server: Some(server) }
    }

    pub async fn get(&self, path: &str) -> Timed {
        timed(self.http.get(format!("{}{path}", self.url)).bearer_auth(ADMIN)).await
    }

    pub async fn post(&self, path: &str, body: impl Into<reqwest::Body>) -> Timed {
        timed(self.http.post(format!("{}{path}", self.url)).bearer_auth(ADMIN).body(body)).await
    }

    pub async fn route(&self, queries: &Queries) -> Timed {
        self.post("/route", json!({"query": queries.next()}).to_string()).await
    }

    pub async fn routes(&self, queries: &Queries, count: usize) -> Vec<Timed> {
        repeat(count, async |_| self.route(queries).await.ok()).await
    }

    /// A line of /proc/PID/status, in megabytes.
    pub fn memory(&self, key: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        let line = status.lines().find(|line| line.starts_with(key)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1000
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        let server = self.server.take();
        aside(|| server.map(|mut server| server.terminate()));
    }
}

pub async fn timed(request: reqwest::RequestBuilder) -> Timed {
    let started = Instant::now();
    let response = request.send().await.unwrap();
    let timing = response.headers().get("server-timing").and_then(|value| value.to_str().ok());
    let encode = timing.and_then(|value| value.strip_prefix("encode;dur=")?.split(',').next()?.parse().ok());
    let status = response.status().as_u16();
    response.bytes().await.unwrap();
    Timed { status, ms: ms_since(started), encode_ms: encode.unwrap_or(0.0) }
}

impl Timed {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status < 300, "status {}", self.status);
        self
    }
}

pub async fn repeat<T>(count: usize, mut once: impl AsyncFnMut(usize) -> T) -> Vec<T> {
    let mut all = Vec::new();
    for n in 0..count {
        all.push(once(n).await);
    }
    all
}

pub fn ms_since(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1e3
}

pub fn percentile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}

pub fn median<'a>(times: impl IntoIterator<Item = &'a Timed>) -> f64 {
    percentile(times.into_iter().map(|it| it.ms), 0.5)
}

pub fn lines(file: &Path) -> Vec<Value> {
    document::lines(&document::read_text(file).unwrap()).map(|(_, line)| line.unwrap()).collect()
}

/// A set's requests, round and round. Each round has its own ending, so that no cache spares the encoder.
pub struct Queries(Vec<Value>, AtomicUsize);

impl Queries {
    pub fn of(set: &Path) -> Self {
        Self(lines(&set.join("cases.jsonl")), AtomicUsize::new(0))
    }

    pub fn next(&self) -> String {
        let n = self.1.fetch_add(1, Ordering::Relaxed);
        format!("{} {}", self.0[n % self.0.len()]["query"].as_str().unwrap(), n / self.0.len())
    }
}
