//! A skill's parameters: the ways people write them, brought to JSON Schema 2020-12, and the walks over a schema.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::{invalid, packed, written};
use crate::document::one_or_all;
use crate::error::{Error, Result};

/// Keywords that hold schemas for the same value, as one or a list.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
/// Keywords that hold schemas for the value's parts, as one or a list.
#[rustfmt::skip]
const FOR_PARTS: [&str; 8] = [
    "items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames", "unevaluatedItems",
    "unevaluatedProperties",
];
/// Keywords that hold schemas by name.
const BY_NAME: [&str; 6] =
    ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];
/// Keywords that hold a number.
#[rustfmt::skip]
const LIMITS: [&str; 13] = [
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems",
    "maxItems", "minContains", "maxContains", "minProperties", "maxProperties",
];
pub(super) const TYPES: [&str; 7] = ["string", "integer", "number", "boolean", "object", "array", "null"];

/// Whether a keyword's value holds schemas.
pub(crate) fn holds_schemas(keyword: &str) -> bool {
    IN_PLACE.contains(&keyword) || FOR_PARTS.contains(&keyword) || BY_NAME.contains(&keyword)
}

/// The schemas directly inside a schema. A property called `type` or a `default` that looks like a schema is not one.
pub(crate) fn children(schema: &Value) -> impl Iterator<Item = &Value> {
    let keywords = schema.as_object().into_iter().flatten().filter(|(keyword, _)| holds_schemas(keyword));
    keywords.flat_map(|(keyword, value)| match value {
        Value::Object(named) if BY_NAME.contains(&keyword.as_str()) => named.values().collect(),
        Value::Array(list) => list.iter().collect(),
        one => vec![one],
    })
}

/// The schemas beside which the same value is checked, not counting a `$ref`.
pub(super) fn in_place(schema: &Value) -> impl Iterator<Item = &Value> {
    let listed = IN_PLACE.iter().filter_map(|keyword| schema.get(keyword)).flat_map(one_or_all);
    let dependent = ["dependentSchemas", "dependencies"].into_iter().filter_map(|keyword| schema[keyword].as_object());
    listed.chain(dependent.flat_map(Map::values))
}

/// Every `$ref` in a schema.
pub(crate) fn references(root: &Value) -> Vec<&str> {
    let (mut found, mut pending) = (Vec::new(), vec![root]);
    while let Some(schema) = pending.pop() {
        found.extend(schema["$ref"].as_str());
        pending.extend(children(schema));
    }
    found
}

/// [`children`], to change.
pub(crate) fn children_mut(schema: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    schema.iter_mut().filter(|(keyword, _)| holds_schemas(keyword)).flat_map(|(keyword, value)| {
        match (BY_NAME.contains(&keyword.as_str()), value) {
            (true, Value::Object(named)) => named.values_mut().collect(),
            (_, Value::Array(list)) => list.iter_mut().collect(),
            (_, one) => vec![one],
        }
    })
}

/// Changes a schema and then each schema inside it.
pub(crate) fn edit(schema: &mut Value, change: &mut impl FnMut(&mut Map<String, Value>)) {
    if let Value::Object(keywords) = schema {
        change(keywords);
        children_mut(keywords).for_each(|child| edit(child, change));
    }
}

/// What a reference within the document, such as `#/$defs/Point`, names.
pub(crate) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(&percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
}

/// The schemas, with all that they reach by `$ref` and the given list keywords, each once.
pub(crate) fn reach<'a>(root: &'a Value, schemas: &[&'a Value], through: &[&str]) -> Vec<&'a Value> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut queue: std::collections::VecDeque<_> = schemas.iter().copied().collect();
    while let Some(schema) = queue.pop_front() {
        if seen.insert(std::ptr::from_ref(schema)) {
            found.push(schema);
            queue.extend(schema["$ref"].as_str().and_then(|reference| resolve(root, reference)));
            queue.extend(through.iter().filter_map(|keyword| schema[keyword].as_array()).flatten());
        }
    }
    found
}

/// The names in a schema's `required`.
pub(crate) fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// The types that a schema's `type` names.
pub(crate) fn types(schema: &Value) -> impl Iterator<Item = &str> {
    one_or_all(&schema["type"]).iter().filter_map(Value::as_str)
}

/// Makes an object's schema from a whole schema, a mapping of parameters, or a list of them with `name`s.
pub(crate) fn normalize(parameters: Value) -> Result<Value> {
    let mut schema = match parameters {
        Value::Null => json!({}),
        Value::Object(keywords) if is_whole(&keywords) => keywords.into(),
        Value::Object(properties) => json!({"type": "object", "properties": properties}),
        Value::Array(list) => {
            let named =
                |mut item: Value| Some((item.as_object_mut()?.shift_remove("name")?.as_str()?.to_owned(), item));
            let properties: Option<Map<_, _>> = list.into_iter().map(named).collect();
            let properties = properties.ok_or_else(|| invalid("parameters", "each item needs a `name`"))?;
            json!({"type": "object", "properties": properties})
        }
        _ => return Err(invalid("parameters", "expected a JSON Schema, or a mapping from names to schemas")),
    };
    edit(&mut schema, &mut modernize);
    if types(&schema).next().is_some() && !types(&schema).any(|kind| kind == "object") {
        return Err(not_an_object(&schema));
    }
    schema["type"] = "object".into();
    packed::fits("parameters", &schema).map(|()| schema)
}

