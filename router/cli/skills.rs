//! `skillroute skills`: the registry's skills.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::ExitCode;

use reqwest::Method;
use semver::Version;
use serde_json::{Value, json};

use super::apply;
use super::check::overlap_table;
use super::client::{Client, Connection, Model};
use super::options::Global;
use super::output::{Output, cell, excerpt, items, table};
use crate::document::{self, Readers};
use crate::error::{Code, Context, Result};
use crate::registry::{Approval, PageQuery, Replay, Share, SubmitOptions};
use crate::store::registration::State;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List skills
    List(PageQuery),
    /// Show a skill, or all of one version for review
    Get { name: String, version: Option<Version> },
    /// Check and publish manifests, folders and archives, in dependency order, skipping what is unchanged
    #[command(visible_alias = "register")]
    Apply {
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        options: SubmitOptions,
    },
    /// Approve a version and grant what it requests, or only what is given here
    Approve {
        name: String,
        #[command(flatten)]
        approval: Approval,
    },
    /// Move a skill to another state
    State {
        #[command(flatten)]
        target: Target,
        state: State,
    },
    /// Send a share of conversations to the candidate version
    Canary {
        #[command(flatten)]
        target: Target,
        /// [default: 5]
        percent: Option<f64>,
    },
    /// Make the candidate version the stable one
    Promote(Target),
    /// End a canary, or restore an earlier version whole
    Rollback {
        #[command(flatten)]
        target: Target,
        /// [default: the one before]
        version: Option<Version>,
    },
    /// Change who besides its team may browse and use a skill
    Share {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        share: Share,
    },
    /// Show what changed between two versions
    Diff { name: String, from: Option<Version>, to: Option<Version> },
    /// List groups of skills that resemble each other
    Overlaps,
    /// Write the whole registry to a file
    Export { file: PathBuf },
    /// Bring an export into a registry that has no skills
    Import { file: PathBuf },
}

#[derive(clap::Args)]
struct Target {
    name: String,
    /// Go ahead although skills that depend on it will fail
    #[arg(long)]
    confirm: bool,
}

pub(super) async fn run(Args { command, connection }: Args, global: &Global) -> Result<ExitCode> {
    use Command::*;
    let compares = matches!(command, Apply { .. } | State { .. } | Canary { .. } | Promote(_) | Overlaps);
    let model = if compares { Model::Needed } else { Model::Unneeded };
    let connection = connection.creating_if(matches!(command, Apply { .. } | Import { .. }));
    connection.with(global, model, async |client| execute(command, client, global.output()).await).await
}

async fn execute(command: Command, client: &Client, output: Output) -> Result<ExitCode> {
    let change = async |Target { name, confirm }, verb, body: Value| {
        client.post(&["skills", &name, verb], &[("confirm", confirm)], &body).await
    };
    let (answer, describe): (Value, fn(&Value) -> String) = match command {
        Command::Apply { paths, options } => return apply::run(client, &paths, &options, output).await,
        Command::List(query) => (client.get(&["skills"], &query).await?, page),
        Command::Get { name, version: None } => (client.get(&["skills", &name], &()).await?, yaml),
        Command::Get { name, version: Some(version) } => {
            (client.get(&["skills", &name, "versions", &version.to_string()], &()).await?, yaml)
        }
        Command::Approve { name, approval } => {
            (client.post(&["skills", &name, "approve"], &(), &approval).await?, approved)
        }
        Command::State { target, state } => (change(target, "state", json!({"state": state})).await?, standing),
        Command::Canary { target, percent } => (change(target, "canary", json!({"percent": percent})).await?, standing),
        Command::Promote(target) => (change(target, "promote", json!({})).await?, standing),
        Command::Rollback { target, version } => {
            (change(target, "rollback", json!({"version": version})).await?, standing)
        }
        Command::Share { target, share } => (change(target, "share", json!(share)).await?, sharing),
        Command::Diff { name, from, to } => {
            (client.get(&["skills", &name, "diff"], &[("from", from), ("to", to)]).await?, diff)
        }
        Command::Overlaps => (client.get(&["overlaps"], &()).await?, overlaps),
        Command::Export { file } => (export(client, file).await?, |answer| format!("wrote {}", cell(&answer["file"]))),
        Command::Import { file } => {
            let export = std::fs::read(&file).context(Code::InvalidRequest, file.display())?;
            (client.json(client.request(Method::POST, &["import"]).body(export)).await?, yaml)
        }
    };
    output.show(&answer, describe);
    Ok(ExitCode::SUCCESS)
}

