//! A loopback HTTP server that answers as a test says, and keeps what it was sent.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

pub struct Endpoint {
    pub url: String,
    seen: Arc<Mutex<Vec<Value>>>,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Endpoint {
    /// `answer` gets the request's number from 0, and the request as `{method, uri, headers, body}`. It may block.
    pub fn new<R: IntoResponse>(answer: impl Fn(usize, &Value) -> R + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, seen) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
        let (answer, log) = (Arc::new(answer), seen.clone());
        let handle = async move |request: Request| -> Response {
            let request = described(request).await;
            let number = {
                let mut log = log.lock();
                log.push(request.clone());
                log.len() - 1
            };
            tokio::task::spawn_blocking(move || answer(number, &request).into_response()).await.unwrap()
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { url, seen, runtime: Some(runtime) }
    }

    /// Answers each request with its body.
    pub fn echo() -> Self {
        Self::new(|_, request| axum::Json(request["body"].clone()))
    }

    pub fn seen(&self) -> Vec<Value> {
        self.seen.lock().clone()
    }

    /// A manifest's `entry` that calls it.
    pub fn entry(&self) -> Value {
        json!({"type": "http", "endpoint": self.url, "method": "POST"})
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

async fn described(request: Request) -> Value {
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let body = match parts.headers.get("content-type") {
        Some(kind) if kind == "application/x-protobuf" => body.to_vec().into(),
        _ => serde_json::from_slice::<Value>(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into()),
    };
    let headers = parts.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
    json!({"method": parts.method.as_str(), "uri": parts.uri.to_string(), "headers": headers.collect::<Map<_, _>>(), "body": body})
}
