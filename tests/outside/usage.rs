//! Daily figures: what is counted, that it adds up and lasts, and who may read it.

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::rig::{ADMIN, Client, Endpoint, SKILLS, Site, eventually, names, skill, sql, with};

fn weather() -> Value {
    json!({"query": "weather", "max_skills": 1})
}

fn figures(client: &Client, name: &str) -> Value {
    client.get(&format!("/usage?skill={name}")).ok()["skills"][0].clone()
}

#[test]
fn routes_and_calls_are_counted_by_skill_and_day() {
    let site = Site::new();
    let endpoint = Endpoint::new(|n, _| if n == 0 { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK });
    let server = site.serve(&[]);
    let parameters = json!({"city": {"type": "string", "required": true}});
    server.register(with(skill("weather"), json!({"entry": endpoint.entry(), "parameters": parameters})));
    server.register(skill("payroll"));
    server.approve("weather");
    let tokens: u64 = (0..10).map(|_| server.route(weather())["skills"][0]["tokens"].as_u64().unwrap()).sum();
    let others = server.route(json!({"query": "payroll", "max_skills": 1}))["skills"][0]["tokens"].as_u64().unwrap();
    (0..4).for_each(|_| drop(server.invoke("weather", json!({"city": "Oslo"}))));
    server.invoke("weather", json!({})).error(422, "invalid_arguments");

    let found = figures(&server, "weather");
    let expected = json!({
        "calls": 5, "refused": 1, "failed": 1, "success_rate": 0.75, "offered": 10, "used": 5, "use_rate": 0.5,
        "tokens": tokens, "errors": {"invalid_arguments": 1, "execution_failed": 1},
    });
    assert_eq!(found, with(found.clone(), expected));
    assert!((found["context_share"].as_f64().unwrap() - tokens as f64 / (tokens + others) as f64).abs() < 1e-9);
    assert!(found["p50_ms"].as_f64().unwrap() <= found["p99_ms"].as_f64().unwrap());
    assert_eq!((found["days"].as_array().unwrap().len(), &found["versions"][0]["version"]), (7, &json!("1.0.0")));

    let all = server.get("/usage?days=2").ok();
    let total = |key: &str| all["totals"].as_array().unwrap().iter().map(|day| day[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!((names(&all["skills"]), total("routes"), total("calls")), (vec!["weather", "payroll"], 11, 5));
    server.get("/usage?days=0").error(400, "invalid_request");
    server.get("/report?skill=wether").error(404, "skill_not_found");

    let printed = site.run(&["report", "--url", &server.url, "--token", ADMIN]).ok();
    assert!(printed.contains("75.0%") && printed.contains("likely cause: its code crashes"), "{printed}");
}

#[test]
fn a_use_that_shows_in_several_ways_counts_once() {
    let site = Site::new();
    let server = site.serve(&["--skills", SKILLS]);
    let asked = json!({"role": "user", "content": "word_count"});
    let state = server.route(json!({"messages": [asked]}))["state"].take();
    let call =
        json!({"id": "1", "type": "function", "function": {"name": "word_count", "arguments": r#"{"text": "a"}"#}});
    let messages = json!([asked, {"role": "assistant", "tool_calls": [call]}]);
    let state = server.route(json!({"messages": messages, "state": state}))["state"].take();
    server.route(json!({"messages": messages, "state": state}));
    assert_eq!(figures(&server, "word_count")["used"], 1);
    server.post("/invoke", call).ok();
    server
        .post("/feedback", json!({"query": "how long is this?", "used": ["word_count"], "wrong": ["text_diff"]}))
        .ok();
    assert_eq!(figures(&server, "word_count")["used"], 1);
    assert_eq!(figures(&server, "text_diff")["false_calls"], 1);
}

#[test]
fn a_requests_own_tools_are_not_counted_by_name() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.register(skill("weather"));
    let tools = json!([{"type": "function", "function": {"name": "weather", "description": "The forecast."}}]);
    assert_eq!(server.picks(with(weather(), json!({"tools": tools}))), ["weather"]);
    let report = server.get("/report").ok();
    assert_eq!((&report["routes"], &report["skills"][0]["offered"]), (&json!(1), &json!(0)));
}

#[test]
fn figures_add_up_over_replicas_restarts_and_single_commands() {
    let site = Site::new();
    let call = json!({"text": "a b"});
    let (mut one, other) = (site.serve(&["--skills", SKILLS]), site.serve(&["--skills", SKILLS]));
    other.invoke("word_count", call.clone()).ok();
    eventually("the other replica's call showed", || figures(&one, "word_count")["calls"] == 1);
    one.invoke("word_count", call.clone()).ok();
    assert!(one.terminate().success());
    drop(other);
    site.run(&["invoke", "word_count", "text=a", "--skills", SKILLS]).ok();
    assert_eq!(site.run(&["report", "--json"]).json()["skills"][0]["calls"], 3);
}

#[test]
fn nothing_is_lost_while_the_database_is_away() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.register(skill("weather"));
    server.route(weather());
    assert_eq!(figures(&server, "weather")["offered"], 1);

    let url = site.database.clone().unwrap_or(format!("sqlite://{}", site.path("data/registry.db").display()));
    sql(&url, "ALTER TABLE records RENAME TO away");
    server.route(weather());
    server.get("/usage").error(503, "storage_unavailable");
    server.route(weather());
    sql(&url, "ALTER TABLE away RENAME TO records");
    assert_eq!(figures(&server, "weather")["offered"], 3);
}

#[test]
fn a_team_reads_only_its_own_figures() {
    let site = Site::new();
    let server = site.serve(&[]);
    let (sky, staff) = (server.publisher("sky"), server.publisher("staff"));
    sky.register(skill("weather"));
    staff.register(skill("payroll"));
    sky.post("/skills/weather/share", json!({"sharing": "public"})).ok();
    staff.post("/skills/payroll/share", json!({"sharing": "private"})).ok();
    for name in ["weather", "payroll"] {
        server.route(json!({"query": name, "max_skills": 1}));
        server.invoke(name, json!({}));
    }
    for path in ["/usage", "/report"] {
        assert_eq!(names(&server.get(path).ok()["skills"]).len(), 2);
        assert_eq!(names(&sky.get(path).ok()["skills"]), ["weather"]);
        sky.get(&format!("{path}?skill=payroll")).error(404, "skill_not_found");
        staff.get(&format!("{path}?skill=weather")).error(403, "permission_denied");
        server.as_token(None).get(path).error(401, "unauthenticated");
    }
    let scraped = sky.get("/metrics").ok().to_string();
    assert!(scraped.contains("weather") && !scraped.contains("payroll"), "{scraped}");
    server.token(json!({"name": "bot", "role": "agent", "team": "sky"})).get("/usage").error(403, "permission_denied");
}
