//! `skillroute tokens`, `rules` and `audit`.

use std::path::{Path, PathBuf};

use reqwest::Method;
use serde_json::Value;

use super::client::{Client, Connection, Model};
use super::options::Global;
use super::output::{cell, excerpt, items, table, time};
use super::skills::yaml;
use crate::access::{Caller, Role};
use crate::document;
use crate::error::{Code, Result};
use crate::settings::Settings;
use crate::settings::rules::Rules;
use crate::store::AuditQuery;

#[derive(clap::Args)]
pub(super) struct Tokens {
    #[command(subcommand)]
    command: TokenCommand,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum TokenCommand {
    /// Make a token and print its secret, this once
    Create {
        /// What the audit log will call it
        name: String,
        #[arg(long, default_value = "agent")]
        role: Role,
        /// The team whose skills it has. A publisher needs one
        #[arg(long)]
        team: Option<String>,
        /// The one project that it may route in
        #[arg(long)]
        project: Option<String>,
    },
    /// List tokens, without their secrets
    List,
    /// Revoke a token on every replica
    Revoke { name: String },
}

pub(super) async fn tokens(Tokens { command, connection }: Tokens, global: &Global) -> Result<()> {
    let output = global.output();
    let connection = connection.creating_if(matches!(command, TokenCommand::Create { .. }));
    let work = async |client: &Client| {
        match command {
            TokenCommand::Create { name, role, team, project } => {
                let issued = client.post(&["tokens"], &(), &Caller { name, role, team, project }).await?;
                output.show(&issued, |issued| cell(&issued["token"]));
            }
            TokenCommand::List => output.show(&client.get(&["tokens"], &()).await?, |answer| {
                let row = |token: &Value| ["name", "role", "team", "project", "revoked"].map(|key| cell(&token[key]));
                table(["NAME", "ROLE", "TEAM", "PROJECT", "REVOKED"], items(&answer["tokens"]).map(row))
            }),
            TokenCommand::Revoke { name } => {
                let revoked = client.json(client.request(Method::DELETE, &["tokens", &name])).await?;
                output.show(&revoked, |_| format!("revoked {name}"));
            }
        }
        Ok(())
    };
    connection.with(global, Model::Unneeded, work).await
}

#[derive(clap::Args)]
pub(super) struct RulesArgs {
    #[command(subcommand)]
    command: RulesCommand,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum RulesCommand {
    /// Print the rules in force
    Show,
    /// Store a config file's `rules` in the registry, where they hold for every replica
    Apply { file: PathBuf },
    /// Return every replica to its own config file's rules
    Reset,
}

pub(super) async fn rules(RulesArgs { command, connection }: RulesArgs, global: &Global) -> Result<()> {
    let connection = connection.creating_if(matches!(command, RulesCommand::Apply { .. }));
    let work = async |client: &Client| {
        let request = match command {
            RulesCommand::Show => client.request(Method::GET, &["rules"]),
            RulesCommand::Apply { file } => client.request(Method::PUT, &["rules"]).json(&stated_rules(&file)?),
            RulesCommand::Reset => client.request(Method::DELETE, &["rules"]),
        };
        client.json(request).await
    };
    global.output().show(&connection.with(global, Model::Unneeded, work).await?, yaml);
    Ok(())
}

/// A file that says nothing of rules is the wrong file, and must not clear those in force.
fn stated_rules(file: &Path) -> Result<Rules> {
    let rules = Settings::read(file)?.rules;
    let stated = document::parse::<Value>(&document::read_text(file)?)?["rules"].is_object();
    let missing = || Code::InvalidSettings.error("it has no `rules`; to have none, write `rules: {}`").in_file(file);
    stated.then_some(rules).ok_or_else(missing)
}

#[derive(clap::Args)]
pub(super) struct Audit {
    #[command(flatten)]
    query: AuditQuery,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn audit(Audit { query, connection }: Audit, global: &Global) -> Result<()> {
    let answer = connection.with(global, Model::Unneeded, async |client| client.get(&["audit"], &query).await).await?;
    let row = |event: &Value| {
        let [id, who, action, subject] = ["id", "who", "action", "subject"].map(|key| cell(&event[key]));
        let fields = items(&event["changes"]).map(|change| &change["field"]).collect::<Vec<_>>();
        let what = event["reason"].as_str().map_or_else(|| excerpt(&cell(fields)), Into::into);
        [id, time(&event["at"]), who, action, subject, what]
    };
    let header = ["ID", "AT (UTC)", "WHO", "ACTION", "SUBJECT", "WHY OR WHAT"];
    global.output().show(&answer, |answer| table(header, items(&answer["events"]).map(row)));
    Ok(())
}
