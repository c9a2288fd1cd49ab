//! The examples in `examples/agents`, with the real SDKs, against a model that follows a script.

use std::process::Command;

use axum::Json;
use serde_json::{Value, json};

use crate::rig::{ADMIN, Endpoint, Ran, SKILLS, Server, Site, names};

/// What the model does at one step.
#[derive(Clone)]
enum Step {
    Call(&'static str, Value),
    Say(&'static str),
}

fn model(script: Vec<Step>) -> Endpoint {
    Endpoint::new(move |n, request| {
        let (id, anthropic) = (format!("call_{n}"), request["uri"] == "/v1/messages");
        let (block, message) = match &script[n] {
            Step::Say(text) => (json!({"type": "text", "text": text}), json!({"role": "assistant", "content": text})),
            Step::Call(name, input) => {
                let call =
                    json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}});
                let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
                (block, json!({"role": "assistant", "content": null, "tool_calls": [call]}))
            }
        };
        Json(if anthropic {
            json!({"id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [block]})
        } else {
            let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
            json!({"id": id, "object": "chat.completion", "created": 0, "model": "scripted", "choices": [choice]})
        })
    })
}

/// What the example printed, and the bodies that the model was sent.
fn run(example: &str, arguments: &[&str], server: &Server, script: Vec<Step>) -> (String, Vec<Value>) {
    let (python, model) = (std::env::var("SKILLROUTE_TEST_PYTHON").expect("set SKILLROUTE_TEST_PYTHON"), model(script));
    let mut command = Command::new(python);
    command.arg(format!("{}/examples/agents/{example}", env!("CARGO_MANIFEST_DIR"))).args(arguments);
    // A clean environment, so that no key, proxy or tracing service of the developer's is used.
    command.env_clear().envs(std::env::var("PATH").map(|path| ("PATH", path)));
    command.envs([("SKILLROUTE_URL", server.url.as_str()), ("SKILLROUTE_TOKEN", ADMIN)]);
    command.envs([("OPENAI_BASE_URL", &model.url), ("ANTHROPIC_BASE_URL", &model.url)]);
    command.envs([("OPENAI_API_KEY", "none"), ("ANTHROPIC_API_KEY", "none")]);
    let printed = Ran::from(command.output().unwrap()).ok();
    (printed, model.seen().into_iter().map(|mut request| request["body"].take()).collect())
}

fn tools(request: &Value) -> Vec<String> {
    let tools = request["tools"].as_array().unwrap().iter().map(|tool| tool.get("function").unwrap_or(tool).clone());
    names(&tools.collect()).into_iter().map(Into::into).collect()
}

fn last_message(request: &Value) -> String {
    request["messages"].as_array().unwrap().last().unwrap().to_string()
}

/// The model gets a call wrong, mends it, and then searches for a tool that the route had no reason to send.
fn check_loop(example: &str) -> Vec<Value> {
    let site = Site::new();
    let server = site.serve(&["--skills", SKILLS]);
    let script = vec![
        Step::Call("unit_convert", json!({"value": 26.2, "from_unit": "miles"})),
        Step::Call("unit_convert", json!({"value": 26.2, "from_unit": "miles", "to_unit": "km"})),
        Step::Call("search_tools", json!({"query": "count the words in a text"})),
        Step::Call("word_count", json!({"text": "one two three"})),
        Step::Say("42.2 km"),
    ];
    let (printed, sent) = run(example, &["How many kilometres is 26.2 miles?"], &server, script);
    assert_eq!(printed, "42.2 km\n");
    let (first, later) = (tools(&sent[0]), tools(&sent[3]));
    assert!(first.contains(&"unit_convert".into()) && !first.contains(&"word_count".into()), "{first:?}");
    assert!(later.starts_with(&first) && later.contains(&"word_count".into()), "{later:?}");
    for (n, holds) in [(1, "invalid_arguments"), (2, "42.16"), (3, "word_count"), (4, "3")] {
        let result = last_message(&sent[n]);
        assert!(result.contains(holds) && result.contains(&format!("call_{}", n - 1)), "{result}");
    }
    assert_eq!(server.get("/usage?skill=word_count").ok()["skills"][0]["success_rate"], 1.0);

    let script = vec![Step::Say("Hello."), Step::Say("Let me look.")];
    let (_, chat) = run(example, &["--no-search", "hello!", "Where is my March invoice?"], &server, script);
    assert_eq!(chat[0].get("tools"), None);
    assert!(tools(&chat[1]).contains(&"invoice_lookup".into()));
    sent
}

#[test]
#[ignore = "needs SKILLROUTE_TEST_PYTHON, with examples/agents/requirements.txt"]
fn the_openai_loop_routes_calls_and_searches() {
    assert_eq!(check_loop("openai_agent.py")[1]["messages"][2]["role"], "tool");
}

#[test]
#[ignore = "needs SKILLROUTE_TEST_PYTHON, with examples/agents/requirements.txt"]
fn the_anthropic_loop_routes_calls_and_searches() {
    let sent = check_loop("anthropic_agent.py");
    assert_eq!(sent[1]["messages"][2]["content"][0]["is_error"], true);
    // Anthropic refuses a request that refers to a tool and does not define it.
    for reference in sent[4]["messages"][6]["content"][0]["content"].as_array().unwrap() {
        let tool = sent[4]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == reference["tool_name"]);
        assert!(tool.unwrap()["input_schema"].is_object());
    }
}

#[test]
#[ignore = "needs SKILLROUTE_TEST_PYTHON, with examples/agents/requirements.txt"]
fn the_langchain_middleware_routes_the_agents_own_tools() {
    let site = Site::new();
    let server = site.serve(&[]);
    let script = vec![Step::Call("weather_forecast", json!({"city": "Oslo"})), Step::Say("A little.")];
    let (printed, sent) = run("langchain_agent.py", &["Will it rain in Oslo tomorrow?"], &server, script);
    assert_eq!(printed, "A little.\n");
    assert_eq!(sent.iter().map(tools).collect::<Vec<_>>(), [["weather_forecast"]; 2]);
    assert!(last_message(&sent[1]).contains("light rain"));
}
