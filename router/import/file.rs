//! One file: which format it has, and the skills in it.

use std::path::Path;

use serde_json::Value;

use super::tool::{self, GEMINI_GROUP, SCHEMA_KEYS};
use super::{Found, Import, Problem, Severity, openapi, walk};
use crate::document::{self, Outline};
use crate::error::{Code, Error, Result};
use crate::skill::{Skill, manifest, markdown};

/// Where documents keep their list of tools. `result.tools` is a captured answer to MCP's `tools/list`.
const LISTS: [&[&str]; 7] =
    [&[], &["tools"], &["result", "tools"], &["functions"], &["skills"], &[GEMINI_GROUP[0]], &[GEMINI_GROUP[1]]];
/// Keys that a manifest has and no provider's tool does.
#[rustfmt::skip]
const MANIFEST_ONLY: [&str; 13] = [
    "schema_version", "entry", "entrypoint", "version", "permissions", "dependencies", "maintainer", "author",
    "priority", "cost", "timeout", "idempotent", "fallback",
];

/// Reads the skills of one file, with its problems. Names are not checked against other files.
///
/// `named` says that the user gave this very file, so it is an error if it holds no skill. A file met in a folder is
/// passed over if it is plainly something else.
pub fn read_file(path: &Path, named: bool) -> Import {
    let name = walk::lower_name(path);
    let expected = named || name.starts_with("skill.") || name.starts_with("tools.");
    let mut reader = Reader { path, expected, import: Import::default() };
    match document::read_text(path) {
        _ if walk::is_archive_name(&name) => {
            let message = "this is an archive: unpack it, or publish it with `skillroute skills apply`";
            reader.refuse(None, None, &Code::InvalidSkill.error(message));
        }
        Ok(text) if name.ends_with(".md") => {
            reader.add(1, None, markdown::parse(&text, reader.folder_name().as_deref()))
        }
        Ok(text) if is_json_lines(&name, &text) => reader.json_lines(&text),
        Ok(text) => reader.document(&text),
        Err(error) => reader.refuse(None, None, &error),
    }
    if named && reader.import == Import::default() {
        reader.report(Severity::Warning, None, None, "it lists no skills".into());
    }
    reader.import
}

/// By content where that is plain, since people save either form under either name.
fn is_json_lines(name: &str, text: &str) -> bool {
    let mut lines = document::without_bom(text).lines().map(str::trim).filter(|line| document::is_content(line));
    let (Some(first), Some(second)) = (lines.next(), lines.next()) else { return false };
    let by_name = (name.ends_with(".jsonl") || name.ends_with(".ndjson")) && !first.starts_with('[') && first != "{";
    by_name || first.starts_with('{') && first.ends_with('}') && second.starts_with('{')
}

/// Whether a value met by chance is meant as a skill, even a faulty one: most of its keys are a manifest's.
pub(super) fn resembles_manifest(value: &Value) -> bool {
    let Some(fields) = value.as_object() else { return false };
    let known: Vec<_> = fields.keys().filter_map(|key| document::nearest(key, manifest::KEYS)).collect();
    let has = |keys: &[&str]| keys.iter().any(|key| known.contains(key));
    let ours = has(&["schema_version", "entry", "entrypoint", "parameters"]) || has(&["name"]) && has(&["description"]);
    has(&["name", "description"]) && (ours || 2 * known.len() > fields.len())
}

/// Whether it has a mark of a provider's shape that no manifest has.
fn is_provider_tool(value: &Value) -> bool {
    let has = |key: &&str| value.get(key).is_some();
    let typed = value["type"] == "function" || value["function"].is_object();
    let mut marks = SCHEMA_KEYS.iter().filter(|key| **key != "parameters").chain(&GEMINI_GROUP);
    !["schema_version", "entry", "entrypoint"].iter().any(has) && (typed || marks.any(has))
}

/// In a list met by chance a name and a description are not enough, since any table of products has them.
fn resembles_tool(item: &Value) -> bool {
    is_provider_tool(item)
        || item.get("name").is_some() && ["parameters", "entry", "entrypoint"].iter().any(|key| item.get(key).is_some())
}

struct Reader<'a> {
    path: &'a Path,
    /// The file is meant to hold skills, whatever it looks like.
    expected: bool,
    import: Import,
}

