//! Reading skills from files, and speaking each provider's shapes.

mod archives;
mod arguments;
mod calls;
mod conversations;
mod definitions;
mod documents;
mod folders;
mod fuzz;
mod lint;
mod manifests;
mod openapi;
mod published;

use serde_json::{Value, json};
use skillroute::import::{self, Import};
use skillroute::skill::{Skill, manifest};
use tempfile::TempDir;

const FORM_1: &str = include_str!("fixtures/fx_rate.yaml");
const FORM_2: &str = include_str!("fixtures/invoice_lookup.yaml");
const LIBRARY_API: &str = include_str!("fixtures/library.yaml");
const SKILL_MD: &str = "---\nname: pdf\ndescription: Fills in PDF forms.\n---\n\n# PDF\n\nRun fill.py.\n";

/// A skill that takes these parameters, written as in a manifest.
fn skill_with(parameters: Value) -> Skill {
    manifest::from_value(json!({"name": "sample", "description": "A sample.", "parameters": parameters})).unwrap().0
}

fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn import_of(files: &[(&str, &str)]) -> Import {
    import::read(&[folder_of(files).path().to_owned()]).unwrap()
}

fn names(import: &Import) -> Vec<&str> {
    import.skills.iter().map(|found| found.skill.name.as_str()).collect()
}

#[track_caller]
fn assert_says(message: impl std::fmt::Display, part: &str) {
    assert!(message.to_string().contains(part), "{part:?} is not in: {message}");
}
