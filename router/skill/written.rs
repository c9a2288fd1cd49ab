//! Values as people write them in YAML: a number where text is meant, one item where a list is, `yes` for true.

use std::str::FromStr;

use serde::Deserialize;
use serde_json::Value;

/// Trimmed text. `12306` is a fine name or tag, though YAML reads it as a number.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Text(pub String);

impl TryFrom<Value> for Text {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text.trim().to_owned())),
            Value::Number(number) => Ok(Self(number.to_string())),
            Value::Object(_) => Err("expected text, and found a mapping; put quotes around text that has a colon"),
            _ => Err("expected text"),
        }
    }
}

/// A list of texts, or a single one. Blank items are left out.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Texts(pub Vec<String>);

impl TryFrom<Value> for Texts {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let items = if let Value::Array(items) = value { items } else { vec![value] };
        let texts =
            items.into_iter().filter(|item| !item.is_null()).map(|item| Text::try_from(item).map(|text| text.0));
        texts.filter(|text| text.as_deref() != Ok("")).collect::<Result<_, _>>().map(Self)
    }
}

impl Texts {
    /// For names, which hold no comma: `a, b` is two of them.
    pub fn names(self) -> impl Iterator<Item = String> {
        let split = |text: String| text.split([',', '，', '、']).map(|name| name.trim().to_owned()).collect::<Vec<_>>();
        self.0.into_iter().flat_map(split).filter(|name| !name.is_empty())
    }
}

/// A number, in quotes or not.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value", bound = "T: FromStr")]
pub(super) struct Numeric<T>(pub T);

impl<T: FromStr> TryFrom<Value> for Numeric<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let Text(text) = Text::try_from(value).map_err(|_| "expected a number")?;
        let kind = if text.parse::<f64>().is_ok() { "a whole number" } else { "a number with no unit" };
        text.trim_end_matches(".0").parse().map(Self).map_err(|_| format!("expected {kind}, and found `{text}`"))
    }
}

/// True or false, in any of YAML's spellings.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Flag(pub bool);

impl TryFrom<Value> for Flag {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        flag(&value).map(Self).ok_or("expected true or false")
    }
}

pub(super) fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| match value.as_str()?.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    })
}

/// A version, where `v2` and `2.0` both mean `2.0.0`.
pub(super) fn version(text: &str) -> Option<semver::Version> {
    let text = text.trim().trim_start_matches(['v', 'V']);
    ["", ".0", ".0.0"].iter().find_map(|rest| format!("{text}{rest}").parse().ok())
}

/// Reads a list of texts, or a single one, where there may be neither.
pub(crate) fn one_or_more<'de, D: serde::Deserializer<'de>>(written: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Option::<Texts>::deserialize(written)?.map(|texts| texts.0))
}
