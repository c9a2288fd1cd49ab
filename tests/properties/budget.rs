//! Whatever the catalog, the limits and the conversation, the budget holds and what was sent keeps its place.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use skillroute::access::Caller;
use skillroute::catalog::{Catalog, Entry, Listing, Source};
use skillroute::error::Code;
use skillroute::providers::{Format, count_tokens};
use skillroute::route::{Reason, Route, RouteRequest, State, route};
use skillroute::settings::Settings;
use skillroute::skill::Skill;
use skillroute_index::Engine;

const WORDS: &str =
    "invoice weather flight salary recipe parcel loan poem 发票 天气 工资 快递 \"quoted\" {}]}, 1234 café 🙂 a.b";
const SKILLS: usize = 30;

fn text(random: &mut StdRng, most: usize) -> String {
    let words: Vec<_> = WORDS.split(' ').collect();
    (0..random.random_range(1..=most)).map(|_| *words.choose(random).unwrap()).collect::<Vec<_>>().join(" ")
}

fn catalog(random: &mut StdRng) -> Catalog {
    let rules = json!({"whitelists": [{"skills": ["s.0"], "when": {"flows": ["strict"]}}]});
    let settings = Settings { rules: serde_json::from_value(rules).unwrap(), ..Settings::default() };
    let catalog = Catalog::new(Arc::new(settings), Engine::keywords_only()).unwrap();
    let skill = |n| {
        let needed =
            random.random_bool(0.2).then(|| (format!("s.{}", random.random_range(0..SKILLS)), "*".parse().unwrap()));
        let properties: Value =
            (0..n % 4).map(|p| (format!("p{p}"), json!({"type": "string", "description": text(random, 30)}))).collect();
        let skill = Skill {
            name: format!("s.{n}"),
            description: text(random, 80),
            parameters: json!({"type": "object", "properties": properties}).into(),
            dependencies: needed.into_iter().collect(),
            ..Skill::default()
        };
        Listing::local(Entry::new(skill, None), Source::Given)
    };
    catalog.edit(|edit| (0..SKILLS).map(skill).for_each(|listing| edit.put(listing))).unwrap();
    catalog
}

fn names(state: &State) -> Vec<&String> {
    state.skills.iter().map(|carried| &carried.name).collect()
}

fn check_limits(catalog: &Catalog, request: &RouteRequest, answer: &Route) {
    assert_eq!(answer.tokens, count_tokens(answer.tools.get()));
    assert!(answer.tokens <= answer.budget_tokens && answer.budget_tokens <= request.budget_tokens.unwrap());
    assert!(request.context_window.is_none_or(|window| answer.tokens * 100 <= window * 15));
    assert!(answer.skills.len() <= request.max_skills.unwrap() && answer.skills.len() == answer.state.skills.len());
    let sent = names(&answer.state);
    assert!(answer.omitted.iter().all(|omitted| !sent.contains(&&omitted.name)));
    assert!(request.flow.is_none() || sent.contains(&&"s.0".to_owned()));
    let snapshot = catalog.snapshot();
    for name in &sent {
        let skill = &snapshot.listing(name).unwrap().principal().unwrap().skill;
        assert!(skill.dependencies.keys().all(|needed| sent.contains(&needed)), "{name} lacks a dependency");
    }
}

fn check_stability(last: &Route, answer: &Route) {
    let (before, after) = (names(&last.state), names(&answer.state));
    let kept: Vec<_> = before.iter().copied().filter(|name| after.contains(name)).collect();
    assert_eq!(after[..kept.len()], kept, "carried skills come first, in their old order");
    if answer.skills.iter().all(|skill| skill.reason == Reason::Carried) {
        assert_eq!(answer.tools.get(), last.tools.get(), "a turn with no pick changes nothing");
    }
    if kept.len() < before.len() {
        assert!(after.len() > kept.len(), "a skill leaves only for a new pick");
    }
}

#[test]
fn limits_hold_and_sent_tools_keep_their_place() {
    let (mut refused, mut evicted) = (0, 0);
    for seed in 0..6 {
        let random = &mut StdRng::seed_from_u64(seed);
        let catalog = catalog(random);
        for _ in 0..25 {
            let limits = RouteRequest {
                budget_tokens: Some(random.random_range(10..1200)),
                max_skills: Some(random.random_range(0..10)),
                context_window: random.random_bool(0.3).then(|| random.random_range(100..8000)),
                format: Format::ALL.choose(random).copied(),
                flow: random.random_bool(0.2).then(|| "strict".into()),
                ..RouteRequest::default()
            };
            let mut last: Option<Route> = None;
            for _ in 0..8 {
                let (query, min_score) =
                    if random.random_bool(0.2) { ("hello".into(), None) } else { (text(random, 3), Some(0.0)) };
                let state = last.as_ref().map(|last| last.state.clone());
                let request = RouteRequest { query: Some(query), min_score, state, ..limits.clone() };
                let answer = match route(&catalog.snapshot(), &Caller::operator(), &request) {
                    Err(error) if error.code == Code::BudgetTooSmall && request.flow.is_some() && last.is_none() => {
                        refused += 1;
                        break;
                    }
                    answer => answer.unwrap(),
                };
                check_limits(&catalog, &request, &answer);
                if let Some(last) = &last {
                    check_stability(last, &answer);
                    evicted += names(&last.state).iter().filter(|name| !answer.state.carries(name)).count();
                }
                last = Some(answer);
            }
        }
    }
    assert!(refused > 0 && evicted > 0, "the cases reach both edges");
}
