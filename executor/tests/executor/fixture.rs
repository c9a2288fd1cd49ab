//! An executor on a free port, and jobs for it.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use serde_json::{Value, json};
use skillroute_executor::{Bundle, Client, Config, FailureKind, Grants, Job, Outcome, Runner, ServeOptions, serve};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

pub const TOKEN: &str = "test-token";
/// Long enough for a loaded machine. No passing test waits for it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The executor's folder holds `data`, which is hidden, and `work`. Tests put their own files beside those.
pub struct Executor {
    pub client: Client,
    pub address: SocketAddr,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<io::Result<()>>,
    folder: TempDir,
}

pub fn options(folder: &Path, config: Config) -> ServeOptions {
    ServeOptions {
        listen: ([127, 0, 0, 1], 0).into(),
        token: TOKEN.to_owned(),
        work_dir: folder.join("work"),
        hidden: vec![folder.join("data")],
        tls: None,
        config,
        adopt_trace: None,
    }
}

impl Executor {
    pub async fn start() -> Executor {
        Executor::with(Config::default()).await
    }

    pub async fn with(config: Config) -> Executor {
        let folder = TempDir::new().unwrap();
        Executor::serving(options(folder.path(), config), folder).await
    }

    pub async fn serving(options: ServeOptions, folder: TempDir) -> Executor {
        let ((ready, address), (stop, stopped)) = (oneshot::channel(), oneshot::channel());
        let serving = tokio::spawn(serve(options, |address| _ = ready.send(address), async { _ = stopped.await }));
        let Ok(address) = address.await else { panic!("{:?}", serving.await) };
        let client = Client::new(&format!("http://{address}"), TOKEN, None).unwrap();
        Executor { client, address, stop, serving, folder }
    }

    pub async fn stop(self) -> TempDir {
        drop(self.stop);
        self.serving.await.unwrap().unwrap();
        self.folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes a folder that the returned grants allow writing to.
    pub fn shared_folder(&self) -> (PathBuf, Grants) {
        let folder = self.path("shared");
        fs::create_dir_all(&folder).unwrap();
        (folder.clone(), Grants { write: vec![folder], ..Grants::default() })
    }

    pub async fn python(&self, source: &str) -> Job {
        python(&self.client, &[("skill.py", source)]).await
    }

    pub async fn shell(&self, script: &str) -> Job {
        shell(&self.client, script).await
    }

    pub async fn run(&self, job: &Job) -> Outcome {
        self.client.run(job).await
    }

    pub fn processes(&self) -> usize {
        processes_in(&self.path("work"))
    }
}

pub fn bundle(files: &[(&str, &str)]) -> Bundle {
    let mut bundle = Bundle::default();
    for (path, text) in files {
        bundle.insert(path, text.as_bytes().to_vec(), text.starts_with("#!")).unwrap();
    }
    bundle
}

async fn upload(client: &Client, files: &[(&str, &str)]) -> String {
    let bundle = bundle(files);
    client.upload(&bundle).await.unwrap();
    bundle.digest()
}

/// A job that calls `skill.run`.
pub async fn python(client: &Client, files: &[(&str, &str)]) -> Job {
    job(Runner::Python { code: upload(client, files).await, module: "skill".into(), function: "run".into() })
}

pub async fn shell(client: &Client, script: &str) -> Job {
    let code = upload(client, &[("run.sh", &format!("#!/bin/sh\n{script}\n"))]).await;
    job(Runner::Command { code, command: vec!["./run.sh".into()] })
}

pub fn job(runner: Runner) -> Job {
    Job {
        runner,
        request: json!({"skill_id": "probe", "arguments": {}, "context": {}, "trace_id": "t1"}),
        grants: Grants::default(),
        timeout: PATIENCE,
        trace_id: "t1".into(),
        traceparent: None,
    }
}

pub fn with_arguments(job: &Job, arguments: Value) -> Job {
    let mut job = job.clone();
    job.request["arguments"] = arguments;
    job
}

pub fn digest(job: &Job) -> &str {
    let (Runner::Python { code, .. } | Runner::Command { code, .. }) = &job.runner else {
        panic!("{job:?} has no code")
    };
    code
}

#[track_caller]
pub fn assert_fails(outcome: &Outcome, kind: FailureKind, words: &str) {
    let matches = outcome.as_ref().is_err_and(|failure| failure.kind == kind && failure.message.contains(words));
    assert!(matches, "expected {kind:?} with {words:?}, got {outcome:?}");
}

pub async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Counts the processes whose working directory is under `folder`: keepers, warm parents and calls.
pub fn processes_in(folder: &Path) -> usize {
    let is_inside =
        |process: &fs::DirEntry| process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder));
    fs::read_dir("/proc").unwrap().flatten().filter(is_inside).count()
}

/// Every path under `folder`, sorted.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> = entries.flat_map(|path| files_in(&path).into_iter().chain([path])).collect();
    paths.sort();
    paths
}
