//! The console, in Chromium.

use serde_json::json;

use crate::rig::{ADMIN, Ran, SKILLS, Site, python_skill, skill, with};

#[test]
fn the_page_needs_no_token_and_may_load_nothing_from_elsewhere() {
    let site = Site::sqlite();
    let page = site.serve(&["--model", "none"]).as_token(None).get("/");
    assert!(
        page.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'; script-src 'self';")
    );
    assert!(page.ok().as_str().unwrap().contains("main.js"));
}

/// `SKILLROUTE_TEST_SCREENSHOTS` names a folder in which to keep a picture of each page.
#[test]
#[ignore = "needs Chromium, and Playwright in SKILLROUTE_TEST_PYTHON"]
fn every_page_does_its_job_in_a_browser() {
    let site = Site::new();
    let server = site.serve(&["--skills", SKILLS]);
    let marked_up = json!({"title": "<img src=x onerror=\"document.title='injected'\">"});
    server.register(with(skill("recipes"), marked_up));
    server.upload("/skills", python_skill(skill("weather"), "'晴'")).expect(201);
    server.approve("weather");
    let next = json!({"version": "2.0.0", "permissions": {"allow_network": true, "scope": "profile:read"}});
    server.upload("/skills?canary=10", python_skill(with(skill("weather"), next), "'多云'")).expect(201);
    for (query, skill) in [("26.2 miles in km", "unit_convert"), ("明天天气怎么样", "weather"), ("你好", "weather")]
    {
        server.route(json!({"query": query}));
        server.invoke(skill, json!({"value": 26.2, "from_unit": "miles", "to_unit": "km"})).ok();
    }
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/evalsets/skills/cases.jsonl");
    site.run(&["cases", "put", "shop", cases, "--url", &server.url, "--token", ADMIN]).ok();

    let mut browse = std::process::Command::new(std::env::var("SKILLROUTE_TEST_PYTHON").unwrap());
    browse.args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/console/browse.py"), &server.url, ADMIN]);
    Ran::from(browse.output().unwrap()).ok();

    let weather = server.get("/skills/weather").ok();
    let grants = &weather["versions"]["2.0.0"]["grants"];
    assert_eq!(
        (&weather["version"], &grants["network"], &grants["scopes"]),
        (&json!("1.0.0"), &json!(false), &json!(["profile:read"]))
    );
}
