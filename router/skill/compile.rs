//! Compiling a schema that nobody has vouched for, and bounding the work that it can cause.

use std::collections::HashSet;

use jsonschema::{Draft, PatternOptions};
use serde_json::{Map, Value};

use super::invalid;
use super::schema::{TYPES, children, in_place, not_an_object, resolve};
use crate::error::Result;

/// Bounds on following references without moving into the value. Every published schema that was tried passes them.
const MAX_REFERENCE_DEPTH: usize = 100;
const MAX_REFERENCE_STEPS: usize = 200_000;
/// Only patterns with look-arounds or back-references backtrack at all; the others run on the linear engine.
const MAX_BACKTRACKS: usize = 100_000;
/// Room for a two-way recursive choice ten levels deep, or for a choice of a hundred at every part.
const BASE_STEPS: usize = 20_000;
const STEPS_PER_PART: usize = 200;
/// The validator recurses, and this many of its frames fit a worker thread's stack.
const MAX_VALIDATION_DEPTH: usize = 400;

/// Compiles a schema without reading any file or URL.
pub(crate) fn compile(schema: &Value) -> Result<jsonschema::Validator> {
    if schema["type"] != "object" {
        return Err(not_an_object(schema));
    }
    check_references(schema)?;
    let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS);
    let options = jsonschema::options().with_draft(Draft::Draft202012).offline().with_pattern_options(patterns);
    options.build(schema).map_err(|error| {
        let field = format!("parameters{}", error.instance_path().as_str().replace('/', "."));
        match error.instance().as_str().filter(|_| field.ends_with(".type")) {
            Some(name) => invalid(&field, format!("`{name}` is not a type; use one of {}", TYPES.join(", "))),
            None => invalid(&field, format!("is not valid JSON Schema: {error}")),
        }
    })
}

/// Refuses references that lead nowhere, or round and round without ever moving into the value.
pub(crate) fn check_references(root: &Value) -> Result<()> {
    let mut steps = 0;
    let mut seen = HashSet::new();
    let mut pending = vec![root];
    while let Some(schema) = pending.pop() {
        pending.extend(children(schema));
        if let Some(reference) = schema["$ref"].as_str().filter(|reference| seen.insert(*reference)) {
            follow(root, schema, 0, &mut steps)?;
            pending.extend(resolve(root, reference));
        }
    }
    Ok(())
}

fn follow(root: &Value, schema: &Value, depth: usize, steps: &mut usize) -> Result<()> {
    *steps += 1;
    if depth > MAX_REFERENCE_DEPTH || *steps > MAX_REFERENCE_STEPS {
        return Err(invalid("parameters", "its `$ref`s form a loop or multiply without describing any value"));
    }
    let target = schema["$ref"].as_str().map(|reference| {
        let cause = || format!("the `$ref` `{reference}` is not in this schema; put its target under `$defs`");
        resolve(root, reference).ok_or_else(|| invalid("parameters", cause()))
    });
    target.transpose()?.into_iter().chain(in_place(schema)).try_for_each(|inner| follow(root, inner, depth + 1, steps))
}

/// Whether validating the value takes work in proportion to its size.
///
/// A recursive choice can double the work at each level of a value. This walks every schema that could apply to every
/// part, which is more than the validator does, and gives up when its allowance is spent.
pub(super) fn is_affordable(root: &Value, value: &Value) -> bool {
    let mut allowance = BASE_STEPS + STEPS_PER_PART * size(value);
    let mut pending = vec![(root, value, 0)];
    while let Some((schema, value, depth)) = pending.pop() {
        if allowance == 0 || depth > MAX_VALIDATION_DEPTH {
            return false;
        }
        allowance -= 1;
        let target = schema["$ref"].as_str().and_then(|reference| resolve(root, reference));
        let same = target.into_iter().chain(in_place(schema)).map(|inner| (inner, value));
        pending.extend(same.chain(parts(schema, value)).map(|(schema, value)| (schema, value, depth + 1)));
    }
    true
}

/// Each part of a value, with each schema that might apply to it.
fn parts<'a>(schema: &'a Value, value: &'a Value) -> Vec<(&'a Value, &'a Value)> {
    let any_of = |keywords: [&str; 3]| keywords.map(|keyword| schema.get(keyword)).into_iter().flatten();
    let mut parts = Vec::new();
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        let schemas =
            schema["prefixItems"].get(index).into_iter().chain(any_of(["items", "contains", "unevaluatedItems"]));
        parts.extend(schemas.map(|schema| (schema, item)));
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        let others = schema.get("additionalProperties").or(schema.get("unevaluatedProperties"));
        let own = schema["properties"].get(key).or(others);
        let patterns = schema["patternProperties"].as_object().into_iter().flat_map(Map::values);
        parts.extend(own.into_iter().chain(patterns).map(|schema| (schema, field)));
    }
    parts
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        _ => 0,
    }
}
