//! The graph against the exact answer: as built, under filters, and after churn.

use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::embedding::Job;
use crate::{Engine, EngineOptions};

struct Point(u32, Vector);

impl Row for Point {
    fn key(&self) -> u32 {
        self.0
    }

    fn content(&self) -> &str {
        ""
    }

    fn vector(&self) -> &Vector {
        &self.1
    }

    fn terms(&self) -> impl Iterator<Item = (Term, u32)> {
        std::iter::once((self.0 % 7, 1))
    }
}

/// The share of the exact top ten that the store finds, when it admits one key in `stride`.
fn recall(store: &Store<Point>, queries: &[Vector], stride: u32) -> f32 {
    let (mut found, mut spent) = (0, Duration::ZERO);
    for query in queries {
        let mut exact: Vec<f32> =
            store.rows().filter(|row| row.0 % stride == 0).map(|row| row.1.cosine(query)).collect();
        let tenth = *exact.select_nth_unstable_by(9, |a, b| b.total_cmp(a)).1;
        let start = Instant::now();
        let rows = Search::new(store, |key, _| key % stride == 0).by_vectors(&[(query, 10)]).unwrap();
        spent = if spent.is_zero() { start.elapsed() } else { spent.min(start.elapsed()) };
        found += rows
            .iter()
            .filter(|row| row.0 % stride == 0 && store.get(row.0).is_some() && row.1.cosine(query) >= tenth)
            .count();
    }
    let recall = found as f32 / (10 * queries.len()) as f32;
    println!("{} rows, one in {stride} admitted: recall {recall}, fastest search {spent:?}", store.statistics.rows);
    recall
}

/// Each row is mostly one of `topics`, with some of two others.
fn assert_recall(topics: &[Vector], queries: &[Vector], size: u32) {
    let mut random = StdRng::seed_from_u64(5);
    let mut points = |keys: std::ops::Range<u32>| -> Vec<Arc<Point>> {
        let mut point = |key| {
            let [main, second, third] = topics.sample_array(&mut random).unwrap();
            Arc::new(Point(key, Vector::mean([&main, &main, &main, &second, &third])))
        };
        keys.map(&mut point).collect()
    };
    let mut store = Store::default();
    store.insert(points(0..size)).unwrap();
    assert!(recall(&store, queries, 1) >= 0.99);
    store.parts[0].segment.graph.wait();
    assert!([1, 2, 5, size / 20].into_iter().all(|stride| recall(&store, queries, stride) >= 0.99));

    (0..size).filter(|key| key % 10 < 3).for_each(|key| _ = store.remove(key));
    store.insert(points(size..size + size * 3 / 10)).unwrap();
    assert!([1, 2].into_iter().all(|stride| recall(&store, queries, stride) >= 0.99));
}

#[test]
fn the_graph_finds_the_exact_top_ten() {
    let mut random = StdRng::seed_from_u64(4);
    let vectors: Vec<Vector> =
        (0..250).map(|_| Vector::new(&[(); 32].map(|()| random.random_range(-1.0..1.0)))).collect();
    assert_recall(&vectors[50..], &vectors[..50], 2_000);
}

#[test]
#[ignore = "needs the shared evaluation sets, and some minutes"]
fn the_graph_finds_the_exact_top_ten_of_100_000() {
    let engine = Engine::load(&EngineOptions::default()).unwrap();
    let embed = |file: &str, field: &str, count: usize| -> Vec<Vector> {
        let text =
            std::fs::read_to_string(format!("{}/../../shared/evalsets/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let lines = text.lines().take(count).map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let jobs: Vec<Job> = lines.map(|line| Job::query(line[field].as_str().unwrap())).collect();
        engine.embed(&jobs).unwrap().iter().map(|embedding| embedding.vector.clone()).collect()
    };
    let topics =
        [embed("bfcl/tools.jsonl", "description", 1000), embed("seal-tools/tools.jsonl", "description", 2000)].concat();
    assert_recall(&topics, &embed("bfcl/train.jsonl", "query", 100), 100_000);
}
