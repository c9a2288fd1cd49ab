//! What the executor adds to a call, beside making the same call without it.
//!
//! `cargo run --release --example overhead`

use std::error::Error;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;
use skillroute_executor::{Bundle, Client, Config, Grants, Job, Runner, ServeOptions, probe, serve};
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio::sync::oneshot;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each round times every way of calling, so that a change in the machine's load touches them alike.
const ROUNDS: usize = 25;
const BURST: usize = 60;
/// Long enough that the call after it finds no process forked ahead.
const PAUSE: Duration = Duration::from_millis(1100);
const SKILL: &str = r#"
import json
def run(request):
    return request["arguments"]
if __name__ == "__main__":
    print(json.dumps(run({"arguments": {}})))
"#;

#[tokio::main]
async fn main() -> Result<()> {
    println!("{}", probe(&Config::default())?);
    let folder = tempfile::tempdir()?;
    let client = start_executor(folder.path()).await?;
    let url = start_endpoint().await?;
    let mut bundle = Bundle::default();
    bundle.insert("skill.py", SKILL.into(), false)?;
    client.upload(&bundle).await?;
    // The interpreter itself: a version manager's shim would flatter the comparison.
    let python = Command::new("python3").args(["-c", "import sys; print(end=sys.executable)"]).output().await?;
    let python = String::from_utf8(python.stdout)?;

    let function = job(Runner::Python { code: bundle.digest(), module: "skill".into(), function: "run".into() });
    let command = job(Runner::Command { code: bundle.digest(), command: vec!["python3".into(), "skill.py".into()] });
    let http = job(Runner::Http { method: "POST".into(), url: url.clone(), headers: vec![], body: Some("{}".into()) });
    let direct = reqwest::Client::builder().no_proxy().build()?;
    let mut times: [Vec<Duration>; 6] = Default::default();
    for _ in 0..ROUNDS {
        tokio::time::sleep(PAUSE).await;
        times[0].push(time(client.run(&function)).await?);
        for _ in 0..BURST {
            times[1].push(time(client.run(&function)).await?);
        }
        times[2].push(time(Command::new(&python).args(["-c", SKILL]).stdout(Stdio::null()).status()).await?);
        times[3].push(time(client.run(&command)).await?);
        for _ in 0..BURST {
            times[4].push(time(client.run(&http)).await?);
            times[5].push(time(async { direct.post(&url).body("{}").send().await?.bytes().await }).await?);
        }
    }
    report(times);
    Ok(())
}

fn report(mut times: [Vec<Duration>; 6]) {
    let names = [
        "Python function, after a pause",
        "Python function, back to back",
        "starting python3, unconfined",
        "Python as a command",
        "HTTP skill",
        "HTTP, direct",
    ];
    println!("{:32} {:>9} {:>9}", "milliseconds", "median", "p90");
    for (name, times) in names.iter().zip(&mut times) {
        times.sort();
        println!("{name:32} {:9.2} {:9.2}", percentile(times, 50), percentile(times, 90));
    }
    let [paused, busy, started, _, http, direct] = times.map(|times| percentile(&times, 50));
    println!("a warm call is {:.0} to {:.0} times as fast as starting python3", started / paused, started / busy);
    println!("an HTTP skill takes {:.1} times as long as a direct call: {:.2} ms more", http / direct, http - direct);
}

async fn start_executor(folder: &std::path::Path) -> Result<Client> {
    let options = ServeOptions {
        listen: ([127, 0, 0, 1], 0).into(),
        token: format!("{:x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())),
        work_dir: folder.to_owned(),
        hidden: vec![],
        tls: None,
        config: Config::default(),
        adopt_trace: None,
    };
    let token = options.token.clone();
    let (ready, address) = oneshot::channel();
    tokio::spawn(serve(options, |address| _ = ready.send(address), std::future::pending()));
    Ok(Client::new(&format!("http://{}", address.await?), &token, None)?)
}

async fn start_endpoint() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(async |body: String| body)).into_future());
    Ok(url)
}

fn job(runner: Runner) -> Job {
    Job {
        runner,
        request: json!({"skill_id": "echo", "arguments": {"city": "北京"}, "context": {}, "trace_id": "bench"}),
        grants: Grants::default(),
        timeout: Duration::from_secs(30),
        trace_id: "bench".into(),
        traceparent: None,
    }
}

async fn time<T, E: Error + 'static>(call: impl Future<Output = std::result::Result<T, E>>) -> Result<Duration> {
    let start = Instant::now();
    call.await?;
    Ok(start.elapsed())
}

fn percentile(sorted: &[Duration], percent: usize) -> f64 {
    sorted[sorted.len() * percent / 100].as_secs_f64() * 1000.0
}
