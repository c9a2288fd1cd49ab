//! Other servers behind ours.

use std::path::Path;

use super::*;

#[test]
fn every_page_is_read_though_a_cursor_is_empty_or_never_advances() {
    let site = Site::new();
    let mut tools: Vec<_> = (0..200).map(|n| tool(&format!("tool_{n}"), "Does one thing.")).collect();
    tools.insert(3, json!({"description": "It has no name, and costs its page nothing."}));
    site.list(json!({"a": site.script("a", json!({"tools": tools, "page_size": 2, "last_cursor_repeats": true}))}));
    let mut session = site.mcp();
    assert!(["a__tool_0", "a__tool_2", "a__tool_199"].iter().all(|name| session.definition(name).is_some()));
}

#[test]
fn every_name_that_search_gives_is_short_and_calls_the_right_server() {
    let (site, long) = (Site::new(), format!("export.{}/ledger", "very_".repeat(20)));
    let tools = json!({"tools": [weather(), tool(&long, "Exports the accounting ledger.")]});
    site.list(json!({"a": site.script("a", tools.clone()), "天气 server": site.script("b", tools)}));
    let mut session = site.mcp();
    let safe = regex::Regex::new("^[A-Za-z_][A-Za-z0-9_-]{0,63}$").unwrap();
    for (query, own_name) in [("weather forecast", "get_forecast"), ("export the accounting ledger", &long)] {
        let found = session.search(query);
        let mut servers = Vec::new();
        for name in &names(&found["tools"])[..2] {
            assert!(safe.is_match(name), "{name}");
            let seen = session.call(name, json!({}))["structuredContent"].take();
            assert_eq!(seen["name"], own_name);
            servers.push(seen["server"].to_string());
        }
        assert_ne!(servers[0], servers[1]);
    }
}

#[test]
fn a_tool_is_found_by_its_servers_own_name_for_it() {
    let rival = tool("other", "Use this before do_it, after do_it, or in place of do_it.");
    let site = Site::with_tools(json!([rival, tool("do_it", "Proceeds.")]));
    assert_eq!(site.mcp().best("do_it"), "a__do_it");
}

#[test]
fn definitions_keep_their_references_and_a_schema_that_we_cannot_follow_is_still_callable() {
    let schema = json!({
        "type": "object",
        "properties": {"at": {"$ref": "#/$defs/point"}},
        "$defs": {"point": {"type": "object", "properties": {"next": {"$ref": "#/$defs/point"}}}},
    });
    let odd = json!({"type": "object", "properties": {"word": {"type": "string", "minLength": "two"}}});
    let site = Site::with_tools(json!([
        with(weather(), json!({"inputSchema": schema, "_meta": {"vendor/key": 1}})),
        with(mail(), json!({"inputSchema": odd})),
    ]));
    let mut session = site.mcp();
    let found = session.definition("a__get_forecast").unwrap();
    assert_eq!((&found["inputSchema"], &found["_meta"]), (&schema, &json!({"vendor/key": 1})));
    assert_eq!(session.call("a__send_mail", json!({"word": "hi"}))["structuredContent"]["arguments"]["word"], "hi");
}

#[test]
fn results_pass_through_whole_and_a_tools_own_errors_trip_no_breaker() {
    let site = Site::with_tools(json!([weather(), tool("refuse", "Refuses.")]));
    let mut session = site.mcp();
    let whole = json!({
        "content": [
            {"type": "text", "text": "晴", "annotations": {"audience": ["user"], "priority": 0.3}, "_meta": {"k": 1}},
            {"type": "image", "data": "aGk=".repeat(5 << 20), "mimeType": "image/png"},
            {"type": "audio", "data": "aGk=", "mimeType": "audio/wav"},
            {"type": "resource_link", "uri": "file:///a", "name": "a"},
            {"type": "resource", "resource": {"uri": "file:///b", "text": "b"}},
        ],
        "structuredContent": {"degrees": 21.5, "wind": null},
        "_meta": {"vendor/cost": 3},
    });
    assert!(session.call("a__get_forecast", json!({"result": whole})) == whole);
    let failed = json!({"content": [{"type": "text", "text": "no such city"}], "isError": true, "_meta": {"k": 2}});
    for _ in 0..25 {
        assert_eq!(session.call("a__get_forecast", json!({"result": failed})), failed);
        let refused = session.call("a__refuse", json!({}))["structuredContent"]["error"]["upstream"].take();
        assert_eq!(refused, json!({"code": -32001, "message": "over quota", "data": {"wait": 7}}));
    }
}

