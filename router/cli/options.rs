//! Flags that several commands share, and how they and the config file become `Settings`.

use std::path::PathBuf;
use std::sync::Arc;

use skillroute_index::Engine;

use super::output::{Output, note};
use crate::catalog::Catalog;
use crate::error::{Code, Result};
use crate::import::Severity;
use crate::settings::{Pattern, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub(super) struct Global {
    /// A hub name or folder, fastembed:NAME, openai:MODEL, or `none` for keywords alone
    #[arg(long, global = true, env = "SKILLROUTE_MODEL", value_name = "NAME_OR_DIR")]
    model: Option<String>,
    /// A YAML file of settings and routing rules
    #[arg(long, global = true, env = "SKILLROUTE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where embeddings are kept between runs
    #[arg(long, global = true, env = "SKILLROUTE_CACHE", value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

/// What belongs to this process alone.
#[derive(clap::Args)]
pub(super) struct Sources {
    /// A folder of skills, searched downwards, or a manifest, SKILL.md, tool list or OpenAPI file
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub skills: Vec<PathBuf>,
    /// Labelled requests to learn from, one case a line
    #[arg(long, value_name = "FILE")]
    examples: Vec<PathBuf>,
}

/// Where the registry is.
#[derive(clap::Args)]
pub(super) struct Storage {
    /// The folder for the SQLite registry, the admin token and skills' code
    #[arg(long, global = true, env = "SKILLROUTE_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// A PostgreSQL URL, in place of SQLite
    #[arg(long, global = true, env = "SKILLROUTE_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,
}

/// All that `serve` and `mcp` offer: local skills, other MCP servers' tools, and the registry.
#[derive(clap::Args)]
pub(super) struct Served {
    #[command(flatten)]
    sources: Sources,
    /// An MCP client's `mcpServers` or `servers` file, as it is
    #[arg(long, value_name = "FILE")]
    servers: Option<PathBuf>,
    /// Leave out the servers' tools that match, such as 'github__delete_*'
    #[arg(long, value_name = "PATTERN", value_parser = |text: &str| Pattern::try_from(text.to_owned()))]
    deny: Vec<Pattern>,
    #[command(flatten)]
    storage: Storage,
}

impl Global {
    pub fn settings(&self) -> Result<Settings> {
        let file = self.config.as_deref().map_or_else(|| Ok(Settings::default()), Settings::read)?;
        Ok(Settings {
            model: self.model.clone().unwrap_or(file.model),
            cache: self.cache.clone().unwrap_or(file.cache),
            ..file
        })
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    pub fn output(&self) -> Output {
        if self.json { Output::Json } else { Output::Text }
    }
}

impl Sources {
    /// Paths on the command line take the place of the config file's.
    pub fn apply(&self, settings: Settings) -> Settings {
        let or = |given: &Vec<PathBuf>, file| if given.is_empty() { file } else { given.clone() };
        Settings {
            skills: or(&self.skills, settings.skills),
            examples: or(&self.examples, settings.examples),
            ..settings
        }
    }
}

impl Storage {
    pub fn names_a_database(&self) -> bool {
        self.database.is_some()
    }

    pub fn apply(&self, settings: Settings) -> Settings {
        Settings {
            data: self.data.clone().unwrap_or(settings.data),
            database: self.database.clone().or(settings.database),
            ..settings
        }
    }
}

impl Served {
    /// What is denied here is denied besides what the config file denies.
    pub fn apply(&self, settings: Settings) -> Settings {
        let mut settings = self.storage.apply(self.sources.apply(settings));
        settings.deny_tools.extend(self.deny.iter().cloned());
        Settings { servers: self.servers.clone().or(settings.servers), ..settings }
    }
}

/// The catalog for a command that routes and exits. Files that did not load are named on standard error.
pub(super) fn local_catalog(settings: Settings) -> Result<Catalog> {
    local_catalog_under(settings, None)
}

/// [`local_catalog`], under a model that is loaded already if there is one.
pub(super) fn local_catalog_under(settings: Settings, engine: Option<Engine>) -> Result<Catalog> {
    if settings.skills.is_empty() {
        return Err(Code::InvalidRequest.error("say where the skills are, with `--skills PATH`"));
    }
    let (catalog, _) = Catalog::with_files(Arc::new(settings), engine)?;
    let snapshot = catalog.snapshot();
    snapshot.problems.iter().filter(|it| it.severity == Severity::Error).for_each(note);
    snapshot.idle_rules().for_each(|warning| note(format!("warning: {warning}")));
    if snapshot.listings().next().is_none() {
        return Err(Code::InvalidRequest.error("no skill was found: `skillroute check PATH` says what was read"));
    }
    Ok(catalog)
}
