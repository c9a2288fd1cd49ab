//! Routing: visibility, then the index, rules, strategy and budget. A pure function of snapshot, caller and request.

mod budget;
pub mod id;
mod picks;
mod request;
mod search;
mod state;
mod strategy;
mod wire;

use std::time::Instant;

use skillroute_index::{Encoded, Id, RankOptions, Ranking};

use self::budget::{Budget, Claim};
use self::picks::{Pick, Picks};
pub use self::request::*;
pub use self::search::{Searched, search};
pub use self::state::{Carried, State};
pub use self::strategy::{Fit, Strategy};
use self::wire::Wire;
use crate::access::Caller;
use crate::catalog::{Entry, Snapshot, View};
use crate::error::{Code, Result};
use crate::providers::{self, Definition};
use crate::settings::rules::Place;

/// The skills that fit a conversation, within its limits. It keeps the calling thread busy for about one encoder pass.
pub fn route(snapshot: &Snapshot, caller: &Caller, request: &RouteRequest) -> Result<Route> {
    Routing { snapshot, caller, request, strategy: None, claim: Claim::Picked, encoded: None }.run(|_| {})
}

/// [`route`], in the order that a strategy of your own gives.
pub fn route_by(
    snapshot: &Snapshot,
    caller: &Caller,
    request: &RouteRequest,
    strategy: &dyn Strategy,
) -> Result<Route> {
    Routing { snapshot, caller, request, strategy: Some(strategy), claim: Claim::Picked, encoded: None }.run(|_| {})
}

/// [`route`], for a conversation that the snapshot's model has encoded already.
pub fn route_encoded(snapshot: &Snapshot, caller: &Caller, request: &RouteRequest, encoded: &Encoded) -> Result<Route> {
    Routing { snapshot, caller, request, strategy: None, claim: Claim::Picked, encoded: Some(encoded) }.run(|_| {})
}

struct Routing<'a> {
    snapshot: &'a Snapshot,
    caller: &'a Caller,
    request: &'a RouteRequest,
    strategy: Option<&'a dyn Strategy>,
    claim: Claim,
    encoded: Option<&'a Encoded>,
}

