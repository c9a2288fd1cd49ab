//! The three tools, over stdio.

use std::net::TcpListener;

use skillroute::providers::count_tokens;

use super::*;
use crate::rig::SKILLS;

fn on_examples(site: &Site) -> Command {
    site.command(&["mcp", "--skills", SKILLS])
}

#[test]
fn the_tools_are_fixed_and_annotated_and_say_what_the_catalog_covers() {
    let site = Site::new();
    let mut session = Session::open(on_examples(&site).args(["--model", "none"]));
    let tools = session.request("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(names(&tools), ["search_tools", "call_tool", "call_read_only_tool"]);
    let hints = |hint: &str| [0, 1, 2].map(|at| tools[at]["annotations"][hint].as_bool().unwrap());
    assert_eq!((hints("readOnlyHint"), hints("destructiveHint")), ([true, false, true], [false, true, false]));
    let description = tools[0]["description"].as_str().unwrap();
    assert!(description.contains("invoice_lookup") && count_tokens(description) <= 300, "{description}");

    session.search("where is my invoice?");
    assert_eq!(session.request("tools/list", json!({}))["result"]["tools"], tools);
    assert!(!site.path("data/admin.token").exists());
}

#[test]
fn the_first_search_waits_for_a_cached_model_and_its_find_can_be_called() {
    let site = Site::new();
    site.run(&["route", "hello", "--skills", SKILLS]).ok();
    let mut session = Session::open(&mut on_examples(&site));
    let found = session.search("这段文字有多少个单词");
    assert_eq!((names(&found["tools"])[0], &found["notes"]), ("word_count", &Value::Null), "{found:#}");
    let result = session.call("word_count", json!({"text": "one two three"}));
    assert_eq!(result["structuredContent"]["words"], 3, "{result:#}");

    let unsure = session.search("hello, thanks!");
    assert!(!names(&unsure["tools"]).is_empty(), "{unsure:#}");
}

#[test]
fn a_search_keeps_to_its_budget_and_nothing_found_is_an_empty_list() {
    let described = |n| tool(&format!("report_{n}"), &"Makes a sales report for a region and a quarter. ".repeat(20));
    let site = Site::with_tools((0..5).map(described).collect());
    let mut session = site.mcp();
    let found = session.tool("search_tools", json!({"query": "sales report", "budget_tokens": 300, "limit": 30}));
    let found = &found["structuredContent"];
    assert!(!names(&found["tools"]).is_empty() && count_tokens(&found["tools"].to_string()) <= 300, "{found:#}");
    assert!(found["notes"].to_string().contains("had no room"));
    assert!(!names(&session.search(&"sales report ".repeat(50_000))["tools"]).is_empty());

    let empty = Site::new();
    assert_eq!(empty.list(json!({})).mcp().search("sales report")["tools"], json!([]));
}

#[test]
fn while_the_model_downloads_search_uses_keywords_and_says_so() {
    let (site, silent_hub) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let uncached = || {
        let mut command = on_examples(&site);
        command.env("HF_HUB_CACHE", site.path("hub")).env("NO_PROXY", "127.0.0.1").env_remove("HF_HUB_OFFLINE");
        command.env("HF_ENDPOINT", format!("http://{}", silent_hub.local_addr().unwrap()));
        command
    };
    let found = Session::open(&mut uncached()).search("count the words in a text");
    assert_eq!(names(&found["tools"])[0], "word_count");
    assert!(found["notes"].to_string().contains("keywords only, since the model is still downloading"), "{found:#}");

    let found = Session::open(uncached().env("HF_HUB_OFFLINE", "1")).search("count the words in a text");
    assert!(found["notes"].to_string().contains("HF_HUB_OFFLINE is set"), "{found:#}");
}

#[test]
fn a_skill_md_skill_and_its_files_are_found_and_read() {
    let site = Site::new();
    site.write("skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Fills in PDF forms.\n---\nRead forms.md first.\n");
    site.write("skills/pdf/forms.md", "Flatten the form last.");
    let mut session = Session::open(&mut site.command(&["mcp", "--skills", "skills", "--model", "none"]));
    assert_eq!(session.best("fill in a PDF form"), "pdf");
    let mut read = |arguments| session.tool("call_read_only_tool", json!({"name": "pdf", "arguments": arguments}));
    let skill = read(json!({}));
    assert!(text(&skill).contains("Read forms.md first."));
    assert_eq!(skill["structuredContent"]["files"], json!(["forms.md"]));
    assert_eq!(read(json!({"file": "forms.md"}))["structuredContent"]["content"], "Flatten the form last.");
    error(read(json!({"file": "../../data/registry.db"})), "invalid_arguments");
}

#[test]
fn the_read_only_tool_runs_nothing_else() {
    let site = Site::with_tools(json!([weather(), mail()]));
    let mut session = site.mcp();
    assert_eq!(text(&session.tool("call_read_only_tool", json!({"name": "a__get_forecast"}))), "done");
    let refused = session.tool("call_read_only_tool", json!({"name": "a__send_mail"}));
    assert!(error(refused, "permission_denied").contains("use call_tool"));
    assert_eq!(site.sent("a", "tools/call").len(), 1);
}

#[test]
fn a_models_slips_come_back_in_words_that_mend_them() {
    let schema = json!({"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]});
    let site = Site::with_tools(json!([with(mail(), json!({"inputSchema": schema}))]));
    let mut session = site.mcp();
    assert!(error(session.call("a__send_mial", json!({})), "skill_not_found").contains("`a__send_mail`"));
    assert!(error(session.call("a__send_mail", json!({})), "invalid_arguments").contains("`to` is required"));
    assert!(
        error(session.tool("call_tool", json!({"name": "a__send_mail", "to": "x"})), "invalid_arguments")
            .contains("`arguments`")
    );
    assert!(error(session.tool("search_tools", json!({})), "invalid_arguments").contains("query"));
    assert_eq!(
        session.call("a__send_mail", json!(r#"{"to": "x"}"#))["structuredContent"]["arguments"],
        json!({"to": "x"})
    );
    assert_eq!(session.request("tools/call", json!({"name": "a__send_mail"}))["error"]["code"], -32602);
}

#[test]
fn the_current_revision_needs_no_handshake() {
    let site = Site::with_tools(json!([weather()]));
    let mut session = Session::spawn(&mut site.mcp_command());
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let call = json!({"name": "call_tool", "arguments": {"name": "a__get_forecast"}, "_meta": meta});
    let result = session.request("tools/call", call)["result"].take();
    assert_eq!((text(&result), &result["resultType"]), ("done", &json!("complete")));
    assert!(!result["structuredContent"]["_meta"].to_string().contains("2026-07-28"));
}

#[test]
fn many_processes_start_at_once_on_one_new_data_folder() {
    let site = Site::with_tools(json!([weather(), mail()]));
    std::thread::scope(|threads| {
        for _ in 0..6 {
            threads.spawn(|| {
                assert_eq!(text(&Session::open(&mut site.mcp_command()).call("a__send_mail", json!({}))), "done")
            });
        }
    });
}
