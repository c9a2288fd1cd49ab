//! One server's entry in the servers file: how to reach it, and which of its tools to use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::Variables;
use crate::document;
use crate::error::{Code, Context, Result};
use crate::settings::Pattern;
use crate::skill::call::{text, web_url};
use crate::skill::validate::to_name;

/// A server that the operator listed.
pub struct Listed {
    /// What its tools' names start with.
    pub name: String,
    /// How to reach it, or why it cannot be.
    pub launch: Result<Launch>,
    /// If there are any, only these tools are used.
    allowed: Vec<String>,
    pub(super) denied: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Launch {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String>, cwd: Option<PathBuf> },
    Http { url: Url, headers: HeaderMap },
}

/// One server as it is written. Each client has keys of its own besides, which are passed over.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object with `command` or `url`")]
struct Written {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    args: Option<Vec<Value>>,
    env: Option<Map<String, Value>>,
    env_file: Option<String>,
    cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: Option<Map<String, Value>>,
    #[serde(alias = "auth", alias = "authProviderType")]
    oauth: Value,
    headers_helper: Value,
    include_tools: Option<Vec<String>>,
    #[serde(alias = "disabledTools")]
    exclude_tools: Option<Vec<String>>,
}

impl Listed {
    pub fn read(name: &str, entry: &Value, variables: &Variables) -> Self {
        let name = Some(to_name(name, '_')).filter(|plain| !plain.is_empty()).unwrap_or_else(|| name.into());
        let read = document::from_value(entry.clone()).and_then(|written: Written| {
            let denied = written.exclude_tools.iter().flatten().map(|pattern| Pattern::try_from(pattern.clone()));
            let denied = denied.collect::<Result<_, _>>().context(Code::InvalidSettings, "a denied tool")?;
            Ok((written.launch(variables)?, written.include_tools.unwrap_or_default(), denied))
        });
        match read {
            Ok((launch, allowed, denied)) => Self { name, launch: Ok(launch), allowed, denied },
            Err(error) => Self { name, launch: Err(error), allowed: Vec::new(), denied: Vec::new() },
        }
    }

    /// The name in the catalog of one of its tools.
    pub fn qualify(&self, tool: &str) -> String {
        format!("{}__{tool}", self.name)
    }

    pub(super) fn permits(&self, tool: &str) -> bool {
        let name = self.qualify(tool);
        (self.allowed.is_empty() || self.allowed.iter().any(|allowed| allowed == tool))
            && !self.denied.iter().any(|pattern| pattern.matches(&name) || pattern.matches(tool))
    }

    /// What tells it from another server of its name. Variables and headers are left out, since keys get replaced.
    pub(super) fn origin(&self) -> String {
        let place = match &self.launch {
            Ok(Launch::Stdio { command, args, cwd, .. }) => {
                // `python server.py` is another server in another folder.
                let found = |word: &String| std::path::absolute(cwd.clone().unwrap_or_default().join(word)).ok();
                let files = [command].into_iter().chain(args).filter_map(found).filter(|it| it.is_file());
                let files: Vec<_> = files.map(|file| file.display().to_string()).collect();
                json!([self.name, command, args, cwd, files])
            }
            Ok(Launch::Http { url, .. }) => json!([self.name, url]),
            Err(_) => json!([self.name]),
        };
        blake3::hash(place.to_string().as_bytes()).to_hex()[..16].into()
    }
}

