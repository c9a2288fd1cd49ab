//! The search tool's description. A model searches only if it suspects that a tool exists, so this says what there is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::access::Caller;
use crate::catalog::View;
use crate::providers::count_tokens;
use crate::service::Service;
use crate::skill::{Entry, Skill};
use crate::upstream::Absence;

/// For the whole description, which is in every request to the model.
const MAX_TOKENS: usize = 300;

const PURPOSE: &str = "Finds the tools and skills that fit a task, and returns their definitions. \
    Search before saying that something cannot be done, once for each task. Run what you find with call_tool.";

/// The group of all that comes from no server.
const SKILLS: &str = "skills";

/// Words that are common in tools' names and say nothing of their subject.
const EMPTY_WORDS: [&str; 24] = [
    "get", "list", "create", "update", "delete", "set", "add", "remove", "by", "for", "of", "to", "from", "with",
    "and", "the", "in", "on", "all", "id", "info", "api", "tool", "mcp",
];

/// One server's tools, or all other skills.
struct Group<'a> {
    name: &'a str,
    tools: Vec<&'a str>,
    /// The words of its tools' names and tags, commonest first.
    topics: Vec<String>,
}

pub(super) fn describe(service: &Service, caller: &Caller) -> String {
    let snapshot = service.catalog.snapshot();
    let view = View::of(&snapshot, caller);
    let starting = service.upstreams.absent().filter(|(_, why)| caller.is_admin() && matches!(why, Absence::Starting));
    let offered = snapshot.listings().filter_map(|listing| view.offered(&listing.name));
    summary(starting.map(|(server, _)| server), offered.map(|entry| &entry.skill))
}

/// Every tool's name if they all fit, or else as many topics of each group as do, or else the largest groups.
fn summary<'a>(servers: impl Iterator<Item = &'a str>, skills: impl Iterator<Item = &'a Skill>) -> String {
    let mut members: BTreeMap<_, Vec<_>> = servers.map(|server| (server, Vec::new())).collect();
    for skill in skills {
        let (group, tool) = match &skill.entry {
            Some(Entry::Upstream { server, tool }) => (server.as_str(), tool),
            _ => (SKILLS, &skill.name),
        };
        members.entry(group).or_default().push((tool.as_str(), &skill.tags[..]));
    }
    let mut groups: Vec<_> = members.into_iter().map(|(name, tools)| Group::new(name, &tools)).collect();
    groups.sort_by_key(|group| Reverse(group.tools.len()));
    let fits = |text: &String| count_tokens(text) <= MAX_TOKENS;
    let is_small = groups.iter().map(|group| group.tools.len()).sum::<usize>() < MAX_TOKENS;
    let named = is_small.then(|| text(&groups, 0, |group| group.tools.join(", "))).filter(fits);
    let by_topic = |count: usize| text(&groups, 0, |group| group.topics[..count.min(group.topics.len())].join(", "));
    let by_group = |count: usize| text(&groups[..count], groups.len() - count, |_| String::new());
    named
        .or_else(|| (0..MAX_TOKENS).map(by_topic).take_while(fits).last())
        .or_else(|| (1..groups.len()).map(by_group).take_while(fits).last())
        .unwrap_or_else(|| PURPOSE.into())
}

fn text(groups: &[Group], more: usize, detail: impl Fn(&Group) -> String) -> String {
    let line = |group: &Group| match (group.tools.len(), detail(group)) {
        (0, _) => format!("\n{}", group.name),
        (count, detail) if detail.is_empty() => format!("\n{} ({count})", group.name),
        (count, detail) => format!("\n{} ({count}): {detail}", group.name),
    };
    let heading = if groups.is_empty() { " The catalog is empty so far." } else { " The catalog covers:" };
    let rest = if more > 0 { format!("\nand {more} more servers") } else { String::new() };
    format!("{PURPOSE}{heading}{}{rest}", groups.iter().map(line).collect::<String>())
}

impl<'a> Group<'a> {
    fn new(name: &'a str, tools: &[(&'a str, &[String])]) -> Self {
        let mut counts = HashMap::<String, usize>::new();
        for (tool, tags) in tools {
            let said = words(tool).into_iter().chain(tags.iter().map(|tag| tag.to_lowercase()));
            let telling = |word: &String| word.len() > 1 && !EMPTY_WORDS.contains(&&**word) && word != name;
            said.filter(telling).for_each(|word| *counts.entry(word).or_default() += 1);
        }
        let mut topics: Vec<_> = counts.into_iter().map(|(word, count)| (Reverse(count), word)).collect();
        topics.sort_unstable();
        let topics = topics.into_iter().map(|(_, word)| word).collect();
        Self { name, tools: tools.iter().map(|(tool, _)| *tool).collect(), topics }
    }
}

/// The words of a name in any case style. A run of Chinese counts as one.
fn words(name: &str) -> Vec<String> {
    let has_case = |c: char| c.is_lowercase() || c.is_uppercase();
    let befores = [' '].into_iter().chain(name.chars());
    let humps = befores.zip(name.chars()).flat_map(|(before, c)| {
        let is_joint = (before.is_lowercase() && c.is_uppercase()) || has_case(before) != has_case(c);
        is_joint.then_some(' ').into_iter().chain(c.to_lowercase())
    });
    humps.collect::<String>().split(|c: char| !c.is_alphabetic()).map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(servers: usize, tools: usize) -> String {
        let tool = |n: usize| {
            let tool = format!("get{}_{n}", ["Invoice", "PullRequest", "发票"][n % 3]);
            Skill { entry: Some(Entry::Upstream { server: format!("server{}", n / tools), tool }), ..Skill::default() }
        };
        summary(["late"].into_iter(), (0..servers * tools).map(tool).collect::<Vec<_>>().iter())
    }

    #[test]
    fn it_says_as_much_as_fits() {
        assert!(described(1, 2).ends_with("server0 (2): getInvoice_0, getPullRequest_1\nlate"));
        assert!(described(10, 300).contains("server9 (300): invoice, pull, request, 发票"));
        assert!(described(500, 2).ends_with("more servers"));
        for (servers, tools) in [(1, 2), (1, 5000), (10, 300), (30, 9), (500, 2)] {
            assert!(count_tokens(&described(servers, tools)) <= MAX_TOKENS);
        }
    }
}