impl Routing<'_> {
    /// `inspect` is shown each skill that is sent, with its definition.
    fn run(&self, inspect: impl FnOnce(&[(RoutedSkill, &Definition)])) -> Result<Route> {
        let Self { caller, request, .. } = *self;
        request.validate()?;
        let conversation = request.conversation()?;
        let place = Place { project: caller.project(request.project.as_deref())?, flow: request.flow.as_deref() };
        let toolset = request.tools.as_deref().map(|tools| self.snapshot.toolset(caller, tools)).transpose()?;
        let own = toolset.as_ref().map(|toolset| toolset.under(self.snapshot));
        let snapshot = own.as_ref().unwrap_or(self.snapshot);
        let testing = request.include_testing;
        let view = View { snapshot, caller, place, conversation: request.conversation_id.as_deref(), testing };
        let state = request.state.clone().unwrap_or_default();

        let started = Instant::now();
        let encoded = match self.encoded {
            Some(encoded) => encoded,
            None => &snapshot.index.engine().encode(&conversation)?,
        };
        let encode = started.elapsed();
        let ranking = self.rank(view, &state, encoded)?;
        let rank = started.elapsed() - encode;

        let picks = self.pick(view, &ranking, &conversation.query)?;
        let calls = request.messages.as_deref().map(providers::called_tools);
        let new_calls = calls.as_ref().and_then(|calls| calls.get(state.calls..)).unwrap_or_default();
        let wire = Wire::new(request, toolset.as_deref());
        let mut budget = Budget::new(view, &wire, request.limits(), &state, new_calls);
        budget.require(&picks.chosen)?;
        let mut omitted: Vec<_> = picks.chosen.iter().filter_map(|pick| budget.offer(pick, self.claim)).collect();
        budget.carry();

        let sent = describe(&picks, &budget);
        inspect(&sent);
        omitted.retain(|left| sent.iter().all(|(skill, _)| skill.name != left.name));
        let mut near_misses = picks.near_misses;
        near_misses.retain(|left| sent.iter().all(|(skill, _)| skill.name != left.name));
        let cutoff = request.min_score.unwrap_or(ranking.cutoff);
        let definitions = budget.definitions(&budget.seats);
        Ok(Route {
            tools: wire.json(&definitions),
            tokens: wire.tokens(&definitions),
            skills: sent.into_iter().map(|(skill, _)| skill).collect(),
            omitted,
            budget_tokens: request.limits().tokens,
            state: budget.state(calls.map_or(state.calls, |calls| calls.len())),
            route_id: id::new(place.project),
            explain: request.explain.then_some(Explanation { confidence: ranking.confidence, cutoff, near_misses }),
            timing: Timing { encode, rank, budget: started.elapsed() - encode - rank },
        })
    }

    fn rank(&self, view: View, state: &State, encoded: &Encoded) -> Result<Ranking> {
        let visible = |id: Id| {
            view.admits(id).is_some_and(|(listing, entry)| {
                (listing.is_listed() || state.carries(&listing.name)) && has_a_tag(entry, &self.request.tags)
            })
        };
        let options = RankOptions {
            visible: if view.admits_all() && self.request.tags.is_empty() { None } else { Some(&visible) },
            scope: view.place.project,
            weights: view.snapshot.weights.as_deref(),
            explain: self.request.explain,
            depth: self.request.limits().skills,
        };
        Ok(view.snapshot.index.rank(encoded, &options)?)
    }

    fn pick<'a>(&self, view: View<'a>, ranking: &'a Ranking, message: &str) -> Result<Picks<'a>> {
        let request = self.request;
        let mut picks = Picks::that_fit(view, ranking, request.min_score, request.explain);
        picks.settle_rivals(message, |entry| has_a_tag(entry, &request.tags));
        let order = request.strategy.unwrap_or_else(|| view.snapshot.rules().order(view.place.project));
        picks.order(self.strategy.unwrap_or(&order));
        picks.add_whitelisted(message);
        for name in request.tool_choice.iter().flat_map(providers::chosen_tools) {
            match view.serving(view.snapshot.skill_name(&name)) {
                Some((_, entry)) => picks.require(entry, Reason::ToolChoice),
                // It may name the search tool, or one of the request's tools that is no function. Both are sent anyway.
                None if request.search_tool || request.tools.is_some() => {}
                None => {
                    return Err(Code::SkillNotFound.error(format!("`tool_choice` names `{name}`, which is no skill")));
                }
            }
        }
        Ok(picks)
    }
}

fn has_a_tag(entry: &Entry, tags: &[String]) -> bool {
    tags.is_empty() || entry.skill.tags.iter().any(|own| tags.iter().any(|tag| tag.eq_ignore_ascii_case(own)))
}

/// The seated skills: picks, then their dependencies, then those only carried.
fn describe<'a>(picks: &Picks<'a>, budget: &Budget<'a>) -> Vec<(RoutedSkill, &'a Definition)> {
    let seated: Vec<_> = picks.chosen.iter().filter(|pick| budget::find(&budget.seats, pick.entry).is_some()).collect();
    let entries: Vec<_> = seated.iter().map(|pick| pick.entry).collect();
    let needed = budget.with_dependencies(&entries).into_iter().map(|entry| picks.pick(entry, Reason::Dependency));
    let carried = budget.seats.iter().map(|seat| picks.pick(seat.entry, Reason::Carried));

    let mut sent: Vec<(RoutedSkill, &Definition)> = Vec::new();
    for pick in seated.into_iter().cloned().chain(needed).chain(carried) {
        let Pick { entry, score, reason, .. } = pick;
        let Some(seat) = budget::find(&budget.seats, entry) else { continue };
        if sent.iter().all(|(skill, _)| skill.name != entry.name()) {
            let definition = budget.definition(seat);
            let skill = RoutedSkill {
                name: entry.name().into(),
                tool_name: entry.tool_name.clone(),
                version: entry.skill.version.clone(),
                score,
                tokens: definition.tokens(),
                reason,
                form: seat.form,
                signals: pick.signals(),
            };
            sent.push((skill, definition));
        }
    }
    sent
}
