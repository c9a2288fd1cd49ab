//! Streamable HTTP, as a server and as a client.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use reqwest::Method;
use reqwest::blocking::RequestBuilder;

use super::*;
use crate::rig::{Answer, Client, Endpoint, skill};

const KEYWORDS: [&str; 4] = ["--servers", "servers.json", "--model", "none"];

fn post(client: &Client, message: Value) -> RequestBuilder {
    let request = client.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
    request.json(&with(json!({"jsonrpc": "2.0"}), message))
}

fn calling(tool: &str, arguments: Value) -> Value {
    json!({"id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

fn result(request: RequestBuilder) -> Value {
    Answer::from(request).ok()["result"].take()
}

#[test]
fn it_needs_a_token_which_decides_what_is_seen() {
    let site = Site::new();
    let server = site.serve(&["--model", "none"]);
    let (owner, outsider) = (server.publisher("hr"), server.publisher("sales"));
    owner.register(skill("payroll"));
    server.post("/skills/payroll/share", json!({"sharing": "private"})).ok();
    let list = json!({"id": 1, "method": "tools/list"});
    for token in [None, Some("wrong")] {
        Answer::from(post(&server.as_token(token), list.clone())).error(401, "unauthenticated");
    }
    for message in [list, calling("search_tools", json!({"query": "monthly salary slip"}))] {
        assert!(result(post(&owner, message.clone())).to_string().contains("payroll"));
        assert!(!result(post(&outsider, message)).to_string().contains("payroll"));
    }
    error(result(post(&outsider, calling("call_tool", json!({"name": "payroll"})))), "skill_not_found");
}

#[test]
fn any_replica_answers_under_any_host_name() {
    let site = Site::with_tools(json!([weather()]));
    let (first, second) = (site.serve(&KEYWORDS), site.serve(&KEYWORDS));
    let opened = Answer::from(post(&first, json!({"id": 0, "method": "initialize", "params": hello()})));
    let call = post(&second, calling("call_tool", json!({"name": "a__get_forecast"})));
    let call = call.header("mcp-session-id", &opened.headers["mcp-session-id"]).header("host", "router.example");
    assert_eq!(text(&result(call)), "done");
}

#[test]
fn a_client_cancels_its_own_call_and_no_other() {
    let site = Site::with_tools(json!([tool("hang", "Never ends.")]));
    let server = site.serve(&KEYWORDS);
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 1}});
    let cancel = |session| Answer::from(post(&server, cancel.clone()).header("mcp-session-id", session)).expect(202);
    std::thread::scope(|threads| {
        let mut calls = Vec::new();
        for session in ["1", "2"] {
            let call =
                post(&server, calling("call_tool", json!({"name": "a__hang"}))).header("mcp-session-id", session);
            calls.push(threads.spawn(|| result(call)));
            eventually("the call arrived", || site.sent("a", "tools/call").len() == calls.len());
        }
        for (done, (session, at)) in [("2", 1), ("1", 0)].into_iter().enumerate() {
            cancel(session);
            eventually("the server was told", || site.sent("a", "notifications/cancelled").len() == done + 1);
            let told = site.sent("a", "notifications/cancelled")[done]["params"]["requestId"].take();
            assert_eq!(told, site.sent("a", "tools/call")[at]["id"]);
        }
    });
}

/// A server that wants the key `sesame`, and speaks only the revision given.
pub(super) fn keyed_server(revision: &'static str) -> Endpoint {
    Endpoint::new(move |_, request| {
        let (body, is_current) = (&request["body"], revision == "2026-07-28");
        let about = json!({"capabilities": {"tools": {}}, "serverInfo": {"name": "keyed", "version": "1"}});
        let answer = match body["method"].as_str() {
            _ if request["headers"]["authorization"] != "Bearer sesame" => {
                return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response();
            }
            None => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
            _ if body["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
            Some("initialize") if !is_current => json!({"result": with(about, json!({"protocolVersion": revision}))}),
            Some("server/discover") if is_current => {
                let more = json!({"resultType": "complete", "supportedVersions": [revision], "ttlMs": 0, "cacheScope": "private"});
                json!({"result": with(about, more)})
            }
            Some("tools/list") => json!({"result": {"tools": [weather()]}}),
            Some("tools/call") => {
                json!({"result": {"content": [{"type": "text", "text": request["headers"]["mcp-protocol-version"]}]}})
            }
            _ => json!({"error": {"code": -32601, "message": "no such method"}}),
        };
        axum::Json(with(json!({"jsonrpc": "2.0", "id": body["id"]}), answer)).into_response()
    })
}

#[test]
fn http_servers_of_either_revision_get_their_headers() {
    let (site, older, current) = (Site::new(), keyed_server("2025-06-18"), keyed_server("2026-07-28"));
    let headers = json!({"Authorization": "Bearer ${KEY}"});
    site.list(json!({
        "older": {"type": "http", "url": older.url, "headers": headers},
        "current": {"serverUrl": current.url, "headers": headers},
        "keyless": {"url": format!("{}/?key=hush", older.url)},
    }));
    let mut session = Session::open(site.mcp_command().env("KEY", "sesame"));
    assert_eq!(text(&session.call("older__get_forecast", json!({}))), "2025-06-18");
    assert_eq!(text(&session.call("current__get_forecast", json!({}))), "2026-07-28");
    let refusal = error(session.call("keyless__get_forecast", json!({})), "unavailable");
    assert!(refusal.contains("sign-in") && !refusal.contains("hush"), "{refusal}");
}
