use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use skillroute_executor::FailureKind::{Crashed, Transient};
use skillroute_executor::{Config, Job};

use crate::fixture::{Executor, assert_fails, bundle, digest, eventually, files_in, options, python};

const PROJECT: &str = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
/// Builds a package that records whether its build could read `PRIVATE`, and saw the skill's secret.
const BACKEND: &str = r#"
import os, zipfile
def reach():
    try:
        open(PRIVATE).close()
        return [True, "API_KEY" in os.environ]
    except OSError:
        return [False, "API_KEY" in os.environ]
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(folder + "/nosy-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("nosy.py", f"reached = {reach()}")
        wheel.writestr("nosy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: nosy\nVersion: 1\n")
        wheel.writestr("nosy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("nosy-1.dist-info/RECORD", "")
    return "nosy-1-py3-none-any.whl"
"#;

#[tokio::test]
#[ignore = "needs Python's venv and pip"]
async fn a_build_is_confined_and_outlasts_an_impatient_call() {
    let executor = Executor::start().await;
    bundle(&[("private", "")]).unpack(&executor.path("")).unwrap();
    let backend = format!("PRIVATE = {}\n{BACKEND}", json!(executor.path("private")));
    let outside =
        Command::new("python3").args(["-c", &format!("{backend}\nprint(reach())")]).env("API_KEY", "1").output();
    assert_eq!(outside.unwrap().stdout, b"[True, True]\n");
    let files = [
        ("skill.py", "import nosy\ndef run(r): return nosy.reached"),
        ("requirements.txt", "--no-index\n./vendor\n"),
        ("vendor/pyproject.toml", PROJECT),
        ("vendor/backend.py", &backend),
    ];
    let mut job = python(&executor.client, &files).await;
    job.grants.read.push(executor.path("private"));
    job.grants.env.insert("API_KEY".into(), "sk-12345".into());
    let impatient = executor.run(&Job { timeout: Duration::from_millis(200), ..job.clone() }).await;
    assert_fails(&impatient, Transient, "still being installed");
    assert_eq!(executor.run(&job).await, Ok(json!([false, false])));
}

#[tokio::test]
#[ignore = "needs Python's venv and pip"]
async fn a_failed_build_says_why() {
    let executor = Executor::start().await;
    let job = python(&executor.client, &[("requirements.txt", "--no-index\nabsent-package")]).await;
    let outcome = executor.run(&job).await;
    assert_fails(&outcome, Crashed, "absent-package");
    assert!(!outcome.unwrap_err().started);
}

#[tokio::test]
#[ignore = "needs pip and a package index"]
async fn an_environment_is_built_once_for_its_content_and_goes_with_its_last_user() {
    let skill = async |executor: &Executor, version| {
        let source = format!("import six\ndef run(r): return [six.__version__, six.__file__] # {version}");
        python(&executor.client, &[("skill.py", &source), ("requirements.txt", "\u{feff}six==1.16.0\r\n")]).await
    };
    let executor = Executor::start().await;
    let result = executor.run(&skill(&executor, 1).await).await.unwrap();
    assert_eq!(result[0], "1.16.0");
    let installed = || fs::metadata(result[1].as_str().unwrap()).and_then(|file| file.modified()).unwrap();
    let first_installed = installed();

    let folder = executor.stop().await;
    let executor = Executor::serving(options(folder.path(), Config::default()), folder).await;
    let (second, third) = (skill(&executor, 2).await, skill(&executor, 3).await);
    executor.client.forget(digest(&second)).await.unwrap();
    assert_eq!(executor.run(&third).await.unwrap(), result);
    assert_eq!(installed(), first_installed);
    executor.client.forget(digest(&third)).await.unwrap();
    eventually("it is removed", || files_in(&executor.path("work/environments")).is_empty()).await;
}

#[tokio::test]
async fn requirements_that_name_nothing_need_no_environment() {
    let executor = Executor::start().await;
    let job =
        python(&executor.client, &[("skill.py", "def run(r): return 1"), ("requirements.txt", "# none\n\n")]).await;
    assert_eq!(executor.run(&job).await, Ok(json!(1)));
    assert!(files_in(&executor.path("work/environments")).is_empty());
}
