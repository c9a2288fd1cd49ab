//! Metrics, logs and traces: what they hold, and what they never do.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use reqwest::Method;
use serde_json::{Value, json};

use crate::rig::{ADMIN, Answer, Client, Endpoint, SKILLS, Server, Site, eventually, python_skill, skill, with};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER_SPAN: &str = "00f067aa0ba902b7";

fn serve(site: &Site, variables: &[(&str, &str)]) -> Server {
    let mut command = site.command(&["serve", "--skills", SKILLS]);
    Server::start(command.env("SKILLROUTE_ADMIN_TOKEN", ADMIN).envs(variables.iter().copied()))
}

fn traced(server: &Client, path: &str, body: Value) -> Answer {
    server.request(Method::POST, path).header("traceparent", format!("00-{TRACE}-{CALLER_SPAN}-01")).json(&body).into()
}

fn register_echo(server: &Client) -> Endpoint {
    let endpoint = Endpoint::echo();
    server.register(with(skill("weather"), json!({"entry": endpoint.entry()})));
    server.approve("weather");
    endpoint
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn collected(collector: &Endpoint, trace: &str) -> Vec<Span> {
    let exports = collector.seen().into_iter().map(|mut request| {
        assert_eq!((&request["uri"], &request["headers"]["x-key"]), (&json!("/v1/traces"), &json!("k")));
        let bytes: Vec<u8> = serde_json::from_value(request["body"].take()).unwrap();
        ExportTraceServiceRequest::decode(&bytes[..]).unwrap()
    });
    let spans = exports.flat_map(|it| it.resource_spans).flat_map(|it| it.scope_spans).flat_map(|it| it.spans);
    spans.filter(|span| hex(&span.trace_id) == trace).collect()
}

/// The span `name` and its ancestors, once `depth` of them have come.
fn lineage(collector: &Endpoint, trace: &str, name: &str, depth: usize) -> Vec<Span> {
    let mut line = Vec::new();
    eventually("the spans came", || {
        let spans = collected(collector, trace);
        let parent = |child: &&Span| spans.iter().find(|span| span.span_id == child.parent_span_id);
        line = std::iter::successors(spans.iter().find(|span| span.name == name), parent).cloned().collect();
        line.len() >= depth
    });
    line
}

#[test]
fn one_trace_runs_from_the_route_to_the_executor_and_the_skill() {
    let (site, collector) = (Site::new(), Endpoint::new(|_, _| ()));
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.as_str()),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=k"),
        ("OTEL_BSP_SCHEDULE_DELAY", "50"),
    ];
    let server = serve(&site, &variables);
    let endpoint = register_echo(&server);
    assert_eq!(traced(&server, "/route", json!({"query": "a private question"})).headers["x-trace-id"], TRACE);
    let call = json!({"skill": "weather", "arguments": {"city": "a private place"}});
    assert_eq!(traced(&server, "/invoke", call.clone()).ok()["trace_id"], TRACE);

    let (routed, called) = (lineage(&collector, TRACE, "route", 2), lineage(&collector, TRACE, "execute", 3));
    let names: Vec<_> = routed.iter().chain(&called).map(|span| span.name.as_str()).collect();
    assert_eq!(names, ["route", "POST /route", "execute", "invoke", "POST /invoke"]);
    assert_eq!([&routed[1], &called[2]].map(|root| hex(&root.parent_span_id)), [CALLER_SPAN; 2]);
    assert_eq!(endpoint.seen()[0]["headers"]["traceparent"], format!("00-{TRACE}-{}-01", hex(&called[1].span_id)));
    let all = format!("{:?}", collected(&collector, TRACE));
    assert!(all.contains("weather") && !all.contains("private") && !all.contains(ADMIN), "{all}");

    // A caller with no tracing of its own hands the route's id on.
    let own = server.post("/route", json!({"query": "weather"})).headers["x-trace-id"].to_str().unwrap().to_owned();
    server.post("/invoke", with(call, json!({"trace_id": own}))).ok();
    assert_eq!(lineage(&collector, &own, "execute", 2)[1].name, "invoke");
    assert_eq!(lineage(&collector, &own, "route", 2)[1].name, "POST /route");
}

