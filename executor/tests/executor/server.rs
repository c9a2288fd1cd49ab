use std::process::Command;
use std::sync::{Arc, OnceLock};

use axum::Router;
use skillroute_executor::FailureKind::{Overloaded, Transient, Unsupported};
use skillroute_executor::{Client, Config, ServeOptions, serve};
use tokio::sync::{Notify, mpsc};

use crate::fixture::{Executor, TOKEN, assert_fails, bundle, eventually, options};
use crate::http::{endpoint, fetch};

/// An endpoint that reports each arrival, and answers when it is told to.
async fn held_endpoint() -> (String, mpsc::UnboundedReceiver<Arc<Notify>>) {
    let (arrive, arrivals) = mpsc::unbounded_channel();
    let hold = async move || {
        let release = Arc::new(Notify::new());
        arrive.send(release.clone()).unwrap();
        release.notified().await;
        "done"
    };
    (endpoint(Router::new().fallback(hold)).await, arrivals)
}

#[tokio::test]
async fn every_call_needs_the_token() {
    let executor = Executor::start().await;
    let job = fetch(endpoint(Router::new().fallback(async || "hello")).await);
    let stranger = Client::new(&format!("http://{}", executor.address), "wrong", None).unwrap();
    assert_eq!(executor.run(&job).await.unwrap(), "hello");
    assert_fails(&stranger.run(&job).await, Unsupported, "token");
    assert!(stranger.upload(&bundle(&[])).await.unwrap_err().message.contains("token"));
    assert!(stranger.forget("any").await.unwrap_err().message.contains("token"));
}

#[tokio::test]
async fn an_empty_token_or_plain_text_off_loopback_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let usual = || options(folder.path(), Config::default());
    let refusal = async |options| serve(options, |_| (), async {}).await.unwrap_err().to_string();
    assert!(refusal(ServeOptions { token: String::new(), ..usual() }).await.contains("needs a token"));
    assert!(refusal(ServeOptions { listen: ([0, 0, 0, 0], 0).into(), ..usual() }).await.contains("TLS"));
    assert!(Client::new("http://executor.example", TOKEN, None).is_err());
}

#[tokio::test]
async fn a_jobs_span_is_offered_for_adoption_with_its_traceparent() {
    static ADOPTED: OnceLock<String> = OnceLock::new();
    let folder = tempfile::tempdir().unwrap();
    let adopt = |_: &tracing::Span, traceparent: &str| ADOPTED.set(traceparent.to_owned()).unwrap();
    let options = ServeOptions { adopt_trace: Some(adopt), ..options(folder.path(), Config::default()) };
    let mut job = fetch(endpoint(Router::new().fallback(async || "hello")).await);
    job.traceparent = Some("00-a-b-01".into());
    Executor::serving(options, folder).await.run(&job).await.unwrap();
    assert_eq!(ADOPTED.get(), job.traceparent.as_ref());
}

#[tokio::test]
async fn overload_is_refused_and_not_queued() {
    let executor = Executor::with(Config { max_http_jobs: 1, ..Config::default() }).await;
    let (url, mut arrivals) = held_endpoint().await;
    let job = fetch(url);
    let second = async {
        let release = arrivals.recv().await.unwrap();
        let refusal = executor.run(&job).await.unwrap_err();
        release.notify_one();
        refusal
    };
    let (first, refusal) = tokio::join!(executor.run(&job), second);
    assert_eq!(first.unwrap(), "done");
    assert_eq!((refusal.kind, refusal.started, refusal.retry_after.is_some()), (Overloaded, false, true));
}

#[tokio::test]
async fn calls_in_flight_finish_on_shutdown() {
    let executor = Executor::start().await;
    let (url, mut arrivals) = held_endpoint().await;
    let (job, client, address) = (fetch(url), executor.client.clone(), executor.address);
    let stop = async {
        let release = arrivals.recv().await.unwrap();
        let stopping = tokio::spawn(executor.stop());
        eventually("it stops listening", || std::net::TcpStream::connect(address).is_err()).await;
        release.notify_one();
        stopping.await.unwrap()
    };
    assert_eq!(tokio::join!(client.run(&job), stop).0.unwrap(), "done");
}

#[tokio::test]
#[ignore = "needs openssl"]
async fn tls_serves_only_clients_that_trust_its_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=executor \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    assert!(Command::new("openssl").args(request.split(' ')).current_dir(&folder).output().unwrap().status.success());
    let (certificate, key) = (folder.path().join("cert.pem"), folder.path().join("key.pem"));
    let options = ServeOptions { tls: Some((certificate.clone(), key)), ..options(folder.path(), Config::default()) };
    let executor = Executor::serving(options, folder).await;
    let url = format!("https://{}", executor.address);
    let job = fetch(endpoint(Router::new().fallback(async || "hello")).await);
    assert_eq!(Client::new(&url, TOKEN, Some(&certificate)).unwrap().run(&job).await.unwrap(), "hello");
    assert_fails(&Client::new(&url, TOKEN, None).unwrap().run(&job).await, Transient, "certificate");
}
