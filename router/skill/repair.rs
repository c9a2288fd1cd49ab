//! Repairs to a model's arguments that lose nothing: `"23"` becomes 23, and `"2.7"` never becomes 2.

use serde_json::{Map, Number, Value};

use super::schema;

pub(super) const ANY_BRANCH: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// A double holds every decimal of up to 15 digits exactly.
const EXACT_DIGITS: usize = 15;
/// A schema may be recursive, and wrapping a value in a list or filling in a default adds a level.
const MAX_DEPTH: usize = 32;
const MAX_DEFAULT_BYTES: usize = 1 << 20;

pub(super) struct Repair<'a> {
    root: &'a Value,
    /// Where a default was filled in: the object's JSON Pointer, and the key.
    pub defaults: Vec<(String, String)>,
    default_bytes: usize,
}

impl<'a> Repair<'a> {
    pub fn apply(root: &'a Value, arguments: &mut Value) -> Self {
        let mut repair = Self { root, defaults: Vec::new(), default_bytes: 0 };
        repair.value(arguments, &[root], "", 0);
        repair
    }

    /// A value is changed only if no branch of its schemas takes its type as it is.
    fn value(&mut self, value: &mut Value, schemas: &[&'a Value], pointer: &str, depth: usize) {
        if schemas.is_empty() || depth > MAX_DEPTH {
            return;
        }
        let branches = schema::reach(self.root, schemas, &ANY_BRANCH);
        let kinds = kinds(&branches);
        if !kinds.is_empty()
            && !kinds.iter().any(|kind| has_kind(value, kind))
            && let Some(converted) = convert(value, &kinds)
        {
            *value = converted;
        }
        match value {
            Value::String(text) => match_case(text, &branches),
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let inner = |branch: &&'a Value| branch["prefixItems"].get(index).or_else(|| branch.get("items"));
                    let inner: Vec<_> = branches.iter().filter_map(inner).collect();
                    self.value(item, &inner, &format!("{pointer}/{index}"), depth + 1);
                }
            }
            Value::Object(fields) => {
                self.drop_nulls(fields, &branches);
                if let [only] = schemas {
                    self.fill_defaults(fields, only, pointer);
                }
                for (key, field) in fields {
                    self.value(field, &property(&branches, key), &child(pointer, key), depth + 1);
                }
            }
            _ => {}
        }
    }

    /// Models write `null` for an argument that they mean to leave out.
    fn drop_nulls(&self, fields: &mut Map<String, Value>, branches: &[&'a Value]) {
        fields.retain(|key, value| {
            !value.is_null() || {
                let kinds = kinds(&schema::reach(self.root, &property(branches, key), &ANY_BRANCH));
                kinds.is_empty() || kinds.contains(&"null")
            }
        });
    }

    /// Defaults inside `anyOf` or `oneOf` are left out: they would choose a branch for the caller.
    fn fill_defaults(&mut self, fields: &mut Map<String, Value>, object: &'a Value, pointer: &str) {
        let certain = schema::reach(self.root, &[object], &["allOf"]);
        for (key, property) in certain.iter().filter_map(|part| part["properties"].as_object()).flatten() {
            if !fields.contains_key(key)
                && self.default_bytes < MAX_DEFAULT_BYTES
                && let Some(default) =
                    schema::reach(self.root, &[property], &["allOf"]).iter().find_map(|part| part.get("default"))
            {
                self.default_bytes += pointer.len() + key.len() + default.to_string().len();
                fields.insert(key.clone(), default.clone());
                self.defaults.push((pointer.to_owned(), key.clone()));
            }
        }
    }
}

/// The JSON Pointer of an object's key.
pub(super) fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn property<'a>(branches: &[&'a Value], key: &str) -> Vec<&'a Value> {
    let others =
        |branch: &'a Value| branch.get("additionalProperties").filter(|_| branch.get("patternProperties").is_none());
    branches.iter().filter_map(|branch| branch["properties"].get(key).or_else(|| others(branch))).collect()
}

fn choices(branch: &Value) -> impl Iterator<Item = &Value> {
    branch["enum"].as_array().into_iter().flatten().chain(branch.get("const"))
}

/// The types that the branches name, or imply by their choices.
pub(super) fn kinds<'a>(branches: &[&'a Value]) -> Vec<&'a str> {
    let mut kinds = Vec::new();
    for kind in branches.iter().flat_map(|branch| schema::types(branch).chain(choices(branch).map(kind_of))) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds
}

fn kind_of(value: &Value) -> &str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn has_kind(value: &Value, kind: &str) -> bool {
    kind_of(value) == kind || (kind == "number" && value.is_number())
}

fn convert(value: &Value, kinds: &[&str]) -> Option<Value> {
    let narrowest_first = ["integer", "number", "boolean", "object", "string", "array"];
    narrowest_first.into_iter().filter(|kind| kinds.contains(kind)).find_map(|kind| match (kind, value) {
        ("integer", Value::Number(number)) => whole(number),
        ("integer", Value::String(text)) => whole(&number(text)?),
        ("number", Value::String(text)) => number(text).map(Value::Number),
        ("boolean", Value::String(text)) => text.trim().to_ascii_lowercase().parse().ok().map(Value::Bool),
        ("object", Value::String(text)) => serde_json::from_str(text).ok().map(Value::Object),
        // A long number was rounded when it was parsed, so its digits are no longer the caller's.
        ("string", Value::Number(given)) => number(&given.to_string()).map(|exact| exact.to_string().into()),
        ("array", Value::String(text)) if text.trim_start().starts_with('[') => {
            serde_json::from_str(text).ok().map(Value::Array)
        }
        ("array", Value::String(text)) if !text.trim_start().starts_with('{') => {
            Some(text.split([',', '，']).map(str::trim).filter(|item| !item.is_empty()).collect())
        }
        ("array", one) if !one.is_null() => Some(Value::Array(vec![one.clone()])),
        _ => None,
    })
}

/// The number that the text spells in JSON's way, if it can be held exactly. `007` is a code, not a number.
fn number(text: &str) -> Option<Number> {
    let number: Number = text.trim().parse().ok()?;
    let mantissa = text.split(['e', 'E']).next()?;
    let digits = mantissa.trim_matches(|c| !matches!(c, '1'..='9')).bytes().filter(u8::is_ascii_digit).count();
    let exact = digits <= EXACT_DIGITS && (digits == 0 || number.as_f64().is_some_and(f64::is_normal));
    (!number.is_f64() || exact).then_some(number)
}

fn whole(number: &Number) -> Option<Value> {
    if !number.is_f64() {
        return Some(number.clone().into());
    }
    number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15).map(|float| (float as i64).into())
}

/// `"BUY"` becomes `"buy"` where only listed strings will do and just one of them differs by case alone.
fn match_case(text: &mut String, branches: &[&Value]) {
    let takes_any = |branch| schema::types(branch).any(|kind| kind == "string") && choices(branch).next().is_none();
    if branches.iter().copied().any(takes_any) {
        return;
    }
    let listed = branches.iter().flat_map(|branch| choices(branch)).filter_map(Value::as_str);
    if let [only] = listed.filter(|choice| choice.eq_ignore_ascii_case(text)).collect::<Vec<_>>()[..] {
        only.clone_into(text);
    }
}
