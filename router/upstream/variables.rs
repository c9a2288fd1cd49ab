//! The `${...}` that clients fill in when they read a servers file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::document;
use crate::error::{Code, Result};

/// `${NAME}`, `${NAME:-default}`, `${source:name}` and `${/}`.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?:(?<source>env|input|config|command):)?(?<name>[A-Za-z_][\w.-]*|/)(?::-(?<default>[^}]*))?\}")
        .expect("a valid pattern")
});

pub struct Variables {
    /// The project that the file belongs to, if it lies in one's `.vscode` or `.cursor`.
    workspace: Option<PathBuf>,
    folder: PathBuf,
    environment: fn(&str) -> Option<String>,
}

impl Variables {
    pub fn new(file: &Path, environment: fn(&str) -> Option<String>) -> Self {
        let folder = std::path::absolute(file).unwrap_or_else(|_| file.into()).with_file_name("");
        let is_editors = folder.ends_with(".vscode") || folder.ends_with(".cursor");
        let workspace = folder.parent().filter(|project| is_editors && Some(*project) != dirs::home_dir().as_deref());
        Self { workspace: workspace.map(Into::into), folder, environment }
    }

    /// The environment variables that a text reads: each one's name, and how the text spells it.
    pub fn read_by<'a>(&self, text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let named = VARIABLE.captures_iter(text).filter(|found| self.of_client(found).is_none());
        named.filter_map(|found| Some((found.name("name")?.as_str(), found.get(0)?.as_str())))
    }

    pub(super) fn expand(&self, text: &str) -> Result<String> {
        replace(text, |found| self.value(found))
    }

    /// A plain `${NAME}` that is the server's `own`, or is not set, is left for the server or its shell to fill in.
    pub(super) fn expand_argument(&self, text: &str, own: &BTreeMap<String, String>) -> Result<String> {
        replace(text, |found| {
            let plain = found.name("source").is_none() && self.of_client(found).is_none();
            match self.value(found) {
                value if plain && (value.is_err() || own.contains_key(&found["name"])) => Ok(found[0].into()),
                value => value,
            }
        })
    }

    /// The `NAME=value` lines of an `envFile`.
    pub(super) fn read_env_file(&self, file: &str) -> Result<BTreeMap<String, String>> {
        let text = document::read_text(&self.workspace.as_ref().unwrap_or(&self.folder).join(self.expand(file)?))?;
        let lines = document::without_bom(&text).lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let pairs = lines.filter_map(|line| line.trim_start_matches("export ").split_once('='));
        Ok(pairs.map(|(name, value)| (name.trim().into(), unquoted(value.trim()).into())).collect())
    }

    fn value(&self, found: &Captures) -> Result<String> {
        if let Some(value) = self.of_client(found) {
            return value.ok_or_else(|| Code::InvalidSettings.error(format!("only the client knows `{}`", &found[0])));
        }
        let (name, default) = (&found["name"], found.name("default").map(|default| default.as_str().to_owned()));
        let value = (self.environment)(name).filter(|value| !value.is_empty() || default.is_none());
        value.or(default).ok_or_else(|| Code::InvalidSettings.error(format!("the variable `{name}` is not set")))
    }

    /// For a variable that is the client's and not the environment's: its value, if that can be known here.
    fn of_client(&self, found: &Captures) -> Option<Option<String>> {
        let shown = |path: &Path| path.display().to_string();
        Some(match (found.name("source").map(|source| source.as_str()), &found["name"]) {
            (None, "userHome") => dirs::home_dir().as_deref().map(shown),
            (None, "workspaceFolder") => self.workspace.as_deref().map(shown),
            (None, "workspaceFolderBasename") => {
                self.workspace.as_deref().and_then(Path::file_name).map(|name| shown(name.as_ref()))
            }
            (None, "pathSeparator" | "/") => Some("/".into()),
            (None | Some("env"), _) => return None,
            (Some(_), _) => None,
        })
    }
}

fn replace(text: &str, value: impl Fn(&Captures) -> Result<String>) -> Result<String> {
    let (mut expanded, mut done) = (String::new(), 0);
    for found in VARIABLE.captures_iter(text) {
        let place = found.get_match().range();
        expanded.extend([&text[done..place.start], &value(&found)?]);
        done = place.end;
    }
    Ok(expanded + &text[done..])
}

fn unquoted(value: &str) -> &str {
    let quoted = ['"', '\''].into_iter().find_map(|quote| Some(value.strip_prefix(quote)?.rsplit_once(quote)?.0));
    quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end())
}
