//! Examples, corrections and tuning.

use skillroute_index::{Example, fit};

use super::*;

const JARGON: &str = "run the blue ledger thing for Q3";

fn example(text: &str, used: &[&str], wrong: &[&str]) -> Example {
    let names = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    Example { id: 1, text: text.into(), used: names(used), wrong: names(wrong), scope: None }
}

fn learn(catalog: &mut Catalog, example: Example) {
    catalog.apply(Edit { learn: vec![example], ..Edit::default() });
}

#[test]
fn one_example_teaches_its_scope_until_it_is_forgotten() {
    for engine in [ENGINE.clone(), Engine::keywords_only()] {
        let mut catalog = Catalog::new(&engine, skills());
        let before = catalog.rank(&request(JARGON), &RankOptions::default());
        learn(&mut catalog, Example { scope: Some("finance".into()), ..example(JARGON, &["send_email"], &[]) });
        let finance = RankOptions { scope: Some("finance"), ..RankOptions::default() };
        assert_eq!(catalog.deliver(&request(JARGON), &finance)[0], "send_email");
        assert_eq!(catalog.rank(&request(JARGON), &RankOptions::default()), before);
        catalog.apply(Edit { forget: vec![1], ..Edit::default() });
        assert_eq!(catalog.rank(&request(JARGON), &finance), before);
    }
}

#[test]
fn a_correction_holds_for_the_same_request() {
    let query = "book a flight to Rome";
    let mut catalog = Catalog::new(&ENGINE, skills());
    learn(&mut catalog, example(query, &[], &["book_flight"]));
    assert!(!catalog.route(query).contains(&"book_flight"));
    learn(&mut catalog, example(query, &[], &[]));
    assert_eq!(catalog.route(query), [""; 0]);
    assert_eq!(catalog.route("I need airline tickets for two to Tokyo next week")[0], "book_flight");
}

#[test]
fn a_manifests_examples_leave_with_it_and_learned_ones_wait_for_their_skill() {
    let mut catalog = Catalog::new(&ENGINE, skills());
    let ledger = skill("report", "Builds a report.");
    let ids = catalog
        .apply(Edit { insert: vec![Document { examples: vec![JARGON.into()], ..ledger.clone() }], ..Edit::default() });
    assert_eq!(catalog.route(JARGON)[0], "report");
    catalog.apply(Edit {
        remove: ids,
        learn: vec![example("do the Friday numbers", &["report"], &[])],
        ..Edit::default()
    });
    assert!(!catalog.route(JARGON).contains(&"report"));
    catalog.apply(Edit { insert: vec![ledger], ..Edit::default() });
    assert_eq!(catalog.route("do the Friday numbers")[0], "report");
}

#[test]
fn skills_that_are_used_together_are_found_together() {
    let mut catalog = Catalog::new(&ENGINE, skills());
    let query = "get me a flight to Oslo";
    assert!(!catalog.route(query).contains(&"create_meeting"));
    let texts = ["book my flight to Rome", "I need a plane ticket to Lima", "find a seat on a flight to Cairo"];
    let learn =
        (0..).zip(texts).map(|(id, text)| Example { id, ..example(text, &["book_flight", "create_meeting"], &[]) });
    catalog.apply(Edit { learn: learn.collect(), ..Edit::default() });
    assert_eq!(catalog.route(query)[..2], ["book_flight", "create_meeting"]);
}

#[test]
fn a_skill_listed_twice_in_an_example_counts_once() {
    let ranking = |used| {
        let mut catalog = Catalog::new(&ENGINE, skills());
        learn(&mut catalog, example(JARGON, used, &[]));
        catalog.rank(&request("the blue ledger, please"), &RankOptions::default())
    };
    assert_eq!(ranking(&["send_email", "send_email"]), ranking(&["send_email"]));
}

#[test]
fn tuning_moves_toward_a_teams_labels() {
    let catalog = Catalog::new(&ENGINE, skills());
    let labelled = |query, expect| fit::Labelled { request: request(query), expect };
    let cases = [labelled("email me the flight details", vec![2]), labelled("send the hotel an email", vec![3])];
    let tuned = fit::tune(&catalog.index, &cases, ENGINE.weights()).unwrap();
    let score = |weights| -> f32 {
        let options = RankOptions { weights, ..RankOptions::default() };
        let hit = |case: &fit::Labelled| {
            catalog.rank(&case.request, &options).hits.into_iter().find(|hit| hit.id == case.expect[0])
        };
        cases.iter().map(|case| hit(case).unwrap().score.ln()).sum()
    };
    assert!(score(Some(&tuned)) > score(None));
    assert_eq!(
        serde_json::from_str::<skillroute_index::Weights>(&serde_json::to_string(&tuned).unwrap()).unwrap(),
        tuned
    );
    assert!(fit::tune(&catalog.index, &[labelled("hello", vec![])], ENGINE.weights()).is_err());
}
