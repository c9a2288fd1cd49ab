//! `POST /plan`.

use std::sync::Barrier;

use serde_json::{Value, json};

use crate::rig::{Endpoint, Server, Site, skill, with};

fn serve(endpoint: &Endpoint) -> (Server, Site) {
    let site = Site::new();
    site.write("skills/a.json", with(skill("weather"), json!({"entry": endpoint.entry()})).to_string());
    (site.serve(&["--skills", "skills"]), site)
}

fn step(id: &str, arguments: Value) -> Value {
    json!({"id": id, "skill": "weather", "arguments": arguments})
}

#[test]
fn results_feed_later_steps_and_independent_ones_run_together() {
    // No step with `meet` is answered until five of them are in flight.
    let five = Barrier::new(5);
    let endpoint = Endpoint::new(move |_, request| {
        request["body"].get("meet").map(|_| five.wait());
        axum::Json(request["body"].clone())
    });
    let (server, _site) = serve(&endpoint);
    let mut steps = vec![step("sum", json!({"parts": [{"$from": "a.meet.0"}, {"$from": "e"}], "text": "$from a"}))];
    steps.extend(["a", "b", "c", "d", "e"].map(|id| step(id, json!({"meet": [id]}))));
    let outcome = server.post("/plan", json!({"steps": steps})).ok();
    assert_eq!(
        (&outcome["status"], &outcome["steps"][0]["data"]),
        (&json!("ok"), &json!({"parts": ["a", {"meet": ["e"]}], "text": "$from a"}))
    );
}

#[test]
fn every_step_has_an_outcome_when_one_fails() {
    let echo = Endpoint::echo();
    let (server, _site) = serve(&echo);
    let steps = [
        step("bad", json!("not an object")),
        step("next", json!({"x": {"$from": "bad"}})),
        step("apart", json!({})),
        step("lacking", json!({"x": {"$from": "apart.absent"}})),
    ];
    let outcome = server.post("/plan", json!({"steps": steps})).ok();
    let told: Vec<_> =
        outcome["steps"].as_array().unwrap().iter().map(|it| json!([it["status"], it["skipped"]])).collect();
    assert_eq!(
        json!([outcome["status"], told]),
        json!(["error", [["error", false], ["error", true], ["ok", false], ["error", true]]])
    );
}

#[test]
fn cycles_and_bad_references_are_refused_before_anything_runs() {
    let echo = Endpoint::echo();
    let (server, _site) = serve(&echo);
    let plan =
        |second: Value, third: Value| server.post("/plan", json!({"steps": [step("a", json!({})), second, third]}));
    plan(step("b", json!({"x": {"$from": "c"}})), step("c", json!({"x": {"$from": "b.y"}}))).error(422, "invalid_plan");
    plan(step("b", json!({"x": {"$from": "z"}})), step("c", json!({}))).error(422, "invalid_plan");
    plan(step("b", json!({})), step("b", json!({}))).error(422, "invalid_plan");
    plan(step("b", json!({})), json!({"id": "c", "skill": "absent"})).error(404, "skill_not_found");
    assert!(echo.seen().is_empty());
}
