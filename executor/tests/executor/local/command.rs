use serde_json::json;
use skillroute_executor::FailureKind::{Crashed, Rejected};
use skillroute_executor::{Config, Runner};

use crate::fixture::{Executor, assert_fails, bundle, digest, job, with_arguments};

#[tokio::test]
async fn a_request_larger_than_a_pipe_goes_in_and_comes_out() {
    let executor = Executor::start().await;
    let large = json!("发".repeat(300_000));
    for echo in [executor.shell("cat").await, executor.python("def run(request): return request").await] {
        let job = with_arguments(&echo, large.clone());
        assert!(executor.run(&job).await == Ok(job.request));
    }
    assert_eq!(executor.run(&with_arguments(&executor.shell("echo 1").await, large)).await, Ok(json!(1)));
}

#[tokio::test]
async fn failures_quote_the_command_without_its_secrets() {
    let executor = Executor::start().await;
    for (script, kind, words) in [
        ("echo \"bad key $KEY\" >&2; exit 2", Crashed, "exit status: 2: bad key [redacted]"),
        ("echo hello", Crashed, "did not print one JSON value"),
        ("true", Crashed, "did not print one JSON value"),
        (r#"echo '{"status":"error","error":"sold out"}'; exit 1"#, Rejected, "sold out"),
    ] {
        let mut job = executor.shell(script).await;
        job.grants.env.insert("KEY".into(), "sk-12345".into());
        assert_fails(&executor.run(&job).await, kind, words);
    }
}

#[tokio::test]
async fn a_program_outside_the_system_runs_once_it_is_named_a_runtime() {
    let tools = tempfile::tempdir().unwrap();
    bundle(&[("bin/tool", "#!/bin/sh\necho 7")]).unpack(tools.path()).unwrap();
    let run = async |runtimes| {
        let executor = Executor::with(Config { runtimes, ..Config::default() }).await;
        let code = digest(&executor.shell("").await).to_owned();
        executor.run(&job(Runner::Command { code, command: vec!["tool".into()] })).await
    };
    assert_fails(&run(vec![]).await, Crashed, "executor.runtimes");
    assert_eq!(run(vec![tools.path().into()]).await, Ok(json!(7)));
}

#[tokio::test]
async fn a_script_saved_on_windows_is_told_of_its_line_endings() {
    let (executor, files) = (Executor::start().await, bundle(&[("run.sh", "#!/bin/sh\r\necho 7\r\n")]));
    executor.client.upload(&files).await.unwrap();
    let job = job(Runner::Command { code: files.digest(), command: vec!["./run.sh".into()] });
    assert_fails(&executor.run(&job).await, Crashed, "CRLF");
}
