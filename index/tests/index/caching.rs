//! Embeddings on disk, and between replicas.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;

fn engine(cache: &Path) -> Engine {
    let options = EngineOptions {
        model: "sentence-transformers/all-MiniLM-L6-v2".into(),
        cache_dir: Some(cache.into()),
        ..EngineOptions::default()
    };
    Engine::load(&options).unwrap()
}

fn only_file(folder: &Path) -> PathBuf {
    fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()
}

fn ranking(cache: &Path) -> Ranking {
    Catalog::new(&engine(cache), skills()).rank(&request("is it raining in Oslo"), &RankOptions::default())
}

#[test]
fn a_restart_embeds_nothing_and_survives_damage() {
    let cache = tempfile::tempdir().unwrap();
    let first = ranking(cache.path());
    let mut bytes = fs::read(only_file(cache.path())).unwrap();
    assert_eq!(ranking(cache.path()), first);
    assert_eq!(fs::read(only_file(cache.path())).unwrap(), bytes);

    bytes.iter_mut().skip(20_000).step_by(3001).for_each(|byte| *byte ^= 0xFF);
    fs::write(only_file(cache.path()), bytes).unwrap();
    assert_eq!(ranking(cache.path()), first);
    assert_eq!(ranking(&only_file(cache.path()).join("not a folder")), first);
}

#[test]
fn a_replica_reuses_exported_embeddings() {
    let caches = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let document = Document { examples: vec!["where is my bill".into()], ..skills().remove(1) };
    let mut exported = engine(caches[0].path()).export(&document).unwrap();
    let replica = engine(caches[1].path());
    replica.import(&exported).unwrap();
    let imported = fs::read(only_file(caches[1].path())).unwrap();
    Catalog::new(&replica, vec![document]);
    assert_eq!(fs::read(only_file(caches[1].path())).unwrap(), imported);

    assert!(ENGINE.import(&exported).unwrap_err().to_string().contains("another model"));
    *exported.last_mut().unwrap() ^= 1;
    assert!(replica.import(&exported).unwrap_err().to_string().contains("damaged"));
}
