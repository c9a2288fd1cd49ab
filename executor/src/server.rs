//! The executor's side of the protocol.
//!
//! | call | body | answer |
//! |---|---|---|
//! | `POST /jobs` | a [`Job`] | 200 with the result |
//! | `POST /code` | [`Bundle::to_bytes`] | 200 |
//! | `DELETE /code` | a digest, as a JSON string | 200 |
//!
//! Any other status comes with a [`Failure`].

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use serde_json::Value;
use tracing::{Instrument, Span};

use crate::executor::Executor;
use crate::{Bundle, Config, Failure, FailureKind, Job};

/// How to run an executor.
pub struct ServeOptions {
    pub listen: SocketAddr,
    /// What callers must send as `Authorization: Bearer`. It may not be empty.
    pub token: String,
    /// Holds code, environments and scratch folders. Several executors may share it.
    pub work_dir: PathBuf,
    /// Never visible to a skill, even under a granted path. `work_dir` and the TLS key are hidden too.
    pub hidden: Vec<PathBuf>,
    /// PEM files of the certificate chain and its key. Required unless `listen` is a loopback address.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub config: Config,
    /// Links a job's `execute` span to the caller's trace, given the job's `traceparent`.
    pub adopt_trace: Option<fn(&Span, &str)>,
}

struct Service {
    executor: Executor,
    /// Hashes compare in constant time.
    authorization: blake3::Hash,
    adopt_trace: Option<fn(&Span, &str)>,
}

/// Serves jobs until `shutdown` completes and the calls in flight have finished.
///
/// `ready` gets the address once it accepts connections. No skill's process outlives this one, even if it is killed.
pub async fn serve(
    options: ServeOptions,
    ready: impl FnOnce(SocketAddr) + Send,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let ServeOptions { listen, token, work_dir, mut hidden, tls, config, adopt_trace } = options;
    if token.trim().is_empty() {
        return Err(io::Error::other("the executor needs a token, as a skill with network access can reach it"));
    }
    hidden.extend(tls.iter().map(|(_, key)| key.clone()));
    let tls = load_tls(listen, tls).await?;
    let listener = TcpListener::bind(listen)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {listen}: {error}")))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let executor = tokio::task::spawn_blocking(move || Executor::new(config, &work_dir, hidden)).await??;
    let authorization = blake3::hash(format!("Bearer {}", token.trim_end()).as_bytes());
    let service = Arc::new(Service { executor, authorization, adopt_trace });

    let handle = Handle::new();
    let server = axum_server::from_tcp(listener)?.handle(handle.clone());
    let routes = routes(service.clone()).into_make_service();
    let serving = async {
        match tls {
            Some(tls) => server.acceptor(RustlsAcceptor::new(tls).acceptor(NoDelayAcceptor)).serve(routes).await,
            None => server.acceptor(NoDelayAcceptor).serve(routes).await,
        }
    };
    let stopping = async {
        shutdown.await;
        handle.graceful_shutdown(None);
        std::future::pending().await
    };
    ready(address);
    let served = tokio::select! {
        served = serving => served,
        never = stopping => never,
    };
    service.executor.local.stop().await;
    served
}

async fn load_tls(listen: SocketAddr, files: Option<(PathBuf, PathBuf)>) -> io::Result<Option<RustlsConfig>> {
    match files {
        Some((chain, key)) => RustlsConfig::from_pem_file(&chain, &key).await.map(Some).map_err(|error| {
            io::Error::other(format!("cannot use {} and {} for TLS: {error}", chain.display(), key.display()))
        }),
        None if listen.ip().is_loopback() => Ok(None),
        None => Err(io::Error::other(format!("jobs carry secrets, so listening on {listen} needs a TLS certificate"))),
    }
}

fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .route("/jobs", post(run))
        .route("/code", post(upload).delete(forget))
        .layer(DefaultBodyLimit::max(Bundle::MAX_ENCODED_BYTES))
        .layer(middleware::from_fn_with_state(service.clone(), authenticate))
        .with_state(service)
}

async fn authenticate(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let sent = request.headers().get(header::AUTHORIZATION).map(|value| blake3::hash(value.as_bytes()));
    if sent == Some(service.authorization) {
        return next.run(request).await;
    }
    let failure = Failure::unstarted(FailureKind::Unsupported, "the executor refused the token");
    (StatusCode::UNAUTHORIZED, Json(failure)).into_response()
}

async fn run(State(service): State<Arc<Service>>, body: Bytes) -> Result<Json<Value>, Failure> {
    // serde's message can quote a value, and so a secret.
    let job: Job = serde_json::from_slice(&body).map_err(|_| {
        Failure::unstarted(FailureKind::Rejected, "the job is nested too deeply, or comes from another version")
    })?;
    let span = tracing::info_span!("execute", trace_id = %job.trace_id);
    if let Some((adopt, traceparent)) = service.adopt_trace.zip(job.traceparent.as_deref()) {
        adopt(&span, traceparent);
    }
    service.executor.run(&job).instrument(span).await.map(Json)
}

async fn upload(State(service): State<Arc<Service>>, body: Bytes) -> Result<Json<()>, Failure> {
    let unpack = move || {
        let bundle = Bundle::from_bytes(&body);
        let bundle = bundle.map_err(|error| Failure::unstarted(FailureKind::Rejected, error.to_string()))?;
        service.executor.local.upload(&bundle)
    };
    tokio::task::spawn_blocking(unpack).await.map_err(io::Error::from)?.map(Json)
}

async fn forget(State(service): State<Arc<Service>>, Json(digest): Json<String>) -> Result<Json<()>, Failure> {
    tokio::task::spawn_blocking(move || service.executor.local.forget(&digest)).await.map_err(io::Error::from)?;
    Ok(Json(()))
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.kind {
            FailureKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            FailureKind::Crashed => StatusCode::BAD_GATEWAY,
            FailureKind::Rejected => StatusCode::UNPROCESSABLE_ENTITY,
            FailureKind::Transient | FailureKind::Lost => StatusCode::SERVICE_UNAVAILABLE,
            FailureKind::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            FailureKind::Unsupported => StatusCode::NOT_IMPLEMENTED,
            FailureKind::MissingCode => StatusCode::FAILED_DEPENDENCY,
        };
        (status, Json(self)).into_response()
    }
}
