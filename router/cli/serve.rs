//! `skillroute serve`: the HTTP door, until a signal says to stop.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use super::options::{Global, Served};
use crate::error::{Code, Context, Result};
use crate::http::Server;
use crate::service::{Service, Start};
use crate::settings::Settings;
use crate::upstream;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    served: Served,
    /// The address to listen on [default: 127.0.0.1:7340]
    #[arg(long, env = "SKILLROUTE_LISTEN", value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
}

fn address(text: &str) -> std::io::Result<SocketAddr> {
    let mut found: Vec<_> = std::net::ToSocketAddrs::to_socket_addrs(text)?.collect();
    found.sort_by_key(SocketAddr::is_ipv6);
    found.first().copied().ok_or(std::io::ErrorKind::NotFound.into())
}

pub(super) async fn run(args: Args, global: &Global) -> Result<()> {
    let settings = args.served.apply(global.settings()?);
    let server = Server::bind(args.listen.unwrap_or(settings.listen)).await?;
    let mut stop = Box::pin(stop_signal()?);
    let service = tokio::select! {
        started = start(settings) => Arc::new(started?),
        () = &mut stop => return Ok(()),
    };
    service.invoker.warm_up();
    crate::telemetry::prometheus::install();
    server.open(service.clone());
    let _announced = service.folder.announce(&server.url());
    tracing::info!("serving {} skills at {}", service.catalog.snapshot().listings().count(), server.url());
    stop.await;
    let served = server.close().await;
    service.stop().await;
    served
}

/// A server that is slow to start holds up readiness only so long, and joins when it can.
async fn start(settings: Settings) -> Result<Service> {
    let start = Start { servers: upstream::listed(&settings)?, ..Start::of_binary() };
    let service = Service::start(settings, start).await?;
    service.upstreams.settle(upstream::SLOW_START).await;
    Ok(service)
}

/// Completes on SIGTERM or Ctrl-C.
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    let listen = |kind| signal(kind).context(Code::Internal, "cannot listen for signals");
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
