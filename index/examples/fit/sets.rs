//! Reads evaluation sets, and indexes their tools.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use skillroute_index::fit::{Trial, without_token_vectors};
use skillroute_index::{Document, Edit, Encoded, Engine, Example, Id, Index, Request, Role, Turn, Writer};

use crate::Result;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Case {
    pub id: String,
    pub query: String,
    pub history: Vec<Message>,
    pub expect: Vec<String>,
    pub reject: Vec<String>,
    pub evidence: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct Message {
    pub role: String,
    pub content: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tool {
    name: String,
    description: String,
    input_schema: serde_json::Value,
    body: String,
}

/// The lines of a JSON Lines file; none if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = if path.exists() { fs::read_to_string(path)? } else { String::new() };
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

pub struct Set {
    pub name: String,
    pub tools: Vec<Document>,
    pub train: Vec<Case>,
    pub test: Vec<Case>,
    pub examples: Vec<Case>,
}

impl Set {
    pub fn read(folder: &Path) -> Result<Self> {
        let document = |Tool { name, description, input_schema, body }| Document {
            name,
            description,
            parameters: input_schema,
            body,
            ..Document::default()
        };
        Ok(Self {
            name: folder.file_name().unwrap_or_default().to_string_lossy().into(),
            tools: read(&folder.join("tools.jsonl"))?.into_iter().map(document).collect(),
            train: read(&folder.join("train.jsonl"))?,
            test: read(&folder.join("cases.jsonl"))?,
            examples: read(&folder.join("examples.jsonl"))?,
        })
    }

    pub fn read_all(folder: &Path) -> Result<Vec<Self>> {
        let mut folders = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        folders.sort();
        folders.iter().filter(|folder| folder.join("tools.jsonl").exists()).map(|folder| Self::read(folder)).collect()
    }

    /// A catalog whose descriptions only repeat its names is of use only with examples.
    pub fn has_descriptions(&self) -> bool {
        self.tools.iter().any(|tool| tool.description.len() > tool.name.len() + 10)
    }

    /// Translations of one set are left out of a fit together.
    pub fn family(&self) -> &str {
        self.name.split('-').next().unwrap_or(&self.name)
    }

    /// The tools that `case` expects, and others at random up to `size`.
    pub fn sample(&self, case: &Case, size: usize, random: &mut StdRng) -> Vec<Document> {
        let is_expected = |tool: &&Document| case.expect.contains(&tool.name);
        let others = self.tools.sample(random, size).filter(|tool| !is_expected(tool));
        self.tools.iter().filter(is_expected).chain(others).take(size).cloned().collect()
    }
}

/// An engine, and whether its token vectors are used.
pub struct Bench {
    pub engine: Engine,
    pub token_vectors: bool,
}

pub struct Asked {
    pub case: Case,
    pub encoded: Encoded,
}

impl Bench {
    pub fn ask(&self, cases: impl IntoIterator<Item = Case>) -> Result<Vec<Asked>> {
        let turn = |message: &Message| Turn {
            role: if message.role == "user" { Role::User } else { Role::Assistant },
            text: message.content.clone(),
        };
        let ask = |case: Case| {
            let request = Request {
                query: case.query.clone(),
                history: case.history.iter().map(turn).collect(),
                evidence: case.evidence.clone(),
            };
            let encoded = self.engine.encode(&request)?;
            Ok(Asked { case, encoded: if self.token_vectors { encoded } else { without_token_vectors(encoded) } })
        };
        cases.into_iter().collect::<Vec<_>>().into_par_iter().map(ask).collect()
    }

    pub fn catalog(&self, tools: Vec<Document>, examples: &[Case]) -> Result<Catalog> {
        let names: Vec<String> = tools.iter().map(|tool| tool.name.clone()).collect();
        let example = |(case, id): (&Case, u64)| Example {
            id,
            text: case.query.clone(),
            used: case.expect.clone(),
            ..Example::default()
        };
        let edit = Edit { insert: tools, learn: examples.iter().zip(0..).map(example).collect(), ..Edit::default() };
        let (index, ids) = Writer::new(self.engine.clone())?.apply(edit)?;
        Ok(Catalog { index, ids: names.into_iter().zip(ids).collect() })
    }
}

pub struct Catalog {
    index: Index,
    pub ids: HashMap<String, Id>,
}

impl Catalog {
    /// A case whose tools are all missing from this catalog expects nothing.
    pub fn trial(&self, asked: &Asked) -> Result<Trial> {
        let expect = asked.case.expect.iter().filter_map(|name| self.ids.get(name).copied());
        Ok(Trial::new(&self.index, &asked.encoded, expect.collect())?)
    }

    pub fn trials(&self, asked: &[Asked]) -> Result<Vec<Trial>> {
        asked.par_iter().map(|asked| self.trial(asked)).collect()
    }
}
