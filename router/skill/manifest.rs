//! Both manifest forms, which differ in how they name the entry. A skill's own JSON form is a manifest too.

use std::collections::BTreeMap;

use semver::VersionReq;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::written::{self, Flag, Numeric, Text, Texts};
use super::{Permissions, Skill, entry, invalid, markdown, schema};
use crate::document;
use crate::error::{Code, Error, Result};

/// The largest published SKILL.md that was tried has 32 KB.
pub const MAX_BYTES: usize = 1 << 20;
const NEWEST_FORM: u64 = 2;

/// Every key that a manifest may have at its top.
#[rustfmt::skip]
pub(crate) const KEYS: [&str; 24] = [
    "schema_version", "name", "version", "title", "description", "body", "examples", "not_for", "distinct_from",
    "entry", "entrypoint", "parameters", "mcp", "permissions", "dependencies", "tags", "maintainer", "author",
    "priority", "cost", "timeout", "idempotent", "read_only", "fallback",
];

/// Reads a manifest of either form, or a SKILL.md text, into a skill and its warnings.
///
/// It checks shapes only; [`Skill::validate`] checks meaning. An error has `step`, and `field` and `line` where known.
pub fn parse(text: &str) -> Result<(Skill, Vec<String>)> {
    check_size(text)?;
    let text = match markdown::split(text) {
        Some((front, "")) => front,
        Some((_, body)) if !KEYS.iter().any(|key| body.strip_prefix(key).is_some_and(|rest| rest.starts_with(':'))) => {
            return markdown::parse(text, None);
        }
        _ => text,
    };
    from_document(document::parse(text).map_err(at_format_step)?, text)
}

pub(crate) fn check_size(text: &str) -> Result<()> {
    if text.len() <= MAX_BYTES {
        return Ok(());
    }
    let message = format!("a manifest or SKILL.md may have {} MiB at most; move data to other files", MAX_BYTES >> 20);
    Err(Code::TooLarge.error(message).with("step", "format"))
}

/// Reads a manifest that was parsed from `text`.
pub(crate) fn from_document(mut value: Value, text: &str) -> Result<(Skill, Vec<String>)> {
    if let Value::Object(fields) = &mut value {
        keep_as_written(fields, text);
    }
    from_value(value).map_err(|error| document::locate(error, text))
}

/// YAML reads `version: 1.10` as the number 1.1, and ends `description: Posts to #general` before the channel.
pub(super) fn keep_as_written(fields: &mut Map<String, Value>, text: &str) {
    #[derive(Deserialize)]
    struct Written {
        version: String,
    }
    if let Some(version) = fields.get_mut("version").filter(|version| version.is_f64())
        && let Ok(written) = document::yaml::<Written>(text)
    {
        *version = written.version.into();
    }
    if let Some(Value::String(description)) = fields.get_mut("description")
        && let Some(line) = text.lines().find_map(|line| line.strip_prefix("description:")).map(str::trim)
        && let Some(cut) = line.strip_prefix(description.as_str()).and_then(|rest| rest.strip_prefix(" #"))
        && cut.starts_with(char::is_alphanumeric)
    {
        line.clone_into(description);
    }
}

/// Reads a manifest that is already a value.
pub fn from_value(value: Value) -> Result<(Skill, Vec<String>)> {
    let Value::Object(mut fields) = value else {
        let message = "a manifest is a mapping with at least `name` and `description`";
        return Err(Code::InvalidSkill.error(message).with("step", "format"));
    };
    fields.retain(|_, value| !value.is_null());
    check_form(&fields)?;
    let mut warnings = unknown_keys(&fields)?;
    let entry = entry::read(fields.remove("entry"), fields.remove("entrypoint"), &mut warnings)?;
    let parameters = schema::normalize(fields.remove("parameters").unwrap_or_default())?.into();
    let permissions = permissions(fields.remove("permissions"), &mut warnings)?;
    let dependencies = dependencies(fields.remove("dependencies").unwrap_or_default())?;
    let plain: Plain = document::from_value(fields.into()).map_err(at_format_step)?;
    Ok((Skill { entry, parameters, permissions, dependencies, ..plain.into_skill()? }, warnings))
}

/// Gives the value of one top-level key its type.
pub(super) fn section<T: DeserializeOwned>(key: &str, value: Value) -> Result<T> {
    let whole = Value::Object(Map::from_iter([(key.to_owned(), value)]));
    let mut sections: BTreeMap<String, T> = document::from_value(whole).map_err(at_format_step)?;
    sections.remove(key).ok_or_else(|| invalid(key, "is missing"))
}

pub(super) fn at_format_step(error: Error) -> Error {
    error.coded(Code::InvalidSkill).with("step", "format")
}

fn check_form(fields: &Map<String, Value>) -> Result<()> {
    let Some(stated) = fields.get("schema_version") else { return Ok(()) };
    let refuse = |cause: String| Err(invalid("schema_version", cause).with("step", "schema_version"));
    match Text::try_from(stated.clone()).ok().and_then(|text| written::version(&text.0)).map(|form| form.major) {
        Some(NEWEST_FORM) if fields.contains_key("entrypoint") => {
            Err(invalid("entrypoint", "belongs to schema_version 1; in version 2 write `entry`"))
        }
        Some(1..=NEWEST_FORM) => Ok(()),
        Some(0) | None => refuse(format!("expected 1 or {NEWEST_FORM}, and found {stated}")),
        Some(newer) => {
            refuse(format!("{newer} is newer than this release reads (1 to {NEWEST_FORM}); upgrade skillroute"))
        }
    }
}