impl Reader<'_> {
    fn json_lines(&mut self, text: &str) {
        let mut lines = document::lines::<Value>(text).filter_map(|(_, item)| item.ok()).peekable();
        // A few lines tell, and a large file of cases or logs need not be parsed to its end.
        if !self.expected && lines.peek().is_some() && !lines.take(20).any(|item| resembles_tool(&item)) {
            return;
        }
        for (line, item) in document::lines::<Value>(text) {
            match item {
                Ok(item) => tool::tools(&[item]).for_each(|item| self.item(line, item)),
                Err(error) => self.refuse(Some(line), None, &error),
            }
        }
    }

    fn document(&mut self, text: &str) {
        let value: Value = match document::parse(text) {
            Ok(value) => value,
            Err(error) => {
                let ours = self.expected || ["name", "description", "openapi"].iter().any(|key| text.contains(key));
                let severity = if ours { Severity::Error } else { Severity::Warning };
                return self.report(severity, error.line(), None, error.message);
            }
        };
        let at = |path: &[&str]| path.iter().try_fold(&value, |value, key| value.get(key))?.as_array();
        let list = LISTS.iter().find_map(|path| Some((*path, at(path)?)));
        if value.get("openapi").is_some_and(|version| !version.is_object()) || value.get("swagger").is_some() {
            self.openapi(&value, text);
        } else if let Some((path, items)) = list {
            let described = |item: &Value| !path.is_empty() && item.get("name").and(item.get("description")).is_some();
            if items.iter().any(|item| resembles_tool(item) || described(item))
                || self.expected && value.get("name").is_none()
            {
                self.list(items, path, &Outline::of(text));
            } else if self.expected || resembles_manifest(&value) {
                self.manifest(value, text);
            }
        } else if is_provider_tool(&value) {
            self.item(1, &value);
        } else if resembles_manifest(&value) {
            self.manifest(value, text);
        } else if self.expected {
            let message = match value.get("mcpServers") {
                Some(_) => "this lists MCP servers, not skills; give it to --servers",
                None => {
                    "this is not a manifest (with `name` and `description`), a list of tools or an OpenAPI document"
                }
            };
            self.refuse(None, None, &Code::InvalidSkill.error(message));
        }
    }

    fn manifest(&mut self, value: Value, text: &str) {
        let name = value["name"].as_str().map(str::to_owned);
        let read = manifest::check_size(text).and_then(|()| manifest::from_document(value, text));
        let checked = read.and_then(|read| checked(read).map_err(|error| document::locate(error, text)));
        self.add(1, name.as_deref(), checked);
    }

    fn list(&mut self, items: &[Value], path: &[&str], outline: &Outline) {
        for (index, item) in items.iter().enumerate() {
            let index = index.to_string();
            let path = [path, &[&index]].concat();
            match GEMINI_GROUP.iter().find_map(|key| Some((key, item[key].as_array()?))) {
                Some((key, declarations)) => self.list(declarations, &[&path[..], &[key]].concat(), outline),
                None => self.item(outline.line(path).unwrap_or(1), item),
            }
        }
    }

    fn item(&mut self, line: usize, item: &Value) {
        let name = item["name"].as_str().or(item["function"]["name"].as_str()).filter(|name| !name.is_empty());
        if !is_provider_tool(item) && MANIFEST_ONLY.iter().any(|key| item.get(key).is_some()) {
            return self.add(line, name, manifest::from_value(item.clone()).and_then(checked));
        }
        match tool::tool(item).transpose() {
            Some(read) => self.add(line, name, read.map(|skill| (skill, Vec::new()))),
            None => {
                let message = "this tool is not a function, so it is left out";
                self.report(Severity::Warning, Some(line), name, message.into());
            }
        }
    }

    fn openapi(&mut self, document: &Value, text: &str) {
        let outline = Outline::of(text);
        match openapi::read(document) {
            Ok(operations) => {
                for openapi::Imported { path, method, skill } in operations {
                    let label = format!("{} {path}", method.to_uppercase());
                    self.add(outline.line(["paths", path, method]).unwrap_or(1), Some(&label), skill);
                }
            }
            Err(error) => self.refuse(None, None, &document::locate(error, text)),
        }
    }

    fn add(&mut self, line: usize, name: Option<&str>, read: Result<(Skill, Vec<String>)>) {
        let (skill, mut warnings) = match read {
            Ok(read) => read,
            Err(error) => return self.refuse(Some(line), name, &error),
        };
        let folder = self.folder();
        if let Some(file) = skill.missing_entry_file(|file| folder.join(file).is_file()) {
            warnings.push(format!("its entry's file {file} is missing, so it is routed and cannot be run"));
        }
        let found =
            Found { folder: skill.needs_files().then(|| folder.to_owned()), skill, file: self.path.to_owned(), line };
        self.import.problems.extend(warnings.into_iter().map(|message| found.problem(Severity::Warning, message)));
        self.import.skills.push(found);
    }

    fn refuse(&mut self, line: Option<usize>, name: Option<&str>, error: &Error) {
        self.report(Severity::Error, error.line().or(line), name, error.message.clone());
    }

    fn report(&mut self, severity: Severity, line: Option<usize>, skill: Option<&str>, message: String) {
        let (file, skill) = (self.path.to_owned(), skill.map(str::to_owned));
        self.import.problems.push(Problem { file, line, skill, severity, message });
    }

    fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn folder_name(&self) -> Option<String> {
        Some(self.folder().canonicalize().ok()?.file_name()?.to_str()?.to_owned())
    }
}

/// A local skill is held to the registry's format, except that a name which the registry would refuse only warns.
fn checked((skill, mut warnings): (Skill, Vec<String>)) -> Result<(Skill, Vec<String>)> {
    skill.validate_content()?;
    warnings.extend(skill.validate_name().err().map(|error| format!("the registry would refuse its {error}")));
    Ok((skill, warnings))
}
