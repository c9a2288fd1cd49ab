//! Approval, states, canaries and rollback.

use serde_json::{Value, json};

use crate::rig::{ADMIN, Client, Server, Site, names, python_skill, skill, with};

fn release(server: &Client, query: &str, version: &str, more: Value) -> Value {
    let manifest = with(with(skill("weather"), json!({"version": version})), more);
    server
        .upload(
            &format!("/skills{query}"),
            python_skill(manifest, &format!("['{version}', os.environ.get('API_KEY')]")),
        )
        .expect(201)
}

fn ran(server: &Client, more: Value) -> Value {
    server.post("/invoke", with(json!({"skill": "weather"}), more)).ok()["data"].take()
}

#[test]
fn the_approved_version_serves_while_a_new_one_waits() {
    let site = Site::new();
    let server = site.serve(&[]);
    release(&server, "", "1.0.0", json!({}));
    let error = server.invoke("weather", json!({})).error(403, "permission_denied");
    assert_eq!(error["command"], format!("skillroute skills approve weather --data {}", site.path("data").display()));
    server.approve("weather");

    let second = release(&server, "", "2.0.0", json!({}));
    assert_eq!((&second["stable"], &second["awaiting_approval"]), (&json!("1.0.0"), &json!("2.0.0")));
    assert_eq!(ran(&server, json!({}))[0], "1.0.0");
    release(&server, "", "3.0.0", json!({}));
    server.post("/skills/weather/approve", json!({"digest": second["digest"]})).error(409, "invalid_state");
    server.post("/skills/weather/promote", json!({})).error(409, "invalid_state");
    server.publisher("sky").post("/skills/weather/approve", json!({})).error(403, "permission_denied");
    server.approve("weather");
    assert_eq!(ran(&server, json!({}))[0], "3.0.0");
    server.post("/skills/weather/rollback", json!({"version": "2.0.0"})).error(409, "invalid_state");
}

#[test]
fn a_rollback_restores_definition_code_grants_and_index_together() {
    let site = Site::new();
    let server =
        Server::start(site.command(&["serve"]).envs([("SKILLROUTE_ADMIN_TOKEN", ADMIN), ("API_KEY", "a-long-secret")]));
    release(&server, "", "1.0.0", json!({}));
    server.approve("weather");
    let more = json!({"description": "Tells the times of high and low tide.", "permissions": {"env_vars": ["API_KEY"], "allow_network": true}});
    release(&server, "", "2.0.0", more);
    server.post("/skills/weather/approve", json!({"env_vars": ["HOME"]})).error(400, "invalid_request");
    let grants = server.post("/skills/weather/approve", json!({"env_vars": ["API_KEY"]})).ok()["grants"].take();
    assert_eq!((&grants["env_vars"], &grants["network"]), (&json!(["API_KEY"]), &json!(false)));
    let tide = json!({"query": "when is high tide?"});
    assert_eq!(server.picks(tide.clone()), ["weather"]);
    let seen = ran(&server, json!({}));
    assert!(seen[1].is_string() && !seen.to_string().contains("a-long-secret"), "{seen}");

    assert_eq!(server.post("/skills/weather/rollback", json!({})).ok()["version"], "1.0.0");
    assert_eq!(ran(&server, json!({})), json!(["1.0.0", null]));
    assert!(!server.route(with(tide, json!({"min_score": 0}))).to_string().contains("tide"));
    server.post("/skills/weather/rollback", json!({})).error(409, "invalid_state");
    assert_eq!(server.post("/skills/weather/rollback", json!({"version": "2.0.0"})).ok()["version"], "2.0.0");
}

