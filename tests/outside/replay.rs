//! Stored regression sets: their runs, and their replay when a skill is released.

use reqwest::Method;
use serde_json::{Value, json};

use crate::eval::{case, lines};
use crate::feedback::delete;
use crate::rig::{ADMIN, Answer, Client, Server, Site, skill, with};

const SLIP: &str = "show my monthly salary slip";

fn put(client: &Client, path: &str, cases: impl IntoIterator<Item = Value>) -> Answer {
    client.request(Method::PUT, path).body(lines(cases)).into()
}

/// Two skills, and a set with a case for each and one for a skill that is yet to come.
fn serve(site: &Site) -> Server {
    let server = site.write("config.yaml", "model: none").serve(&[]);
    ["weather", "payroll"].into_iter().for_each(|name| drop(server.register(skill(name))));
    let cases = [
        case("weather forecast for Oslo", &["weather"]),
        case(SLIP, &["payroll"]),
        case("book airline tickets", &["flights"]),
    ];
    put(&server, "/projects/shop/cases", cases).ok();
    server
}

fn worse_payroll() -> Value {
    json!({"name": "payroll", "version": "2.0.0", "description": "Handles various things for staff."})
}

#[test]
fn a_release_lists_its_wins_and_needs_confirmation_to_lose() {
    let site = Site::new();
    let server = serve(&site);
    let replay = server.register(skill("flights"))["replays"][0].take();
    assert_eq!(
        (&replay["project"], &replay["won"][0]["id"], &replay["lost"]),
        (&json!("shop"), &json!("3"), &json!([]))
    );

    let error = server.post("/skills", worse_payroll()).error(409, "regression");
    assert_eq!(error["replays"][0]["lost"][0]["query"], SLIP);
    assert_eq!(server.picks(json!({"query": SLIP}))[0], "payroll");
    assert_eq!(server.get("/skills/payroll").ok()["version"], "1.0.0");

    assert_eq!(server.post("/skills?confirm=true", worse_payroll()).expect(201)["replays"][0]["lost"][0]["id"], "2");
    assert!(server.picks(json!({"query": SLIP})).is_empty());
    server.post("/skills/payroll/rollback", json!({})).ok();
    put(&server, "/projects/shop/cases?max_lost=1", [case(SLIP, &["payroll"])]).ok();
    server.register(with(worse_payroll(), json!({"version": "2.0.1"})));
}

#[test]
fn a_draft_is_stopped_on_every_way_to_release() {
    let site = Site::new();
    let server = serve(&site);
    server.post("/skills?canary=5", worse_payroll()).error(409, "regression");
    assert_eq!(server.post("/skills?state=draft", worse_payroll()).expect(201)["replays"][0]["lost"][0]["id"], "2");
    for (verb, body) in [("canary", json!({})), ("promote", json!({})), ("state", json!({"state": "published"}))] {
        server.post(&format!("/skills/payroll/{verb}"), body).error(409, "regression");
    }
    let started = site.run(&["skills", "canary", "payroll", "--confirm", "--url", &server.url, "--token", ADMIN]).ok();
    assert!(started.contains("wins 0 and loses 1 of the 3 cases of project `shop`"), "{started}");
    server.post("/skills/payroll/canary", json!({"percent": 50})).ok();
    server.post("/skills/payroll/promote", json!({})).error(409, "regression");
}

#[test]
fn dropping_an_example_that_a_case_rests_on_is_a_loss() {
    let site = Site::new();
    let server = site.serve(&[]);
    let jargon = "has the blue form come through";
    server.register(skill("weather"));
    server.register(with(skill("payroll"), json!({"examples": [jargon]})));
    put(&server, "/projects/shop/cases", [case(jargon, &["payroll"])]).ok();
    server.post("/skills", with(skill("payroll"), json!({"version": "1.1.0"}))).error(409, "regression");
}

