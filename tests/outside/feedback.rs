//! Learning from `/feedback`.

use reqwest::Method;
use serde_json::{Value, json};

use crate::rig::{ADMIN, Answer, Client, Server, Site, eventually, skill, with};

/// A request that no description here matches.
const JARGON: &str = "has the blue form come through";

fn serve(site: &Site) -> Server {
    let server = site.serve(&[]);
    ["weather", "translate", "payroll"].into_iter().for_each(|name| drop(server.register(skill(name))));
    server
}

fn leads(client: &Client, request: Value, name: &str) -> bool {
    client.picks(with(json!({"query": JARGON}), request)).first().is_some_and(|first| first == name)
}

fn teach(client: &Client, feedback: Value) -> Answer {
    client.post("/feedback", with(json!({"query": JARGON}), feedback))
}

pub fn delete(client: &Client, path: &str) -> Answer {
    client.request(Method::DELETE, path).into()
}

#[test]
fn feedback_holds_at_once_and_outlives_a_restart_and_a_change_of_model() {
    let site = Site::new();
    let mut server = site.serve(&["--model", "none"]);
    ["weather", "payroll"].into_iter().for_each(|name| drop(server.register(skill(name))));
    let id = teach(&server, json!({"used": ["payroll"]})).ok()["lesson"]["id"].clone();
    server.terminate();

    let server = site.serve(&[]);
    assert!(leads(&server, json!({}), "payroll"));
    assert_eq!(delete(&server, &format!("/feedback/{id}")).ok()["deleted"], 1);
    assert!(!leads(&server, json!({}), "payroll"));
    delete(&server, &format!("/feedback/{id}")).error(404, "not_found");
    teach(&server, json!({"used": ["weather"]})).ok();
    assert!(leads(&server, json!({}), "weather"));
}

#[test]
fn every_replica_learns() {
    let site = Site::new();
    let (one, other) = (serve(&site), site.serve(&[]));
    teach(&one, json!({"used": ["payroll"]})).ok();
    eventually("the other replica learned", || leads(&other, json!({}), "payroll"));
    delete(&one, "/feedback?skill=payroll").ok();
    eventually("it forgot", || !leads(&other, json!({}), "payroll"));
}

#[test]
fn a_lesson_is_kept_to_its_project_and_listed_to_its_own() {
    let site = Site::new();
    let server = serve(&site);
    let agent = |name: &str, project: &str| server.token(json!({"name": name, "role": "agent", "project": project}));
    let (shop, bank, neighbour) = (agent("shop", "shop"), agent("bank", "bank"), agent("neighbour", "shop"));
    let keeper = server.token(json!({"name": "keeper", "role": "publisher", "team": "web", "project": "shop"}));
    teach(&shop, json!({"used": ["payroll"]})).ok();
    assert_eq!(
        [&shop, &neighbour, &bank, &server].map(|it| leads(it, json!({}), "payroll")),
        [true, true, false, false]
    );
    teach(&bank, json!({"used": ["payroll"], "project": "shop"})).error(403, "permission_denied");

    let listed = [&shop, &keeper, &server, &neighbour, &bank].map(|it| it.get("/feedback").ok()["total"].clone());
    assert_eq!(listed, [1, 1, 1, 0, 0]);
    assert_eq!(delete(&bank, "/feedback?project=shop").ok()["deleted"], 0);
    delete(&server, "/feedback").error(400, "invalid_request");
    assert_eq!(delete(&keeper, "/feedback?by=shop").ok()["deleted"], 1);
}

#[test]
fn bad_feedback_is_refused_with_its_cause() {
    let site = Site::new();
    let server = site.serve(&["--model", "none"]);
    server.register(skill("weather"));
    server.publisher("hr").register(skill("payroll"));
    let agent = server.token(json!({"name": "agent", "role": "agent"}));
    teach(&server.as_token(None), json!({"used": ["weather"]})).error(401, "unauthenticated");
    let slip = teach(&agent, json!({"used": ["wether"]})).error(404, "skill_not_found");
    assert!(slip["message"].as_str().unwrap().contains("did you mean `weather`?"));
    let [hidden, absent] = ["payroll", "flights"].map(|name| {
        teach(&agent, json!({"wrong": [name]})).error(404, "skill_not_found").to_string().replace(name, "")
    });
    assert_eq!(hidden, absent);
    for bad in [json!({}), json!({"used": ["weather"], "wrong": ["weather"]}), json!({"query": " ", "used": []})] {
        teach(&agent, bad).error(400, "invalid_request");
    }
    assert_eq!(server.get("/feedback").ok()["total"], 0);

    // It cannot say of a skill that it may not use that it does not fit, either.
    let taught = teach(&agent, json!({"query": "weather forecast and salary slip", "used": []})).ok();
    assert_eq!(taught["lesson"]["wrong"], json!(["weather"]));
    assert_eq!(teach(&server, json!({"used": []})).ok()["lesson"]["wrong"], json!([]));
}

