//! An evaluation's report, for the terminal.

use super::output::{cell, excerpt, table, wide_table};
use crate::eval::{Comparison, Difference, Exhibit, Figures, METRICS, Report, SetReport, SkillReport};

/// How many skills, confusions or cases a list shows unless all are asked for.
const WORST: usize = 10;

/// The columns that several sets are shown in.
#[rustfmt::skip]
const HEADLINES: [&str; 11] = [
    "hit@1", "recall@5", "recall@8", "ndcg@10", "delivered_recall", "mean_skills", "mean_tokens", "precision",
    "false_call_rate", "abstention", "false_abstention",
];

/// Of several sets, only the figures are shown unless `all` is asked for.
pub(super) fn describe(report: &Report, all: bool) -> String {
    let limit = if all { usize::MAX } else { WORST };
    let mut parts = vec![match &report.sets[..] {
        [set] => format!("{}: {} cases, {} skills\n\n{}", set.name, set.cases, set.skills.len(), metrics(&set.metrics)),
        sets => overview(sets, &report.mean),
    }];
    parts.push(report.sets.iter().map(|set| cautions(set, limit)).collect());
    if all || report.sets.len() == 1 {
        for set in &report.sets {
            parts.extend([skills(set, all), confusions(set, limit), coverage(set, limit)]);
        }
    }
    parts.extend(report.comparison.iter().map(|comparison| compared(comparison, limit)));
    parts.push(report.checks.iter().map(|check| format!("{check}\n")).collect());
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn figure(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.1}"))
}

fn metrics(figures: &Figures) -> String {
    let rows = METRICS.iter().filter_map(|metric| {
        Some([metric.name.into(), format!("{:.1}{}", figures.get(metric.name)?, if metric.percent { "%" } else { "" })])
    });
    table(["METRIC", "VALUE"], rows)
}

fn overview(sets: &[SetReport], mean: &Figures) -> String {
    let shown: Vec<_> = HEADLINES.into_iter().filter(|name| mean.contains_key(*name)).collect();
    let row = |name: &str, cases: usize, figures: &Figures| {
        let figures = shown.iter().map(|name| figure(figures.get(*name).copied()));
        [name.into(), cell(cases)].into_iter().chain(figures).collect()
    };
    let total = row("mean", sets.iter().map(|set| set.cases).sum(), mean);
    let header = ["set", "cases"].iter().chain(&shown).map(|name| name.replacen('_', "\n", 1)).collect();
    wide_table(header, sets.iter().map(|set| row(&set.name, set.cases, &set.metrics)).chain([total]))
}

/// The first `limit` names, and how many more there are.
fn listed<'a>(names: impl Iterator<Item = &'a String>, limit: usize) -> String {
    let names: Vec<_> = names.collect();
    let more = if names.len() > limit { format!(" and {} more", names.len() - limit) } else { String::new() };
    cell(&names[..names.len().min(limit)]) + &more
}

fn cautions(SetReport { name, learned, unknown_skills, .. }: &SetReport, limit: usize) -> String {
    let mut text = String::new();
    if *learned > 0 {
        text += &format!("{name}: cases not scored, since the ranker learned from them: {learned}\n");
    }
    if !unknown_skills.is_empty() {
        let unknown = listed(unknown_skills.iter(), limit);
        text += &format!("{name}: cases name skills that are not in the catalog: {unknown}\n");
    }
    text
}

fn skills(set: &SetReport, all: bool) -> String {
    let erring = set.skills.iter().filter(|skill| skill.misses + skill.wrong_picks > 0);
    let shown: Vec<_> = if all { set.skills.iter().collect() } else { erring.take(WORST).collect() };
    if shown.is_empty() {
        return String::new();
    }
    let row = |skill: &&SkillReport| {
        let [precision, recall, false_calls] = [skill.precision, skill.recall, skill.false_call_rate].map(figure);
        let rivals = listed(skill.confused_with.iter(), 2);
        let [cases, negatives] = [skill.cases, skill.negatives].map(cell);
        [skill.name.clone(), cases, negatives, precision, recall, false_calls, cell(&skill.faults), rivals]
    };
    let header = ["SKILL", "CASES", "NEGATIVES", "PRECISION", "RECALL", "FALSE CALLS", "TOO", "CONFUSED WITH"];
    let title = if all {
        format!("The skills of {}", set.name)
    } else {
        "The skills with the most errors (--all lists every one)".into()
    };
    format!("{title}:\n{}", table(header, shown.iter().map(row)))
}

fn confusions(set: &SetReport, limit: usize) -> String {
    let name = |name: &Option<String>| name.clone().unwrap_or_else(|| "(nothing)".into());
    let rows = set.confusions.iter().take(limit).map(|it| {
        let example = it.cases.first().map(|case| format!("{}: {}", case.id, excerpt(&case.query)));
        [name(&it.expected), name(&it.picked), cell(it.count), cell(example)]
    });
    if set.confusions.is_empty() { String::new() } else { table(["EXPECTED", "PICKED", "CASES", "SUCH AS"], rows) }
}

fn coverage(set: &SetReport, limit: usize) -> String {
    let line = |what: &str, lacks: fn(&SkillReport) -> bool| {
        let names = listed(set.skills.iter().filter(|skill| lacks(skill)).map(|skill| &skill.name), limit);
        if names.is_empty() { names } else { format!("Under {what}: {names}\n") }
    };
    line("40 cases", |skill| skill.few_cases) + &line("20 negatives", |skill| skill.few_negatives)
}

pub(super) fn differences(differences: &[Difference]) -> String {
    let row = |Difference { metric, base, value, change, low, high, better }: &Difference| {
        let verdict = better.map_or("", |better| if better { "better" } else { "worse" });
        let interval = format!("{low:+.1} to {high:+.1}");
        [metric.clone(), format!("{base:.1}"), format!("{value:.1}"), format!("{change:+.1}"), interval, verdict.into()]
    };
    table(["METRIC", "BASE", "NOW", "CHANGE", "95% INTERVAL", ""], differences.iter().map(row))
}

fn compared(Comparison { differences: changes, won, lost }: &Comparison, limit: usize) -> String {
    format!("{}\ncases won: {}, lost: {}\n{}", differences(changes), won.len(), lost.len(), turned(won, lost, limit))
}

/// The cases lost, and then those won.
fn turned(won: &[Exhibit], lost: &[Exhibit], limit: usize) -> String {
    let sides = [("lost", lost), ("won", won)];
    let rows = sides.iter().flat_map(|&(side, cases)| {
        cases.iter().take(limit).map(move |case| {
            [side.into(), case.id.clone(), excerpt(&case.query), cell(&case.expect), cell(case.delivered.first())]
        })
    });
    if won.is_empty() && lost.is_empty() {
        String::new()
    } else {
        table(["", "CASE", "QUERY", "EXPECTED", "NOW FIRST"], rows)
    }
}
