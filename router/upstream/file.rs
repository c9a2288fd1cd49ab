//! The servers file, as Claude Desktop, Claude Code, Cursor, VS Code, Windsurf and Gemini CLI write it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Listed, Variables};
use crate::document;
use crate::error::{Code, Error, Result};
use crate::settings::Settings;

/// Where clients keep their servers, as JSON pointers. The last is VS Code's settings.json.
const SECTIONS: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];

/// A client's whole file.
#[derive(Clone, PartialEq)]
pub struct ServersFile {
    pub path: PathBuf,
    pub document: Value,
    section: &'static str,
}

/// The servers of `settings.servers` that are switched on. Only a file that cannot be read at all is an error.
pub fn listed(settings: &Settings) -> Result<Vec<Listed>> {
    let Some(path) = &settings.servers else { return Ok(Vec::new()) };
    let file = ServersFile::read(path)?;
    let variables = Variables::new(path, |name| std::env::var(name).ok());
    let mut listed: Vec<Listed> = Vec::new();
    for (name, entry) in file.servers().filter(|(_, entry)| !is_disabled(entry) && !is_skillroute(entry)) {
        let mut server = Listed::read(name, entry, &variables);
        if listed.iter().any(|other| other.name == server.name) {
            let message = format!("two servers' tools would be named `{}__…`: rename `{name}`", server.name);
            return Err(Code::InvalidSettings.error(message).in_file(path));
        }
        server.denied.extend(settings.deny_tools.iter().cloned());
        listed.push(server);
    }
    Ok(listed)
}

impl ServersFile {
    pub fn read(path: &Path) -> Result<Self> {
        let refusal = |error: Error| error.in_file(path).coded(Code::InvalidSettings);
        let document: Value = document::parse(&document::read_text(path)?).map_err(refusal)?;
        let servers = |section: &str| document.pointer(section).and_then(Value::as_object);
        let mut present: Vec<_> = SECTIONS.into_iter().filter(|section| servers(section).is_some()).collect();
        if present.len() > 1 {
            present.retain(|section| servers(section).is_some_and(|servers| !servers.is_empty()));
        }
        let problem = match present[..] {
            [section] => return Ok(Self { path: path.into(), document, section }),
            [] => "there is no `mcpServers` or `servers` object, with each server under its name",
            _ => "both `mcpServers` and `servers` list servers: keep one",
        };
        Err(refusal(Code::InvalidSettings.error(problem)))
    }

    /// A file that is yet to be written.
    pub fn empty(path: PathBuf) -> Self {
        Self { path, document: serde_json::json!({"mcpServers": {}}), section: SECTIONS[0] }
    }

    /// Each server's name and entry, in the file's order.
    pub fn servers(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.document.pointer(self.section).and_then(Value::as_object).into_iter().flatten()
    }

    /// Sets a server's entry, or with `None` removes it.
    pub fn set(&mut self, name: &str, entry: Option<Value>) {
        if let Some(Value::Object(servers)) = self.document.pointer_mut(self.section) {
            match entry {
                Some(entry) => servers.insert(name.into(), entry),
                None => servers.shift_remove(name),
            };
        }
    }
}

pub fn is_disabled(entry: &Value) -> bool {
    entry["disabled"] == true || entry["enabled"] == false
}

/// Whether an entry would launch this program. One behind a wrapper is stopped by [`super::refuse_nesting`].
pub fn is_skillroute(entry: &Value) -> bool {
    let Some(command) = entry["command"].as_str().map(Path::new) else { return false };
    let is_this = |own: PathBuf| command.canonicalize().is_ok_and(|command| command == own);
    command.file_name().is_some_and(|name| name == "skillroute") || std::env::current_exe().is_ok_and(is_this)
}
