//! The listener, from before the service is ready until its last request is done.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio_util::sync::CancellationToken;

use super::extract::Exposure;
use crate::error::{Code, Context, Result};
use crate::service::Service;

pub struct Server {
    listener: std::net::TcpListener,
    address: SocketAddr,
}

impl Server {
    pub async fn bind(address: SocketAddr) -> Result<Self> {
        let bound = tokio::net::TcpListener::bind(address).await.and_then(|it| Ok((it.local_addr()?, it.into_std()?)));
        let (address, listener) = bound.context(Code::InvalidSettings, format!("cannot listen on {address}"))?;
        Ok(Self { listener, address })
    }

    /// Where a program on this machine reaches it.
    pub fn url(&self) -> String {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        format!("http://{address}")
    }

    /// Answers "alive, and not ready" until `starting` is done.
    pub async fn wait_for<T>(&self, starting: impl Future<Output = Result<T>>) -> Result<T> {
        let not_ready = async || {
            let error = Code::Unavailable.error("skillroute is loading its model and catalog: wait for /readyz");
            ([(axum::http::header::CONNECTION, "close")], error)
        };
        let done = CancellationToken::new();
        let app = Router::new().route("/healthz", get(super::alive)).fallback(not_ready);
        tokio::spawn(self.serve(app, done.clone().cancelled_owned())?);
        let _done = done.drop_guard();
        starting.await
    }

    /// Serves until `stop`, and then until the requests in flight are answered.
    pub async fn run(self, service: Arc<Service>, stop: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        let exposure = if self.address.ip().is_loopback() { Exposure::Loopback } else { Exposure::Network };
        let serving = self.serve(super::app(service, exposure), stop)?;
        drop(self);
        serving.await.context(Code::Internal, "the server stopped")
    }

    fn serve<Stop: Future<Output = ()> + Send + 'static>(
        &self,
        app: Router,
        stop: Stop,
    ) -> Result<impl Future<Output = std::io::Result<()>> + use<Stop>> {
        let listener = self.listener.try_clone().and_then(tokio::net::TcpListener::from_std);
        let listener =
            listener.context(Code::Internal, "cannot listen")?.tap_io(|stream| drop(stream.set_nodelay(true)));
        Ok(axum::serve(listener, app).with_graceful_shutdown(stop).into_future())
    }
}