pub(super) fn not_an_object(schema: &Value) -> Error {
    invalid("parameters.type", format!("must be `object`, since arguments have names, and is {}", schema["type"]))
}

/// In the flat form these keys would be parameters, whose values are schemas.
fn is_whole(keywords: &Map<String, Value>) -> bool {
    keywords.iter().any(|(keyword, value)| match keyword.as_str() {
        "type" => value.is_array() || value.is_string(),
        "$ref" | "$schema" => value.is_string(),
        "allOf" | "anyOf" | "oneOf" | "required" => value.is_array(),
        "additionalProperties" => value.is_boolean(),
        "properties" => value.as_object().is_some_and(|inner| inner.values().all(Value::is_object)),
        _ => false,
    })
}

/// Rewrites one schema's keywords from older drafts, OpenAPI 3.0, Gemini and Python habits.
fn modernize(schema: &mut Map<String, Value>) {
    // Without `$id` and its kin every reference is a pointer from the root, which is all that providers follow.
    let dropped = ["$schema", "$id", "$dynamicRef", "$recursiveRef"];
    schema.retain(|key, value| {
        !dropped.contains(&key.as_str()) && (!value.is_null() || key == "default" || key == "const")
    });
    fold_required(schema);
    rename_types(schema);
    if schema.shift_remove("nullable") == Some(true.into()) {
        allow_null(schema);
    }
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(exclusive).is_some_and(Value::is_boolean)
            && schema.shift_remove(exclusive) == Some(true.into())
            && let Some(limit) = schema.shift_remove(bound)
        {
            schema.insert(exclusive.into(), limit);
        }
    }
    if schema.get("items").is_some_and(Value::is_array) {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            schema.shift_remove(old).and_then(|value| schema.insert(new.into(), value));
        }
    }
    children_mut(schema).filter(|child| child.is_string()).for_each(|child| *child = json!({"type": child.take()}));
}

/// Moves `required: true` from each property to its object's list.
fn fold_required(schema: &mut Map<String, Value>) {
    let mut names = match schema.get("required") {
        Some(Value::Array(names)) => names.clone(),
        Some(flag) if written::flag(flag).is_some() => Vec::new(),
        Some(name @ Value::String(_)) => vec![name.clone()],
        Some(_) => return,
        None => Vec::new(),
    };
    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if property.is_null() {
            *property = json!({});
        } else if written::flag(&property["required"]) == Some(true) {
            names.push(name.as_str().into());
        }
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    if names.is_empty() && !schema.get("required").is_some_and(Value::is_array) {
        schema.shift_remove("required");
    } else {
        schema.insert("required".into(), names.into());
    }
}

fn rename_types(schema: &mut Map<String, Value>) {
    let names = match schema.get_mut("type") {
        Some(Value::Array(names)) => names.as_mut_slice(),
        Some(name) => std::slice::from_mut(name),
        None => return,
    };
    for name in names {
        let lower = if name.is_null() { Some("null".into()) } else { name.as_str().map(str::to_ascii_lowercase) };
        let Some(lower) = lower else { continue };
        *name = match lower.as_str() {
            "str" | "text" => "string",
            "int" | "long" => "integer",
            "float" | "double" => "number",
            "bool" => "boolean",
            "dict" | "map" => "object",
            "list" | "tuple" => "array",
            other => other,
        }
        .into();
    }
    if schema["type"] == "any" {
        schema.shift_remove("type");
    }
}

fn allow_null(schema: &mut Map<String, Value>) {
    if schema.is_empty() {
        schema.insert("type".into(), "null".into());
    } else if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_string() && **kind != "null") {
        *kind = json!([kind.take(), "null"]);
    }
}

/// Loosens what is meaningless in someone else's schema, since one such keyword fails a whole request to a model.
pub(crate) fn loosen(schema: &mut Value) {
    let dangling: HashSet<_> =
        references(schema).into_iter().filter(|name| resolve(schema, name).is_none()).map(str::to_owned).collect();
    let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
    edit(schema, &mut |keywords| {
        keywords.retain(|keyword, value| match keyword.as_str() {
            "$ref" => value.as_str().is_some_and(|name| !dangling.contains(name)),
            "type" => is_type(value) || value.as_array().is_some_and(|names| names.iter().all(is_type)),
            "enum" | "examples" | "required" => value.is_array(),
            "description" | "title" | "format" | "pattern" => value.is_string(),
            "properties" => value.is_object(),
            limit if LIMITS.contains(&limit) => {
                if let Some(number) = value.as_str().and_then(|text| text.parse().ok()) {
                    *value = Value::Number(number);
                }
                value.is_number()
            }
            _ => true,
        });
    });
}
