//! A registry of synthetic skills at several sizes.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use skillroute::store::Store;
use skillroute::store::registration::{Registration, Release};

use crate::probe::{Probe, Queries, lines, median, ms_since, percentile, repeat};
use crate::rig::Site;

const REGISTRATIONS: usize = 40;

pub async fn run(sets: &Path, sizes: &[usize]) {
    let mut files: Vec<_> = sets.read_dir().unwrap().map(|entry| entry.unwrap().path().join("tools.jsonl")).collect();
    files.sort();
    let real: Vec<_> = files.iter().filter(|file| file.exists()).flat_map(|file| lines(file)).collect();
    let queries = Queries::of(&sets.join("metatool"));
    for &size in sizes {
        let random = &mut StdRng::seed_from_u64(0);
        let mut tools: Vec<_> = (0..size + 3 * REGISTRATIONS).map(|n| synthetic(&real, n, random)).collect();
        let newcomers = tools.split_off(size);
        println!("\n{size} synthetic skills");
        let site = Site::sqlite();
        stock(&site, &tools).await;
        measure(&site, &queries, &newcomers).await;
        site.write("tools.jsonl", tools.iter().map(|tool| format!("{tool}\n")).collect::<String>());
        let started = Instant::now();
        site.run(&["check", "tools.jsonl", "--json"]).ok();
        println!("check: {:.1} s", ms_since(started) / 1e3);
    }
}

/// A real tool, with a few words of another's description after its own.
fn synthetic(real: &[Value], n: usize, random: &mut StdRng) -> Value {
    let [tool, other] = [(); 2].map(|()| real.choose(random).unwrap());
    let name: String =
        tool["name"].as_str().unwrap().chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(50).collect();
    let words = other["description"].as_str().unwrap().split_whitespace().skip(random.random_range(0..3)).take(6);
    let description = format!("{} For {}.", tool["description"].as_str().unwrap(), words.collect::<Vec<_>>().join(" "));
    json!({"name": format!("s{n}_{name}"), "description": description, "inputSchema": tool["inputSchema"]})
}

fn manifest(tool: &Value) -> String {
    json!(skillroute::import::tool(tool).unwrap()).to_string()
}

/// Fills the database in one transaction, which is much quicker than registering each skill.
async fn stock(site: &Site, tools: &[Value]) {
    std::fs::create_dir_all(site.path("data")).unwrap();
    let store = Store::open(&site.path("data"), None).await.unwrap();
    let mut write = store.write().await.unwrap();
    let (at, grants) = ("2027-01-01T00:00:00Z", json!({}));
    let standing = json!({"digest": "0".repeat(64), "created_at": at, "created_by": "bench", "grants": grants, "restorable": true});
    for skill in tools.iter().map(|tool| skillroute::import::tool(tool).unwrap().unwrap()) {
        let registration = json!({
            "name": skill.name, "sharing": "public", "granted_teams": [], "stable": "1.0.0", "replaced": [],
            "versions": {"1.0.0": standing}, "updated_at": at,
        });
        write.put(&serde_json::from_value::<Registration>(registration).unwrap()).await.unwrap();
        write.put(&Release { skill, code: None, resolved: Default::default() }).await.unwrap();
    }
    write.commit().await.unwrap();
    store.close().await;
}

/// Waits until the server uses next to no CPU: its graph is built.
async fn settle(probe: &Probe) {
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", probe.pid)).unwrap();
        stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum::<u64>()
    };
    loop {
        let before = ticks();
        tokio::time::sleep(Duration::from_secs(1)).await;
        if ticks() - before < 10 {
            return;
        }
    }
}

async fn measure(site: &Site, queries: &Queries, newcomers: &[Value]) {
    // The first start fills the embedding cache.
    site.run(&["skills", "apply", "--dry-run", "--bulk", crate::rig::SKILLS, "--json"]);
    let started = Instant::now();
    let probe = Probe::serve(site, &[]);
    let ready = ms_since(started) / 1e3;
    let early = median(&probe.routes(queries, 200).await);
    settle(&probe).await;
    println!(
        "restart: ready in {ready:.1} s, idle after {:.0} s; routes meanwhile {early:.2} ms",
        ms_since(started) / 1e3
    );

    let times = probe.routes(queries, 500).await;
    let rest = percentile(times.iter().map(|it| it.ms - it.encode_ms), 0.5);
    println!("route: {:.2} ms, of which all but the encoder {rest:.2}", median(&times));
    let submit = async |path, batch: usize| {
        repeat(REGISTRATIONS, async |n| probe.post(path, manifest(&newcomers[batch * REGISTRATIONS + n])).await).await
    };
    println!("conflict check (a dry run): {:.1} ms", median(&submit("/skills?dry_run=true", 0).await));
    let registered = submit("/skills?bulk=true", 1).await;
    assert!(registered.iter().filter(|it| it.status == 201).count() > REGISTRATIONS / 2);
    println!("register: {:.1} ms", median(registered.iter().filter(|it| it.status == 201)));

    let writing = Cell::new(true);
    let routing = async {
        let mut times = Vec::new();
        while writing.get() {
            times.extend(probe.routes(queries, 1).await);
        }
        times
    };
    let (during, ()) = tokio::join!(routing, async { writing.set(submit("/skills?bulk=true", 2).await.is_empty()) });
    println!("route while registering: {:.2} ms", median(&during));
    for (what, path) in
        [("list", "/skills"), ("console search", "/skills?search=nothing+has+this"), ("report", "/report")]
    {
        println!("{what}: {:.1} ms", median(&repeat(9, async |_| probe.get(path).await.ok()).await));
    }
    println!("memory: {} MB, at its peak {} MB", probe.memory("VmRSS"), probe.memory("VmHWM"));
}
