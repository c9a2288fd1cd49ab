//! Settings for running skills: retries, the executor's whereabouts, and hooks.

use std::path::PathBuf;

use serde::Deserialize;
use url::Url;

use super::Pattern;

pub const MAX_RETRIES: u8 = 3;

/// An executor on another machine, in place of the sidecar.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoteExecutor {
    /// Its token is read from `SKILLROUTE_EXECUTOR_TOKEN`.
    pub url: String,
    /// A PEM file, if the system does not trust the executor's certificate.
    pub ca_certificate: Option<PathBuf>,
}

/// A command or a webhook that is asked about events.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HookSettings {
    pub on: Vec<Moment>,
    /// The skills that it is asked about: all, by default.
    #[serde(default)]
    pub skills: Vec<Pattern>,
    /// A program and its arguments. It starts in the config file's folder.
    #[serde(default)]
    pub command: Vec<String>,
    pub url: Option<Url>,
    /// Whether its failure stops the call. One that only observes can say no.
    #[serde(default = "yes")]
    pub guard: bool,
    /// Seconds.
    #[serde(default = "five")]
    pub timeout: f64,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    BeforeInvoke,
    AfterInvoke,
    Register,
    /// Also before a skill is retired.
    Delist,
}

fn yes() -> bool {
    true
}

fn five() -> f64 {
    5.0
}

impl HookSettings {
    pub(super) fn problem(&self) -> Option<&'static str> {
        if self.command.is_empty() == self.url.is_none() {
            Some("a hook has either a `command` or a `url`")
        } else if !(self.timeout > 0.0 && self.timeout <= 3600.0) {
            Some("a hook's `timeout` is in seconds, over 0 and at most 3600")
        } else {
            None
        }
    }
}
