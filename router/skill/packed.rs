//! JSON that is kept as text, since most skills of a large catalog are never sent or called.

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::invalid;
use crate::error::Result;

/// JSON is parsed to 127 levels. This leaves room for the requests and answers that a schema travels in.
const MAX_DEPTH: usize = 100;

/// A `T` as compact JSON, which takes a fraction of the memory that its tree does. It is read and written as a `T` is.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Packed<T> {
    json: Box<RawValue>,
    #[serde(skip)]
    shape: PhantomData<T>,
}

impl<T: DeserializeOwned + Default> Packed<T> {
    /// Parses the text. What was parsed before, or [`fits`], always parses.
    pub fn unpack(&self) -> T {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }
}

impl<T: Serialize> From<T> for Packed<T> {
    fn from(value: T) -> Self {
        Self { json: to_raw_value(&value).unwrap_or_default(), shape: PhantomData }
    }
}

/// The order of an object's keys makes no difference.
impl<T: DeserializeOwned + Default + PartialEq> PartialEq for Packed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.json.get() == other.json.get() || self.unpack() == other.unpack()
    }
}

impl<T> fmt::Debug for Packed<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.json.get())
    }
}

/// Refuses a field that is nested too deeply to be read back.
pub(super) fn fits(field: &str, value: &Value) -> Result<()> {
    if depth(value) > MAX_DEPTH { Err(invalid(field, format!("is nested more than {MAX_DEPTH} deep"))) } else { Ok(()) }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::skill::manifest;

    #[test]
    fn the_order_of_keys_is_kept_and_makes_no_difference() {
        let [one, other] = [json!({"b": 1, "a": 2}), json!({"a": 2, "b": 1})].map(Packed::from);
        assert_eq!(one, other);
        assert_ne!(one, json!({"a": 1, "b": 2}).into());
        assert_eq!(one.unpack().to_string(), r#"{"b":1,"a":2}"#);
    }

    #[test]
    fn a_schema_that_is_too_deep_is_refused() {
        let read = |levels| {
            let parameters =
                json!({"type": "object", "default": (1..levels).fold(json!(1), |inner, _| json!([inner]))});
            manifest::from_value(json!({"name": "a", "description": "b", "parameters": parameters}))
        };
        assert_eq!(depth(&read(MAX_DEPTH).unwrap().0.parameters.unpack()), MAX_DEPTH);
        assert_eq!(read(MAX_DEPTH + 1).unwrap_err().details["field"], "parameters");
    }
}
