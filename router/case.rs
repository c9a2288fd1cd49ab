//! A labelled request: what `eval` scores, what `--examples` teaches, and what a regression set is made of.

use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::document;
use crate::error::{Code, Result};
use crate::providers;

const KEYS: [&str; 7] = ["id", "query", "history", "expect", "reject", "called", "flow"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Case {
    #[serde(default, deserialize_with = "id")]
    pub id: String,
    /// The user's latest message.
    pub query: String,
    /// The earlier turns, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Value>,
    /// The skills that the request needs, all of them. Empty when nothing fits.
    #[serde(deserialize_with = "names")]
    pub expect: Vec<String>,
    /// Skills that must not be picked.
    #[serde(default, deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
    pub reject: Vec<String>,
    /// What the agent really called. Empty when it called nothing, and absent when that is not known.
    #[serde(default, deserialize_with = "known_names", skip_serializing_if = "Option::is_none")]
    pub called: Option<Vec<String>>,
    /// The flow whose rules apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flow: Option<String>,
}

impl Case {
    /// Reads a JSON Lines file. A bad line fails it, since a figure from the rest would mislead.
    pub fn read(file: &Path) -> Result<Vec<Self>> {
        Self::parse(&document::read_text(file)?).map_err(|error| error.in_file(file))
    }

    /// A case with no `id` gets its line's number.
    pub fn parse(text: &str) -> Result<Vec<Self>> {
        if document::without_bom(text).trim_start().starts_with('[') {
            let message = "this is a JSON list: write one case a line, as `jq -c '.[]'` does";
            return Err(Code::InvalidRequest.error(message));
        }
        let case = |(line, fields): (usize, Result<_>)| {
            let case = Self::from_fields(fields?).map_err(|error| error.with("line", line))?;
            Ok(if case.id.is_empty() { Self { id: line.to_string(), ..case } } else { case })
        };
        document::lines(text).map(case).collect()
    }

    /// Keys of a team's own are passed over, unless they look like a slip for one of ours.
    fn from_fields(mut fields: Map<String, Value>) -> Result<Self> {
        fields.retain(|_, value| !value.is_null());
        for key in fields.keys().filter(|key| !KEYS.contains(&key.as_str())) {
            let lacking = || KEYS.into_iter().filter(|ours| !fields.contains_key(*ours));
            let inflected = || lacking().find(|ours| key.strip_suffix("ed") == Some(ours));
            if let Some(ours) = document::nearest(key, lacking()).or_else(inflected) {
                return Err(Code::InvalidRequest.error(format!("unknown key `{key}`; did you mean `{ours}`?")));
            }
        }
        let case: Self = document::from_value(fields.into())?;
        case.validate().map(|()| case)
    }

    pub fn validate(&self) -> Result<()> {
        if self.query.trim().is_empty() {
            return Err(Code::InvalidRequest.error("`query` is blank"));
        }
        if let Some(name) = self.expect.iter().find(|name| self.rejects(name)) {
            return Err(Code::InvalidRequest.error(format!("`{name}` is in both `expect` and `reject`")));
        }
        if !self.history.is_empty() {
            providers::conversation(&self.history)
                .map_err(|error| Code::InvalidRequest.error(error.message.replacen("messages[", "history[", 1)))?;
        }
        Ok(())
    }

    /// The history, and then the query.
    pub fn messages(&self) -> Vec<Value> {
        self.history.iter().cloned().chain([json!({"role": "user", "content": self.query})]).collect()
    }

    pub fn conversation(&self) -> Result<skillroute_index::Request> {
        providers::conversation(&self.messages())
    }

    pub fn expects(&self, skill: &str) -> bool {
        self.expect.iter().any(|name| name == skill)
    }

    pub fn rejects(&self, skill: &str) -> bool {
        self.reject.iter().any(|name| name == skill)
    }

    /// Whether picking this skill would be a false call.
    pub fn forbids(&self, skill: &str) -> bool {
        self.expect.is_empty() || self.rejects(skill)
    }

    /// Every skill that it mentions.
    pub fn skills(&self) -> impl Iterator<Item = &String> {
        self.expect.iter().chain(&self.reject).chain(self.called.iter().flatten())
    }
}

/// Cases as the text that [`Case::parse`] reads.
pub fn to_lines(cases: &[Case]) -> String {
    cases.iter().map(|case| format!("{}\n", json!(case))).collect()
}

fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Value::deserialize(deserializer).map(|id| id.as_str().map_or_else(|| id.to_string(), Into::into))
}

/// A list of skills, each once, or one skill's name alone.
fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of skill names")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    let given = match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    };
    let mut seen = std::collections::HashSet::new();
    Ok(given
        .iter()
        .map(|name| name.trim())
        .filter(|name| !name.is_empty() && seen.insert(*name))
        .map(Into::into)
        .collect())
}

fn known_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    names(deserializer).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_reads_as_a_clean_one() {
        let clean = "{\"id\": \"7\", \"query\": \"退款\", \"expect\": [\"refund\"]}\n\n{\"id\": \"3\", \"query\": \"hi\", \"expect\": []}";
        let saved = "\u{feff}{\"id\": 7, \"query\": \"退款\", \"expect\": \" refund\", \"reject\": null, \"note\": 1}\r\n \r\n{\"query\": \"hi\", \"expect\": []}\r\n";
        let cases = Case::parse(clean).unwrap();
        assert_eq!(cases.len(), 2);
        assert_eq!(Case::parse(saved).unwrap(), cases);
        assert_eq!(Case::parse(&to_lines(&cases)).unwrap(), cases);
    }

    #[test]
    fn a_bad_case_is_refused_with_its_line_and_cause() {
        for (line, cause) in [
            (r#"{"query": "a"}"#, "missing field `expect`"),
            (r#"{"query": "a", "expect": [], "rejected": ["b"]}"#, "did you mean `reject`?"),
            (r#"{"query": " ", "expect": []}"#, "`query` is blank"),
            (r#"{"query": "a", "expect": [1]}"#, "a list of skill names"),
            (r#"{"query": "a", "expect": ["b"], "reject": ["b"]}"#, "in both"),
            (r#"{"query": "a", "expect": [], "history": ["b"]}"#, "`history[0]`"),
        ] {
            let error = Case::parse(&format!("\n{line}")).unwrap_err();
            assert!(error.message.contains(cause) && error.details["line"] == 2, "{error:?}");
        }
    }
}
