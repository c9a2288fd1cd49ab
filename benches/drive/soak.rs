//! Routes, writes and calls at once, for long enough to see a leak.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::probe::{Probe, Queries};
use crate::rig::{SKILLS, Site, skill, with};

pub async fn run(seconds: u64) {
    let (site, queries) = (Site::sqlite(), Queries::of(&Path::new(SKILLS).join("../evalsets/skills")));
    let probe = Probe::serve(&site, &["--skills", SKILLS]);
    let (started, length) = (Instant::now(), Duration::from_secs(seconds));
    let counts = [(); 3].map(|()| Cell::new(0));
    let every = async |ms, count: &Cell<usize>, act: &dyn Fn(usize) -> (&'static str, String)| {
        while started.elapsed() < length {
            let (path, body) = act(count.replace(count.get() + 1));
            probe.post(path, body).await.ok();
            tokio::time::sleep(Duration::from_millis(ms)).await;
        }
    };
    let route = |_| ("/route", json!({"query": queries.next()}).to_string());
    let write = |n: usize| {
        let name = ["weather", "payroll", "recipes", "flights"][n % 4];
        let change = json!({"version": format!("{}.0.0", n + 1), "examples": [format!("{name} number {n}")]});
        ("/skills?bulk=true", with(skill(name), change).to_string())
    };
    let call = |n| {
        let arguments = json!({"value": n, "from_unit": "km", "to_unit": "m"});
        ("/invoke", json!({"skill": "unit_convert", "arguments": arguments}).to_string())
    };
    let watch = async {
        for _ in 0..10 {
            tokio::time::sleep(length / 10).await;
            let [routes, writes, calls] = counts.each_ref().map(Cell::get);
            let descriptors = std::fs::read_dir(format!("/proc/{}/fd", probe.pid)).unwrap().count();
            let (at, memory) = (started.elapsed().as_secs(), probe.memory("VmRSS"));
            println!("{at} s: {routes} routes, {writes} writes, {calls} calls; {memory} MB, {descriptors} descriptors");
        }
    };
    tokio::join!(every(10, &counts[0], &route), every(250, &counts[1], &write), every(50, &counts[2], &call), watch);
}
