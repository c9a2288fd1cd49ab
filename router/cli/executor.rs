//! `skillroute executor`: the sandbox, as a server's sidecar or on a machine of its own.

use std::net::SocketAddr;
use std::path::PathBuf;

use futures::FutureExt;
use skillroute_executor::ServeOptions;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::options::{Global, Storage};
use super::output::print;
use super::serve::stop_signal;
use crate::error::{Code, Context, Result};
use crate::invoke::Orders;
use crate::settings::EXECUTOR_TOKEN_VARIABLE;

#[derive(clap::Args)]
#[command(after_help = "Callers must send the token in SKILLROUTE_EXECUTOR_TOKEN.")]
pub(super) struct Args {
    /// The address to listen on. Any but a loopback one needs TLS
    #[arg(long, default_value = "127.0.0.1:7341", value_name = "ADDR")]
    listen: SocketAddr,
    /// The certificate chain, as PEM
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// Its key, as PEM
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    storage: Storage,
    /// Take orders from a parent on standard input, and stop when that closes
    #[arg(long, hide = true)]
    sidecar: bool,
}

pub(super) async fn run(args: Args, global: &Global) -> Result<()> {
    let stop = stop_signal()?;
    let (options, stop) = if args.sidecar {
        let mut parent = BufReader::new(tokio::io::stdin()).lines();
        let line = parent.next_line().await.context(Code::Internal, "no orders came")?;
        let orders: Orders = crate::document::parse(&line.unwrap_or_default())?;
        let orphaned = async move { drop(parent.next_line().await) };
        (orders.options(), futures::future::select(stop.boxed(), orphaned.boxed()).map(drop).boxed())
    } else {
        let token = std::env::var(EXECUTOR_TOKEN_VARIABLE).context(Code::InvalidSettings, EXECUTOR_TOKEN_VARIABLE)?;
        let options = Orders::new(&args.storage.apply(global.settings()?), token).options();
        (ServeOptions { listen: args.listen, tls: args.tls_cert.zip(args.tls_key), ..options }, stop.boxed())
    };
    skillroute_executor::serve(options, print, stop).await.context(Code::Unavailable, "the executor cannot serve")
}
