//! `skillroute mcp`: the MCP door over stdio, and putting a client's servers behind it.

mod setup;

use std::sync::Arc;

use skillroute_index::Engine;

use super::options::{Global, Served};
use super::serve::stop_signal;
use crate::access::token;
use crate::error::Result;
use crate::providers::count_tokens;
use crate::service::{Service, Start};
use crate::upstream;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    served: Served,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Back up an MCP client's file, and move its servers behind one skillroute entry
    Setup(setup::Args),
}

pub(super) async fn run(args: Args, global: &Global) -> Result<()> {
    let settings = args.served.apply(global.settings()?);
    if let Some(Command::Setup(setup)) = args.command {
        return setup::run(setup, &settings, global).await;
    }
    upstream::refuse_nesting()?;
    // The first list of tools counts tokens, and their table takes as long to load as all the rest.
    std::thread::spawn(|| count_tokens(""));
    let stop = stop_signal()?;
    let start = Start {
        engine: Some(Engine::keywords_only()),
        // No one is ever told it: it spares the data folder an admin token that this door has no use for.
        operator_token: Some(token::generate()),
        servers: upstream::listed(&settings)?,
        ..Start::of_binary()
    };
    let service = Arc::new(Service::start(settings, start).await?);
    let served = tokio::select! {
        served = crate::mcp::serve_stdio(service.clone()) => served,
        () = stop => Ok(()),
    };
    service.stop().await;
    served
}
