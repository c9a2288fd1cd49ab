//! MCP both ways: our server as its clients see it, and other servers behind it.

mod approval;
mod http;
mod sdks;
mod server;
mod setup;
mod upstream;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::{Site, eventually, names, with};

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");

/// A client of `skillroute mcp`. Every line that it reads must be protocol.
struct Session {
    process: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
    last_id: u64,
    /// What has come besides the answers that were waited for.
    heard: Vec<Value>,
}

impl Session {
    /// A process that has been told nothing yet.
    fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(process.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { input: process.stdin.take(), process, lines, last_id: 0, heard: Vec::new() }
    }

    fn open(command: &mut Command) -> Self {
        let mut session = Self::spawn(command);
        assert_eq!(session.request("initialize", hello())["result"]["serverInfo"]["name"], "skillroute");
        session.notify("notifications/initialized", json!({}));
        session
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    fn write(&mut self, message: Value) {
        self.input.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Sends a request without waiting, and returns its id.
    fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.heard.iter().position(&wanted) {
                return self.heard.remove(at);
            }
            let message: Value =
                serde_json::from_str(&self.lines.recv_timeout(Duration::from_secs(120)).unwrap()).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.heard.push(message);
        }
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.wait_for(|message| message["id"] == id)
    }

    fn tool(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))["result"].take()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.tool("call_tool", json!({"name": name, "arguments": arguments}))
    }

    /// `{tools, notes}`.
    fn search(&mut self, query: &str) -> Value {
        let result = self.tool("search_tools", json!({"query": query}));
        assert_eq!(serde_json::from_str::<Value>(text(&result)).unwrap(), result["structuredContent"]);
        result["structuredContent"].clone()
    }

    /// The definition that a search for a tool by its name gives.
    fn definition(&mut self, name: &str) -> Option<Value> {
        self.search(name)["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).cloned()
    }

    /// Waits until no server is starting, and the model is not on its way.
    fn settled(mut self) -> Self {
        eventually("the servers had started", || !self.search("anything")["notes"].to_string().contains("is still"));
        self
    }

    fn best(&mut self, query: &str) -> String {
        names(&self.search(query)["tools"])[0].into()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.input = None;
        let status = self.process.wait().unwrap();
        assert!(status.success() || std::thread::panicking(), "{status}");
    }
}

impl Site {
    /// Sets what the scripted server `name` does, and returns its entry for a servers file.
    fn script(&self, name: &str, script: Value) -> Value {
        self.write("script.partial", script.to_string());
        std::fs::rename(self.path("script.partial"), self.path(&format!("{name}.json"))).unwrap();
        json!({"command": "python3", "args": [format!("{CLIENTS}/scripted_server.py"), name]})
    }

    /// Writes `servers.json`.
    fn list(&self, servers: Value) -> &Self {
        self.write("servers.json", json!({"mcpServers": servers}).to_string())
    }

    /// A site whose one server, `a`, has these tools.
    fn with_tools(tools: Value) -> Self {
        let site = Self::new();
        site.list(json!({"a": site.script("a", json!({"tools": tools}))}));
        site
    }

    /// `skillroute mcp` on `servers.json`, ranking by keywords.
    fn mcp_command(&self) -> Command {
        self.command(&["mcp", "--servers", "servers.json", "--model", "none"])
    }

    fn mcp(&self) -> Session {
        Session::open(&mut self.mcp_command()).settled()
    }

    /// The messages of one method that a scripted server has been sent.
    fn sent(&self, server: &str, method: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(self.path(&format!("{server}.log"))).unwrap_or_default();
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|it| it["method"] == method)
            .collect()
    }
}

fn hello() -> Value {
    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
}

/// A tool that takes any arguments.
fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}

fn weather() -> Value {
    let weather = tool("get_forecast", "Gives the weather forecast for a city: temperature, rain and wind.");
    with(weather, json!({"annotations": {"readOnlyHint": true}}))
}

fn mail() -> Value {
    tool("send_mail", "Sends an e-mail message to a recipient.")
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{result:#}"))
}

/// The `error` of a result that we refused or failed.
#[track_caller]
fn error(result: Value, code: &str) -> String {
    assert_eq!(
        (&result["isError"], &result["structuredContent"]["error"]["code"]),
        (&json!(true), &json!(code)),
        "{result:#}"
    );
    text(&result).into()
}
