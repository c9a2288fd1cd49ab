//! The registry's format step: whether a skill that parsed also makes sense.

use reqwest::header::HeaderName;

use super::{Entry, Skill, call, compile, invalid};
use crate::error::Result;

/// MCP's limit for a tool's name.
const MAX_NAME_CHARS: usize = 128;
/// The longest description in the public catalogs that were tried has 3,377 characters.
const MAX_DESCRIPTION_CHARS: usize = 32_000;
/// Each example is embedded, so their number bounds the work of one registration.
const MAX_EXAMPLES: usize = 1_000;
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;
const METHODS: [&str; 8] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE"];

impl Skill {
    /// Refuses a skill that could not be stored, offered or called. The error names the `field`.
    pub fn validate(&self) -> Result<()> {
        self.validate_name()?;
        self.validate_content()
    }

    pub(crate) fn validate_name(&self) -> Result<()> {
        require(is_name(&self.name), "name", || {
            let rule =
                format!("up to {MAX_NAME_CHARS} letters, digits, `_`, `-` and `.`, starting with none of the last two");
            format!("use {rule}, such as `invoice_lookup`")
        })
    }

    /// All of [`Self::validate`] but the name, which matters only to the registry.
    pub(crate) fn validate_content(&self) -> Result<()> {
        require(!self.description.trim().is_empty(), "description", || "is required".into())?;
        let short = self.description.chars().count() <= MAX_DESCRIPTION_CHARS;
        require(short, "description", || format!("is over {MAX_DESCRIPTION_CHARS} characters"))?;
        for (field, list) in [("examples", &self.examples), ("not_for", &self.not_for)] {
            require(list.len() <= MAX_EXAMPLES, field, || format!("has over {MAX_EXAMPLES} items"))?;
        }
        require(self.cost.is_finite() && self.cost >= 0.0, "cost", || "must be 0 or more".into())?;
        let timely = self.timeout.is_none_or(|seconds| seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS);
        require(timely, "timeout", || format!("is in seconds, above 0 and at most {MAX_TIMEOUT_SECONDS}"))?;
        require(self.fallback.as_ref() != Some(&self.name), "fallback", || "names the skill itself".into())?;
        for variable in &self.permissions.env_vars {
            require(is_identifier(variable), "permissions.env_vars", || {
                format!("`{variable}` is not a variable's name")
            })?;
        }
        for path in &self.permissions.filesystem {
            let plain = path.starts_with('/') && !path.split(['/', ':']).any(|step| step == "..");
            require(plain, "permissions.filesystem", || format!("`{path}` must be an absolute path without `..`"))?;
        }
        self.validate_entry()?;
        compile::compile(&self.parameters.unpack()).map(drop)
    }

    pub(crate) fn validate_entry(&self) -> Result<()> {
        let Some(entry) = &self.entry else { return Ok(()) };
        let url = |field, url| call::web_url(url).map(drop).map_err(|cause| invalid(field, cause));
        let method = |method: &str| {
            require(METHODS.contains(&method), "entry.method", || format!("expected one of {}", METHODS.join(", ")))
        };
        match entry {
            Entry::Http { endpoint, method: verb, headers } => {
                url("entry.endpoint", endpoint)?;
                method(verb)?;
                headers.iter().try_for_each(|(name, value)| {
                    let field = format!("entry.headers.{name}");
                    require(is_header(name), &field, || "is not a header that a skill may set".into())?;
                    require(!value.contains(char::is_control), &field, || "has a control character".into())
                })
            }
            Entry::Webhook { url: address } => url("entry.url", address),
            Entry::Operation(operation) => {
                method(&operation.method)?;
                operation.validate()
            }
            Entry::Python { module, function } => {
                let importable = module.split('.').all(|part| is_identifier(&part.replace('-', "_")));
                require(importable, "entry.module", || format!("`{module}` is not a module in the skill's folder"))?;
                require(is_identifier(function), "entry.function", || format!("`{function}` is not a function's name"))
            }
            Entry::Command { command } => {
                require(command.first().is_some_and(|program| !program.is_empty()), "entry.command", || {
                    "is empty".into()
                })
            }
            Entry::Container { image } => {
                let plain = image.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c));
                require(plain, "entry.image", || format!("`{image}` is not an image reference"))
            }
            Entry::Instructions | Entry::Upstream { .. } => Ok(()),
        }
    }
}

fn require(holds: bool, field: &str, cause: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(field, cause())) }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || "_-.".contains(c)
}

pub(super) fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.chars().count())
        && !name.starts_with(['-', '.'])
        && name.chars().all(is_name_char)
}

/// The valid name nearest to a title or a path: its words, joined. Empty if it has none.
pub(crate) fn to_name(text: &str, joint: char) -> String {
    let words: Vec<_> = text.split(|c| !is_name_char(c)).filter(|word| !word.is_empty()).collect();
    words.join(&joint.to_string()).trim_start_matches(['-', '.']).chars().take(MAX_NAME_CHARS).collect()
}

fn is_identifier(word: &str) -> bool {
    word.starts_with(|c: char| !c.is_numeric()) && word.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// A header that neither redirects a request nor frames it.
pub(crate) fn is_header(name: &str) -> bool {
    let reserved = ["host", "content-length", "transfer-encoding", "connection", "upgrade"];
    HeaderName::try_from(name).is_ok_and(|name| !reserved.contains(&name.as_str()))
}
