//! The local runners: Python functions and commands, in the sandbox.

mod command;
mod environment;
mod pool;
mod python;
mod runtime;
mod workspace;

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::sandbox::{Sandbox, Scratch};
use crate::visibility::Hidden;
use crate::{Bundle, Config, Failure, FailureKind, Job, Outcome};
use environment::Environment;
use pool::{Key, Pool};
use python::Parent;
use runtime::{Interpreter, Launch, Runtime};
use workspace::Workspace;

/// Tries the sandbox for real. Says what confines local code here, or why local code is refused. Blocks.
pub fn probe(config: &Config) -> Result<String, String> {
    let sandbox = Sandbox::detect(config).map_err(refusal)?;
    let python = Interpreter::find(&config.python).map_or_else(|reason| reason, |python| python.to_string());
    Ok(format!("{}; {python}", sandbox.describe()))
}

fn refusal(reason: String) -> String {
    format!("local code is refused, as the sandbox cannot be enforced: {reason}")
}

pub struct Local {
    runtime: Result<Arc<Runtime>, Failure>,
    code: Mutex<HashMap<String, Arc<Code>>>,
    pool: Arc<Pool>,
}

/// One version of a skill, unpacked. Its files stay until the last process that uses them has gone.
pub struct Code {
    folder: Scratch,
    environment: Option<Arc<Environment>>,
}

impl Local {
    pub fn new(config: &Config, work_dir: &Path, hidden: &Hidden) -> io::Result<Local> {
        let runtime = match Sandbox::detect(config) {
            Ok(sandbox) => Ok(Arc::new(Runtime::new(sandbox, Workspace::open(work_dir)?, config, hidden))),
            Err(reason) => Err(Failure::unstarted(FailureKind::Unsupported, refusal(reason))),
        };
        Ok(Local { runtime, code: Mutex::default(), pool: Pool::new(config) })
    }

    pub async fn python(&self, job: &Job, digest: &str, module: &str, function: &str) -> Outcome {
        let (runtime, code) = self.prepare(job, digest).await?;
        let key = Key::new(digest, module, function, &job.grants, runtime);
        let start = async {
            let python = runtime.python().await?.in_environment(code.environment.as_deref());
            Parent::start(runtime, Launch::new(runtime, &code, &job.grants).await?, &python, module, function).await
        };
        self.pool.get_or_start(key, start).await?.call(runtime, &job.request).await
    }

    pub async fn command(&self, job: &Job, digest: &str, command: &[String]) -> Outcome {
        let (runtime, code) = self.prepare(job, digest).await?;
        command::run(runtime, Launch::new(runtime, &code, &job.grants).await?, command, &job.request).await
    }

    /// Blocks while it unpacks.
    pub fn upload(&self, bundle: &Bundle) -> Result<(), Failure> {
        let runtime = self.runtime()?;
        let digest = bundle.digest();
        if !self.code.lock().contains_key(&digest) {
            let folder = runtime.workspace.new_folder()?;
            bundle.unpack(folder.path())?;
            let code = Arc::new(Code { folder, environment: Environment::of(bundle, runtime)?.map(Arc::new) });
            self.code.lock().entry(digest).or_insert(code);
        }
        Ok(())
    }

    /// Blocks while it deletes.
    pub fn forget(&self, digest: &str) {
        let code = self.code.lock().remove(digest);
        if let Some(environment) = code.as_ref().and_then(|code| code.environment.as_ref()) {
            environment.retire();
        }
        self.pool.remove(|key| key.digest == digest);
    }

    /// Ends warm parents and builds, and waits until their processes have gone.
    pub async fn stop(&self) {
        self.pool.remove(|_| true);
        let code = std::mem::take(&mut *self.code.lock());
        code.values().filter_map(|code| code.environment.as_ref()).for_each(|environment| environment.stop_building());
        drop(code);
        if let Ok(runtime) = &self.runtime {
            runtime.sandbox.emptied().await;
        }
    }

    fn runtime(&self) -> Result<&Arc<Runtime>, Failure> {
        self.runtime.as_ref().map_err(Failure::clone)
    }

    /// Finds the job's code, and waits for its environment.
    async fn prepare(&self, job: &Job, digest: &str) -> Result<(&Arc<Runtime>, Arc<Code>), Failure> {
        let runtime = self.runtime()?;
        let code = self.code.lock().get(digest).cloned();
        let code = code.ok_or_else(|| Failure::unstarted(FailureKind::MissingCode, "the executor lacks this code"))?;
        if let Some(environment) = &code.environment {
            environment.wait_until_built(runtime, job.timeout).await?;
        }
        Ok((runtime, code))
    }
}
