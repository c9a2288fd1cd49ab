//! The searchable text of a JSON Schema.

use serde_json::Value;

use super::{head, name_as_words};

/// The largest schemas in public catalogs yield under half of this.
const LONGEST_TEXT: usize = 8192;
const DEEPEST_SCHEMA: usize = 16;

/// The names, descriptions and enum values of a schema's parameters, a line for each parameter.
pub fn parameter_text(schema: &Value) -> String {
    let mut text = String::new();
    walk(schema, 0, &mut text);
    text
}

fn walk(schema: &Value, depth: usize, text: &mut String) {
    if depth > DEEPEST_SCHEMA {
        return;
    }
    let choices = schema["enum"].as_array().into_iter().flatten();
    for phrase in [&schema["description"], &schema["const"]].into_iter().chain(choices).filter_map(Value::as_str) {
        append(text, " ", phrase);
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        append(text, "\n", &name_as_words(head(name, LONGEST_TEXT)));
        walk(property, depth + 1, text);
    }
    let lists = ["anyOf", "oneOf", "allOf", "prefixItems"].into_iter().filter_map(|key| schema[key].as_array());
    let maps = ["$defs", "definitions"].into_iter().filter_map(|key| schema[key].as_object());
    let singles = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
    for nested in lists.flatten().chain(maps.flat_map(|map| map.values())).chain(singles) {
        walk(nested, depth + 1, text);
    }
}

fn append(text: &mut String, separator: &str, phrase: &str) {
    if let Some(room) = LONGEST_TEXT.checked_sub(text.len()) {
        text.extend([separator, head(phrase, room)]);
    }
}
