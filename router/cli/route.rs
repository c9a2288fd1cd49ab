//! `skillroute route`: one request, with no server and no database.

use super::options::{Global, Sources, local_catalog};
use super::output::{cell, table};
use crate::access::Caller;
use crate::error::Result;
use crate::providers::Format;
use crate::route::{LeftOut, Route, RouteRequest, route};
use crate::settings::rules::{Order, StrategyName};

#[derive(clap::Args)]
pub(super) struct Args {
    /// What the user said
    text: String,
    #[command(flatten)]
    sources: Sources,
    /// The most tokens that the tools may take [default: 3000]
    #[arg(long, value_name = "N")]
    budget_tokens: Option<usize>,
    /// The most skills [default: 8]
    #[arg(long, value_name = "N")]
    max_skills: Option<usize>,
    /// The model's context window, of which tools get 15% at most
    #[arg(long, value_name = "N")]
    context_window: Option<usize>,
    /// Override the fitted cut-off; 0 turns off the cut-off and abstention
    #[arg(long, value_name = "SCORE")]
    min_score: Option<f32>,
    /// The provider whose shape `tools` has [default: openai]
    #[arg(long)]
    format: Option<Format>,
    /// The project whose rules apply
    #[arg(long)]
    project: Option<String>,
    /// The flow whose rules apply
    #[arg(long)]
    flow: Option<String>,
    /// Rank only skills with this tag
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// The order of the skills that fit [default: relevance]
    #[arg(long)]
    strategy: Option<StrategyName>,
    /// Show each signal's share, and why near misses were left out
    #[arg(long)]
    explain: bool,
}

pub(super) fn run(args: Args, global: &Global) -> Result<()> {
    let Args { text, sources, budget_tokens, max_skills, context_window, min_score, format, .. } = args;
    let Args { project, flow, tags, strategy, explain, .. } = args;
    let catalog = local_catalog(sources.apply(global.settings()?))?;
    let request = RouteRequest {
        budget_tokens,
        max_skills,
        context_window,
        min_score,
        format,
        project,
        flow,
        tags,
        strategy: strategy.map(Order::Named),
        explain,
        ..RouteRequest::query(text)
    };
    global.output().show(&route(&catalog.snapshot(), &Caller::operator(), &request)?, describe);
    Ok(())
}

fn describe(route: &Route) -> String {
    let rows =
        route.skills.iter().map(|it| [it.name.clone(), format!("{:.2}", it.score), cell(it.tokens), cell(it.reason)]);
    let Route { tokens, budget_tokens, .. } = route;
    let mut text = match route.skills.len() {
        0 if route.omitted.is_empty() => "No skill fits.\n".into(),
        0 => "No skill fits within the limits.\n".into(),
        _ => format!("{}\n{tokens} of {budget_tokens} tokens\n", table(["SKILL", "SCORE", "TOKENS", "REASON"], rows)),
    };
    for skill in route.skills.iter().filter(|skill| !skill.signals.is_empty()) {
        let mut signals: Vec<_> = skill.signals.iter().filter(|(_, share)| share.abs() >= 0.005).collect();
        signals.sort_by(|a, b| b.1.total_cmp(a.1));
        let shares: Vec<_> = signals.iter().map(|(name, share)| format!("{name} {share:+.2}")).collect();
        text += &format!("\n{}: {}\n", skill.name, shares.join(", "));
    }
    let left: Vec<&LeftOut> = route.omitted.iter().chain(route.explain.iter().flat_map(|it| &it.near_misses)).collect();
    if !left.is_empty() {
        let rows = left.iter().map(|it| [it.name.clone(), format!("{:.2}", it.score), it.why.clone()]);
        text += &format!("\n{}", table(["LEFT OUT", "SCORE", "WHY"], rows));
    }
    text
}
