//! Running one skill: its job, its breaker, and its retries.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use skillroute_executor::{Failure, FailureKind, Job, Outcome, Runner};

use super::files::{self, Files};
use super::{Call, Invoker, grants};
use crate::error::{Code, Error, Result};
use crate::settings::invoke::MAX_RETRIES;
use crate::skill::{Entry, Permissions, Skill};
use crate::telemetry::trace::traceparent;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The pause before each retry.
const BACKOFF: [Duration; MAX_RETRIES as usize] =
    [Duration::from_millis(500), Duration::from_millis(1500), Duration::from_millis(4500)];

/// A longer `Retry-After` is passed on to the caller, who has a user waiting, rather than slept through.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// How running a skill went.
pub(super) struct Execution {
    pub outcome: Result<Value>,
    pub attempts: u32,
    pub health: Health,
}

/// What a call shows of a skill.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Health {
    /// Nothing: it was refused, or the arguments were at fault.
    Unknown,
    Good,
    /// It cannot be reached or run.
    Away,
    /// It crashed, timed out or was cut off, perhaps after acting.
    Broken,
}

impl From<Result<Value>> for Execution {
    fn from(outcome: Result<Value>) -> Self {
        Self { outcome, attempts: 0, health: Health::Unknown }
    }
}

impl Invoker {
    pub(super) async fn execute(&self, call: &Call<'_>, grants: &Permissions, arguments: &Value) -> Result<Execution> {
        let Call { listing, entry, .. } = *call;
        let files = self.folders.files(listing, entry).await?;
        let key = format!("{}@{}", entry.name(), entry.version());
        let pass = match self.breakers.admit(key, files.as_ref().map(|files| files.digest.as_str()), Instant::now()) {
            Ok(pass) => pass,
            Err(wait) => return Ok(Execution { health: Health::Away, ..Err(resting(entry.name(), wait)).into() }),
        };
        let execution = match &entry.skill.entry {
            Some(Entry::Instructions) => {
                let bundle = match &files {
                    Some(files) => files.bundle(&self.store, entry.name()).await?,
                    None => Default::default(),
                };
                let read = files::instructions(entry, &bundle, arguments["file"].as_str())?;
                Execution { outcome: Ok(read), attempts: 1, health: Health::Good }
            }
            Some(Entry::Upstream { server, tool }) => self.call_upstream(call, server, tool, arguments).await,
            _ => self.with_retries(call, &self.job(call, grants, arguments, files.as_ref())?, files.as_ref()).await,
        };
        if execution.health != Health::Unknown {
            self.breakers.report(pass, execution.health != Health::Good, Instant::now());
        }
        Ok(execution)
    }

    fn job(&self, call: &Call, granted: &Permissions, arguments: &Value, files: Option<&Files>) -> Result<Job> {
        let Call { listing, entry, trace_id, .. } = *call;
        let (skill, name, settings) = (&entry.skill, entry.name(), &call.view.snapshot.settings);
        let context = grants::context(granted, &call.request.context);
        let request = json!({"skill_id": name, "arguments": arguments, "context": context, "trace_id": trace_id});
        let grants = grants::access(settings, granted);
        let unrunnable = |why: &str| Code::Unavailable.error(format!("`{name}` {why}"));
        let code = || files.map(|files| files.digest.clone()).ok_or_else(|| unrunnable("has no code to run"));
        let runner = match skill.entry.clone() {
            Some(Entry::Python { module, function }) => Runner::Python { code: code()?, module, function },
            Some(Entry::Command { command }) => Runner::Command { code: code()?, command },
            Some(Entry::Container { image }) => Runner::Container { image },
            other => {
                let with_mend = |error: Error| match error.code {
                    Code::PermissionDenied => error.with("command", grants::approve_command(settings, listing)),
                    _ => error,
                };
                let built = other.map_or(Ok(None), |entry| entry.http_call(&request, &grants.env));
                let no_entry = || unrunnable("has no entry: skillroute routes it, and the caller runs it");
                built.map_err(with_mend)?.ok_or_else(no_entry)?
            }
        };
        Ok(Job {
            runner,
            request,
            grants,
            timeout: timeout(skill),
            trace_id: trace_id.into(),
            traceparent: traceparent(),
        })
    }

    async fn with_retries(&self, call: &Call<'_>, job: &Job, files: Option<&Files>) -> Execution {
        let mut pauses = BACKOFF.iter().take(call.retries().into());
        let mut attempts = 0;
        loop {
            attempts += 1;
            let failure = match self.attempt(call.entry.name(), job, files).await {
                Ok(data) => return Execution { outcome: Ok(data), attempts, health: Health::Good },
                Err(failure) => failure,
            };
            let pause = pauses.next().map(|pause| failure.retry_after.unwrap_or_default().max(*pause));
            match pause.filter(|pause| *pause <= LONGEST_PAUSE && may_retry(&call.entry.skill, &job.runner, &failure)) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Execution { attempts, ..failed(failure) },
            }
        }
    }

    async fn attempt(&self, skill: &str, job: &Job, files: Option<&Files>) -> Outcome {
        let away = |error: Error| Failure::unstarted(FailureKind::Transient, error.message);
        let executor = self.sidecar.client().await.map_err(away)?;
        match (executor.run(job).await, files) {
            (Err(Failure { kind: FailureKind::MissingCode, .. }), Some(files)) => {
                let bundle = files.bundle(&self.store, skill).await.map_err(away)?;
                executor.upload(&bundle).await?;
                executor.run(job).await
            }
            (outcome, _) => outcome,
        }
    }
}

fn timeout(skill: &Skill) -> Duration {
    skill.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(DEFAULT_TIMEOUT)
}

/// Whether calling it twice does no more than calling it once.
pub(super) fn is_repeatable(skill: &Skill) -> bool {
    let only_reads = matches!(&skill.entry, Some(Entry::Http { method, .. }) if method == "GET" || method == "HEAD");
    skill.idempotent || skill.read_only || only_reads
}

/// A server's 500 often passes, where an exception in local code comes again. A timeout has used up the caller's patience.
fn may_retry(skill: &Skill, runner: &Runner, failure: &Failure) -> bool {
    let server_error = failure.kind == FailureKind::Crashed && matches!(runner, Runner::Http { .. });
    let passing = matches!(failure.kind, FailureKind::Transient | FailureKind::Lost) || server_error;
    passing && (!failure.started || is_repeatable(skill))
}

fn failed(Failure { kind, message, retry_after, .. }: Failure) -> Execution {
    let (code, health) = match kind {
        FailureKind::Timeout => (Code::Timeout, Health::Broken),
        FailureKind::Crashed => (Code::ExecutionFailed, Health::Broken),
        FailureKind::Lost => (Code::Unavailable, Health::Broken),
        FailureKind::Rejected => (Code::ExecutionFailed, Health::Unknown),
        FailureKind::Overloaded => (Code::Overloaded, Health::Unknown),
        FailureKind::Transient | FailureKind::Unsupported | FailureKind::MissingCode => {
            (Code::Unavailable, Health::Away)
        }
    };
    let error =
        retry_after.into_iter().fold(code.error(message), |error, wait| error.with("retry_after", wait.as_secs()));
    Execution { health, ..Err(error).into() }
}

fn resting(skill: &str, wait: Duration) -> Error {
    let seconds = wait.as_secs() + 1;
    let message =
        format!("`{skill}` failed most of its recent calls and is resting: try again in {seconds} s, or use another");
    Code::Unavailable.error(message).with("retry_after", seconds).with("breaker", "open")
}
