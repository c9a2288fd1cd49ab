//! `skillroute mcp setup`.

use std::os::unix::fs::PermissionsExt;

use super::*;

pub(super) fn read(site: &Site, file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(site.path(file)).unwrap()).unwrap()
}

/// Runs an entry as a client would.
pub(super) fn launch(site: &Site, entry: &Value) -> Session {
    assert_eq!(entry["command"], env!("CARGO_BIN_EXE_skillroute"));
    let args: Vec<_> = entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()).collect();
    Session::open(&mut site.command(&args))
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn servers_move_behind_one_entry_and_come_back_byte_for_byte() {
    let (site, remote) = (Site::new(), http::keyed_server("2025-06-18"));
    let servers = json!({
        "a": site.script("a", json!({"tools": [mail()]})),
        "keyed": {"url": remote.url, "headers": {"Authorization": "Bearer sesame"}},
        "signed": {"url": remote.url},
        "asks": {"command": "x", "env": {"KEY": "${input:key}"}},
        "off": {"command": "x", "disabled": true},
    });
    let original = format!("// mine\r\n{{\"theme\": \"dark\", \"mcpServers\": {servers}}}");
    let report = site.write("client.json", &original).run(&["mcp", "setup", "client.json", "--model", "none"]).ok();
    assert!(
        ["OAuth", "only the client knows `${input:key}`", "switched off"].iter().all(|it| report.contains(it)),
        "{report}"
    );
    let client = read(&site, "client.json");
    assert_eq!(
        (keys(&client["mcpServers"]), &client["theme"]),
        (vec!["signed", "asks", "off", "skillroute"], &json!("dark"))
    );
    for file in ["client.skillroute.json", "client.json.skillroute.bak"] {
        assert_eq!(site.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let mut session = launch(&site, &client["mcpServers"]["skillroute"]).settled();
    assert_eq!(session.best("weather forecast"), "keyed__get_forecast");
    assert_eq!(text(&session.call("a__send_mail", json!({}))), "done");

    site.run(&["mcp", "setup", "client.json"]).ok();
    assert_eq!(read(&site, "client.json"), client);
    site.run(&["mcp", "setup", "--undo", "client.json"]).ok();
    assert_eq!(std::fs::read_to_string(site.path("client.json")).unwrap(), original);
    assert!(!site.path("client.skillroute.json").exists() && !site.path("client.json.skillroute.bak").exists());
    assert!(site.run(&["mcp", "setup", "--undo", "client.json"]).failed().contains("nothing to undo"));
}

#[test]
fn later_servers_join_and_later_edits_survive_the_undo() {
    let site = Site::new();
    site.write("mcp.json", json!({"servers": {"a": {"command": "a", "env": {"K": "${env:HOME}"}}}}).to_string());
    site.run(&["mcp", "setup", "mcp.json"]).ok();
    let mut client = read(&site, "mcp.json");
    assert_eq!(client["servers"]["skillroute"]["env"], json!({"HOME": "${env:HOME}"}));
    (client["servers"]["b"], client["theme"]) = (json!({"command": "b"}), json!("light"));
    let report = site.write("mcp.json", client.to_string()).run(&["mcp", "setup", "mcp.json", "--json"]).json();
    assert_eq!((&report["moved"], keys(&read(&site, "mcp.json")["servers"])), (&json!(["b"]), vec!["skillroute"]));

    assert!(site.run(&["mcp", "setup", "--undo", "mcp.json"]).ok().contains("Later edits were kept"));
    let client = read(&site, "mcp.json");
    assert_eq!((keys(&client["servers"]), &client["theme"]), (vec!["a", "b"], &json!("light")));
}

#[test]
fn a_file_with_nothing_to_move_is_left_alone() {
    let (site, original) = (Site::new(), r#"{"mcpServers": {"mine": {"command": "skillroute", "args": ["mcp"]}}}"#);
    assert!(site.write("mcp.json", original).run(&["mcp", "setup", "mcp.json"]).ok().contains("nothing was changed"));
    assert_eq!(std::fs::read_to_string(site.path("mcp.json")).unwrap(), original);
}
