//! `POST /invoke` beside doing the same work without skillroute.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::probe::{Probe, aside, median, ms_since, percentile, repeat, timed};
use crate::rig::{Endpoint, Site, skill, with};

pub async fn run() {
    let (site, endpoint) = (Site::sqlite(), aside(Endpoint::echo));
    let python = json!({"entry": {"type": "local", "module": "main", "function": "run"}});
    site.write("skills/a/skill.json", with(skill("recipes"), python).to_string());
    site.write("skills/a/main.py", "import json\ndef run(request): return request['arguments']");
    site.write("skills/b.json", with(skill("weather"), json!({"entry": endpoint.entry()})).to_string());
    let probe = Probe::serve(&site, &["--skills", "skills"]);
    let call = async |skill| probe.post("/invoke", json!({"skill": skill}).to_string()).await.ok();

    let pairs =
        repeat(1000, async |_| (call("weather").await, timed(probe.http.post(&endpoint.url).body("{}")).await)).await;
    let (through, direct) = (median(pairs.iter().map(|pair| &pair.0)), median(pairs.iter().map(|pair| &pair.1)));
    println!("HTTP skill: {through:.2} ms through skillroute, {direct:.2} ms directly");

    let back_to_back = median(&repeat(300, async |_| call("recipes").await).await);
    let spaced = repeat(100, async |_| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        call("recipes").await
    });
    let spaced = median(&spaced.await);
    let asked = std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    let interpreter = String::from_utf8(asked.unwrap().stdout).unwrap();
    let start = |_| {
        let (started, mut python) = (Instant::now(), std::process::Command::new(interpreter.trim()));
        assert!(python.args(["-B", "main.py"]).current_dir(site.path("skills/a")).status().unwrap().success());
        ms_since(started)
    };
    let fresh = percentile((0..30).map(start), 0.5);
    println!(
        "Python skill: {spaced:.2} ms warm, {back_to_back:.2} ms back to back; starting python3 takes {fresh:.1} ms"
    );
}
