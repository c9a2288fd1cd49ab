//! `POST /invoke`: arguments, context, provider shapes, retries, fallbacks, the breaker and the sidecar.

use std::sync::{Arc, Barrier};

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::rig::{ADMIN, Endpoint, SKILLS, Server, Site, eventually, python_skill, skill, with};

/// A server whose local skills are these manifests.
fn serve(manifests: &[Value]) -> (Server, Site) {
    let site = Site::new();
    for (manifest, n) in manifests.iter().zip(1..) {
        site.write(&format!("skills/{n}.json"), manifest.to_string());
    }
    (site.serve(&["--skills", "skills"]), site)
}

fn calling(name: &str, endpoint: &Endpoint, more: Value) -> Value {
    with(with(skill(name), json!({"entry": endpoint.entry()})), more)
}

fn failing(status: u16) -> Endpoint {
    Endpoint::new(move |_, _| StatusCode::from_u16(status).unwrap())
}

fn by_value(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(by_value).collect(),
        Value::Object(fields) => fields.iter().map(|(key, inner)| (key, by_value(inner))).collect(),
        other => other.clone(),
    }
}

#[test]
fn the_example_skills_run() {
    let site = Site::new();
    let server = site.serve(&["--skills", SKILLS]);
    for call in include_str!("../data/example_calls.jsonl").lines().map(|line| line.parse::<Value>().unwrap()) {
        let answer = server.invoke(call["skill"].as_str().unwrap(), call["arguments"].clone()).ok();
        assert_eq!((&answer["status"], by_value(&answer["data"])), (&json!("ok"), by_value(&call["data"])), "{call}");
    }
    let report = server.invoke("weekly-report", json!({})).ok()["data"].take();
    assert!(report["instructions"].as_str().is_some_and(|text| !text.is_empty()));
    let file =
        std::fs::read_to_string(format!("{SKILLS}/weekly-report/{}", report["files"][0].as_str().unwrap())).unwrap();
    assert_eq!(server.invoke("weekly-report", json!({"file": report["files"][0]})).ok()["data"]["content"], file);
    server.invoke("weekly-report", json!({"file": "../unit_convert/skill.yaml"})).error(422, "invalid_arguments");
}

