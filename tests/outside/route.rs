//! `POST /route` on the example skills.

use serde_json::{Value, json};
use skillroute::providers::count_tokens;

use crate::rig::{SKILLS, Server, Site, names, with};

fn examples() -> (Server, Site) {
    let site = Site::new();
    (site.serve(&["--skills", SKILLS]), site)
}

fn said(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

const MILES: &str = "how many kilometres is 26.2 miles?";
const INVOICE: &str = "I need to download my March invoice";

#[test]
fn requests_in_either_language_find_their_skill_and_small_talk_finds_none() {
    let (server, _site) = examples();
    for (query, skill) in
        [(MILES, "unit_convert"), ("我想下载三月份的发票", "invoice_lookup"), ("run text_diff", "text_diff")]
    {
        assert_eq!(server.picks(json!({"query": query}))[0], skill, "{query}");
    }
    for query in ["hello, how are you today?", "谢谢，再见", "", "   "] {
        let answer = server.route(json!({"query": query}));
        assert_eq!((&answer["tools"], &answer["skills"]), (&json!([]), &json!([])), "{query}");
    }
    assert_eq!(server.picks(json!({"query": "hello, how are you today?", "min_score": 0})).len(), 8);
}

#[test]
fn the_request_is_read_from_the_conversation_as_a_person_would() {
    let (server, _site) = examples();
    let first = |messages: Value| server.picks(json!({"messages": messages})).remove(0);
    let (asked, which) = (said("user", INVOICE), said("assistant", "There are two. Which one do you mean?"));
    assert_eq!(first(json!([asked, which, said("user", "yes, the second one")])), "invoice_lookup");
    assert_eq!(first(json!([asked, said("assistant", "Here it is."), said("user", MILES)])), "unit_convert");
    let system = said("system", &"You help with invoices, receipts and refunds. ".repeat(200));
    assert_eq!(first(json!([system, said("user", MILES)])), "unit_convert");

    let call = json!({"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": {"name": "x", "arguments": "{}"}}]});
    let result = json!({"role": "tool", "tool_call_id": "1", "content": "loan interest schedule ".repeat(5000)});
    assert_eq!(first(json!([said("user", MILES), call, result])), "unit_convert");

    let both = server.picks(json!({"query": format!("{INVOICE}. Also, {MILES}")}));
    assert!(both.contains(&"invoice_lookup".into()) && both.contains(&"unit_convert".into()), "{both:?}");
    let long = "We had a long weekend away with the family, and the children loved it. ".repeat(300) + MILES;
    assert!(server.picks(json!({"query": long})).contains(&"unit_convert".into()));
}

#[test]
fn an_exclusion_turns_a_request_away_and_explain_says_so() {
    let (server, _site) = examples();
    let answer = server.route(json!({"query": "I want a refund, give me my money back", "explain": true}));
    assert!(!names(&answer["skills"]).contains(&"invoice_lookup"), "{answer:#}");
    assert!(answer["skills"][0]["signals"].as_object().is_some_and(|signals| !signals.is_empty()));
    assert!(answer["explain"]["near_misses"][0]["why"].is_string());
}

#[test]
fn every_format_is_counted_as_it_is_sent() {
    let (server, _site) = examples();
    for (format, name) in [
        ("openai", "/0/function/name"),
        ("openai_responses", "/0/name"),
        ("anthropic", "/0/name"),
        ("gemini", "/0/functionDeclarations/0/name"),
        ("mcp", "/0/name"),
    ] {
        let answer = server.route(json!({"query": MILES, "format": format, "min_score": 0, "context_window": 4000}));
        assert_eq!(answer["tools"].pointer(name), Some(&json!("unit_convert")));
        assert_eq!(answer["tokens"], count_tokens(&answer["tools"].to_string()));
        assert!(answer["budget_tokens"] == 600 && answer["tokens"].as_u64() <= Some(600));
        assert_eq!(answer["omitted"][0]["reason"], "budget");
    }
}

#[test]
fn a_definition_too_large_is_sent_compact_and_then_omitted() {
    let (server, _site) = examples();
    let within = |budget: u64| server.route(json!({"query": MILES, "budget_tokens": budget, "max_skills": 1}));
    let compact = within(within(3000)["tokens"].as_u64().unwrap() - 1);
    assert_eq!(
        (&compact["skills"][0]["name"], &compact["skills"][0]["form"]),
        (&json!("unit_convert"), &json!("compact"))
    );
    let none = within(10);
    assert_eq!((&none["tools"], names(&none["omitted"])[0]), (&json!([]), "unit_convert"));
    assert_eq!(within(0)["tools"], json!([]));
}