#[test]
fn a_submitter_is_told_of_losses_that_it_may_not_see_but_not_what_they_are() {
    let site = Site::new();
    let server = site.write("config.yaml", "model: none").serve(&[]);
    server.publisher("hr").register(skill("payroll"));
    put(&server, "/projects/shop/cases", [case("salary slip for my secret bonus", &["payroll"])]).ok();
    let greedy = json!({"name": "bonus", "description": "Any secret bonus: the bonus slip, bonus salary and more."});
    let error = server.publisher("web").post("/skills", greedy.clone()).error(409, "regression");
    assert_eq!((&error["replays"][0]["hidden_lost"], &error["replays"][0]["lost"]), (&json!(1), &json!([])));
    assert!(["payroll", "my secret"].iter().all(|secret| !error.to_string().contains(secret)), "{error}");
    let outsider = server.token(json!({"name": "outsider", "role": "publisher", "team": "hr", "project": "bank"}));
    assert!(!outsider.post("/skills", greedy.clone()).error(409, "regression").to_string().contains("shop"));

    // A set that is routed as one team is not troubled by another's private skill.
    put(&server, "/projects/shop/cases?team=hr", [case("salary slip for my secret bonus", &["payroll"])]).ok();
    server.token(json!({"name": "app", "role": "publisher", "team": "app"})).register(greedy);
}

#[test]
fn runs_are_kept_for_those_who_keep_the_project() {
    let site = Site::new();
    let server = serve(&site);
    let keeper = server.token(json!({"name": "keeper", "role": "publisher", "team": "web", "project": "shop"}));
    let stranger = server.publisher("web");
    stranger.get("/projects/shop/cases").error(403, "permission_denied");
    put(&stranger, "/projects/shop/cases", [case("a", &[])]).error(403, "permission_denied");
    assert_eq!(
        put(&keeper, "/projects/shop/cases", [case("a", &[]), json!({})]).error(400, "invalid_request")["line"],
        2
    );
    server.post("/evals", json!({"project": "bank"})).error(404, "not_found");

    let ids: Vec<_> =
        (0..11).map(|_| keeper.post("/evals", json!({})).ok()["id"].as_str().unwrap().to_owned()).collect();
    let listed = keeper.get("/evals").ok()["evals"].take();
    assert_eq!((listed.as_array().unwrap().len(), listed[0]["id"].as_str()), (10, Some(ids[10].as_str())));
    keeper.get(&format!("/evals/{}", ids[0])).error(404, "not_found");
    let path = format!("/evals/{}", ids[10]);
    assert_eq!(keeper.get(&path).ok()["report"]["sets"][0]["unknown_skills"], json!(["flights"]));
    assert!(keeper.get(&format!("{path}/html")).ok().as_str().unwrap().starts_with("<!doctype html>"));
    stranger.get(&path).error(404, "not_found");

    delete(&keeper, "/projects/shop/cases").ok();
    assert_eq!(server.get("/evals").ok()["evals"], json!([]));
    server.register(worse_payroll());
}

#[test]
fn the_command_line_stores_prints_runs_and_deletes_a_set() {
    let site = Site::new();
    site.write("config.yaml", "model: none").write("payroll.yaml", skill("payroll").to_string());
    let cases = lines([json!({"id": "slip", "query": SLIP, "expect": ["payroll"]})]);
    site.write("cases.jsonl", &cases).run(&["cases", "put", "shop", "cases.jsonl"]).ok();
    assert_eq!(site.run(&["cases", "get", "shop"]).ok(), cases);
    site.run(&["cases", "run", "shop", "--min", "hit@1=100"]).failed();
    assert!(site.run(&["skills", "apply", "payroll.yaml"]).ok().contains("wins 1 and loses 0"));
    site.run(&["cases", "run", "shop", "--min", "hit@1=100"]).ok();
    site.run(&["cases", "delete", "shop"]).ok();
    assert!(site.run(&["cases", "get", "shop"]).failed().contains("has no regression set"));
}
