//! Canaries that are rolled back by themselves, and canaries that stay.

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::rig::{Client, Endpoint, Site, eventually, skill, with};

/// Fails `failures` calls in ten.
fn failing(failures: usize) -> Endpoint {
    Endpoint::new(move |n, _| if n * 3 % 10 < failures { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK })
}

fn release(server: &Client, query: &str, name: &str, version: &str, endpoint: &Endpoint) {
    let manifest = with(skill(name), json!({"version": version, "entry": endpoint.entry()}));
    server.post(&format!("/skills{query}"), manifest).expect(201);
    server.approve(name);
}

fn converse(server: &Client, name: &str, conversations: std::ops::Range<u32>) {
    for n in conversations {
        server.post("/invoke", json!({"skill": name, "conversation_id": format!("c{n}")}));
    }
}

fn stage(server: &Client, name: &str) -> Value {
    server.get(&format!("/skills/{name}")).ok()["candidate"]["stage"].take()
}

/// Waits for the rollback, and gives the audit log's reason for it.
fn rolled_back(server: &Client, name: &str) -> String {
    eventually("the canary was rolled back", || stage(server, name) != "canary");
    let events = server.get(&format!("/audit?subject={name}")).ok()["events"].take();
    assert_eq!((&events[0]["who"], &events[0]["action"]), (&json!("canary guard"), &json!("rollback")));
    assert_ne!(events[1]["action"], "rollback");
    events[0]["reason"].as_str().unwrap().into()
}

/// Returns once the guard has judged `payroll` on all that has happened. It goes by name, so it has when it rolls back
/// a later canary of `weather`.
fn await_a_look(server: &Client) {
    let broken = failing(10);
    release(server, "?canary=100", "weather", "1.0.0", &broken);
    converse(server, "weather", 0..10);
    rolled_back(server, "weather");
}

#[test]
fn a_canary_that_fails_more_often_is_rolled_back_and_one_that_is_as_good_stays() {
    let site = Site::new();
    let server = site.serve(&[]);
    let endpoints = [failing(2), failing(2), failing(0), failing(4)];
    for (name, endpoints) in ["payroll", "weather"].into_iter().zip(endpoints.chunks(2)) {
        release(&server, "", name, "1.0.0", &endpoints[0]);
        release(&server, "?canary=50", name, "2.0.0", &endpoints[1]);
        converse(&server, name, 0..200);
    }
    let reason = rolled_back(&server, "weather");
    assert!(reason.starts_with("canary 2.0.0: ") && reason.contains("(0.0%) on the stable version"), "{reason}");
    assert_eq!(stage(&server, "payroll"), "canary");
    assert!(endpoints[1].seen().len() > 70);

    let calls = endpoints[3].seen().len();
    converse(&server, "weather", 0..20);
    assert_eq!(endpoints[3].seen().len(), calls);
}

#[test]
fn the_evidence_of_all_replicas_counts_together() {
    let site = Site::new();
    let (one, other, endpoint) = (site.serve(&[]), site.serve(&[]), failing(10));
    release(&one, "?canary=100", "weather", "1.0.0", &endpoint);
    eventually("the other replica had it", || other.get("/skills/weather").body["grants"].is_object());
    converse(&one, "weather", 0..6);
    converse(&other, "weather", 0..6);
    assert!(rolled_back(&one, "weather").ends_with("and the limit is 5%"));
}

#[test]
fn a_new_skill_is_held_to_the_limits_and_its_next_canary_starts_afresh() {
    let site = Site::new();
    let server = site.serve(&[]);
    let mended = Endpoint::new(|n, _| if n < 10 { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK });
    release(&server, "?canary=100", "payroll", "1.0.0", &mended);
    converse(&server, "payroll", 0..10);
    rolled_back(&server, "payroll");
    assert_eq!(server.get("/skills/payroll").ok()["state"], "draft");

    server.post("/skills/payroll/canary", json!({"percent": 100})).ok();
    converse(&server, "payroll", 0..30);
    await_a_look(&server);
    assert_eq!(stage(&server, "payroll"), "canary");
}

#[test]
fn false_calls_roll_a_shared_skill_back_only_on_more_than_one_callers_word() {
    let site = Site::new();
    let (server, endpoint) = (site.serve(&[]), failing(0));
    release(&server, "", "payroll", "1.0.0", &endpoint);
    server.post("/skills/payroll/share", json!({"sharing": "public"})).ok();
    release(&server, "?canary=50", "payroll", "2.0.0", &endpoint);
    let routes = (0..120).map(|n| server.route(json!({"query": "payroll", "conversation_id": format!("c{n}")})));
    let on_canary: Vec<_> = routes.filter(|route| route["skills"][0]["version"] == "2.0.0").collect();
    let complain = |name: &str, routes: &[Value]| {
        let agent = server.token(json!({"name": name, "role": "agent"}));
        for route in routes {
            agent
                .post("/feedback", json!({"query": "payroll", "wrong": ["payroll"], "route_id": route["route_id"]}))
                .ok();
        }
    };
    complain("loud", &on_canary[..25]);
    await_a_look(&server);
    assert_eq!(stage(&server, "payroll"), "canary");
    complain("second", &on_canary[25..45]);
    assert!(rolled_back(&server, "payroll").contains("offers were false calls"));
}