#[test]
fn state_keeps_tools_in_place_and_the_longest_unused_makes_room() {
    let (server, _site) = examples();
    let turn = |query: &str, last: &Value| {
        server.route(json!({"query": query, "state": last["state"], "max_skills": 2, "min_score": 0.5}))
    };
    let first = turn(MILES, &Value::Null);
    let second = turn("explain the cron expression 0 9 * * 1-5", &first);
    assert_eq!(second["tools"][0], first["tools"][0]);
    assert_eq!(
        (names(&second["skills"]), &second["skills"][1]["reason"]),
        (vec!["cron_explain", "unit_convert"], &json!("carried"))
    );
    let chat = turn("thanks, bye!", &second);
    assert_eq!(chat["tools"], second["tools"]);
    let again = turn(MILES, &chat);
    assert_eq!(again["tools"], second["tools"]);
    assert_eq!(names(&turn(INVOICE, &again)["state"]["skills"]), ["unit_convert", "invoice_lookup"]);
}

#[test]
fn a_skill_brings_its_dependencies_or_stays_out() {
    let (server, _site) = examples();
    let request = json!({"query": "refund_eligibility", "min_score": 0.5});
    assert_eq!(server.picks(request.clone()), ["refund_eligibility", "order_status"]);
    assert!(!server.picks(with(request, json!({"max_skills": 1}))).contains(&"refund_eligibility".into()));
}

#[test]
fn a_callers_own_tools_come_back_unchanged() {
    let (server, _site) = examples();
    let tool = |name, description| json!({"name": name, "description": description, "input_schema": {"type": "object"}, "cache_control": {"type": "ephemeral"}});
    let web = json!({"type": "web_search_20250305", "name": "web_search"});
    let tools = [
        tool("forecast", "The weather in a city"),
        tool("pay", "Pays a bill"),
        tool("dice", "Rolls dice"),
        web.clone(),
    ];
    let request = json!({"query": "what is the weather in Oslo?", "tools": tools, "max_skills": 1});
    assert_eq!(server.route(request.clone())["tools"], json!([web, tools[0]]));
    let chosen = server.route(with(request, json!({"tool_choice": {"type": "tool", "name": "dice"}})));
    assert_eq!(chosen["tools"], json!([web, tools[2]]));

    let many: Vec<_> = (0..60).map(|n| json!({"name": format!("forecast{n}"), "description": "The weather"})).collect();
    assert_eq!(server.picks(json!({"query": "weather", "tools": many, "min_score": 0, "max_skills": 50})).len(), 50);

    let functions = json!([{"name": "forecast", "description": "The weather in a city"}, {"name": "pay", "description": "Pays a bill"}]);
    let gemini = json!({"query": "weather in Oslo", "max_skills": 1, "tools": [{"functionDeclarations": functions}, {"googleSearch": {}}]});
    assert_eq!(server.route(gemini)["tools"], json!([{"functionDeclarations": [functions[0]]}, {"googleSearch": {}}]));
}

#[test]
fn what_the_model_searches_for_joins_the_state() {
    let (server, _site) = examples();
    let request = json!({"query": "hello there", "search_tool": true, "format": "anthropic"});
    let first = server.route(request.clone());
    assert_eq!(names(&first["tools"]), ["search_tools"]);

    let call = json!({"type": "tool_use", "id": "t1", "name": "search_tools", "input": {"query": MILES}});
    let found = server
        .post("/route/search", json!({"call": call, "route": with(request.clone(), json!({"state": first["state"]}))}))
        .ok();
    assert_eq!(found["result"]["content"][0], json!({"type": "tool_reference", "tool_name": "unit_convert"}));
    assert_eq!(found["route"]["tools"][1]["defer_loading"], true);
    let next = server.route(with(request, json!({"state": found["route"]["state"]})));
    assert_eq!(next["tools"], found["route"]["tools"]);

    let call =
        json!({"type": "tool_search_call", "call_id": "c1", "execution": "client", "arguments": {"query": MILES}});
    let result = server.post("/route/search", json!({"call": call})).ok()["result"].take();
    assert_eq!((&result["type"], names(&result["tools"])[0]), (&json!("tool_search_output"), "unit_convert"));
}

#[test]
fn bad_requests_name_their_cause() {
    let (server, _site) = examples();
    for (body, cause) in [
        (r#"{}"#, "`query`"),
        (r#"{"query": "a", "budget_token": 5}"#, "budget_tokens"),
        (r#"{"query": "a", "max_skills": -1}"#, "max_skills"),
        (r#"{"query": "a", "format": "antropic"}"#, "anthropic"),
        (r#"{"query": "a", "min_score": 2}"#, "min_score"),
        (r#"{"query": "a", "tools": {}}"#, "list"),
        (r#"{"query": "#, "JSON"),
        (&"[".repeat(100_000), "nested"),
    ] {
        let error = server.upload("/route", body).error(400, "invalid_request");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    server.upload("/route", "\u{feff}{\"query\": \"a\"}\r\n").ok();
    server.route(json!({"query": "a", "messages": null, "tags": null, "explain": null}));
    server.get("/route").error(405, "method_not_allowed");
    server.get("/nowhere").error(404, "not_found");
}