#[test]
fn a_conversation_stays_on_its_side_of_a_canary_for_route_and_invoke() {
    let site = Site::new();
    let server = site.serve(&[]);
    release(&server, "", "1.0.0", json!({}));
    server.approve("weather");
    release(&server, "?canary=30", "2.0.0", json!({}));
    server.approve("weather");
    let on_canary = || -> Vec<u32> {
        let side = |n: &u32| {
            let conversation = json!({"conversation_id": format!("c{n}")});
            let route = server.route(with(json!({"query": "weather", "min_score": 0}), conversation.clone()));
            assert_eq!(
                (names(&route["skills"]), &route["skills"][0]["version"]),
                (vec!["weather"], &ran(&server, conversation)[0])
            );
            route["skills"][0]["version"] == "2.0.0"
        };
        (0..60).filter(side).collect()
    };
    let few = on_canary();
    assert!((8..30).contains(&few.len()), "{few:?}");
    server.post("/skills/weather/canary", json!({"percent": 60})).ok();
    let more = on_canary();
    assert!(more.len() > few.len() && few.iter().all(|n| more.contains(n)));
    server.post("/skills/weather/promote", json!({})).ok();
    assert_eq!(on_canary().len(), 60);
}

#[test]
fn each_state_offers_what_it_should() {
    let site = Site::new();
    let server = site.serve(&[]);
    let enter = |state| assert_eq!(server.post("/skills/weather/state", json!({"state": state})).ok()["state"], state);
    let offered = |more| !server.picks(with(json!({"query": "weather", "min_score": 0}), more)).is_empty();
    let testing = json!({"include_testing": true});
    release(&server, "?state=draft", "1.0.0", json!({}));
    server.approve("weather");
    assert!(!offered(testing.clone()));
    server.invoke("weather", json!({})).error(404, "skill_not_found");
    enter("testing");
    assert!(offered(testing.clone()) && !offered(json!({})));
    assert_eq!(ran(&server, testing)[0], "1.0.0");

    enter("published");
    let carried = json!({"state": server.route(json!({"query": "weather", "min_score": 0}))["state"]});
    enter("delisted");
    assert!(offered(carried.clone()) && !offered(json!({})));
    assert_eq!(ran(&server, json!({}))[0], "1.0.0");

    enter("retired");
    assert!(!offered(carried));
    server.invoke("weather", json!({})).error(404, "skill_not_found");
    assert_eq!(server.get("/skills/weather/versions/1.0.0").ok()["files"], json!({}));
    assert_eq!(server.get("/audit?subject=weather").ok()["events"].as_array().unwrap().len(), 6);
    server.post("/skills/weather/state", json!({"state": "published"})).error(409, "invalid_state");
}

#[test]
fn a_delisted_version_returns_only_when_asked_and_a_rollback_passes_over_the_unapproved() {
    let site = Site::new();
    let server = site.serve(&[]);
    release(&server, "", "1.0.0", json!({}));
    release(&server, "", "2.0.0", json!({}));
    server.post("/skills/weather/approve", json!({"scope": [], "allow_network": false})).ok();
    server.post("/skills/weather/rollback", json!({})).error(409, "invalid_state");

    server.post("/skills/weather/state", json!({"state": "delisted"})).ok();
    assert_eq!(release(&server, "", "3.0.0", json!({}))["state"], "delisted");
    assert_eq!(server.approve("weather")["state"], "published");
    server.post("/skills/weather/state", json!({"state": "delisted"})).ok();
    release(&server, "?state=draft", "4.0.0", json!({}));
    assert_eq!(server.post("/skills/weather/state", json!({"state": "testing"})).ok()["state"], "delisted");
}

#[test]
fn what_was_rolled_back_or_is_older_is_released_only_on_purpose() {
    let site = Site::new();
    let server = site.serve(&[]);
    let version = |version| with(skill("weather"), json!({"version": version}));
    server.register(version("1.0.0"));
    server.register(version("2.0.0"));
    server.post("/skills/weather/rollback", json!({})).ok();
    let again = server.post("/skills", version("2.0.0")).ok();
    assert!(again["stable"] == "1.0.0" && again["warnings"][0].as_str().unwrap().contains("not released"), "{again}");
    assert_eq!(server.post("/skills?state=published", version("2.0.0")).expect(201)["stable"], "2.0.0");
    server.post("/skills", version("1.5.0")).error(409, "version_exists");
}
