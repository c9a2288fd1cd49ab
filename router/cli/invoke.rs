//! `skillroute invoke`: one call of one skill.

use std::process::ExitCode;

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, Connection, Model};
use super::options::Global;
use super::output::note;
use crate::document;
use crate::error::Result;
use crate::invoke::Invocation;

#[derive(clap::Args)]
pub(super) struct Args {
    skill: String,
    /// As a JSON object, or as NAME=VALUE pairs
    arguments: Vec<String>,
    /// A JSON object, by scope
    #[arg(long, value_name = "JSON")]
    context: Option<String>,
    /// The project whose rules apply
    #[arg(long)]
    project: Option<String>,
    /// The flow whose rules apply
    #[arg(long)]
    flow: Option<String>,
    /// Call the version in testing, if there is one
    #[arg(long)]
    include_testing: bool,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let Args { skill, arguments, context, project, flow, include_testing, connection } = args;
    let context: Value = document::parse(context.as_deref().unwrap_or("{}"))?;
    let body = json!({
        "skill": skill, "arguments": read_arguments(&arguments), "context": context,
        "project": project, "flow": flow, "include_testing": include_testing,
    });
    let call = async |client: &Client| {
        client.answer::<Invocation>(client.request(Method::POST, &["invoke"]).json(&body)).await
    };
    let invocation = connection.with(global, Model::Unneeded, call).await?;
    if let Some(fallback) = &invocation.fallback {
        note(format!("`{}` answered instead, since {}", fallback.skill, fallback.because));
    }
    match (&invocation.error, global.is_json()) {
        (Some(error), false) => return Err(error.clone()),
        _ => global.output().show(&invocation, |invocation| format!("{:#}", invocation.data)),
    }
    Ok(super::verdict(invocation.error.is_none()))
}

/// Values stay text here: the skill's schema says which of them are numbers, flags or lists.
fn read_arguments(words: &[String]) -> Value {
    let pairs = words.iter().map(|word| word.split_once('=').filter(|(name, _)| !name.trim_start().starts_with('{')));
    pairs.collect::<Option<Value>>().unwrap_or_else(|| words.join(" ").into())
}
