use std::fs;

use serde_json::json;
use skillroute_executor::FailureKind::{Crashed, MissingCode, Rejected, Unsupported};
use skillroute_executor::{Config, Grants, Job, Runner};

use super::sandbox::newest_and_oldest;
use crate::fixture::{Executor, assert_fails, digest, eventually, job, python, with_arguments};

const PARENT: &str = "import os\ndef run(request): return os.getppid()";

#[tokio::test]
async fn plain_and_async_functions_return_values_or_envelopes() {
    let executor = Executor::start().await;
    let run =
        async |source| executor.run(&with_arguments(&executor.python(source).await, json!({"city": "北京"}))).await;
    assert_eq!(
        run("def run(r): print('noise'); return [r['arguments']['city'], r.skill_id]").await,
        Ok(json!(["北京", "probe"]))
    );
    assert_eq!(run("async def run(r): return {'status': 'ok', 'data': 1}").await, Ok(json!(1)));
    let dataclass =
        "from dataclasses import dataclass\n@dataclass\nclass R:\n status: str\n data: object\n error: object\n";
    assert_eq!(run(&format!("{dataclass}def run(r): return R('ok', [2], None)")).await, Ok(json!([2])));
    assert_fails(
        &executor.run(&executor.python(&format!("{dataclass}def run(r): return R('error', None, '缺货')")).await).await,
        Rejected,
        "缺货",
    );
}

#[tokio::test]
async fn failures_say_what_went_wrong_and_where() {
    let executor = Executor::start().await;
    for (source, words) in [
        ("def run(r):\n  return r.arguments['city']", "raised KeyError: 'city' (skill.py, line 2)"),
        ("import sys\ndef run(r): sys.exit(3)", "SystemExit: 3"),
        (
            "import os\ndef run(r): os.write(2, b'last words'); os._exit(3)",
            "exit status: 3 before it returned: last words",
        ),
        ("import ctypes\ndef run(r): ctypes.string_at(0)", "SIGSEGV"),
        ("def run(r): return {1}", "not JSON: set"),
        ("def run(r): return float('nan')", "not JSON"),
        ("import absent_module", "cannot be imported: ModuleNotFoundError: No module named 'absent_module'"),
        ("def run(:", "SyntaxError"),
        ("def other(r): pass", "has no attribute 'run'"),
    ] {
        assert_fails(&executor.run(&executor.python(source).await).await, Crashed, words);
    }
}

#[tokio::test]
async fn ordinary_python_works() {
    let source = r#"
import asyncio, concurrent.futures as futures, getpass, mimetypes, multiprocessing, os, shutil, sqlite3, ssl
import subprocess, tarfile, tempfile, uuid
from multiprocessing import shared_memory
from lib.maths import square

def add(total):
    with total.get_lock():
        total.value += 1

async def gather():
    child = await asyncio.create_subprocess_exec("echo", "hi", stdout=subprocess.PIPE, start_new_session=True)
    return [await asyncio.to_thread(square, 3), (await child.communicate())[0].decode()]

def run(request):
    assert asyncio.run(gather()) == [9, "hi\n"]
    for pool in (futures.ThreadPoolExecutor(4), futures.ProcessPoolExecutor(2), multiprocessing.Pool(2)):
        with pool:
            assert list(pool.map(square, [1, 2])) == [1, 4]
    for context in map(multiprocessing.get_context, ("fork", "spawn")):
        total = context.Value("i", 0)
        workers = [context.Process(target=add, args=(total,)) for _ in range(2)]
        [worker.start() for worker in workers], [worker.join() for worker in workers]
        assert total.value == 2
    shared_memory.SharedMemory(create=True, size=16).unlink()
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy2("skill.py", folder)
        assert os.stat(copy).st_mtime_ns == os.stat("skill.py").st_mtime_ns
        with open(folder + "/tool", "w") as tool:
            tool.write('#!/bin/sh\necho ran | cat >/dev/stdout 2>/dev/null')
        os.chmod(tool.name, 0o755)
        assert subprocess.check_output([tool.name]) == b"ran\n"
        shutil.unpack_archive(shutil.make_archive(folder + "/a", "gztar", base_dir="lib"), folder)
        os.rename(copy, folder + "/lib/moved")
        sqlite3.connect(folder + "/db").execute("create table t (x)")
    assert mimetypes.guess_type("a.json")[0] and uuid.uuid4() and getpass.getuser()
    return ssl.create_default_context().cert_store_stats()["x509_ca"] > 0
"#;
    for executor in newest_and_oldest().await {
        let job =
            python(&executor.client, &[("skill.py", source), ("lib/maths.py", "def square(x): return x * x")]).await;
        assert_eq!(executor.run(&job).await, Ok(json!(true)));
    }
}

