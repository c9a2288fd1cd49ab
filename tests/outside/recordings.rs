//! Recorded routes: what is stored, and how it becomes a regression set.

use reqwest::Method;
use serde_json::json;

use crate::feedback::delete;
use crate::rig::{ADMIN, Answer, Site, eventually, skill};

const CONFIG: &str = "model: none
rules:
  projects:
    shop: {record: true}
    brief: {record: true, recording_days: 0.000001}
";

#[test]
fn text_is_stored_only_where_a_project_records_and_then_masked_and_not_for_good() {
    let site = Site::new();
    let mut server = site.write("config.yaml", CONFIG).serve(&[]);
    server.register(skill("weather"));
    for project in [Some("shop"), Some("brief"), Some("bank"), None] {
        server.route(
            json!({"query": format!("asked-in-{} by ada@example.com", project.unwrap_or("none")), "project": project}),
        );
    }
    server.terminate();
    // The brief recording lives for 86 ms, and a restart can take less.
    std::thread::sleep(std::time::Duration::from_millis(100));

    let server = site.serve(&[]);
    assert_eq!(server.get("/projects/brief/recordings").ok()["recordings"], json!([]));
    let stored = server.get("/export").ok().to_string();
    assert!(stored.contains("asked-in-shop"));
    assert!(
        ["asked-in-bank", "asked-in-none", "ada@example.com"].iter().all(|text| !stored.contains(text)),
        "{stored}"
    );
    eventually("the brief recording was deleted", || {
        !server.get("/export").ok().to_string().contains("asked-in-brief")
    });
}

#[test]
fn recordings_are_labelled_exported_and_scored() {
    let site = Site::new();
    let server = site.write("config.yaml", CONFIG).serve(&[]);
    ["weather", "payroll"].into_iter().for_each(|name| drop(server.register(skill(name))));
    let agent = server.token(json!({"name": "agent", "role": "agent", "project": "shop"}));
    let turns =
        [("system", "You are Sam."), ("user", "hello"), ("assistant", "Hi!"), ("user", "weather forecast for Oslo")];
    let messages = turns.map(|(role, content)| json!({"role": role, "content": content}));
    let [forecast, thanks, slip] =
        [json!({"messages": messages}), json!({"query": "thanks"}), json!({"query": "my blue form"})]
            .map(|request| agent.route(request)["route_id"].as_str().unwrap().to_owned());
    agent.get("/projects/shop/recordings").error(403, "permission_denied");

    let run =
        |arguments: &[&str]| site.run(&[&["recordings", "--url", &server.url, "--token", ADMIN], arguments].concat());
    run(&["label", "shop", &forecast, "--expect", "weather", "--reject", "payroll"]).ok();
    run(&["label", "shop", &thanks, "--expect"]).ok();
    let label =
        server.request(Method::PUT, &format!("/projects/shop/recordings/{slip}")).json(&json!({"expect": ["payrol"]}));
    Answer::from(label).error(404, "skill_not_found");
    let unlabelled = run(&["list", "shop", "--labelled", "false"]).ok();
    assert!(unlabelled.contains(&slip) && !unlabelled.contains(&thanks), "{unlabelled}");

    let exported = run(&["export", "shop"]).ok();
    let first = json!({"id": forecast, "query": turns[3].1, "history": messages[1..3], "expect": ["weather"], "reject": ["payroll"]});
    assert_eq!((exported.lines().next(), exported.lines().count()), (Some(first.to_string().as_str()), 2));
    server.request(Method::PUT, "/projects/shop/cases").body(exported).send().unwrap().error_for_status().unwrap();
    assert_eq!(server.post("/evals", json!({"project": "shop"})).ok()["metrics"]["hit@1"], 100.0);

    let taught = agent.post("/feedback", json!({"route_id": slip, "used": ["payroll"]})).ok();
    assert_eq!(taught["lesson"]["text"], "my blue form");
    delete(&server, &format!("/projects/shop/recordings/{slip}")).ok();
    agent.post("/feedback", json!({"route_id": slip, "used": ["payroll"]})).error(404, "not_found");
}
