//! An edited index against one built afresh.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use skillroute_index::Example;

use super::*;

const VERBS: [&str; 6] = ["find", "create", "delete", "export", "查询", "share"];
const THINGS: [&str; 6] = ["invoice", "meeting", "picture", "发票", "flight", "report"];

fn phrase(random: &mut StdRng) -> String {
    format!("{} {}", VERBS.choose(random).unwrap(), THINGS.choose(random).unwrap())
}

/// What an index should hold.
#[derive(Default)]
struct Model {
    documents: BTreeMap<Id, Document>,
    examples: BTreeMap<u64, Example>,
}

impl Model {
    fn edit(&mut self, catalog: &mut Catalog, largest: usize, random: &mut StdRng) {
        let (removals, insertions) = (random.random_range(..=largest / 2), random.random_range(..=largest));
        let remove = self.documents.keys().copied().sample(random, removals);
        let document = |number| {
            let description = format!("Use it to {}. Not for {}.", phrase(random), THINGS.choose(random).unwrap());
            let examples = (0..random.random_range(0..2)).map(|_| phrase(random)).collect();
            Document { examples, ..skill(&format!("{}_{number}", THINGS.choose(random).unwrap()), &description) }
        };
        let insert: Vec<Document> = (catalog.names.len()..).take(insertions).map(document).collect();
        let used = self.documents.values().choose(random).map(|document| document.name.clone()).into_iter().collect();
        let example = Example { id: random.random_range(0..12), text: phrase(random), used, ..Example::default() };
        let forget = random.random_range(0..12);

        self.documents.retain(|id, _| !remove.contains(id));
        self.examples.remove(&forget);
        self.examples.insert(example.id, example.clone());
        let ids = catalog.apply(Edit { insert: insert.clone(), remove, learn: vec![example], forget: vec![forget] });
        self.documents.extend(ids.into_iter().zip(insert));
    }

    fn build(&self, engine: &Engine) -> Catalog {
        let mut fresh = Catalog::new(engine, self.documents.values().rev().cloned().collect());
        fresh.apply(Edit { learn: self.examples.values().cloned().collect(), ..Edit::default() });
        fresh
    }
}

fn outcome(catalog: &Catalog, query: &str) -> (Vec<(String, f32, Option<String>)>, f32) {
    let ranking = catalog.rank(&request(query), &RankOptions::default());
    let hits = ranking.hits.into_iter().map(|hit| (catalog.names[hit.id as usize].clone(), hit.score, hit.excluded_by));
    (hits.collect(), ranking.confidence)
}

#[test]
fn an_edited_index_equals_a_fresh_one() {
    for (engine, edits, largest) in [(Engine::keywords_only(), 120, 24), (ENGINE.clone(), 30, 10)] {
        let mut random = StdRng::seed_from_u64(7);
        let (mut model, mut catalog) = (Model::default(), Catalog::new(&engine, Vec::new()));
        for step in 0..edits {
            model.edit(&mut catalog, largest, &mut random);
            if step % 5 == 4 {
                let query = format!("{} and then {}", phrase(&mut random), phrase(&mut random));
                assert_eq!(outcome(&catalog, &query), outcome(&model.build(&engine), &query), "step {step}: {query}");
            }
        }
    }
}

#[test]
fn a_snapshot_outlives_edits_and_its_writer() {
    let mut catalog = Catalog::new(&ENGINE, skills());
    let (snapshot, encoded) = (catalog.index.clone(), ENGINE.encode(&request("book a flight")).unwrap());
    let before = snapshot.rank(&encoded, &RankOptions::default()).unwrap();
    catalog.apply(Edit { remove: (0..99).collect(), ..Edit::default() });
    assert_eq!(catalog.route("book a flight"), [""; 0]);
    assert_eq!(catalog.apply(Edit { insert: vec![Document::default()], ..Edit::default() }), [10]);
    drop(catalog);
    assert_eq!(snapshot.rank(&encoded, &RankOptions::default()).unwrap(), before);
}
