//! `skillroute feedback` and `recordings`.

use reqwest::Method;

use super::client::{Client, Connection, Model};
use super::options::Global;
use super::output::{cell, excerpt, items, print, table, time};
use crate::error::Result;
use crate::learn::{Feedback, Label, LessonPage, LessonQuery, RecordingQuery, Taught};
use crate::store::Lesson;

#[derive(clap::Args)]
pub(super) struct FeedbackArgs {
    #[command(subcommand)]
    command: FeedbackCommand,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum FeedbackCommand {
    /// Teach the ranker one request
    #[command(group = clap::ArgGroup::new("verdict").required(true).multiple(true))]
    Add {
        /// What the user said
        text: String,
        /// A skill that it needed
        #[arg(long, value_name = "SKILL", group = "verdict")]
        used: Vec<String>,
        /// A skill that should not be picked for it
        #[arg(long, value_name = "SKILL", group = "verdict")]
        wrong: Vec<String>,
        /// No skill fits it
        #[arg(long, group = "verdict", conflicts_with_all = ["used", "wrong"])]
        nothing: bool,
        /// Teach only this project
        #[arg(long)]
        project: Option<String>,
    },
    /// List what feedback has taught, newest first
    List(LessonQuery),
    /// Delete one lesson, or all that match
    Delete(LessonQuery),
}

pub(super) async fn feedback(FeedbackArgs { command, connection }: FeedbackArgs, global: &Global) -> Result<()> {
    let output = global.output();
    let connection = connection.creating_if(matches!(command, FeedbackCommand::Add { nothing: true, .. }));
    let work = async |client: &Client| {
        let request = |method| client.request(method, &["feedback"]);
        match command {
            FeedbackCommand::Add { text, used, wrong, project, nothing: _ } => {
                let (query, used, wrong) = (Some(text), Some(used), Some(wrong));
                let feedback = Feedback { query, used, wrong, project, ..Feedback::default() };
                let taught: Taught = client.answer(request(Method::POST).json(&feedback)).await?;
                output.show(&taught, |taught| {
                    taught.lesson.as_ref().map_or("There was nothing to learn.".into(), |it| lessons([it]))
                });
            }
            FeedbackCommand::List(query) => {
                let page: LessonPage = client.answer(request(Method::GET).query(&query)).await?;
                output.show(&page, |page| {
                    let last = page.lessons.last().filter(|_| page.total > page.lessons.len());
                    let more =
                        last.map(|last| format!("\nThere are {} in all: add `--before {}`", page.total, last.id));
                    lessons(&page.lessons) + &more.unwrap_or_default()
                });
            }
            FeedbackCommand::Delete(query) => {
                let answer = client.json(request(Method::DELETE).query(&query)).await?;
                output.show(&answer, |answer| format!("lessons deleted: {}", answer["deleted"]));
            }
        }
        Ok(())
    };
    connection.with(global, Model::Unneeded, work).await
}

fn lessons<'a>(lessons: impl IntoIterator<Item = &'a Lesson>) -> String {
    let row = |lesson: &Lesson| {
        let used = if lesson.fits_nothing() { "(nothing)".into() } else { cell(&lesson.used) };
        let expires = cell(lesson.expires.map(|at| at.strftime("%F").to_string()));
        let Lesson { id, text, wrong, project, by, .. } = lesson;
        [cell(id), excerpt(text), used, cell(wrong), cell(project), cell(by), expires]
    };
    table(["ID", "TEXT", "USED", "WRONG", "PROJECT", "BY", "EXPIRES"], lessons.into_iter().map(row))
}

#[derive(clap::Args)]
pub(super) struct RecordingArgs {
    #[command(subcommand)]
    command: RecordingCommand,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum RecordingCommand {
    /// List a project's recorded routes, newest first
    List {
        project: String,
        #[command(flatten)]
        query: RecordingQuery,
    },
    /// Say what a recorded route should have answered
    Label {
        project: String,
        route_id: String,
        /// The skills that it needed: none, if nothing fits
        #[arg(long, value_name = "SKILL", required = true, num_args = 0..)]
        expect: Vec<String>,
        /// Skills that must not be picked
        #[arg(long, value_name = "SKILL", num_args = 1..)]
        reject: Vec<String>,
        /// The skills that the agent really called
        #[arg(long, value_name = "SKILL", num_args = 0..)]
        called: Option<Vec<String>>,
    },
    /// Print the labelled ones as cases
    Export { project: String },
    /// Delete one before it expires
    Delete { project: String, route_id: String },
}

pub(super) async fn recordings(RecordingArgs { command, connection }: RecordingArgs, global: &Global) -> Result<()> {
    let output = global.output();
    let work = async |client: &Client| {
        let one =
            |method, project: &str, last: &str| client.request(method, &["projects", project, "recordings", last]);
        match command {
            RecordingCommand::List { project, query } => {
                let answer = client.get(&["projects", &project, "recordings"], &query).await?;
                output.show(&answer, |answer| recorded(items(&answer["recordings"])));
            }
            RecordingCommand::Label { project, route_id, expect, reject, called } => {
                let labelled = one(Method::PUT, &project, &route_id).json(&Label { expect, reject, called });
                output.show(&client.json(labelled).await?, |recording| recorded([recording]));
            }
            RecordingCommand::Export { project } => {
                client.text(one(Method::GET, &project, "export")).await?.lines().for_each(print)
            }
            RecordingCommand::Delete { project, route_id } => {
                let answer = client.json(one(Method::DELETE, &project, &route_id)).await?;
                output.show(&answer, |_| format!("deleted {route_id}"));
            }
        }
        Ok(())
    };
    connection.with(global, Model::Unneeded, work).await
}

fn recorded<'a>(recordings: impl IntoIterator<Item = &'a serde_json::Value>) -> String {
    let row = |it: &serde_json::Value| {
        let expect = Some(cell(&it["label"]["expect"])).filter(|names| !names.is_empty()).unwrap_or("(nothing)".into());
        [cell(&it["route_id"]), time(&it["at"]), excerpt(&cell(&it["query"])), cell(&it["delivered"][0]), expect]
    };
    table(["ROUTE", "AT (UTC)", "QUERY", "FIRST PICK", "LABEL"], recordings.into_iter().map(row))
}