#[tokio::test]
async fn calls_share_a_parent_and_no_state() {
    let source = r#"
import os, random, tempfile
seen = []
tempfile.gettempdir()
def run(request):
    found = [len(seen), os.listdir(tempfile.gettempdir()), os.environ.get("MARK")]
    seen.append(1); tempfile.mkstemp(); os.environ["MARK"] = "set"
    return {"found": found, "parent": os.getppid(), "random": random.random()}
"#;
    let executor = Executor::start().await;
    let job = executor.python(source).await;
    let results = futures::future::try_join_all((0..20).map(|_| executor.run(&job))).await.unwrap();
    for result in &results[1..] {
        assert_eq!((&result["found"], &result["parent"]), (&json!([0, [], null]), &results[0]["parent"]));
        assert_ne!(result["random"], results[0]["random"]);
    }
    let granted = Job { grants: Grants { network: true, ..Grants::default() }, ..job };
    assert_ne!(executor.run(&granted).await.unwrap()["parent"], results[0]["parent"]);
}

#[tokio::test]
async fn a_call_in_flight_finishes_on_code_that_is_forgotten() {
    let source = "import os, time\ndef run(r):\n open(r.arguments, 'w')\n while os.path.exists(r.arguments): time.sleep(0.01)\n return open('version').read()";
    let executor = Executor::start().await;
    let (shared, grants) = executor.shared_folder();
    let flag = shared.join("running");
    let old = python(&executor.client, &[("skill.py", source), ("version", "old")]).await;
    let old = Job { grants, ..with_arguments(&old, json!(flag)) };
    let replace = async {
        eventually("the call runs", || flag.exists()).await;
        executor.client.forget(digest(&old)).await.unwrap();
        assert_fails(&executor.run(&old).await, MissingCode, "");
        fs::remove_file(&flag).unwrap();
    };
    assert_eq!(tokio::join!(executor.run(&old), replace).0.unwrap(), "old");
    eventually("its parent has gone", || executor.processes() == 0).await;
}

#[tokio::test]
async fn a_granted_file_that_is_replaced_is_read_anew() {
    let executor = Executor::start().await;
    let mut job = with_arguments(
        &executor.python("def run(r): return open(r.arguments).read()").await,
        json!(executor.path("rates")),
    );
    job.grants.read.push(executor.path("rates"));
    for text in ["first", "second"] {
        fs::write(executor.path("draft"), text).unwrap();
        fs::rename(executor.path("draft"), executor.path("rates")).unwrap();
        assert_eq!(executor.run(&job).await.unwrap(), text);
    }
}

#[tokio::test]
async fn warm_parents_are_bounded_and_leave_when_idle() {
    let bounded = Executor::with(Config { warm_skills: 1, warm_seconds: u32::MAX, ..Config::default() }).await;
    for version in 0..3 {
        bounded.run(&bounded.python(&format!("{PARENT} # {version}")).await).await.unwrap();
    }
    eventually("one keeper and one parent are left", || bounded.processes() == 2).await;
    let brief = Executor::with(Config { warm_seconds: 0, ..Config::default() }).await;
    brief.run(&brief.python(PARENT).await).await.unwrap();
    eventually("the parent has gone", || brief.processes() == 0).await;
}

#[tokio::test]
async fn a_parent_that_dies_is_replaced() {
    let executor = Executor::start().await;
    let job = executor.python(PARENT).await;
    let parent = executor.run(&job).await.unwrap();
    let pid = rustix::process::Pid::from_raw(parent.as_i64().unwrap() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    eventually("it has gone", || executor.processes() == 0).await;
    assert_ne!(executor.run(&job).await.unwrap(), parent);
}

#[tokio::test]
async fn without_python_only_python_skills_are_refused() {
    let executor = Executor::with(Config { python: "/absent/python".into(), ..Config::default() }).await;
    assert_fails(&executor.run(&executor.python(PARENT).await).await, Unsupported, "/absent/python");
    assert_eq!(executor.run(&executor.shell("echo 1").await).await, Ok(json!(1)));
    let unknown = job(Runner::Command { code: "../..".into(), command: vec!["true".into()] });
    assert_fails(&executor.run(&unknown).await, MissingCode, "");
}
