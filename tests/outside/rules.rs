//! Whitelists, visibility, hard routes and strategies.

use reqwest::Method;
use serde_json::json;

use crate::rig::{Answer, Server, Site, skill, with};

const RAIN: &str = "what is the weather forecast for Oslo?";

/// Two rivals, of which the second is cheaper and has priority, and three that have nothing to do with them.
fn serve(config: &str) -> (Server, Site) {
    let site = Site::new();
    let rival = json!({"name": "forecast", "priority": 5, "cost": 0.1, "description": "Gives a weather forecast."});
    let star = with(skill("recipes"), json!({"priority": 99, "cost": 0}));
    for manifest in [skill("weather"), rival, star, skill("payroll"), skill("translate")] {
        site.write(&format!("skills/{}.json", manifest["name"].as_str().unwrap()), manifest.to_string());
    }
    (site.write("config.yaml", config).serve(&["--skills", "skills"]), site)
}

#[test]
fn whitelists_inject_and_say_when_they_cannot() {
    let (server, _site) = serve(
        "rules:\n  whitelists:\n    - {skills: [payroll], when: {projects: [hr]}}\n    \
         - {skills: [translate], when: {keywords: [外语, VIP]}}",
    );
    assert_eq!(server.picks(json!({"query": "hello!", "project": "hr"})), ["payroll"]);
    assert!(server.picks(json!({"query": "hello!", "project": "shop"})).is_empty());
    assert!(server.picks(json!({"query": "hi, I am a vip"})).contains(&"translate".into()));
    assert_eq!(server.picks(json!({"query": RAIN, "project": "hr", "max_skills": 1})), ["payroll"]);
    let error = server
        .post("/route", json!({"query": RAIN, "project": "hr", "budget_tokens": 5}))
        .error(422, "budget_too_small");
    assert_eq!(error["skills"], json!(["payroll"]));
}

#[test]
fn a_confined_skill_appears_nowhere_else() {
    let (server, _site) = serve("rules: {visibility: [{skills: ['pay*'], when: {projects: [hr]}}]}");
    let agent = |project| server.token(json!({"name": project, "role": "agent", "project": project}));
    let (hr, shop) = (agent("hr"), agent("shop"));
    let state = hr.route(json!({"query": "show my salary slip"}))["state"].take();
    assert_eq!(state["skills"][0]["name"], "payroll");
    for outsider in [&shop, &server.as_token(None)] {
        let answer =
            outsider.route(json!({"query": "show my salary slip", "min_score": 0, "explain": true, "state": state}));
        assert!(!answer.to_string().contains("payroll"), "{answer:#}");
    }
    shop.post("/route", json!({"query": "salary", "project": "hr"})).error(403, "permission_denied");
    server.as_token(None).post("/route", json!({"query": "salary", "project": "hr"})).error(401, "unauthenticated");
    shop.get("/skills/payroll").error(404, "skill_not_found");
    assert!(!shop.invoke("payrol", json!({})).error(404, "skill_not_found").to_string().contains("payroll"));
}

#[test]
fn a_hard_route_decides_between_rivals() {
    let (server, _site) = serve("rules: {hard_routes: [{prefer: forecast, over: weather, when: {keywords: [oslo]}}]}");
    let picks = server.picks(json!({"query": RAIN}));
    assert!(picks[0] == "forecast" && !picks.contains(&"weather".into()), "{picks:?}");
    assert!(server.picks(json!({"query": "what is the weather forecast for Bergen?"})).contains(&"weather".into()));
    assert!(server.picks(json!({"query": "hello from Oslo!"})).iter().all(|pick| pick != "forecast"));
}

#[test]
fn strategies_reorder_what_fits_and_add_nothing() {
    let (server, _site) = serve("rules: {projects: {lean: {strategy: {relevance: 0.1, cost: 0.9}}}}");
    let request = json!({"query": "weather forecast: temperature, rain and wind in the city of Oslo"});
    assert_eq!(server.picks(request.clone()), ["weather", "forecast"]);
    for order in [json!({"strategy": "priority"}), json!({"strategy": "cost"}), json!({"project": "lean"})] {
        assert_eq!(server.picks(with(request.clone(), order)), ["forecast", "weather"]);
    }
}

#[test]
fn applied_rules_outlast_a_restart_until_they_are_reset() {
    let (server, site) = serve("");
    site.write("rules.yaml", "rules: {whitelists: [{skills: [recipes]}]}");
    site.run(&["rules", "apply", "rules.yaml", "--url", &server.url, "--token", crate::rig::ADMIN]).ok();
    Answer::from(server.request(Method::PUT, "/rules")).error(400, "invalid_request");
    drop(server);
    assert!(
        site.write("other.yaml", "workers: 1").run(&["rules", "apply", "other.yaml"]).failed().contains("no `rules`")
    );
    let server = site.serve(&["--skills", "skills"]);
    assert_eq!(server.picks(json!({"query": "hello!"})), ["recipes"]);
    Answer::from(server.request(Method::DELETE, "/rules")).ok();
    assert!(server.picks(json!({"query": "hello!"})).is_empty());
}

#[test]
fn a_slip_in_the_config_file_is_named_with_its_line() {
    let said = Site::sqlite()
        .write("config.yaml", "\u{feff}workers: 2\r\nrules:\r\n  whitelist: []\r\n")
        .run(&["serve"])
        .failed();
    assert!(said.contains("config.yaml:3") && said.contains("`whitelists`"), "{said}");
}