#[test]
fn arguments_are_repaired_and_results_come_in_the_providers_shape() {
    let echo = Endpoint::echo();
    let parameters = json!({"days": {"type": "integer", "required": true}, "unit": {"type": "string", "default": "C"}});
    let (server, _site) = serve(&[calling("weather", &echo, json!({"name": "sky.weather", "parameters": parameters}))]);
    let name = server.route(json!({"query": "weather", "min_score": 0}))["skills"][0]["tool_name"].take();
    assert_ne!(name, "sky.weather");

    let call = json!({"id": "c1", "type": "function", "function": {"name": name, "arguments": r#"{"params": {"days": "3"}}"#}});
    let result = server.post("/invoke", call).ok()["result"].take();
    assert_eq!(result, json!({"role": "tool", "tool_call_id": "c1", "content": r#"{"days":3,"unit":"C"}"#}));

    let call = json!({"type": "tool_use", "id": "t1", "name": name, "input": {"days": "2.7"}});
    let answer = server.post("/invoke", json!({"call": call, "trace_id": "abc-1"})).expect(422);
    assert_eq!([&answer["status"], &answer["error"]["field"], &answer["trace_id"]], ["error", "days", "abc-1"]);
    assert_eq!((&answer["result"]["is_error"], echo.seen().len()), (&json!(true), 1));
}

#[test]
fn a_chinese_argument_name_is_made_safe_for_anthropic_and_restored() {
    let echo = Endpoint::echo();
    let (server, _site) =
        serve(&[calling("weather", &echo, json!({"parameters": {"城市": {"type": "string", "required": true}}}))]);
    let schema =
        server.route(json!({"query": "weather", "min_score": 0, "format": "anthropic"}))["tools"][0]["input_schema"]
            .take();
    let sent = schema["required"][0].as_str().unwrap();
    assert!(sent.is_ascii() && schema["properties"][sent]["title"] == "城市", "{schema}");
    assert_eq!(server.invoke("weather", json!({sent: "杭州"})).ok()["data"], json!({"城市": "杭州"}));
}

#[test]
fn an_openapi_operation_really_calls_its_server() {
    let api = Endpoint::echo();
    let parameter = |name, place| json!({"name": name, "in": place, "required": true, "schema": {"type": "string"}});
    let operation = json!({
        "operationId": "rename_pet", "summary": "Renames a pet.",
        "parameters": [parameter("id", "path"), parameter("why", "query"), parameter("x-by", "header")],
        "requestBody": {"content": {"application/json": {"schema": {"type": "object", "properties": {"name": {"type": "string"}}}}}},
    });
    let (server, _site) = serve(&[
        json!({"openapi": "3.1.0", "servers": [{"url": api.url}], "paths": {"/pets/{id}": {"put": operation}}}),
    ]);
    server.invoke("rename_pet", json!({"id": "a/b", "why": "x&y", "x-by": "me", "name": "旺财"})).ok();
    let seen = &api.seen()[0];
    assert_eq!(
        [&seen["method"], &seen["uri"], &seen["headers"]["x-by"], &seen["body"]["name"]],
        ["PUT", "/pets/a%2Fb?why=x%26y", "me", "旺财"]
    );
}

#[test]
fn calls_past_the_cap_get_429_while_routing_goes_on() {
    let site = Site::new();
    let server = site.write("config.yaml", "executor: {max_jobs: 2}").serve(&[]);
    let spinning = with(skill("weather"), json!({"timeout": 10}));
    server.upload("/skills", python_skill(spinning, "sum(iter(int, 1))")).expect(201);
    server.approve("weather");
    std::thread::scope(|scope| {
        let calls: Vec<_> = (0..6).map(|_| scope.spawn(|| server.invoke("weather", json!({})).status)).collect();
        eventually("the excess was refused", || calls.iter().filter(|call| call.is_finished()).count() >= 4);
        assert!(server.is_offered("weather") && calls.iter().any(|call| !call.is_finished()));
        let mut statuses: Vec<_> = calls.into_iter().map(|call| call.join().unwrap()).collect();
        statuses.sort();
        assert_eq!(statuses, [429, 429, 429, 429, 504, 504]);
    });
}

#[test]
fn a_skill_sees_only_granted_scopes_masked_unless_plain() {
    let site = Site::new();
    let server = site.serve(&[]);
    let manifest = with(skill("payroll"), json!({"permissions": {"scopes": ["user:read:plain", "order:read"]}}));
    server.upload("/skills", python_skill(manifest, "request['context']")).expect(201);
    let context =
        json!({"user:read": {"phone": "13812345678", "order": "202401151234567890"}, "order:read": 1, "chat": "…"});
    let seen = |grants| {
        server.post("/skills/payroll/approve", grants).ok();
        server.post("/invoke", json!({"name": "payroll", "arguments": {}, "context": context})).ok()["data"].take()
    };
    assert_eq!(seen(json!({"scopes": []})), json!({}));
    assert_eq!(
        seen(json!({"scopes": ["user:read"]})),
        json!({"user:read": {"phone": "138****5678", "order": "202401151234567890"}})
    );
    assert_eq!(seen(json!({})), json!({"user:read": context["user:read"], "order:read": 1}));
}

#[test]
fn a_local_skill_gets_its_secret_once_approved_and_never_shows_it() {
    let (site, endpoint) = (Site::sqlite(), Endpoint::new(|_, request| request["headers"]["x-key"].to_string()));
    let entry = with(endpoint.entry(), json!({"headers": {"x-key": "${API_KEY}"}}));
    site.write(
        "skills/a.json",
        with(skill("weather"), json!({"entry": entry, "permissions": {"env_vars": ["API_KEY"]}})).to_string(),
    );
    let mut command = site.command(&["serve", "--skills", "skills"]);
    let server = Server::start(command.envs([("SKILLROUTE_ADMIN_TOKEN", ADMIN), ("API_KEY", "a-long-secret")]));

    let refusal = server.invoke("weather", json!({})).error(403, "permission_denied");
    site.run(&refusal["command"].as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>()).ok();
    eventually("the grant arrived", || server.invoke("weather", json!({})).status == 200);
    assert_eq!(endpoint.seen()[0]["headers"]["x-key"], "a-long-secret");
    assert!(!(server.invoke("weather", json!({})).ok().to_string() + &server.log()).contains("a-long-secret"));
}

#[test]
fn only_what_is_safe_and_passing_is_retried() {
    let flaky = Endpoint::new(|n, _| if n == 0 { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK });
    let patient = Endpoint::new(|_, _| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "120")]));
    let (paying, refusing, safe) = (failing(503), failing(400), json!({"idempotent": true}));
    let (server, _site) = serve(&[
        calling("weather", &flaky, safe.clone()),
        calling("flights", &paying, json!({})),
        calling("recipes", &refusing, safe.clone()),
        calling("translate", &patient, safe),
    ]);
    assert_eq!(server.invoke("weather", json!({})).ok()["metrics"]["attempts"], 2);
    server.invoke("flights", json!({})).error(503, "unavailable");
    server.invoke("recipes", json!({})).error(502, "execution_failed");
    assert_eq!(server.invoke("translate", json!({})).headers["retry-after"], "120");
    assert_eq!([&paying, &refusing, &patient].map(|endpoint| endpoint.seen().len()), [1, 1, 1]);
}

#[test]
fn a_fallback_answers_for_an_unavailable_skill_and_the_breaker_rests_it() {
    let (down, spare, crashing) = (failing(503), Endpoint::echo(), failing(504));
    let (server, _site) = serve(&[
        calling("weather", &down, json!({"fallback": "recipes", "parameters": {"n": {"type": "integer"}}})),
        calling("flights", &crashing, json!({"fallback": "recipes"})),
        calling("recipes", &spare, json!({})),
    ]);
    for _ in 0..30 {
        server.invoke("weather", json!({"n": "many"})).error(422, "invalid_arguments");
    }
    for n in 0..15 {
        let answer = server.invoke("weather", json!({"n": n})).ok();
        assert_eq!((&answer["data"], &answer["fallback"]["skill"]), (&json!({"n": n}), &json!("recipes")));
        assert_eq!(answer["fallback"]["because"]["breaker"] == "open", n >= 11);
    }
    assert_eq!(down.seen().len(), 11);
    // The booking may have been made before the gateway gave up.
    server.invoke("flights", json!({})).error(503, "unavailable");
}

#[test]
fn new_code_takes_effect_at_once_and_a_timeout_is_an_error() {
    let site = Site::new();
    let entry = json!({"timeout": 3, "entry": {"type": "local", "module": "main", "function": "run"}});
    let server =
        site.write("skills/skill.json", with(skill("weather"), entry).to_string()).serve(&["--skills", "skills"]);
    for n in 0..3 {
        site.write("skills/main.py", format!("def run(request): return {n}"));
        assert_eq!(server.invoke("weather", json!({})).ok()["data"], n);
    }
    site.write("skills/main.py", "import time\ndef run(request): time.sleep(600)");
    server.invoke("weather", json!({})).error(504, "timeout");
}

#[test]
fn the_sidecar_is_started_again_when_it_dies() {
    let echo = Endpoint::echo();
    let (server, _site) = serve(&[calling("weather", &echo, json!({"idempotent": true}))]);
    server.invoke("weather", json!({})).ok();
    let tasks = std::fs::read_dir(format!("/proc/{}/task", server.process.id())).unwrap();
    let children: String =
        tasks.flat_map(|task| std::fs::read_to_string(task.unwrap().path().join("children"))).collect();
    assert!(std::process::Command::new("sh").args(["-c", &format!("kill -9 {children}")]).status().unwrap().success());
    eventually("its death was noticed", || server.log().contains("starting it again"));
    server.invoke("weather", json!({})).ok();
}

#[test]
fn sigterm_lets_a_call_in_flight_finish() {
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    let slow = Endpoint::new(move |_, _| Some(held.wait()).map_or("", |_| "done"));
    let (mut server, _site) = serve(&[calling("weather", &slow, json!({}))]);
    let (client, address) = (server.as_token(Some(ADMIN)), server.url.replace("http://", ""));
    std::thread::scope(|scope| {
        let call = scope.spawn(|| client.invoke("weather", json!({})));
        eventually("the call arrived", || !slow.seen().is_empty());
        let stopping = scope.spawn(|| server.terminate());
        eventually("the listener closed", || std::net::TcpStream::connect(&address).is_err());
        gate.wait();
        assert_eq!(call.join().unwrap().ok()["data"], "done");
        assert!(stopping.join().unwrap().success());
    });
}

#[test]
fn an_executor_of_its_own_is_sent_the_code_that_it_lacks() {
    let (site, far) = (Site::new(), Site::sqlite());
    let token = ("SKILLROUTE_EXECUTOR_TOKEN", "the-executor-token");
    let mut command = far.command(&["executor", "--listen", "127.0.0.1:0"]);
    let mut executor = command.envs([token]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let address =
        std::io::BufRead::lines(std::io::BufReader::new(executor.stdout.take().unwrap())).next().unwrap().unwrap();
    site.write("config.yaml", format!("remote_executor: {{url: 'http://{address}'}}"));
    let server = Server::start(site.command(&["serve"]).envs([("SKILLROUTE_ADMIN_TOKEN", ADMIN), token]));
    server.upload("/skills", python_skill(skill("weather"), "__file__")).expect(201);
    server.approve("weather");
    let answer = server.invoke("weather", json!({}));
    executor.kill().and_then(|()| executor.wait()).unwrap();
    assert!(answer.ok()["data"].as_str().unwrap().starts_with(far.path("data").to_str().unwrap()));
}
