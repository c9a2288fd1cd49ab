use std::fs;
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;
use skillroute_executor::FailureKind::{Crashed, Unsupported};
use skillroute_executor::{Config, Grants, Job, Runner};

use crate::fixture::{Executor, assert_fails, eventually, job, with_arguments};

/// Imports this machine's bash and its libraries as an image that runs the request's `arguments` as a script.
const IMPORT: &str = r#"set -e
    mkdir root; cd root
    for file in $(command -v bash) $(ldd $(command -v bash) | grep -o '/[^ ]*'); do cp --parents -L $file .; done
    printf '#!%s\n%s\n' $(command -v bash) 'read -r r; r=${r#*\"arguments\":\"}; eval "${r%%\",\"context*}"' > entry
    chmod +x entry
    tar c . | podman import --change 'ENTRYPOINT ["/entry"]' - $0"#;

fn podman(arguments: &[&str]) -> String {
    let output = Command::new("podman").args(["--runtime", "runc"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs podman and runc"]
async fn a_container_gets_only_its_grants_and_is_removed_however_it_ends() {
    let executor = Executor::with(Config {
        container_engine: ["podman", "--runtime", "runc"].map(String::from).into(),
        container_options: ["--ulimit=nproc=256:256", "--pull=never"].map(String::from).into(),
        output_kb: 64,
        ..Config::default()
    })
    .await;
    let image = format!("localhost/skillroute-test-{}", std::process::id());
    let import = Command::new("sh").args(["-c", IMPORT, &image]).current_dir(executor.path("")).output();
    assert!(import.as_ref().unwrap().status.success(), "{import:?}");
    let script = |script: &str| with_arguments(&job(Runner::Container { image: image.clone() }), json!(script));
    let (shared, mut grants) = executor.shared_folder();
    grants.env.insert("KEY".into(), "1234567".into());
    let granted = |text: &str| Job { grants: grants.clone(), ..script(text) };

    assert_eq!(executor.run(&granted("echo [${#KEY},$KEY]")).await, Ok(json!([7, "[redacted]"])));
    let write = format!("echo x > {}/file && echo 1", shared.display());
    assert_eq!(executor.run(&granted(&write)).await, Ok(json!(1)));
    assert_eq!(fs::read_to_string(shared.join("file")).unwrap(), "x\n");
    assert_fails(&executor.run(&script(&write)).await, Crashed, "No such file");
    let read_only = Job { grants: Grants { read: vec![shared.clone()], ..Grants::default() }, ..script(&write) };
    assert_fails(&executor.run(&read_only).await, Crashed, "Read-only");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!("echo > /dev/tcp/127.0.0.1/{} && echo 1", listener.local_addr().unwrap().port());
    assert!(Command::new("bash").args(["-c", &connect]).output().unwrap().status.success());
    assert_fails(&executor.run(&script(&connect)).await, Crashed, "connect");

    assert_fails(&executor.run(&script("while :; do printf %9999s; done")).await, Crashed, "64 kB of output");
    let hang = granted(&format!("echo > {}/running; while :; do :; done", shared.display()));
    tokio::select! {
        outcome = executor.run(&hang) => panic!("{outcome:?}"),
        () = eventually("it runs", || shared.join("running").exists()) => {}
    }
    eventually("no container is left", || !podman(&["ps", "--all", "--format={{.Image}}"]).contains(&image)).await;
    podman(&["rmi", &image]);
    assert_fails(&executor.run(&script("echo 1")).await, Unsupported, &image);
}

#[tokio::test]
async fn a_missing_engine_or_an_option_for_an_image_is_refused() {
    let executor =
        Executor::with(Config { container_engine: vec!["/absent/podman".into()], ..Config::default() }).await;
    let run = async |image: &str| executor.run(&job(Runner::Container { image: image.into() })).await;
    assert_fails(&run("skill").await, Unsupported, "/absent/podman");
    assert_fails(&run("--privileged").await, Crashed, "not an image");
}
