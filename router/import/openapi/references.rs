//! `$ref`s of a document, turned into schemas that stand alone.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::unique;
use crate::error::{Code, Result};
use crate::skill::validate::to_name;
use crate::skill::{compile, invalid, schema};

/// A longer chain of references to references is taken for a loop.
const MAX_HOPS: usize = 32;
/// Deeper than this a schema stays in `$defs`, so that a chain of them cannot nest without bound.
const MAX_INLINE_DEPTH: usize = 8;
/// Each operation copies the schemas that it reaches. Qdrant's 69 operations come to under half a MiB.
const MAX_COPIED_BYTES: usize = 64 << 20;

/// How much of a document has been copied into skills.
#[derive(Default)]
pub(super) struct Budget(usize);

impl Budget {
    pub fn spend(&mut self, bytes: usize) {
        self.0 += bytes;
    }

    pub fn check(&self) -> Result<()> {
        if self.0 <= MAX_COPIED_BYTES {
            return Ok(());
        }
        let limit = MAX_COPIED_BYTES >> 20;
        Err(Code::TooLarge
            .error(format!("its operations' schemas come to over {limit} MiB; keep only the paths you need")))
    }
}

/// The object itself, or the one that its `$ref` leads to.
pub(super) fn follow<'a>(document: &'a Value, mut object: &'a Value) -> Result<&'a Value> {
    for _ in 0..MAX_HOPS {
        let Some(reference) = object["$ref"].as_str() else { return Ok(object) };
        object = schema::resolve(document, reference).ok_or_else(|| invalid("$ref", not_here(reference)))?;
    }
    Err(invalid("$ref", "the references form a loop"))
}

fn not_here(reference: &str) -> String {
    format!("`{reference}` is not in this document; bundle a document of several files into one")
}

/// The schema with all that it refers to: in place if used once, and under `$defs` if shared or recursive.
pub(super) fn self_contained(
    document: &Value,
    mut root: Value,
    budget: &mut Budget,
    warnings: &mut Vec<String>,
) -> Result<Value> {
    let uses = count_uses(document, &root, warnings);
    let mut copier = Copier { document, uses, names: HashMap::new(), taken: HashSet::new(), pending: Vec::new() };
    copier.rewrite(&mut root, 0);
    let mut definitions = Map::new();
    while let Some((name, mut definition)) = copier.pending.pop() {
        copier.rewrite(&mut definition, 0);
        definitions.insert(name, definition);
    }
    if !definitions.is_empty() {
        root["$defs"] = definitions.into();
    }
    budget.spend(root.to_string().len());
    let mut root = schema::normalize(root)?;
    schema::loosen(&mut root);
    compile::check_references(&root)?;
    Ok(root)
}

fn count_uses(document: &Value, root: &Value, warnings: &mut Vec<String>) -> HashMap<String, usize> {
    let mut uses = HashMap::new();
    let mut pending = vec![root];
    while let Some(schema) = pending.pop() {
        pending.extend(schema::children(schema));
        let Some(reference) = schema["$ref"].as_str() else { continue };
        if *uses.entry(reference.to_owned()).and_modify(|count| *count += 1).or_insert(1) == 1 {
            match schema::resolve(document, reference) {
                Some(target) => pending.push(target),
                None => warnings.push(format!("an argument takes any value, because {}", not_here(reference))),
            }
        }
    }
    uses
}

struct Copier<'a> {
    document: &'a Value,
    uses: HashMap<String, usize>,
    /// The name under `$defs` of each reference that has one.
    names: HashMap<String, String>,
    taken: HashSet<String>,
    /// Definitions whose own references are not yet rewritten.
    pending: Vec<(String, Value)>,
}

impl Copier<'_> {
    fn rewrite(&mut self, schema: &mut Value, depth: usize) {
        let Value::Object(keywords) = schema else { return };
        if let Some(Value::String(reference)) = keywords.shift_remove("$ref")
            && let Some(Value::Object(target)) = schema::resolve(self.document, &reference)
        {
            let only_prose_beside =
                keywords.keys().all(|keyword| keyword == "description" || !target.contains_key(keyword));
            if self.uses.get(&reference) == Some(&1) && depth < MAX_INLINE_DEPTH && only_prose_beside {
                for (keyword, value) in target {
                    keywords.entry(keyword).or_insert_with(|| value.clone());
                }
                return self.rewrite(schema, depth + 1);
            }
            keywords.insert("$ref".into(), format!("#/$defs/{}", self.define(reference, target)).into());
        }
        drop_response_only(keywords);
        schema::children_mut(keywords).for_each(|child| self.rewrite(child, depth + 1));
    }

    fn define(&mut self, reference: String, target: &Map<String, Value>) -> &str {
        self.names.entry(reference).or_insert_with_key(|reference| {
            let last = reference.rsplit('/').next().unwrap_or_default().replace(|c: char| !c.is_ascii(), "_");
            let name = unique(to_name(&last, '_'), &mut self.taken);
            self.pending.push((name.clone(), target.clone().into()));
            name
        })
    }
}

/// Drops what a request has no use for: OpenAPI's own keywords, and the properties that only the server writes.
fn drop_response_only(keywords: &mut Map<String, Value>) {
    keywords
        .retain(|key, _| !key.starts_with("x-") && !["xml", "externalDocs", "discriminator"].contains(&key.as_str()));
    let Some(Value::Object(properties)) = keywords.get_mut("properties") else { return };
    let read_only = properties.iter().filter(|(_, property)| property["readOnly"] == true);
    let dropped: Vec<_> = read_only.map(|(name, _)| name.clone()).collect();
    properties.retain(|name, _| !dropped.contains(name));
    if let Some(Value::Array(required)) = keywords.get_mut("required") {
        required.retain(|name| !dropped.iter().any(|gone| name == gone));
    }
}
