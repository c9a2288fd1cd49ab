//! The config file, and the one resolved `Settings` that flags and the file become.

pub mod invoke;
mod pattern;
pub mod rules;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use skillroute_index::{DEFAULT_MODEL, EngineOptions};

use self::invoke::{HookSettings, MAX_RETRIES, RemoteExecutor};
pub use self::pattern::Pattern;
use self::rules::Rules;
use crate::document;
use crate::error::{Code, Error, Result};

/// The environment variable that sets the admin token.
pub const ADMIN_TOKEN_VARIABLE: &str = "SKILLROUTE_ADMIN_TOKEN";
/// The one that holds the token of an executor on a machine of its own.
pub const EXECUTOR_TOKEN_VARIABLE: &str = "SKILLROUTE_EXECUTOR_TOKEN";
/// The one that says what is logged.
pub const LOG_VARIABLE: &str = "SKILLROUTE_LOG";

/// Everything an operator can set. Each field is a key of the config file.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A hub name or folder, `fastembed:NAME`, `openai:MODEL`, or `none` for keywords alone.
    pub model: String,
    pub embeddings: Embeddings,
    /// Weights written by `skillroute tune`, in place of the shipped ones.
    pub weights: Option<PathBuf>,
    pub overlap: Overlap,
    pub rules: Rules,
    pub allow: Allow,
    /// Folders and files of skills that belong to this process.
    pub skills: Vec<PathBuf>,
    /// An MCP client's file of servers, whose tools belong to this process.
    pub servers: Option<PathBuf>,
    /// Tools of those servers to leave out, by the catalog's name or the server's own.
    pub deny_tools: Vec<Pattern>,
    /// Files of labelled requests.
    pub examples: Vec<PathBuf>,
    /// Holds the SQLite registry, the admin token and skills' code.
    pub data: PathBuf,
    /// Holds embeddings. It can be deleted at any time.
    pub cache: PathBuf,
    /// A PostgreSQL URL, in place of SQLite.
    pub database: Option<String>,
    pub listen: SocketAddr,
    /// How many requests are ranked at once.
    pub workers: usize,
    /// How often a call is tried again after a passing failure, where that is safe.
    pub retries: u8,
    /// The sandbox's caps, and the programs that it uses.
    pub executor: skillroute_executor::Config,
    pub remote_executor: Option<RemoteExecutor>,
    pub hooks: Vec<HookSettings>,
    /// Is told when a skill's figure has been off for three days running.
    pub alert_webhook: Option<url::Url>,
    /// The config file itself.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

/// Where models that are not built in come from.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Embeddings {
    /// The base URL for an `openai:` model.
    pub endpoint: Option<String>,
    /// The environment variable that holds its key.
    pub api_key_env: String,
    /// The ONNX Runtime library, for a `fastembed:` model.
    pub onnx_runtime: Option<PathBuf>,
}

/// The similarities at which two skills conflict. The model supplies those left out.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Overlap {
    pub boundary: Option<f32>,
    pub confirm: Option<f32>,
}

/// What a registered skill may request at all. An admin still has to grant it.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allow {
    pub scopes: Vec<Pattern>,
    pub network: bool,
    pub filesystem: Vec<Pattern>,
    pub env_vars: Vec<Pattern>,
}

impl Default for Settings {
    fn default() -> Self {
        let ours = |base: Option<PathBuf>| base.map_or(".skillroute".into(), |base| base.join("skillroute"));
        Self {
            model: DEFAULT_MODEL.into(),
            embeddings: Embeddings::default(),
            weights: None,
            overlap: Overlap::default(),
            rules: Rules::default(),
            allow: Allow::default(),
            skills: Vec::new(),
            servers: None,
            deny_tools: Vec::new(),
            examples: Vec::new(),
            data: ours(dirs::data_local_dir()),
            cache: ours(dirs::cache_dir()),
            database: None,
            listen: ([127, 0, 0, 1], 7340).into(),
            workers: std::thread::available_parallelism().map_or(1, usize::from),
            retries: 1,
            executor: Default::default(),
            remote_executor: None,
            hooks: Vec::new(),
            alert_webhook: None,
            file: None,
        }
    }
}

impl Default for Embeddings {
    fn default() -> Self {
        Self { endpoint: None, api_key_env: "SKILLROUTE_EMBEDDINGS_KEY".into(), onnx_runtime: None }
    }
}

