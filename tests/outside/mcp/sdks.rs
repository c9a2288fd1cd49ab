//! The official SDKs as our clients, and real servers behind us.

use super::*;
use crate::rig::{ADMIN, Ran};

fn python() -> String {
    std::env::var("SKILLROUTE_TEST_PYTHON").expect("set SKILLROUTE_TEST_PYTHON to a Python that has `mcp`")
}

/// Runs a driver over both transports, in both revisions.
fn drive(interpreter: &str, driver: &str) {
    let site = Site::with_tools(json!([weather(), mail()]));
    let server = site.serve(&["--servers", "servers.json"]);
    let (url, stdio) = (format!("{}/mcp", server.url), site.command(&[]));
    let program = stdio.get_program().to_str().unwrap();
    for target in [&[program, "mcp", "--servers", "servers.json"][..], &[&url, ADMIN]] {
        for (mode, revision) in [("legacy", "2025-11-25"), ("auto", "2026-07-28")] {
            let mut command = Command::new(interpreter);
            command.arg(format!("{CLIENTS}/{driver}")).arg(mode).args(target).current_dir(site.path(""));
            command.envs(stdio.get_envs().filter_map(|(name, value)| Some((name, value?))));
            let expected = json!({
                "revision": revision,
                "tools": ["search_tools", "call_tool", "call_read_only_tool"],
                "found": "a__get_forecast",
                "text": "done",
                "progressed": true,
                "refused": true,
            });
            assert_eq!(Ran::from(command.output().unwrap()).json(), expected, "{target:?}");
        }
    }
}

#[test]
#[ignore = "needs SKILLROUTE_TEST_PYTHON, with `mcp`"]
fn the_python_sdk_drives_our_server() {
    drive(&python(), "sdk_client.py");
}

#[test]
#[ignore = "needs `npm install` in tests/clients"]
fn the_typescript_sdk_drives_our_server() {
    drive("node", "sdk_client.js");
}

#[test]
#[ignore = "needs SKILLROUTE_TEST_PYTHON, with `mcp`"]
fn we_drive_a_python_sdk_server_over_http() {
    let mut command = Command::new(python());
    command.arg(format!("{CLIENTS}/sdk_server.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let (site, mut server) = (Site::new(), command.spawn().unwrap());
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let sum = site.list(json!({"sums": {"url": url}})).mcp().call("sums__add", json!({"a": 2, "b": 3}));
    server.wait().unwrap();
    assert_eq!(text(&sum), "5");
}

#[test]
#[ignore = "needs `npm install` in tests/clients"]
fn the_reference_filesystem_server_goes_behind_us_with_one_command() {
    let site = Site::new();
    let program = format!("{CLIENTS}/node_modules/.bin/mcp-server-filesystem");
    site.write("notes/todo.txt", "buy milk");
    site.write(
        "client.json",
        json!({"mcpServers": {"files": {"command": program, "args": [site.path("notes")]}}}).to_string(),
    );
    site.run(&["mcp", "setup", "client.json"]).ok();
    let mut session = setup::launch(&site, &setup::read(&site, "client.json")["mcpServers"]["skillroute"]).settled();

    assert!(names(&session.search("read what a text file says")["tools"]).contains(&"files__read_text_file"));
    assert!(names(&session.search("新建一个目录")["tools"]).contains(&"files__create_directory"));
    let read = |path| json!({"name": "files__read_text_file", "arguments": {"path": site.path(path)}});
    assert_eq!(text(&session.tool("call_read_only_tool", read("notes/todo.txt"))), "buy milk");
    assert_eq!(session.tool("call_tool", read("client.json"))["isError"], true);
    let write =
        json!({"name": "files__write_file", "arguments": {"path": site.path("notes/new.txt"), "content": "你好"}});
    error(session.tool("call_read_only_tool", write.clone()), "permission_denied");
    session.tool("call_tool", write);
    assert_eq!(std::fs::read_to_string(site.path("notes/new.txt")).unwrap(), "你好");
}
