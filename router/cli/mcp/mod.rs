//! `skillroute mcp`: the MCP door over stdio, and putting a client's servers behind it.

mod setup;

use std::path::PathBuf;
use std::sync::Arc;

use skillroute_index::Engine;

use super::options::{Global, Sources, Storage};
use super::serve::stop_signal;
use crate::access::token;
use crate::error::Result;
use crate::providers::count_tokens;
use crate::service::{Service, Start};
use crate::settings::{Pattern, Settings};
use crate::upstream;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    servers: Servers,
    #[command(flatten)]
    storage: Storage,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Back up an MCP client's file, and move its servers behind one skillroute entry
    Setup(setup::Args),
}

/// The MCP servers to stand in front of.
#[derive(clap::Args)]
pub(super) struct Servers {
    /// An MCP client's `mcpServers` or `servers` file, as it is
    #[arg(long, value_name = "FILE")]
    servers: Option<PathBuf>,
    /// Leave out the servers' tools that match, such as 'github__delete_*'
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    deny: Vec<Pattern>,
}

fn pattern(text: &str) -> Result<Pattern, globset::Error> {
    text.to_owned().try_into()
}

impl Servers {
    /// What is denied here is denied besides what the config file denies.
    pub fn apply(&self, mut settings: Settings) -> Settings {
        settings.deny_tools.extend(self.deny.iter().cloned());
        Settings { servers: self.servers.clone().or(settings.servers), ..settings }
    }
}

pub(super) async fn run(args: Args, global: &Global) -> Result<()> {
    let settings = args.storage.apply(global.settings()?);
    if let Some(Command::Setup(setup)) = args.command {
        return setup::run(setup, &settings, global).await;
    }
    upstream::refuse_nesting()?;
    let settings = args.servers.apply(args.sources.apply(settings));
    // The first list of tools counts tokens, and their table takes as long to load as all the rest.
    std::thread::spawn(|| count_tokens(""));
    let stop = stop_signal()?;
    let start = Start {
        engine: Some(Engine::keywords_only()),
        // No one is ever told it: it spares the data folder an admin token that this door has no use for.
        operator_token: Some(token::generate()),
        servers: upstream::file::listed(&settings)?,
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