/// A slip for a known key is an error, since its value was meant to count. Any other key is only a warning.
fn unknown_keys(fields: &Map<String, Value>) -> Result<Vec<String>> {
    let unknown =
        fields.keys().filter(|key| !KEYS.contains(&key.as_str()) && !key.starts_with("x-") && *key != "$schema");
    let report = |key: &String| {
        let other_name = ["inputSchema", "input_schema", "params", "arguments"].contains(&key.as_str());
        match document::nearest(key, KEYS).or(other_name.then_some("parameters")) {
            Some(right) => Err(invalid(key, format!("unknown key; did you mean `{right}`?"))),
            None => Ok(format!("the key `{key}` is not known and has no effect; start your own keys with `x-`")),
        }
    };
    unknown.map(report).collect()
}

/// The keys whose values need no more than a type.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Plain {
    name: Text,
    version: Option<Text>,
    title: Option<Text>,
    description: Text,
    body: String,
    examples: Texts,
    not_for: Texts,
    distinct_from: BTreeMap<String, Text>,
    mcp: Map<String, Value>,
    tags: Texts,
    maintainer: Option<Text>,
    author: Option<Text>,
    priority: Numeric<i32>,
    cost: Option<Numeric<f64>>,
    timeout: Option<Numeric<f64>>,
    idempotent: Flag,
    read_only: Flag,
    fallback: Option<Text>,
}

impl Plain {
    fn into_skill(self) -> Result<Skill> {
        for (field, text) in [("name", &self.name), ("description", &self.description)] {
            if text.0.is_empty() {
                return Err(invalid(field, "is required"));
            }
        }
        let defaults = Skill::default();
        let version = match self.version {
            Some(Text(text)) => written::version(&text)
                .ok_or_else(|| invalid("version", format!("`{text}` is not a version such as 1.2.0")))?,
            None => defaults.version,
        };
        Ok(Skill {
            name: self.name.0,
            version,
            title: self.title.map(|text| text.0),
            description: self.description.0,
            body: self.body,
            examples: self.examples.0,
            not_for: self.not_for.0,
            distinct_from: self.distinct_from.into_iter().map(|(name, text)| (name, text.0)).collect(),
            mcp: self.mcp.into(),
            tags: self.tags.names().collect(),
            maintainer: self.maintainer.or(self.author).map(|text| text.0),
            priority: self.priority.0,
            cost: self.cost.map_or(defaults.cost, |cost| cost.0),
            timeout: self.timeout.map(|seconds| seconds.0),
            idempotent: self.idempotent.0,
            read_only: self.read_only.0,
            fallback: self.fallback.map(|text| text.0),
            ..defaults
        })
    }
}

fn permissions(value: Option<Value>, warnings: &mut Vec<String>) -> Result<Permissions> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields, expecting = "a mapping such as {scope: \"invoice:read\", network: true}")]
    struct Requested {
        #[serde(alias = "scope")]
        scopes: Texts,
        #[serde(alias = "allow_network")]
        network: Flag,
        #[serde(alias = "allow_filesystem")]
        filesystem: Value,
        env_vars: Texts,
    }
    let Some(value) = value else { return Ok(Permissions::default()) };
    let requested: Requested = section("permissions", value)?;
    let paths = match written::flag(&requested.filesystem) {
        Some(true) => {
            let mend = "list what it needs, as in [/srv/rates, \"/srv/out:rw\"]";
            warnings.push(format!("`filesystem: true` names no path, so the skill gets only its own folders; {mend}"));
            Texts::default()
        }
        Some(false) => Texts::default(),
        None => Texts::try_from(requested.filesystem)
            .map_err(|_| invalid("permissions.filesystem", "expected false or a list of paths"))?,
    };
    Ok(Permissions {
        scopes: requested.scopes.names().collect(),
        network: requested.network.0,
        filesystem: paths.0.into_iter().collect(),
        env_vars: requested.env_vars.names().collect(),
    })
}

/// Takes `{skills: ["name@range"]}`, the list alone, or a mapping from name to range.
fn dependencies(value: Value) -> Result<BTreeMap<String, VersionReq>> {
    let pairs: Vec<(String, String)> = match value {
        Value::Object(mut fields) if fields.contains_key("skills") => {
            let skills = fields.remove("skills").unwrap_or_default();
            return match fields.keys().next() {
                Some(key) => {
                    Err(invalid(&format!("dependencies.{key}"), "unknown key; packages go in requirements.txt"))
                }
                None => dependencies(skills),
            };
        }
        Value::Object(fields) => {
            if let Some((key, _)) = fields.iter().find(|(_, range)| range.is_array()) {
                return Err(invalid(&format!("dependencies.{key}"), "unknown key; did you mean `skills`?"));
            }
            let ranges: BTreeMap<String, Text> = section("dependencies", fields.into())?;
            ranges.into_iter().map(|(name, range)| (name, range.0)).collect()
        }
        list => {
            let split = |item: &String| {
                let (name, range) = item.split_once('@').unwrap_or((item, "*"));
                (name.trim().to_owned(), range.to_owned())
            };
            section::<Texts>("dependencies", list)?.0.iter().map(split).collect()
        }
    };
    let parsed = pairs.into_iter().map(|(name, range)| match range.parse() {
        Ok(range) => Ok((name, range)),
        Err(cause) => {
            Err(invalid("dependencies", format!("`{range}` of `{name}` is not a range such as ^1.2: {cause}")))
        }
    });
    parsed.collect()
}
