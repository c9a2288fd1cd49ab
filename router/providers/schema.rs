//! A skill's schema as each provider accepts it. Calls are still validated against the original.

use serde_json::{Map, Value, json};

use super::{Format, argument_name};
use crate::document::one_or_all;
use crate::skill::schema::{self, edit, holds_schemas, reach};

/// Keywords that OpenAI or Anthropic refuse at the root.
const NOT_AT_ROOT: [&str; 10] = ["$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"];
/// Keywords without schemas in them that bear on which arguments are accepted.
#[rustfmt::skip]
const CONSTRAINTS: [&str; 23] = [
    "$ref", "type", "enum", "const", "required", "dependentRequired", "default", "format", "pattern", "multipleOf",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems",
    "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties",
];

pub(super) fn for_provider(parameters: &Value, format: Format) -> Value {
    if format == Format::Mcp {
        return parameters.clone();
    }
    let mut schema = with_plain_root(parameters);
    edit(&mut schema, &mut |keywords| {
        // OpenAI and Gemini refuse an array that does not say what it holds.
        if keywords.get("type").is_some_and(|kinds| one_or_all(kinds).contains(&"array".into())) {
            keywords.entry("items").or_insert_with(|| json!({}));
        }
        if format == Format::Gemini {
            split_union(keywords);
        }
    });
    if format == Format::Anthropic {
        rename_arguments(&mut schema);
    }
    schema
}

/// Anthropic refuses a whole request over one argument name that is not plain ASCII.
fn rename_arguments(schema: &mut Value) {
    let Some(properties) = schema["properties"].as_object_mut() else { return };
    let renamed = |(name, mut inner): (String, Value)| {
        let sent = argument_name(&name);
        if let Some(keywords) = inner.as_object_mut().filter(|_| sent != name) {
            keywords.insert("title".into(), name.into());
        }
        (sent, inner)
    };
    *properties = std::mem::take(properties).into_iter().map(renamed).collect();
    for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
        *name = name.as_str().map(argument_name).into();
    }
}

/// Drops everything that only explains. A keyword that a reference leads through stays, whatever its name.
pub(super) fn strip_prose(schema: &mut Value) {
    let referred: Vec<_> =
        schema::references(schema).iter().filter_map(|it| it.split('/').nth(1)).map(str::to_owned).collect();
    let matters = |key: &String| holds_schemas(key) || CONSTRAINTS.contains(&key.as_str()) || referred.contains(key);
    edit(schema, &mut |keywords| keywords.retain(|key, _| matters(key)));
}

/// One object with the properties of every branch. It accepts all that the original does, and perhaps more.
fn with_plain_root(root: &Value) -> Value {
    let mut plain = root.as_object().cloned().unwrap_or_default();
    plain.entry("properties").or_insert_with(|| json!({}));
    if !NOT_AT_ROOT.iter().any(|keyword| plain.contains_key(*keyword)) {
        return plain.into();
    }
    plain.retain(|keyword, _| !NOT_AT_ROOT.contains(&keyword.as_str()) && keyword != "unevaluatedProperties");
    plain.insert("properties".into(), merged_properties(root).into());
    let required = always_required(root);
    if !required.is_empty() {
        plain.insert("required".into(), required.into());
    }
    let mut plain = Value::Object(plain);
    mend_references(&mut plain, root);
    plain
}

fn merged_properties(root: &Value) -> Map<String, Value> {
    let mut forms = Map::new();
    let branches = reach(root, &[root], &["allOf", "anyOf", "oneOf"]);
    for (name, property) in branches.iter().filter_map(|branch| branch["properties"].as_object()).flatten() {
        // The root's own word on a property holds in every branch.
        let property = root["properties"].get(name).unwrap_or(property);
        if let Value::Array(known) = forms.entry(name).or_insert_with(|| json!([]))
            && !known.contains(property)
        {
            known.push(property.clone());
        }
    }
    let merge = |mut forms: Value| if forms.get(1).is_some() { json!({"anyOf": forms}) } else { forms[0].take() };
    forms.into_iter().map(|(name, forms)| (name, merge(forms))).collect()
}

/// What the root requires itself, and what every branch of a choice does.
fn always_required(root: &Value) -> Vec<&str> {
    let certain = |schema| reach(root, &[schema], &["allOf"]);
    let required = |schema| certain(schema).into_iter().flat_map(schema::required).collect::<Vec<_>>();
    let mut names = required(root);
    let choices = certain(root).into_iter().flat_map(|part| [&part["anyOf"], &part["oneOf"]]);
    for choice in choices.filter_map(Value::as_array) {
        let shared = choice.iter().map(required).reduce(|mut shared, next| {
            shared.retain(|name| next.contains(name));
            shared
        });
        names.extend(shared.into_iter().flatten());
    }
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(*name));
    names
}

/// A reference into a branch that is gone gets its target back, under `$defs`.
fn mend_references(plain: &mut Value, root: &Value) {
    let redirect = |keywords: &mut Map<String, Value>| {
        if let Some(Value::String(reference)) = keywords.get_mut("$ref")
            && reference.split('/').nth(1).is_some_and(|first| NOT_AT_ROOT.contains(&first))
        {
            reference.insert_str(1, "/$defs/root");
            return true;
        }
        false
    };
    let mut needed = false;
    edit(plain, &mut |keywords| needed |= redirect(keywords));
    if needed {
        let mut moved: Value = NOT_AT_ROOT.iter().filter_map(|key| Some((*key, root.get(key)?.clone()))).collect();
        edit(&mut moved, &mut |keywords| _ = redirect(keywords));
        if !plain["$defs"].is_object() {
            plain["$defs"] = json!({});
        }
        plain["$defs"]["root"] = moved;
    }
}

/// Gemini's clients take `anyOf` where they refuse a list of types.
fn split_union(keywords: &mut Map<String, Value>) {
    let Some(kinds) = keywords.get("type").and_then(Value::as_array).cloned() else { return };
    keywords.shift_remove("type");
    if keywords.contains_key("anyOf") {
        return;
    }
    let branch = |kind: Value| match kind == "array" && !keywords.contains_key("prefixItems") {
        true => json!({"type": kind, "items": keywords.shift_remove("items")}),
        false => json!({"type": kind}),
    };
    let branches: Vec<_> = kinds.into_iter().map(branch).collect();
    keywords.insert("anyOf".into(), branches.into());
}
