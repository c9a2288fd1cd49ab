//! `skillroute cases`: a project's stored regression set.

use std::path::PathBuf;
use std::process::ExitCode;

use reqwest::Method;
use serde_json::json;

use super::client::{Client, Connection, Model};
use super::eval::{Judging, Set};
use super::options::Global;
use super::output::print;
use crate::case;
use crate::error::Result;
use crate::eval::{RegressionSet, RunReport, SetOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Store a project's regression set, in place of any that it has
    Put {
        project: String,
        /// A file of cases, or a folder with cases.jsonl
        file: PathBuf,
        #[command(flatten)]
        options: SetOptions,
    },
    /// Print its cases
    Get { project: String },
    /// Delete it, and its reports
    Delete { project: String },
    /// Score it on the live catalog, and keep the report
    Run {
        project: String,
        #[command(flatten)]
        judging: Judging,
    },
}

pub(super) async fn run(Args { command, connection }: Args, global: &Global) -> Result<ExitCode> {
    let model = if matches!(command, Command::Run { .. }) { Model::Needed } else { Model::Unneeded };
    let connection = connection.creating_if(matches!(command, Command::Put { .. }));
    connection.with(global, model, async |client| execute(command, client, global).await).await
}

async fn execute(command: Command, client: &Client, global: &Global) -> Result<ExitCode> {
    let request = |method, project: &str| client.request(method, &["projects", project, "cases"]);
    let output = global.output();
    match command {
        Command::Put { project, file, options } => {
            let put = request(Method::PUT, &project).query(&options).body(case::to_lines(&Set::read(&file)?.cases));
            let RegressionSet { cases, max_lost, .. } = client.answer(put).await?;
            let count = cases.len();
            output.show(&json!({"project": project, "cases": count, "max_lost": max_lost}), |_| {
                format!("{project} has {count} cases. A release that loses more than {max_lost} needs confirmation.")
            });
        }
        Command::Get { project } => {
            let set: RegressionSet = client.answer(request(Method::GET, &project)).await?;
            if global.is_json() {
                output.show(&set, |_| String::new())
            } else {
                print(case::to_lines(&set.cases).trim_end())
            }
        }
        Command::Delete { project } => {
            let set: RegressionSet = client.answer(request(Method::DELETE, &project)).await?;
            output.show(&json!({"deleted": set.cases.len()}), |_| format!("deleted the regression set of {project}"));
        }
        Command::Run { project, judging } => {
            let run = client.request(Method::POST, &["evals"]).json(&json!({"project": project}));
            return judging.conclude(client.answer::<RunReport>(run).await?.report, global);
        }
    }
    Ok(ExitCode::SUCCESS)
}
