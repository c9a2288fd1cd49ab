//! Hooks outside this process: the event goes out as JSON, and the verdict comes back as JSON, or as nothing.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use skillroute_executor::net::{client_for, root_cause};
use tokio::io::AsyncWriteExt;
use url::Url;

use super::{Event, Hook, Moment, Verdict};
use crate::error::{Code, Context, Result};
use crate::settings::Settings;
use crate::settings::invoke::HookSettings;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct External {
    hook: HookSettings,
    settings: Arc<Settings>,
    http: reqwest::Client,
}

impl External {
    pub fn new(hook: &HookSettings, settings: &Arc<Settings>) -> Result<Self> {
        let http = client_for(hook.url.as_ref()).redirect(reqwest::redirect::Policy::none());
        let http = http.build().context(Code::Internal, "cannot make an HTTP client")?;
        Ok(Self { hook: hook.clone(), settings: settings.clone(), http })
    }

    async fn ask(&self, event: &Event) -> Result<Verdict, Failure> {
        let answer = match &self.hook.url {
            Some(url) => self.post(url, event).await.map_err(reqwest::Error::without_url)?,
            None => self.run(event).await?,
        };
        Ok(if answer.trim().is_empty() { Verdict::default() } else { crate::document::parse(&answer)? })
    }

    async fn post(&self, url: &Url, event: &Event) -> reqwest::Result<String> {
        let response = self.http.post(url.clone()).json(event).send().await?.error_for_status()?;
        // A redirect, say to a login page, is no verdict, and its empty body must not pass for consent.
        if response.status().is_success() { response.text().await } else { Ok(response.status().to_string()) }
    }

    async fn run(&self, event: &Event) -> Result<String, Failure> {
        let (program, arguments) = self.hook.command.split_first().ok_or("it has no command")?;
        let mut command = self.settings.command(program);
        command.args(arguments).current_dir(self.hook.folder.join("."));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (input, event) = (child.stdin.take(), serde_json::to_vec(event)?);
        // A hook need not read its input.
        let feed = async move { input?.write_all(&event).await.ok() };
        let output = tokio::join!(feed, child.wait_with_output()).1?;
        if output.status.success() {
            Ok(String::from_utf8(output.stdout)?)
        } else {
            Err(output.status.to_string().into())
        }
    }

    /// A guard that fails stops what it guards. Any other hook is passed over.
    fn failed(&self, cause: &Failure) -> Result<Verdict> {
        let HookSettings { url, command, guard, .. } = &self.hook;
        let name = url.as_ref().and_then(Url::host_str).or(command.last().map(String::as_str));
        tracing::warn!("the hook {} failed: {}", name.unwrap_or_default(), root_cause(&**cause));
        let stopped = "a hook that guards this failed, so it was stopped; the server's log says why";
        if *guard { Err(Code::Unavailable.error(stopped)) } else { Ok(Verdict::default()) }
    }
}

impl Hook for External {
    fn wants(&self, moment: Moment, skill: &str) -> bool {
        let HookSettings { on, skills, .. } = &self.hook;
        on.contains(&moment) && (skills.is_empty() || skills.iter().any(|pattern| pattern.matches(skill)))
    }

    fn judge<'a>(&'a self, event: &'a Event) -> BoxFuture<'a, Result<Verdict>> {
        async move {
            let judged = tokio::time::timeout(Duration::from_secs_f64(self.hook.timeout), self.ask(event)).await;
            judged.unwrap_or_else(|_| Err("it took too long".into())).or_else(|cause| self.failed(&cause))
        }
        .boxed()
    }
}