impl Default for Allow {
    fn default() -> Self {
        let any = vec![Pattern::any()];
        Self { scopes: any.clone(), network: true, filesystem: any.clone(), env_vars: any }
    }
}

impl Settings {
    /// Reads a config file. Relative paths in it start from the file's folder, and `~` is the home folder.
    pub fn read(file: &Path) -> Result<Self> {
        let parsed = document::parse::<Option<Self>>(&document::read_text(file)?).and_then(|settings| {
            let settings = settings.unwrap_or_default();
            settings.validate().map(|()| settings)
        });
        let mut settings = parsed.map_err(|error| Error { code: Code::InvalidSettings, ..error.in_file(file) })?;
        settings.file = Some(file.into());
        settings.anchor(file.parent().unwrap_or(Path::new("")));
        Ok(settings)
    }

    fn validate(&self) -> Result<()> {
        if self.workers == 0 {
            return Err(Code::InvalidSettings.error("`workers` must be at least 1"));
        }
        if [self.overlap.boundary, self.overlap.confirm].iter().flatten().any(|value| !(0.0..=1.0).contains(value)) {
            return Err(Code::InvalidSettings.error("`overlap` thresholds are similarities, from 0 to 1"));
        }
        if self.retries > MAX_RETRIES {
            return Err(Code::InvalidSettings.error(format!("`retries` is {MAX_RETRIES} at most")));
        }
        match self.hooks.iter().find_map(HookSettings::problem) {
            Some(problem) => Err(Code::InvalidSettings.error(problem)),
            None => self.rules.validate(),
        }
    }

    fn anchor(&mut self, folder: &Path) {
        let lists = self.skills.iter_mut().chain(&mut self.examples);
        let optional = self.weights.iter_mut().chain(&mut self.servers).chain(&mut self.embeddings.onnx_runtime);
        let certificate = self.remote_executor.iter_mut().flat_map(|remote| &mut remote.ca_certificate);
        let hooks = self.hooks.iter_mut().map(|hook| &mut hook.folder);
        for path in lists.chain(optional).chain(certificate).chain(hooks).chain([&mut self.data, &mut self.cache]) {
            *path = anchored(folder, path);
        }
        let model = anchored(folder, self.model.as_ref());
        if !self.model.is_empty() && model.is_dir() {
            self.model = model.display().to_string();
        }
    }

    /// What the index needs in order to load the model.
    pub fn engine_options(&self) -> EngineOptions {
        EngineOptions {
            model: self.model.clone(),
            cache_dir: Some(self.cache.clone()),
            endpoint: self.embeddings.endpoint.clone(),
            api_key: std::env::var(&self.embeddings.api_key_env).ok(),
            onnx_runtime: self.embeddings.onnx_runtime.clone(),
        }
    }

    /// A program of the operator's, which gets this process's environment less our own secrets.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(program);
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|name| name != LOG_VARIABLE && self.is_own_secret(name)) {
            command.env_remove(name);
        }
        command
    }

    /// Whether an environment variable holds one of our own secrets, which no skill is ever granted.
    pub fn is_own_secret(&self, variable: &str) -> bool {
        let name = variable.to_ascii_uppercase();
        name.starts_with("SKILLROUTE_")
            || (name.starts_with("OTEL_") && name.ends_with("_HEADERS"))
            || ["DATABASE_URL", "PGPASSWORD", "PGPASSFILE"].contains(&name.as_str())
            || variable == self.embeddings.api_key_env
            || std::env::var(variable).is_ok_and(|value| {
                let tokens = [ADMIN_TOKEN_VARIABLE, EXECUTOR_TOKEN_VARIABLE].into_iter().flat_map(std::env::var);
                tokens.chain(self.database.clone()).any(|secret| !secret.is_empty() && value == secret)
            })
    }
}

fn anchored(folder: &Path, path: &Path) -> PathBuf {
    let from_home = path.strip_prefix("~").ok().zip(dirs::home_dir()).map(|(rest, home)| home.join(rest));
    from_home.unwrap_or_else(|| folder.join(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_from_the_file_or_from_home() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config.yaml");
        std::fs::write(&file, "{model: '', data: ~/registry, skills: [skills, ~old]}").unwrap();
        let settings = Settings::read(&file).unwrap();
        assert_eq!(settings.data, dirs::home_dir().unwrap().join("registry"));
        assert_eq!(settings.skills, ["skills", "~old"].map(|name| folder.path().join(name)));
        assert_eq!(settings.model, "");
    }
}
