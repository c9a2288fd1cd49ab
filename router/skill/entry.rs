//! A manifest's `entry` or `entrypoint`, and the files that it needs.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::call::text;
use super::manifest::section;
use super::written::Text;
use super::{Entry, Skill, invalid};
use crate::document;
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Deserialize)]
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

impl Written {
    /// The stated type, or else the one that its other keys imply.
    fn kind(&self) -> Kind {
        match self {
            Self { kind: Some(kind), .. } => *kind,
            Self { endpoint: Some(_), .. } => Kind::Http,
            Self { image: Some(_), .. } => Kind::Container,
            _ => Kind::Local,
        }
    }

    /// The keys that it has and its type does not read. Form 1 writes a `module` beside any handler, so that is none.
    fn idle_keys(&self) -> impl Iterator<Item = &str> {
        let kind = self.kind();
        let keys = [
            ("endpoint", self.endpoint.is_some(), matches!(kind, Kind::Http | Kind::Webhook)),
            ("method", self.method.is_some(), kind == Kind::Http),
            ("headers", self.headers.is_some(), kind == Kind::Http),
            ("command", self.command.is_some(), kind == Kind::Local),
            ("image", self.image.is_some(), kind == Kind::Container),
        ];
        keys.into_iter().filter(|(_, is_given, is_read)| *is_given && !is_read).map(|(key, ..)| key)
    }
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
    let kind = written.kind();
    warnings.extend(written.idle_keys().map(|idle| format!("`{key}.{idle}` has no effect on this type of entry")));
    let missing = |field: &str| invalid(&format!("{key}.{field}"), "is required for this type of entry");
    let python = written.module.map(|module| Entry::Python {
        module: module.trim_start_matches("./").trim_end_matches(".py").replace('/', "."),
        function: written.function.unwrap_or_else(|| "run".into()),
    });
    Ok(Some(match kind {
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
    match command {
        Value::String(line) => document::shell_words(&line, r"|&;<>\").map_err(|cause| invalid(field, cause)),
        list => Ok(section::<Vec<Value>>(field, list)?.iter().map(text).collect()),
    }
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