#[test]
fn a_trace_is_handed_on_even_when_none_is_exported() {
    let (site, collector) = (Site::new(), Endpoint::new(|_, _| ()));
    let mut server = serve(&site, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url), ("OTEL_SDK_DISABLED", "true")]);
    let endpoint = register_echo(&server);
    assert_eq!(traced(&server, "/invoke", json!({"skill": "weather"})).ok()["trace_id"], TRACE);
    let garbled =
        server.request(Method::POST, "/invoke").header("traceparent", "00-zz").json(&json!({"skill": "weather"}));
    Answer::from(garbled).ok();
    let sent: Vec<_> = endpoint.seen().iter().map(|request| request["headers"]["traceparent"].clone()).collect();
    assert_eq!(sent, [json!(format!("00-{TRACE}-{CALLER_SPAN}-01")), Value::Null]);
    assert!(server.terminate().success() && collector.seen().is_empty());
}

#[test]
fn a_collector_that_takes_nothing_is_logged_and_harms_no_request() {
    let (site, collector) = (Site::new(), Endpoint::new(|_, _| axum::http::StatusCode::FORBIDDEN));
    let server = serve(&site, &[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url), ("OTEL_BSP_SCHEDULE_DELAY", "50")]);
    eventually("it was logged", || server.is_offered("word_count") && server.log().contains("spans are being lost"));
}

#[test]
fn json_logs_hold_no_text_or_secret_at_any_level() {
    let site = Site::new();
    let variables = [("SKILLROUTE_LOG", "trace"), ("SKILLROUTE_LOG_FORMAT", "json"), ("API_KEY", "private-key-1234")];
    let mut server = serve(&site, &variables);
    let manifest = with(skill("weather"), json!({"permissions": {"env_vars": ["API_KEY"]}}));
    server.upload("/skills", python_skill(manifest, "int(str(request) + os.environ['API_KEY'])")).expect(201);
    server.approve("weather");
    server.route(json!({"query": "a private question"}));
    traced(&server, "/invoke", json!({"skill": "weather", "arguments": {"a": "private"}}))
        .error(502, "execution_failed");
    server.invoke("private", json!({})).error(404, "skill_not_found");
    server.get("/skills/private?search=private").error(404, "skill_not_found");
    server.as_token(Some("private-token")).get("/skills").error(401, "unauthenticated");
    assert!(server.terminate().success());

    let log = server.log();
    assert!(!log.contains("private") && !log.contains(ADMIN), "{log}");
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let line = |message: &str| lines.iter().find(|line| line["message"] == message).expect(message);
    assert_eq!(line("a call failed")["outcome"], "execution_failed");
    assert!(line("routed")["route_id"].is_string());
    // The second is the executor's.
    assert!(["a call failed", "the job failed"].iter().all(|message| line(message).to_string().contains(TRACE)));
}

#[test]
fn metrics_need_a_token_and_take_no_label_from_a_request() {
    let site = Site::new();
    let server = serve(&site, &[]);
    server.as_token(None).get("/metrics").error(401, "unauthenticated");
    server.route(json!({"query": "word_count"}));
    server.invoke("word_count", json!({"text": "a"})).ok();
    server.invoke("made_up", json!({}));
    server.get("/skills/made_up");
    server.get("/made_up");
    let _ = Answer::from(server.request("made_up".parse().unwrap(), "/route"));

    let scraped = server.get("/metrics").ok();
    let scraped = scraped.as_str().unwrap();
    let expected = [
        r#"skillroute_http_requests_total{method="GET",route="/skills/{name}",status="404"} 1"#,
        r#"skillroute_http_requests_total{method="GET",route="other",status="404"} 1"#,
        r#"skillroute_routes_total{outcome="fitted"} 1"#,
        r#"skillroute_route_stage_seconds_count{stage="encode"} 1"#,
        r#"skillroute_route_tokens_bucket{le="3000"} 1"#,
        r#"skillroute_skill_calls_total{skill="word_count",outcome="ok"} 1"#,
        r#"skillroute_skill_call_seconds_bucket{skill="word_count",le="+Inf"} 1"#,
        "# HELP skillroute_route_tokens The tokens of a route's tools.",
    ];
    expected.iter().for_each(|line| assert!(scraped.lines().any(|own| own == *line), "no {line} in\n{scraped}"));
    assert!(!scraped.contains("made_up"), "{scraped}");
}
