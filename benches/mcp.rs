//! What `call_tool` adds to a call: one server is called directly and through `skillroute mcp`, turn about, over stdio.
//!
//! The server is this program, run with `serve`. It answers at once, so that nothing hides our share.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const TOOLS: usize = 200;
const WARM_UP: usize = 500;
const CALLS: usize = 5000;

/// The most that may be added at the median.
const TARGET: Duration = Duration::from_millis(1);

fn main() -> ExitCode {
    if std::env::args().any(|arg| arg == "serve") {
        serve();
        return ExitCode::SUCCESS;
    }
    let (folder, program) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    let servers = json!({"mcpServers": {"bench": {"command": program, "args": ["serve"]}}});
    std::fs::write(folder.path().join("servers.json"), servers.to_string()).unwrap();
    let mut router = Command::new(env!("CARGO_BIN_EXE_skillroute"));
    router.args(["mcp", "--servers", "servers.json", "--data", "data", "--model", "none"]).current_dir(&folder);
    let (mut direct, mut routed) = (Client::open(Command::new(program).arg("serve")), Client::open(&mut router));

    let arguments = json!({"text": "A sentence of the length that tools are commonly sent.", "count": 3});
    let (mut directly, mut through) = (Vec::new(), Vec::new());
    for _ in 0..WARM_UP + CALLS {
        directly.push(direct.time("echo_0", &arguments));
        through.push(routed.time("call_tool", &json!({"name": "bench__echo_0", "arguments": arguments})));
    }
    let mut added = Vec::new();
    println!("{CALLS} calls      direct    call_tool        added   ratio");
    for (label, share) in [("median", 0.5), ("90th", 0.9), ("99th", 0.99)] {
        let (base, ours) = (quantile(&mut directly[WARM_UP..], share), quantile(&mut through[WARM_UP..], share));
        added.push(ours.saturating_sub(base));
        println!(
            "{label:<9} {base:>12.0?} {ours:>12.0?} {:>12.0?} {:>7.1}",
            ours.saturating_sub(base),
            ours.div_duration_f64(base)
        );
    }
    if added[0] <= TARGET { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn quantile(times: &mut [Duration], share: f64) -> Duration {
    *times.select_nth_unstable((times.len() as f64 * share) as usize).1
}

struct Client {
    process: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

impl Client {
    fn open(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(process.stdout.take().unwrap()), process, last_id: 0 };
        let about = json!({"name": "bench", "version": "1"});
        client.request("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about}));
        client.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn write(&mut self, message: &Value) {
        self.process.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.write(&json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        serde_json::from_str(&(&mut self.output).lines().next().unwrap().unwrap()).unwrap()
    }

    fn time(&mut self, tool: &str, arguments: &Value) -> Duration {
        let (params, started) = (json!({"name": tool, "arguments": arguments}), Instant::now());
        let answer = self.request("tools/call", params);
        let took = started.elapsed();
        assert_eq!(answer["result"]["structuredContent"]["count"], 3, "{answer}");
        took
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

fn serve() {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}, "count": {"type": "integer"}}});
    let tool = |n| json!({"name": format!("echo_{n}"), "description": "Returns its arguments.", "inputSchema": schema});
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let arguments = &request["params"]["arguments"];
        let result = match request["method"].as_str() {
            Some("initialize") => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "bench", "version": "1"}})
            }
            Some("tools/list") => json!({"tools": (0..TOOLS).map(tool).collect::<Vec<_>>()}),
            Some("tools/call") => {
                json!({"content": [{"type": "text", "text": arguments["text"]}], "structuredContent": arguments})
            }
            _ => continue,
        };
        println!("{}", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
    }
}
