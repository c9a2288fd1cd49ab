//! Tests that need the executor in a process of its own: each runs this test program again to be that process.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use futures::StreamExt;
use serde_json::json;
use skillroute_executor::FailureKind::{Crashed, Timeout};
use skillroute_executor::{Client, Config, Job, serve};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::fixture::{
    self, Executor, TOKEN, assert_fails, eventually, files_in, options, processes_in, python, shell, with_arguments,
};
use crate::http::{endpoint, fetch};

const SERVE_IN: &str = "SKILLROUTE_TEST_SERVE_IN";

struct Sidecar {
    process: Child,
    url: String,
    folder: TempDir,
}

impl Sidecar {
    /// Call this first in a test. In the second process it serves, and never returns.
    async fn start(variables: &[(&str, &str)]) -> Sidecar {
        if let Some(folder) = env::var_os(SERVE_IN).map(PathBuf::from) {
            let config = Config { memory_mb: 24, output_kb: 64, processes: 16, ..Config::default() };
            let ready = |address| std::os::unix::fs::symlink(format!("http://{address}"), folder.join("url")).unwrap();
            panic!("{:?}", serve(options(&folder, config), ready, std::future::pending()).await);
        }
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap()]).env(SERVE_IN, folder.path());
        let process = command.envs(variables.iter().copied()).stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let url = folder.path().join("url");
        eventually("the sidecar listens", || url.is_symlink()).await;
        Sidecar { process, url: url.read_link().unwrap().display().to_string(), folder }
    }

    fn client(&self) -> Client {
        Client::new(&self.url, TOKEN, None).unwrap()
    }

    fn work(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    /// Its descendants, zombies included, its descriptors, and its files.
    fn holdings(&self) -> (usize, usize, Vec<PathBuf>) {
        let pid = self.process.id().unwrap().to_string();
        (descendants(&pid), fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(), files_in(&self.work()))
    }
}

fn descendants(pid: &str) -> usize {
    let threads = fs::read_dir(Path::new("/proc").join(pid).join("task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    children.split_whitespace().map(|child| 1 + descendants(child)).sum()
}

const MISBEHAVE: &str = r#"
import os, time
def run(request):
    open(os.environ["TMPDIR"] + "/litter", "w").close()
    exec(request.arguments)
"#;

#[tokio::test]
async fn a_thousand_bad_calls_leave_nothing_behind() {
    let sidecar = Sidecar::start(&[]).await;
    let client = sidecar.client();
    let function = python(&client, &[("skill.py", MISBEHAVE)]).await;
    let act = |source| with_arguments(&function, json!(source));
    let briefly = |job| (Job { timeout: Duration::from_millis(100), ..job }, Timeout);
    let bad = [
        briefly(act("os.fork(); time.sleep(600)")),
        briefly(shell(&client, "touch $TMPDIR/litter; sleep 600 & sleep 600").await),
        (act("os.abort()"), Crashed),
        (act("raise ValueError"), Crashed),
        (act("while True: print('x' * 9999)"), Crashed),
        (act("held = b'x' * (32 << 20); time.sleep(600)"), Crashed),
        (act("bytearray(8 << 30)"), Crashed),
        (act("[os.fork() for _ in range(5)]; time.sleep(600)"), Crashed),
        (shell(&client, "yes").await, Crashed),
        (shell(&client, "sleep 600 & kill -SEGV $$").await, Crashed),
    ];
    let good = act("pass");
    client.run(&good).await.unwrap();
    drop(client);
    let is_settled = |(processes, _, files): &(_, _, Vec<PathBuf>)| {
        *processes == 2 && !files.iter().any(|file| file.ends_with("litter"))
    };
    eventually("the first call is cleared", || is_settled(&sidecar.holdings())).await;
    let (_, descriptors, files) = sidecar.holdings();

    let client = sidecar.client();
    let calls = futures::stream::iter(bad.iter().cycle().take(1000)).for_each_concurrent(8, async |(job, kind)| {
        assert_fails(&client.run(job).await, *kind, "the skill");
    });
    calls.await;
    client.run(&good).await.unwrap();
    drop(client);
    eventually("nothing is left", || {
        let now = sidecar.holdings();
        is_settled(&now) && now.1 <= descriptors && now.2.iter().all(|file| files.contains(file))
    })
    .await;
}

#[tokio::test]
async fn no_process_outlives_a_killed_executor_and_the_next_clears_its_files() {
    let mut sidecar = Sidecar::start(&[]).await;
    let (client, work) = (sidecar.client(), sidecar.work());
    let function = python(&client, &[("skill.py", MISBEHAVE)]).await;
    let function = with_arguments(&function, json!("os.fork(); os.setsid(); time.sleep(600)"));
    let command = shell(&client, "setsid sleep 600 & exec sleep 600").await;
    let kill = async {
        eventually("two keepers, a parent and two calls of two processes run", || processes_in(&work) == 7).await;
        sidecar.process.kill().await.unwrap();
    };
    let (function, command, ()) = tokio::join!(client.run(&function), client.run(&command), kill);
    assert!(function.unwrap_err().started && command.unwrap_err().started);
    eventually("all have gone", || processes_in(&work) == 0).await;

    assert!(files_in(&work).iter().any(|file| file.ends_with("litter")));
    let _next = Executor::serving(fixture::options(sidecar.folder.path(), Config::default()), sidecar.folder).await;
    assert!(!files_in(&work).iter().any(|file| file.ends_with("litter")));
}

#[tokio::test]
async fn proxy_variables_do_not_divert_an_http_job() {
    let proxy = endpoint(axum::Router::new().fallback(async || "proxy")).await;
    let variables = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy.as_str()));
    let sidecar = Sidecar::start(&[&variables[..], &[("no_proxy", ""), ("NO_PROXY", "")]].concat()).await;
    let job = fetch(endpoint(axum::Router::new().fallback(async || "endpoint")).await);
    assert_eq!(sidecar.client().run(&job).await.unwrap(), "endpoint");
}