#[test]
fn progress_arrives_in_order_before_the_result_and_meta_reaches_the_server() {
    let site = Site::with_tools(json!([weather()]));
    let mut session = site.mcp();
    let call = json!({"name": "a__get_forecast", "arguments": {"steps": 50}});
    let meta = json!({"progressToken": "mine", "vendor/user": "ann"});
    let answer = session.request("tools/call", json!({"name": "call_tool", "arguments": call, "_meta": meta}));
    assert_eq!(answer["result"]["structuredContent"]["_meta"]["vendor/user"], "ann");
    let step =
        |n| json!({"progressToken": "mine", "progress": f64::from(n), "total": 50.0, "message": format!("step {n}")});
    let heard: Vec<_> = session.heard.iter().map(|told| told["params"].clone()).collect();
    assert_eq!(heard, (0..50).map(step).collect::<Vec<_>>());
}

#[test]
fn a_call_that_hangs_holds_up_no_other_and_its_cancellation_reaches_the_server() {
    let site = Site::with_tools(json!([weather(), tool("hang", "Never ends.")]));
    let mut session = site.mcp();
    let id = session.begin("tools/call", json!({"name": "call_tool", "arguments": {"name": "a__hang"}}));
    eventually("the call arrived", || !site.sent("a", "tools/call").is_empty());
    assert_eq!(text(&session.call("a__get_forecast", json!({}))), "done");
    session.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("the server was told", || !site.sent("a", "notifications/cancelled").is_empty());
    assert_eq!(
        site.sent("a", "notifications/cancelled")[0]["params"]["requestId"],
        site.sent("a", "tools/call")[0]["id"]
    );
}

#[test]
#[ignore = "needs over half a minute"]
fn a_call_may_outlast_the_default_timeout() {
    assert_eq!(
        text(&Site::with_tools(json!([weather()])).mcp().call("a__get_forecast", json!({"seconds": 32}))),
        "done"
    );
}

#[test]
fn a_server_that_dies_is_started_again_and_the_call_is_not_repeated() {
    let site = Site::with_tools(json!([mail(), tool("die", "Ends the process.")]));
    let mut session = site.mcp();
    assert!(error(session.call("a__die", json!({})), "execution_failed").contains("closed the connection"));
    assert_eq!(text(&session.call("a__send_mail", json!({}))), "done");
    assert_eq!((site.sent("a", "start").len(), site.sent("a", "tools/call").len()), (2, 2));
}

#[test]
fn slow_and_broken_servers_hold_up_no_other_and_are_named() {
    let site = Site::new();
    site.list(json!({
        "slow": site.script("slow", json!({"tools": [mail()], "held": true})),
        "missing": {"command": "./no-such-program"},
        "signed": {"url": "http://127.0.0.1/mcp", "oauth": {}},
        "a": site.script("a", json!({"tools": [weather()]})),
    }));
    let mut session = Session::open(&mut site.mcp_command());
    assert!(session.request("tools/list", json!({})).to_string().contains(r"\nslow"));
    assert_eq!(text(&session.call("a__get_forecast", json!({}))), "done");
    let notes = session.search("weather forecast")["notes"].to_string();
    assert!(
        ["`slow` is still starting", "cannot run `./no-such-program`", "OAuth"].iter().all(|it| notes.contains(it)),
        "{notes}"
    );
    assert!(error(session.call("missing__tool", json!({})), "unavailable").contains("no-such-program"));

    site.script("slow", json!({"tools": [mail()]}));
    assert_eq!(text(&session.call("slow__send_mail", json!({}))), "done");
    session.wait_for(|told| told["method"] == "notifications/tools/list_changed");
    assert!(session.request("tools/list", json!({})).to_string().contains("slow (1): send_mail"));
}

#[test]
fn a_search_waits_for_the_only_server_that_can_answer_it() {
    let site = Site::new();
    site.list(json!({
        "stuck": site.script("stuck", json!({"tools": [], "held": true})),
        "a": site.script("a", json!({"tools": [], "held": true})),
    }));
    let mut session = Session::open(&mut site.mcp_command());
    let id = session.begin("tools/call", json!({"name": "search_tools", "arguments": {"query": "get_forecast"}}));
    session.request("tools/list", json!({}));
    site.script("a", json!({"tools": [weather()]}));
    let found = session.wait_for(|answer| answer["id"] == id);
    assert_eq!(names(&found["result"]["structuredContent"]["tools"]), ["a__get_forecast"]);
}

