//! Hooks as webhooks and as commands.

use axum::Json;
use serde_json::{Value, json};

use crate::rig::{Endpoint, Ran, Server, Site, skill, with};

/// A server with one skill that echoes its argument `n`.
fn serve(hooks: Value) -> (Server, Endpoint, Site) {
    let (site, echo) = (Site::new(), Endpoint::echo());
    let manifest = json!({"entry": echo.entry(), "parameters": {"n": {"type": "integer"}}});
    site.write("skills/a.json", with(skill("weather"), manifest).to_string());
    (site.write("config.yaml", json!({"hooks": hooks}).to_string()).serve(&["--skills", "skills"]), echo, site)
}

#[test]
fn a_hook_rewrites_vetoes_or_answers_a_call() {
    let hook = Endpoint::new(|_, request| {
        let event = &request["body"];
        Json(match (event["event"].as_str().unwrap(), event["arguments"]["n"].as_u64().unwrap()) {
            ("before_invoke", 1) => json!({"arguments": {"n": "10"}}),
            ("before_invoke", 2) => json!({"arguments": {"n": "ten"}}),
            ("before_invoke", 3) => json!({"veto": "not today"}),
            ("before_invoke", 4) => json!({"data": "cached"}),
            ("after_invoke", 5) => json!({"data": [event["data"]]}),
            _ => json!({}),
        })
    });
    let (server, echo, _site) = serve(json!([{"on": ["before_invoke", "after_invoke"], "url": hook.url}]));
    let call = |n: u8| server.invoke("weather", json!({"n": n}));
    assert_eq!(call(1).ok()["data"], json!({"n": 10}));
    call(2).error(422, "invalid_arguments");
    assert_eq!(call(3).error(403, "vetoed")["message"], "not today");
    assert_eq!(call(4).ok()["data"], "cached");
    assert_eq!(call(5).ok()["data"], json!([{"n": 5}]));
    assert_eq!(echo.seen().len(), 2);
}

#[test]
fn a_guard_that_fails_stops_the_call_and_an_observer_does_not() {
    let (guarded, echo, _site) = serve(json!([{"on": ["before_invoke"], "command": ["false"]}]));
    guarded.invoke("weather", json!({})).error(503, "unavailable");
    assert!(echo.seen().is_empty());
    let (observed, _echo, _site) = serve(json!([{"on": ["before_invoke"], "command": ["false"], "guard": false}]));
    observed.invoke("weather", json!({})).ok();
}

#[test]
fn the_rate_limit_example_answers_429() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/hooks/rate_limit.py");
    let (server, _echo, _site) =
        serve(json!([{"on": ["before_invoke"], "command": ["python3", script, "calls.db", "2"], "timeout": 60}]));
    assert_eq!([(); 3].map(|()| server.invoke("weather", json!({})).status), [200, 200, 429]);
    server.publisher("sky").invoke("weather", json!({})).ok();
}

#[test]
fn hooks_rewrite_a_registration_and_veto_a_delisting() {
    let hook = Endpoint::new(|_, request| match request["body"].get("manifest") {
        Some(manifest) => Json(json!({"manifest": with(manifest.clone(), json!({"tags": ["seen"]}))})),
        None => Json(json!({"veto": "change freeze"})),
    });
    let (server, _echo, _site) = serve(json!([{"on": ["register", "delist"], "url": hook.url}]));
    assert_eq!(server.register(skill("payroll"))["tags"], json!(["seen"]));
    server.post("/skills/payroll/state", json!({"state": "retired"})).error(403, "vetoed");
}

#[test]
fn a_hook_on_this_machine_is_not_sent_through_a_proxy() {
    let (site, proxy) = (Site::new(), Endpoint::new(|_, _| ""));
    let hook = Endpoint::new(|_, _| Json(json!({"veto": "change freeze"})));
    site.write("config.yaml", json!({"hooks": [{"on": ["register"], "url": hook.url}]}).to_string());
    let mut apply = site.write("a.json", skill("weather").to_string()).command(&["skills", "apply", "a.json"]);
    apply.args(["--model", "none"]).envs([("HTTP_PROXY", &*proxy.url), ("NO_PROXY", ""), ("no_proxy", "")]);
    assert!(Ran::from(apply.output().unwrap()).failed().contains("change freeze"));
    assert!(proxy.seen().is_empty());
}
