use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::Redirect;
use axum::routing::{any, get};
use serde_json::{Value, json};
use skillroute_executor::FailureKind::{Crashed, Lost, Rejected, Timeout, Transient};
use skillroute_executor::{Config, Job, Runner};
use tokio::net::{TcpListener, TcpSocket};

use crate::fixture::{Executor, assert_fails, job};

/// Serves `routes` on loopback, and returns the base URL.
pub async fn endpoint(routes: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

pub fn fetch(url: String) -> Job {
    job(Runner::Http { method: "GET".into(), url, headers: vec![], body: None })
}

#[tokio::test]
async fn the_request_goes_as_built_with_the_traceparent() {
    let echo = |headers: HeaderMap, body: String| async move {
        format!("{:?} {:?} {body}", headers["x-key"], headers["traceparent"])
    };
    let url = endpoint(Router::new().route("/", axum::routing::put(echo))).await;
    let headers = vec![("X-Key".into(), "k".into())];
    let mut job = job(Runner::Http { method: "put".into(), url, headers, body: Some("发票".into()) });
    job.traceparent = Some("00-a-b-01".into());
    assert_eq!(Executor::start().await.run(&job).await.unwrap(), r#""k" "00-a-b-01" 发票"#);
}

#[tokio::test]
async fn answers_become_values_and_only_envelopes_are_opened() {
    let url = endpoint(Router::new().route("/", any(|body: String| async { body }))).await;
    let executor = Executor::start().await;
    let answer = async |body: &str| {
        let runner = Runner::Http { method: "POST".into(), url: url.clone(), headers: vec![], body: Some(body.into()) };
        executor.run(&job(runner)).await
    };
    assert_eq!(answer("").await, Ok(Value::Null));
    assert_eq!(answer("123").await, Ok(json!("123")));
    assert_eq!(answer("\u{feff}[1]").await, Ok(json!([1])));
    assert_eq!(answer(r#"{"status":"ok","data":7,"error":null}"#).await, Ok(json!(7)));
    for data in [json!({"status": "ok"}), json!({"status": "ok", "data": [], "page": 2}), json!({"status": "failed"})] {
        assert_eq!(answer(&data.to_string()).await, Ok(data));
    }
    assert_fails(&answer(r#"{"status":"error","error":"no such city"}"#).await, Rejected, "no such city");
    assert_fails(&answer(r#"{"status":"error","error":{"code":"E1","message":"shut"}}"#).await, Rejected, "E1: shut");
}

#[tokio::test]
async fn statuses_say_whether_to_retry() {
    let status =
        |Path(code): Path<u16>| async move { (StatusCode::from_u16(code).unwrap(), [("retry-after", "7")], "why") };
    let url = endpoint(Router::new().route("/{code}", get(status))).await;
    let executor = Executor::start().await;
    for (code, kind) in
        [(404, Rejected), (408, Transient), (429, Transient), (500, Crashed), (503, Transient), (504, Lost)]
    {
        let failure = executor.run(&fetch(format!("{url}/{code}"))).await.unwrap_err();
        assert_eq!((failure.kind, failure.started, failure.retry_after), (kind, true, Some(Duration::from_secs(7))));
        assert!(failure.message.contains(&code.to_string()) && failure.message.ends_with("why"), "{failure}");
    }
}

#[tokio::test]
async fn a_refused_connection_has_not_started_and_its_url_is_not_quoted() {
    let bound = TcpSocket::new_v4().unwrap();
    bound.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let job = fetch(format!("http://{}/?key=hunter2", bound.local_addr().unwrap()));
    let failure = Executor::start().await.run(&job).await.unwrap_err();
    assert_eq!((failure.kind, failure.started), (Transient, false));
    assert!(!format!("{failure} {job:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let visits = Arc::new(AtomicUsize::new(0));
    let counter = visits.clone();
    let elsewhere = endpoint(Router::new().fallback(async move || _ = counter.fetch_add(1, Ordering::SeqCst))).await;
    let url = endpoint(Router::new().fallback(async move || Redirect::temporary(&elsewhere))).await;
    reqwest::Client::builder().no_proxy().build().unwrap().get(&url).send().await.unwrap();
    assert_eq!(visits.load(Ordering::SeqCst), 1);
    assert_fails(&Executor::start().await.run(&fetch(url)).await, Rejected, "is not followed");
    assert_eq!(visits.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn time_and_size_are_capped() {
    let routes =
        Router::new().route("/hang", get(std::future::pending::<()>)).route("/big", get(async || "x".repeat(2048)));
    let url = endpoint(routes).await;
    let executor = Executor::with(Config { output_kb: 1, ..Config::default() }).await;
    let hang = Job { timeout: Duration::from_millis(50), ..fetch(format!("{url}/hang")) };
    assert_fails(&executor.run(&hang).await, Timeout, "50ms");
    assert_fails(&executor.run(&fetch(format!("{url}/big"))).await, Crashed, "1 kB of output");
}

#[tokio::test]
async fn a_secret_that_the_endpoint_echoes_is_scrubbed() {
    let routes = Router::new()
        .route("/ok", get(async || r#"{"p@ss/word": ["is p@ss/word", 90210773]}"#))
        .fallback(async |uri: Uri| (StatusCode::FORBIDDEN, format!("{}{uri}{}", "x".repeat(945), "y".repeat(5000))));
    let url = endpoint(routes).await;
    let executor = Executor::start().await;
    let run = async |path: &str| {
        let mut job = fetch(format!("{url}{path}"));
        job.grants.env =
            [("KEY", "p@ss/word"), ("PIN", "90210773"), ("MODE", "s")].map(|(k, v)| (k.into(), v.into())).into();
        assert!(!format!("{job:?}").contains("p@ss"));
        executor.run(&job).await
    };
    assert_eq!(run("/ok").await, Ok(json!({"[redacted]": ["is [redacted]", "[redacted]"]})));
    let message = run("/?key=p%40ss%2Fword").await.unwrap_err().message;
    assert!(message.contains("key=[red") && message.len() < 2100, "{message}");
}
