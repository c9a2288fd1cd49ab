//! `skillroute report`: how each skill is doing, and what to fix.

use reqwest::Method;

use super::client::{Client, Connection, Model};
use super::options::Global;
use super::output::{cell, table};
use crate::error::Result;
use crate::usage::{Report, ReportRow, UsageQuery};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    query: UsageQuery,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn run(Args { query, connection }: Args, global: &Global) -> Result<()> {
    let fetch = async |client: &Client| client.answer(client.request(Method::GET, &["report"]).query(&query)).await;
    global.output().show(&connection.with(global, Model::Unneeded, fetch).await?, text);
    Ok(())
}

fn text(Report { from, to, routes, empty_routes, total, skills }: &Report) -> String {
    let mut text = format!("{from} to {to} (UTC): {routes} routes, {empty_routes} of them empty\n\n");
    if *total == 0 {
        return text + "There are no skills to report on.";
    }
    let header = ["SKILL", "CALLS", "SUCCESS", "P50", "P99", "OFFERED", "USED", "FALSE", "CONTEXT", "UPDATED"];
    text += &table(header, skills.iter().map(row));
    if *total > skills.len() {
        text += &format!("and {} more: `--limit {total}` shows all\n", total - skills.len());
    }
    let findings = skills.iter().flat_map(|skill| {
        skill.findings.iter().map(|it| format!("\n{}: {}\n  likely cause: {}\n", skill.name, it.message, it.cause))
    });
    let findings: String = findings.collect();
    text + if findings.is_empty() { "\nNo findings." } else { &findings }
}

fn row(ReportRow { name, figures, days_since_update, .. }: &ReportRow) -> [String; 10] {
    let percent = |rate: Option<f64>| cell(rate.map(|rate| format!("{:.1}%", rate * 1e2)));
    let time = |milliseconds: Option<f64>| match milliseconds {
        Some(long @ 1e3..) => format!("{:.1} s", long / 1e3),
        Some(short @ ..10.0) => format!("{short:.1} ms"),
        other => cell(other.map(|milliseconds| format!("{milliseconds:.0} ms"))),
    };
    [
        name.clone(),
        cell(figures.calls),
        percent(figures.success_rate),
        time(figures.p50_ms),
        time(figures.p99_ms),
        cell(figures.offered),
        cell(figures.used),
        cell(figures.false_calls),
        percent(figures.context_share),
        cell(days_since_update.map(|days| if days == 0 { "today".into() } else { format!("{days} d ago") })),
    ]
}
