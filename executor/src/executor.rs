//! What every job goes through, whatever its runner: admission, the timeout, and the scrubbing of secrets.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::local::Local;
use crate::secrets::Secrets;
use crate::visibility::Hidden;
use crate::{Config, Failure, FailureKind, Job, Outcome, Runner, container, http, output};

pub struct Executor {
    pub local: Local,
    config: Config,
    hidden: Hidden,
    http: reqwest::Client,
    process_slots: Semaphore,
    http_slots: Semaphore,
}

impl Executor {
    /// Blocks while it tries the sandbox and clears what an earlier executor left.
    pub fn new(config: Config, work_dir: &Path, hidden: Vec<PathBuf>) -> io::Result<Executor> {
        let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(work_dir);
        let work_dir = created.and_then(|()| work_dir.canonicalize()).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot use {} as the work folder: {error}", work_dir.display()))
        })?;
        let hidden = Hidden::new(hidden.into_iter().chain([work_dir.clone()]));
        Ok(Executor {
            local: Local::new(&config, &work_dir, &hidden)?,
            http: http::client().map_err(io::Error::other)?,
            process_slots: Semaphore::new(config.max_jobs.min(Semaphore::MAX_PERMITS)),
            http_slots: Semaphore::new(config.max_http_jobs.min(Semaphore::MAX_PERMITS)),
            config,
            hidden,
        })
    }

    /// Dropping the future kills what the job started.
    pub async fn run(&self, job: &Job) -> Outcome {
        let slots = if matches!(job.runner, Runner::Http { .. }) { &self.http_slots } else { &self.process_slots };
        let _slot = slots.try_acquire().map_err(|_| Failure {
            retry_after: Some(Duration::from_secs(1)),
            ..Failure::unstarted(FailureKind::Overloaded, "the executor is running as many calls as it may")
        })?;
        let outcome = tokio::select! {
            // A runner that reaches the deadline itself knows better what it was waiting for.
            biased;
            outcome = self.dispatch(job) => outcome,
            () = tokio::time::sleep(job.timeout) => {
                Err(Failure::started(FailureKind::Timeout, format!("the skill did not finish in {:?}", job.timeout)))
            }
        };
        let secrets = Secrets::new(job.grants.env.values());
        // Clipping comes last, as it could cut a secret in two.
        outcome.and_then(output::open_envelope).map(|value| secrets.scrub_value(value)).map_err(|failure| {
            tracing::debug!(kind = ?failure.kind, "the job failed");
            Failure { message: output::clip(secrets.scrub(failure.message)), ..failure }
        })
    }

    async fn dispatch(&self, job: &Job) -> Outcome {
        match &job.runner {
            Runner::Http { method, url, headers, body } => {
                let request = http::request(&self.http, method, url, headers, body, job.traceparent.as_deref())?;
                http::send(request, self.config.output_kb).await
            }
            Runner::Python { code, module, function } => self.local.python(job, code, module, function).await,
            Runner::Command { code, command } => self.local.command(job, code, command).await,
            Runner::Container { image } => container::run(job, image, &self.config, &self.hidden).await,
        }
    }
}