/// The file appears whole or not at all, and for its owner alone: it holds every team's code.
async fn export(client: &Client, file: PathBuf) -> Result<Value> {
    let text = client.text(client.request(Method::GET, &["export"])).await?;
    document::write_whole(&file, text.as_bytes(), Readers::Owner)
        .context(Code::InvalidRequest, format!("cannot write {}", file.display()))?;
    Ok(json!({"file": file, "bytes": text.len()}))
}

pub(super) fn yaml(answer: &Value) -> String {
    serde_saphyr::to_string(answer).unwrap_or_else(|_| answer.to_string())
}

fn page(page: &Value) -> String {
    let row = |skill: &Value| {
        let [name, version, state, team] = ["name", "version", "state", "team"].map(|key| cell(&skill[key]));
        [name, version, state, team, pending(skill).unwrap_or("-".into()), excerpt(&cell(&skill["description"]))]
    };
    let more = page["next"].as_str().map(|next| format!("\nThere are more: add `--after {next}`")).unwrap_or_default();
    table(["NAME", "VERSION", "STATE", "TEAM", "PENDING", "DESCRIPTION"], items(&page["skills"]).map(row)) + &more
}

/// What is on its way, if anything is.
pub(super) fn pending(skill: &Value) -> Option<String> {
    let candidate = &skill["candidate"];
    if let Some(version) = skill["awaiting_approval"].as_str() {
        return Some(format!("{version} awaits approval"));
    }
    let share = candidate["percent"].as_f64().map(|percent| format!(" at {percent}%")).unwrap_or_default();
    Some(format!("{}: {}{share}", candidate["version"].as_str()?, cell(&candidate["stage"])))
}

fn standing(skill: &Value) -> String {
    let serving = skill["stable"].as_str().map(|version| format!(" at {version}")).unwrap_or_default();
    let pending = pending(skill).map(|pending| format!("; {pending}")).unwrap_or_default();
    let replays: String = replays(skill).map(|line| format!("\n{line}")).collect();
    format!("{} is {}{serving}{pending}{replays}", cell(&skill["name"]), cell(&skill["state"]))
}

/// A line for each regression set that was replayed.
pub(super) fn replays(answer: &Value) -> impl Iterator<Item = String> {
    let replays: Vec<Replay> = serde_json::from_value(answer["replays"].clone()).unwrap_or_default();
    replays.into_iter().map(|replay| format!("  {replay}"))
}

fn approved(skill: &Value) -> String {
    let digest = skill["digest"].as_str().map(|digest| format!(" (digest {digest})")).unwrap_or_default();
    format!("approved {}{digest} with {}\n{}", cell(&skill["version"]), skill["grants"], standing(skill))
}

fn sharing(skill: &Value) -> String {
    let [name, sharing, teams] = ["name", "sharing", "granted_teams"].map(|key| cell(&skill[key]));
    let teams = if teams.is_empty() { "no other team" } else { &teams };
    format!("{name} is {sharing}, and granted to {teams}")
}

fn diff(diff: &Value) -> String {
    let changes: String =
        items(&diff["changes"]).map(|it| format!("\n{}\n{}", cell(&it["field"]), changed_lines(it))).collect();
    format!("{} -> {}\n{changes}", cell(&diff["from"]), cell(&diff["to"]))
}

/// The lines between the start and the end that both sides share.
fn changed_lines(change: &Value) -> String {
    let texts =
        ["before", "after"].map(|side| if change[side].is_null() { String::new() } else { cell(&change[side]) });
    let [mut before, mut after] = texts.each_ref().map(|text| text.lines().collect::<VecDeque<_>>());
    while before.pop_front_if(|line| Some(&*line) == after.front()).is_some() {
        after.pop_front();
    }
    while before.pop_back_if(|line| Some(&*line) == after.back()).is_some() {
        after.pop_back();
    }
    before.iter().map(|line| format!("- {line}\n")).chain(after.iter().map(|line| format!("+ {line}\n"))).collect()
}

pub(super) fn overlaps(answer: &Value) -> String {
    let groups: Vec<_> = serde_json::from_value(answer["groups"].clone()).unwrap_or_default();
    if groups.is_empty() { "No skills overlap.".into() } else { overlap_table(&groups) }
}
