//! A manifest's `entry` or `entrypoint`, and the files that it needs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::manifest::section;
use super::written::Text;
use super::{Entry, Skill, invalid};
use crate::error::Result;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[serde(alias = "python", alias = "command")]
    Local,
    Http,
    Webhook,
    Container,
    Instructions,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping such as {type: local, module: main}")]
struct Written {
    #[serde(rename = "type", alias = "handler")]
    kind: Option<Kind>,
    #[serde(alias = "url")]
    endpoint: Option<String>,
    method: Option<String>,
    headers: Option<BTreeMap<String, Text>>,
    module: Option<String>,
    function: Option<String>,
    command: Option<Value>,
    image: Option<String>,
}

pub(super) fn read(
    entry: Option<Value>,
    entrypoint: Option<Value>,
    warnings: &mut Vec<String>,
) -> Result<Option<Entry>> {
    let (key, value) = match (entry, entrypoint) {
        (Some(_), Some(_)) => return Err(invalid("entrypoint", "a manifest has `entry` or `entrypoint`, not both")),
        (Some(value), None) => ("entry", value),
        (None, Some(value)) => ("entrypoint", value),
        (None, None) => return Ok(None),
    };
    if value["type"] == "operation" {
        return section(key, value).map(Some);
    }
    let written: Written = section(key, value)?;
    let missing = |field: &str| invalid(&format!("{key}.{field}"), "is required for this type of entry");
    let implied = written.endpoint.as_ref().map(|_| Kind::Http).or(written.image.as_ref().map(|_| Kind::Container));
    let python = written.module.map(|module| Entry::Python {
        module: module.trim_start_matches("./").trim_end_matches(".py").replace('/', "."),
        function: written.function.unwrap_or_else(|| "run".into()),
    });
    Ok(Some(match written.kind.or(implied).unwrap_or(Kind::Local) {
        Kind::Http => Entry::Http {
            endpoint: written.endpoint.ok_or_else(|| missing("endpoint"))?,
            method: written.method.map_or_else(|| "POST".into(), |method| method.to_ascii_uppercase()),
            headers: written.headers.into_iter().flatten().map(|(name, value)| (name, value.0)).collect(),
        },
        Kind::Webhook => match written.endpoint {
            Some(url) => Entry::Webhook { url },
            None => {
                let outcome = if python.is_some() { "its module is run instead" } else { "the caller must run it" };
                warnings.push(format!("the webhook has no `url`, so {outcome}"));
                return Ok(python);
            }
        },
        Kind::Local => match (python, written.command) {
            (Some(_), Some(_)) => return Err(invalid(key, "has both `module` and `command`; keep one")),
            (Some(python), None) => python,
            (None, Some(command)) => Entry::Command { command: words(&format!("{key}.command"), command)? },
            (None, None) => return Err(invalid(&format!("{key}.module"), "a local entry needs `module` or `command`")),
        },
        Kind::Container => Entry::Container { image: written.image.ok_or_else(|| missing("image"))? },
        Kind::Instructions => Entry::Instructions,
    }))
}

/// A command's words: a list as it is, or a line split at the spaces outside quotes. No shell is involved.
fn words(field: &str, command: Value) -> Result<Vec<String>> {
    let Value::String(line) = command else {
        let word = |word: Value| word.as_str().map_or_else(|| word.to_string(), str::to_owned);
        return Ok(section::<Vec<Value>>(field, command)?.into_iter().map(word).collect());
    };
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for c in line.chars() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None, '"' | '\'') => (quote, word) = (Some(c), word.or(Some(String::new()))),
            (None, '|' | '&' | ';' | '<' | '>' | '\\') => {
                return Err(invalid(
                    field,
                    format!("no shell reads `{c}` here; write a list such as [sh, -c, \"...\"]"),
                ));
            }
            (None, _) if c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    if quote.is_some() {
        return Err(invalid(field, "has a quote that is not closed"));
    }
    words.extend(word);
    Ok(words)
}

impl Skill {
    /// Whether calling it uses the files of its folder.
    pub fn needs_files(&self) -> bool {
        matches!(self.entry, Some(Entry::Python { .. } | Entry::Command { .. } | Entry::Instructions))
    }

    /// The file that the entry names and its folder lacks. `exists` is asked about paths relative to that folder.
    pub fn missing_entry_file(&self, exists: impl Fn(&str) -> bool) -> Option<String> {
        match self.entry.as_ref()? {
            Entry::Python { module, .. } => {
                let path = module.replace('.', "/");
                let file = format!("{path}.py");
                (!exists(&file) && !exists(&format!("{path}/__init__.py"))).then_some(file)
            }
            Entry::Command { command } => {
                let program = command.first().filter(|program| program.contains('/'));
                let script = command.get(1).filter(|word| is_script(word));
                let own = program.into_iter().chain(script).filter(|path| !path.starts_with('/'));
                own.map(|path| path.trim_start_matches("./")).find(|path| !exists(path)).map(str::to_owned)
            }
            _ => None,
        }
    }
}

fn is_script(word: &str) -> bool {
    let extension = word.rsplit_once('.').map(|(_, extension)| extension);
    !word.starts_with('-') && matches!(extension, Some("py" | "sh" | "js" | "mjs" | "cjs" | "ts" | "rb" | "pl" | "php"))
}