#[test]
fn text_is_masked_bounded_and_expires() {
    let site = Site::new();
    site.write("config.yaml", "model: none\nrules: {projects: {brief: {feedback_days: 0.000001}}}");
    let mut server = site.serve(&[]);
    server.register(with(skill("payroll"), json!({"name": "hr.payroll"})));
    let tool = server.route(json!({"query": "salary slip"}))["skills"][0]["tool_name"].clone();
    let long = format!("mail ada@example.com {} call 13812345678", "很长 ".repeat(100_000));
    let lesson = teach(&server, json!({"query": long, "used": [tool]})).ok()["lesson"].take();
    let text = lesson["text"].as_str().unwrap();
    assert!(text.chars().count() <= 1000 && text.starts_with("mail") && text.contains("call"), "{text}");
    assert_eq!(lesson["used"], json!(["hr.payroll"]));
    teach(&server, json!({"used": ["hr.payroll"], "project": "brief"})).ok();
    server.terminate();

    let server = site.serve(&[]);
    eventually("the brief lesson expired", || server.get("/feedback").ok()["lessons"] == json!([lesson]));
    let stored = server.get("/export").ok().to_string();
    assert!(
        stored.contains("很长") && ["ada@example.com", "13812345678", JARGON].iter().all(|text| !stored.contains(text))
    );
}

#[test]
fn a_follow_up_is_not_learned_as_if_it_stood_alone() {
    let site = Site::new();
    let server = serve(&site);
    let after_payroll = |last: &str, used: Value| {
        let turns = [("user", "I need my salary slip"), ("assistant", "For March or April?"), ("user", last)];
        let messages = turns.map(|(role, content)| json!({"role": role, "content": content}));
        server.post("/feedback", json!({"messages": messages, "used": used})).ok()["lesson"].take()
    };
    assert_eq!(
        after_payroll("yes, the second one", json!(["payroll"]))["text"],
        "I need my salary slip\nyes, the second one"
    );
    for reply in ["好的，就第二个", "yes please, go ahead with that one"] {
        assert_eq!(after_payroll(reply, json!(["payroll"]))["text"], format!("I need my salary slip\n{reply}"));
    }
    assert_eq!(after_payroll("thanks", json!([])), Value::Null);
    let new_subject = "what is the weather forecast for Oslo: rain or wind?";
    assert_eq!(after_payroll(new_subject, json!(["weather"]))["text"], new_subject);
}

#[test]
fn feedback_on_a_callers_own_tools_teaches_no_one_else() {
    let site = Site::new();
    let server = site.serve(&[]);
    let hr = server.publisher("hr");
    hr.register(skill("payroll"));
    let tool =
        |name| json!({"type": "function", "function": {"name": name, "description": skill(name)["description"]}});
    let tools = ["weather", "payroll", "flights"].map(tool);
    let own = json!({"tools": tools});
    let [mine, theirs] = ["mine", "theirs"].map(|name| server.token(json!({"name": name, "role": "agent"})));

    teach(&mine, json!({"used": ["payroll"]})).error(404, "skill_not_found");
    assert!(!leads(&mine, own.clone(), "payroll"));
    assert_eq!(teach(&mine, json!({"used": ["payroll"]})).ok()["inline"], true);
    assert!(leads(&mine, own.clone(), "payroll"));
    assert!(!leads(&theirs, own.clone(), "payroll") && !leads(&hr, json!({}), "payroll"));

    // Nor does what a hidden skill has learned reach a tool of the same name.
    teach(&hr, json!({"used": ["payroll"]})).ok();
    assert!(!leads(&theirs, own.clone(), "payroll"));
    teach(&theirs, with(own.clone(), json!({"used": ["flihgts"]}))).error(404, "skill_not_found");
    teach(&theirs, with(own.clone(), json!({"used": ["flights"]}))).ok();
    assert!(leads(&theirs, own, "flights"));
}

#[test]
fn the_command_line_adds_lists_and_deletes() {
    let site = Site::new();
    let server = site.serve(&["--model", "none"]);
    server.register(skill("payroll"));
    let run =
        |arguments: &[&str]| site.run(&[&["feedback", "--url", &server.url, "--token", ADMIN], arguments].concat());
    let id = run(&["add", "蓝色表格到了吗", "--used", "payroll", "--json"]).json()["lesson"]["id"].to_string();
    run(&["add", "good morning", "--nothing"]).ok();
    let listed = run(&["list", "--skill", "payroll"]).ok();
    assert!(listed.contains("蓝色表格到了吗") && !listed.contains("good morning"), "{listed}");
    assert_eq!(run(&["delete", &id]).ok().trim(), "lessons deleted: 1");
    assert!(run(&["list"]).ok().contains("(nothing)"));
}

#[test]
fn feedback_that_quotes_a_route_stays_in_that_routes_project() {
    let site = Site::new();
    let server = site.serve(&[]);
    server.register(crate::rig::skill("payroll"));
    let route = server.route(json!({"query": "the blue form", "project": "人事"}));
    let feedback = json!({"query": "the blue form", "used": ["payroll"], "route_id": route["route_id"]});
    assert_eq!(server.post("/feedback", feedback.clone()).ok()["lesson"]["project"], "人事");
    let outsider = server.token(json!({"name": "shop", "role": "agent", "project": "shop"}));
    outsider.post("/feedback", feedback).error(403, "permission_denied");
}
