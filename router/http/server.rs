//! The listener, from before the service is ready until its last request is done.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::Request;
use axum::handler::HandlerWithoutStateExt;
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::extract::Exposure;
use crate::error::{Code, Context, Result};
use crate::service::Service;

pub struct Server {
    address: SocketAddr,
    app: Arc<OnceLock<Router>>,
    closing: CancellationToken,
    serving: JoinHandle<std::io::Result<()>>,
}

impl Server {
    /// Listens at once, and answers "alive, and not ready" until it is [opened](Self::open).
    pub async fn bind(address: SocketAddr) -> Result<Self> {
        let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.context(Code::InvalidSettings, format!("cannot listen on {address}"))?;
        let (app, closing) = (Arc::new(OnceLock::<Router>::new()), CancellationToken::new());
        let opened = app.clone();
        let answer = async move |request: Request| match opened.get() {
            Some(app) => app.clone().oneshot(request).await.into_response(),
            None if request.uri().path() == "/healthz" => super::alive().await.into_response(),
            None => {
                Code::Unavailable.error("skillroute is loading its model and catalog: wait for /readyz").into_response()
            }
        };
        let serving = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), answer.into_make_service());
        let serving = tokio::spawn(serving.with_graceful_shutdown(closing.clone().cancelled_owned()).into_future());
        Ok(Self { address, app, closing, serving })
    }

    /// Where a program on this machine reaches it.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        format!("http://{address}")
    }

    /// From now on, `service` answers.
    pub fn open(&self, service: Arc<Service>) {
        let exposure = if self.address.ip().is_loopback() { Exposure::Loopback } else { Exposure::Network };
        self.app.get_or_init(|| super::app(service, exposure));
    }

    /// Stops listening, and waits until the requests in flight are answered.
    pub async fn close(self) -> Result<()> {
        self.closing.cancel();
        self.serving.await.map_err(std::io::Error::from).flatten().context(Code::Internal, "the server failed")
    }
}