#[test]
fn tools_are_described_from_last_time_before_their_server_has_started() {
    let site = Site::with_tools(json!([weather()]));
    drop(site.mcp());
    site.script("a", json!({"tools": [], "held": true}));
    let listed = Session::open(&mut site.mcp_command()).request("tools/list", json!({}));
    assert!(listed.to_string().contains("a (1): get_forecast"), "{listed:#}");
}

#[test]
fn new_tools_are_found_and_removed_ones_are_not() {
    let announce = tool("announce", "Announces.");
    let site = Site::with_tools(json!([weather(), announce]));
    let mut session = site.mcp();
    site.script("a", json!({"tools": [mail(), announce]}));
    session.call("a__announce", json!({}));
    eventually("the new tool was found", || session.definition("a__send_mail").is_some());
    assert_eq!(session.definition("a__get_forecast"), None);
    error(session.call("a__get_forecast", json!({})), "skill_not_found");
}

#[test]
fn denied_tools_are_neither_found_nor_called() {
    let site = Site::with_tools(json!([weather(), mail(), tool("delete_all", "Deletes everything.")]));
    drop(site.mcp());
    site.write("config.yaml", "deny_tools: ['delete_*']");
    let mut session = Session::open(site.mcp_command().args(["--deny", "a__send*"]));
    for name in ["a__send_mail", "a__delete_all"] {
        assert_eq!(session.definition(name), None);
        error(session.call(name, json!({})), "skill_not_found");
    }
    assert_eq!(text(&session.call("a__get_forecast", json!({}))), "done");
}

#[test]
fn a_child_gets_its_own_variables_and_the_basics_and_ends_with_us() {
    let site = Site::new();
    site.write(".env", "\u{feff}# keys\r\nexport FROM_FILE=\"a b\"\r\n");
    let own = json!({"env": {"OWN": "${env:WANTED}!"}, "envFile": ".env"});
    let entry = with(site.script("a", json!({"tools": [weather()]})), own);
    site.write("servers.json", format!("\u{feff}// VS Code\r\n{{\"servers\": {{\"a\": {entry},}}, \"inputs\": []}}"));
    let secrets =
        [("SKILLROUTE_ADMIN_TOKEN", "hush"), ("OPENAI_API_KEY", "hush"), ("WANTED", "yes"), ("HOME", "/nowhere")];
    let seen =
        Session::open(site.mcp_command().envs(secrets)).call("a__get_forecast", json!({}))["structuredContent"].take();
    let env = &seen["env"];
    assert_eq!([&env["OWN"], &env["FROM_FILE"], &env["HOME"]], ["yes!", "a b", "/nowhere"]);
    assert!(env["PATH"].is_string() && env["WANTED"].is_null() && !env.to_string().contains("hush"), "{env:#}");
    assert!(!Path::new(&format!("/proc/{}", seen["pid"])).exists());
}

#[test]
fn skillroute_never_launches_itself() {
    let (site, program) = (Site::new(), env!("CARGO_BIN_EXE_skillroute"));
    let again = "mcp --servers servers.json --data nested --model none";
    site.list(json!({
        "itself": {"command": program, "args": again.split(' ').collect::<Vec<_>>()},
        "wrapped": {"command": "sh", "args": ["-c", format!("\"$0\" {again}"), program]},
    }));
    let notes = site.mcp().search("anything")["notes"].to_string();
    assert!(notes.contains("`wrapped` is unavailable") && !notes.contains("itself"), "{notes}");
    assert!(!site.path("nested").exists());
}

#[test]
fn a_bad_servers_file_is_named_with_its_line() {
    let site = Site::new();
    for (content, message) in [("{\"mcpServers\": {\n\"a\" {}}}", "servers.json:2"), ("{}", "no `mcpServers`")] {
        let ran = crate::rig::Ran::from(site.write("servers.json", content).mcp_command().output().unwrap());
        assert_eq!(ran.stdout, "");
        assert!(ran.failed().contains(message));
    }
}
