//! Times the index alone on synthetic catalogs, grown from a set's tools.
//!
//!     cargo run --example scale -- SET SIZE [MODEL]
//!
//! The first run embeds every skill. A second one reads the cache, and so shows a restart.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::Value;
use skillroute_index::{Document, Edit, Engine, EngineOptions, RankOptions, Request, Writer};

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

const TEAMS: [&str; 5] = ["retail", "clinic", "campus", "factory", "harbour"];
const PLACES: [&str; 5] = ["Brazil", "Kenya", "Norway", "Japan", "Canada"];

fn read(path: &Path) -> Result<Vec<Value>> {
    Ok(fs::read_to_string(path)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// The set's tools as they are, and then over again for one team and place after another.
fn grow(tools: &[Value], number: usize) -> Document {
    let tool = &tools[number % tools.len()];
    let text = |key: &str| tool[key].as_str().unwrap_or_default().to_owned();
    let (mut name, mut description) = (text("name"), text("description"));
    if let Some(copy) = (number / tools.len()).checked_sub(1) {
        let (team, place) = (TEAMS[copy % 5], PLACES[copy / 5 % 5]);
        (name, description) = (format!("{team}{copy}_{name}"), format!("{description} ({team}, {place})"));
    }
    Document { name, description, parameters: tool["inputSchema"].clone(), ..Document::default() }
}

fn print_median<T, R>(
    what: &str,
    inputs: impl IntoIterator<Item = T>,
    mut work: impl FnMut(T) -> skillroute_index::Result<R>,
) -> Result<Vec<R>> {
    let (mut times, mut results) = (Vec::<Duration>::new(), Vec::new());
    for input in inputs {
        let start = Instant::now();
        results.push(work(input)?);
        times.push(start.elapsed());
    }
    times.sort();
    println!("{what}: {:.2?}", times[times.len() / 2]);
    Ok(results)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [set, size, model @ ..] = arguments.as_slice() else {
        return Err("give a set's folder and a number of skills".into());
    };
    let (tools, cases, size) =
        (read(&Path::new(set).join("tools.jsonl"))?, read(&Path::new(set).join("cases.jsonl"))?, size.parse()?);
    let cache_dir = Some(Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/embeddings"));
    let options = EngineOptions { model: model.concat(), cache_dir, ..EngineOptions::default() };

    let engine = print_median("load the model", [&options], Engine::load)?.remove(0);
    let mut writer = Writer::new(engine.clone())?;
    let mut insert = |insert| writer.apply(Edit { insert, ..Edit::default() }).map(|(index, _)| index);
    let index = print_median("index", [(0..size).map(|number| grow(&tools, number)).collect()], &mut insert)?.remove(0);

    let request =
        |case: &Value| Request { query: case["query"].as_str().unwrap_or_default().into(), ..Request::default() };
    let requests = print_median("encode", cases.iter().take(200).map(request), |request| engine.encode(&request))?;
    print_median("rank", &requests, |request| index.rank(request, &RankOptions::default()))?;
    let few = RankOptions { visible: Some(&|id| id < 10), ..RankOptions::default() };
    print_median("rank, ten visible", &requests, |request| index.rank(request, &few))?;

    let embedded = || (0..50).map(|number| grow(&tools, number));
    print_median("conflict check", embedded(), |document| index.similar(&document, 0.7, &|_| true))?;
    print_median("insert one that is embedded", embedded(), |document| insert(vec![document]).map(drop))?;
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .filter(|line| line.starts_with("VmRSS") || line.starts_with("VmHWM"))
        .for_each(|line| println!("{line}"));
    print_median("all overlaps", [0.85], |min| index.overlaps(min, &|_| true))?;
    Ok(())
}
