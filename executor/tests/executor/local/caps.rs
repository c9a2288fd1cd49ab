use std::time::Duration;

use serde_json::json;
use skillroute_executor::FailureKind::{Crashed, Overloaded, Timeout};
use skillroute_executor::{Config, Job, Runner};

use crate::fixture::{Executor, assert_fails, digest, eventually, files_in, job, with_arguments};

/// `body` finishes under the default caps, and is stopped under `tight` ones, as a function and as a command.
async fn assert_capped(body: &str, tight: Config, words: &str) {
    let source = format!(
        "import os, threading, time\ndef run(r):\n {}\n time.sleep(r['arguments'])\n return 1\n\
         if __name__ == '__main__': import json; print(run(json.loads(input())), flush=True); os._exit(0)",
        body.replace('\n', "\n ")
    );
    let roomy = Executor::start().await;
    assert_eq!(roomy.run(&with_arguments(&roomy.python(&source).await, json!(0.3))).await, Ok(json!(1)));
    let tight = Executor::with(tight).await;
    let function = tight.python(&source).await;
    let command =
        job(Runner::Command { code: digest(&function).into(), command: vec!["python3".into(), "skill.py".into()] });
    for job in [function, command] {
        assert_fails(&tight.run(&with_arguments(&job, json!(600))).await, Crashed, words);
    }
    eventually("only the warm parent and its keeper are left", || tight.processes() == 2).await;
}

#[tokio::test]
async fn memory_is_capped_over_all_processes() {
    let body = "for _ in range(4):\n if os.fork() == 0: held = b'x' * (30 << 20); time.sleep(600)";
    assert_capped(body, Config { memory_mb: 80, ..Config::default() }, "80 MB of memory").await;
}

#[tokio::test]
async fn shared_memory_counts() {
    let body = "import mmap\nheld = mmap.mmap(-1, 100 << 20)\nfor _ in range(100): held.write(bytes(1 << 20))";
    assert_capped(body, Config { memory_mb: 64, ..Config::default() }, "64 MB of memory").await;
}

#[tokio::test]
async fn cpu_is_capped_over_all_processes() {
    let body =
        "for _ in range(3):\n if os.fork() == 0:\n  while time.process_time() < 0.4: pass\n  os._exit(0)\n os.wait()";
    assert_capped(body, Config { cpu_seconds: 1, ..Config::default() }, "1 s of CPU").await;
}

#[tokio::test]
async fn processes_and_threads_are_capped() {
    let tight = Config { processes: 10, ..Config::default() };
    let forks = "for _ in range(20):\n if os.fork() == 0: os.setsid(); time.sleep(600)";
    assert_capped(forks, tight.clone(), "10 processes").await;
    assert_capped("for _ in range(20): threading.Thread(target=time.sleep, args=[600]).start()", tight, "10 processes")
        .await;
}

#[tokio::test]
async fn scratch_space_is_capped() {
    let body = "for n in range(6): open(f\"{os.environ['TMPDIR']}/{n}\", 'wb').write(bytes(500_000))";
    assert_capped(body, Config { scratch_mb: 1, ..Config::default() }, "1 MB of scratch").await;
}

#[tokio::test]
async fn printing_and_results_are_capped() {
    let tight = Config { output_kb: 16, ..Config::default() };
    assert_capped("os.write(2, bytes(50_000))", tight.clone(), "16 kB of output").await;
    let executor = Executor::with(tight).await;
    assert_fails(
        &executor.run(&executor.python("def run(r): return 'x' * 50_000").await).await,
        Crashed,
        "16 kB of output",
    );
}

/// Leaves a descendant that has tried every way to detach itself.
const DAEMON: &str = r#"
import os, signal, time
def run(request):
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            open(request.arguments["flag"], "w").close()
            time.sleep(600)
        os._exit(0)
    while not os.path.exists(request.arguments["flag"]):
        time.sleep(0.01)
    time.sleep(request.arguments["seconds"])
"#;

#[tokio::test]
async fn every_descendant_dies_on_return_timeout_or_cancellation() {
    let executor = Executor::with(Config { max_jobs: 1, ..Config::default() }).await;
    let (shared, grants) = executor.shared_folder();
    let daemon = Job { grants, ..executor.python(DAEMON).await };
    let job = |flag, seconds| with_arguments(&daemon, json!({"flag": shared.join(flag), "seconds": seconds}));
    let only_the_parent = || eventually("only the warm parent and its keeper are left", || executor.processes() == 2);

    executor.run(&job("returns", 0)).await.unwrap();
    only_the_parent().await;

    assert_fails(&executor.run(&Job { timeout: Duration::from_secs(2), ..job("hangs", 600) }).await, Timeout, "2s");
    only_the_parent().await;

    let cancelled = Job { timeout: Duration::MAX, ..job("cancelled", 600) };
    let refused = async {
        eventually("the daemon runs", || shared.join("cancelled").exists()).await;
        executor.run(&cancelled).await
    };
    tokio::select! {
        outcome = executor.run(&cancelled) => panic!("{outcome:?}"),
        outcome = refused => assert_fails(&outcome, Overloaded, ""),
    }
    only_the_parent().await;
}

#[tokio::test]
async fn a_commands_background_process_dies_with_it() {
    let executor = Executor::start().await;
    assert_eq!(executor.run(&executor.shell("setsid sleep 600 & echo 1").await).await, Ok(json!(1)));
    assert_eq!(executor.processes(), 0);
}

#[tokio::test]
async fn a_scratch_folder_goes_whatever_was_left_in_it() {
    let source = r#"
import os
def run(request):
    os.chdir(os.environ["TMPDIR"])
    os.symlink(request.arguments, "link")
    for _ in range(1500):
        os.mkdir("d"); os.chdir("d")
    os.mkdir("locked", 0)
"#;
    let executor = Executor::start().await;
    let (shared, _) = executor.shared_folder();
    std::fs::write(shared.join("kept"), "").unwrap();
    executor.run(&with_arguments(&executor.python(source).await, json!(shared))).await.unwrap();
    let folder = executor.stop().await;
    eventually("it has gone", || files_in(&folder.path().join("work/run")).is_empty()).await;
    assert!(shared.join("kept").exists());
}