impl Written {
    fn launch(&self, variables: &Variables) -> Result<Launch> {
        let filled = |value: &'_ Option<String>| value.clone().filter(|text| !text.trim().is_empty());
        let signs_in = !self.oauth.is_null() && self.oauth != false && self.oauth["enabled"] != false;
        let problem = match (filled(&self.command), filled(&self.url)) {
            _ if signs_in => "it signs in with OAuth, which only the client can do",
            _ if !self.headers_helper.is_null() => "its headers come from `headersHelper`, which only the client runs",
            _ if self.kind.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case("sse")) => {
                "it uses the old HTTP+SSE transport, and skillroute speaks stdio and Streamable HTTP"
            }
            (Some(command), None) => return self.stdio(&command, variables),
            (None, Some(url)) => return self.http(&url, variables),
            (Some(_), Some(_)) => "it has both `command` and `url`: keep one",
            (None, None) => "it has neither `command` nor `url`",
        };
        Err(Code::InvalidSettings.error(problem))
    }

    fn stdio(&self, command: &str, variables: &Variables) -> Result<Launch> {
        let mut env = self.env_file.as_ref().map(|file| variables.read_env_file(file)).transpose()?.unwrap_or_default();
        for (name, value) in self.env.iter().flatten().filter(|(_, value)| !value.is_null()) {
            env.insert(name.clone(), variables.expand(&text(value))?);
        }
        let args = self.args.iter().flatten().map(|arg| variables.expand_argument(&text(arg), &env));
        let (mut command, mut args) = (variables.expand(command.trim())?, args.collect::<Result<Vec<_>>>()?);
        // Cursor takes a whole command line here.
        if args.is_empty() && !Path::new(&command).exists() {
            let mut words =
                document::shell_words(&command, "").context(Code::InvalidSettings, "`command`")?.into_iter();
            (command, args) = (words.next().unwrap_or_default(), words.collect());
        }
        let cwd = self.cwd.as_ref().filter(|cwd| !cwd.is_empty()).map(|cwd| variables.expand(cwd)).transpose()?;
        Ok(Launch::Stdio { command, args, env, cwd: cwd.map(Into::into) })
    }

    fn http(&self, url: &str, variables: &Variables) -> Result<Launch> {
        let url = web_url(variables.expand(url)?.trim()).context(Code::InvalidSettings, "`url`")?;
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers.iter().flatten().filter(|(_, value)| !value.is_null()) {
            let field = format!("`headers.{name}`");
            let value = HeaderValue::try_from(variables.expand(&text(value))?.trim());
            let mut value = value.context(Code::InvalidSettings, &field)?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).context(Code::InvalidSettings, field)?, value);
        }
        Ok(Launch::Http { url, headers })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(entry: Value) -> Listed {
        let variables = Variables::new(Path::new("/code/.vscode/mcp.json"), |name| (name == "KEY").then(|| "k".into()));
        Listed::read("My server", &entry, &variables)
    }

    fn words(entry: Value) -> Vec<String> {
        let Launch::Stdio { command, args, env, .. } = read(entry).launch.unwrap() else { panic!("not stdio") };
        [command].into_iter().chain(args).chain(env.into_values()).collect()
    }

    #[test]
    fn each_clients_variables_are_filled_in() {
        let args = json!(["${KEY}", "${env:KEY}", "${NONE:-d}", "${workspaceFolder}${/}src", 8080]);
        assert_eq!(words(json!({"command": "s", "args": args})), ["s", "k", "k", "d", "/code/src", "8080"]);
        assert_eq!(words(json!({"command": "s", "env": {"A": "${KEY}", "B": true, "C": null}})), ["s", "k", "true"]);
    }

    #[test]
    fn an_argument_keeps_the_variables_that_the_server_fills_in_itself() {
        let entry = json!({"command": "sh", "args": ["${KEY} ${LOCAL} ${1#x}"], "env": {"KEY": "own"}});
        assert_eq!(words(entry), ["sh", "${KEY} ${LOCAL} ${1#x}", "own"]);
    }

    #[test]
    fn a_whole_command_line_is_split() {
        assert_eq!(words(json!({"command": "npx -y some-server"})), ["npx", "-y", "some-server"]);
        assert_eq!(words(json!({"command": "files '/My Notes' ?a&b"})), ["files", "/My Notes", "?a&b"]);
    }

    #[test]
    fn what_cannot_be_used_says_why() {
        for (entry, why) in [
            (json!({"url": "https://a.test", "oauth": {}}), "OAuth"),
            (json!({"url": "https://a.test", "type": "sse"}), "HTTP+SSE"),
            (json!({"url": "https://a.test", "headers": {"A": "${NONE}"}}), "`NONE` is not set"),
            (json!({"command": "s", "args": ["${input:key}"]}), "only the client"),
            (json!({"command": "s", "args": "-y"}), "`args`"),
            (json!({"comand": "s"}), "neither"),
        ] {
            let error = read(entry).launch.unwrap_err();
            assert!(error.message.contains(why), "{error}");
        }
    }

    #[test]
    fn a_clients_own_tool_lists_hold() {
        let server = read(json!({"command": "s", "includeTools": ["a", "b"], "excludeTools": ["b"]}));
        assert_eq!(["a", "b", "c"].map(|tool| server.permits(tool)), [true, false, false]);
        assert_eq!(server.qualify("a"), "My_server__a");
    }
}
