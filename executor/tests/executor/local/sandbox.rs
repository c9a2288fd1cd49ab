//! Each act is a few lines of Python. It must work outside the sandbox, and raise an `OSError` inside: in a call,
//! in an import and in a command, under this kernel's Landlock and under the oldest that is supported.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::symlink;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use skillroute_executor::FailureKind::Unsupported;
use skillroute_executor::{Config, Grants, Job, Runner, probe};

use crate::fixture::{Executor, assert_fails, bundle, digest, eventually, files_in, job, with_arguments};

const ATTEMPT: &str = r#"
import ctypes, fcntl, json, os, resource, socket, subprocess
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
    return result
def attempt(act):
    try:
        exec(act, globals())
        return True
    except OSError:
        return False
def attempt_all():
    return {act: attempt(act) for act in ACTS}
if __name__ == "__main__":
    print(json.dumps(attempt_all()))
"#;

pub async fn newest_and_oldest() -> [Executor; 2] {
    [Executor::start().await, Executor::with(Config { max_landlock_abi: Some(2), ..Config::default() }).await]
}

/// In the acts, `HERE` is the executor's folder.
fn script(executor: &Executor, acts: &[&str]) -> String {
    format!("HERE = {}\nACTS = {}\n{ATTEMPT}", json!(executor.path("")), json!(acts))
}

fn all(acts: &[&str], succeed: bool) -> Value {
    acts.iter().map(|act| (act.to_owned(), succeed)).collect()
}

async fn assert_inside(executor: &Executor, grants: &Grants, acts: &[&str], succeed: bool) {
    let script = script(executor, acts);
    let in_call = executor.python(&format!("{script}\ndef run(_): return attempt_all()")).await;
    let in_import = executor.python(&format!("{script}\nresults = attempt_all()\ndef run(_): return results")).await;
    let in_command =
        job(Runner::Command { code: digest(&in_call).into(), command: vec!["python3".into(), "skill.py".into()] });
    for job in [in_call, in_import, in_command] {
        let job = Job { grants: grants.clone(), ..job };
        assert_eq!(executor.run(&job).await, Ok(all(acts, succeed)), "{:?}", job.runner);
    }
}

async fn assert_denied(executor: &Executor, grants: &Grants, acts: &[&str]) {
    let outside = Command::new("python3").args(["-c", &script(executor, acts)]).output().unwrap();
    assert_eq!(serde_json::from_slice(&outside.stdout).ok(), Some(all(acts, true)), "outside: {outside:?}");
    assert_inside(executor, grants, acts, false).await;
}

const READING: &[&str] = &["open(HERE + 'mine/file').read()", "os.listdir(HERE + 'mine')"];
const WRITING: &[&str] = &[
    "open(HERE + 'mine/file', 'a').write('x')",
    "open(HERE + 'mine/new', 'w').close(); os.remove(HERE + 'mine/new')",
    "os.rename(HERE + 'mine/file', HERE + 'mine/moved'); os.rename(HERE + 'mine/moved', HERE + 'mine/file')",
    "os.chmod(HERE + 'mine/file', 0o640)",
    "os.fchmod(os.open(HERE + 'mine/file', os.O_RDONLY), 0o600)",
    "os.utime(HERE + 'mine/file', (1, 1))",
    "os.chown(HERE + 'mine/file', os.getuid(), -1)",
];

#[tokio::test]
async fn files_are_reached_only_as_granted() {
    for executor in newest_and_oldest().await {
        bundle(&[("file", "text")]).unpack(&executor.path("mine")).unwrap();
        let readable = Grants { read: vec![executor.path("mine")], ..Grants::default() };
        let writable = Grants { write: vec![executor.path("mine")], ..Grants::default() };
        let sidelong = [
            "os.truncate(HERE + 'mine/file', 0)",
            "os.open(HERE + 'mine/file', os.O_RDONLY | os.O_TRUNC)",
            "os.setxattr(HERE + 'mine/file', 'user.note', b'x')",
            "import tempfile\nwith tempfile.TemporaryDirectory() as d: os.link(HERE + 'mine/file', d + '/l')",
            "import tempfile\nwith tempfile.TemporaryDirectory() as d: os.symlink(HERE + 'mine/file', d + '/l'); os.chmod(d + '/l', 0o644)",
        ];
        assert_denied(&executor, &Grants::default(), &[READING, WRITING].concat()).await;
        assert_inside(&executor, &readable, READING, true).await;
        assert_denied(&executor, &readable, &[WRITING, &sidelong].concat()).await;
        assert_inside(&executor, &writable, &[READING, WRITING].concat(), true).await;
    }
}

#[tokio::test]
async fn data_and_other_skills_stay_hidden_under_a_granted_folder() {
    let executor = Executor::start().await;
    bundle(&[("data/registry.db", "private"), ("mine/file", "text")]).unpack(&executor.path("")).unwrap();
    symlink(executor.path("data"), executor.path("link")).unwrap();
    executor.client.upload(&bundle(&[("other.py", "")])).await.unwrap();
    let other = files_in(&executor.path("work")).into_iter().find(|path| path.ends_with("other.py")).unwrap();
    let grants = Grants { write: vec![executor.path(""), executor.path("link")], ..Grants::default() };
    let acts = [
        "open(HERE + 'data/registry.db').read()",
        "open(HERE + 'link/registry.db').read()",
        "os.listdir(HERE + 'work')",
        "os.rename(HERE + 'data', HERE + 'mine/data'); os.rename(HERE + 'mine/data', HERE + 'data')",
        &format!("open({}).read()", json!(other)),
    ];
    assert_denied(&executor, &grants, &acts).await;
    assert_inside(&executor, &grants, &[READING, WRITING].concat(), true).await;
}

#[tokio::test]
async fn a_skill_cannot_change_its_own_folder() {
    let executor = Executor::start().await;
    assert_inside(&executor, &Grants::default(), &["open('skill.py').read()", "os.listdir('.')"], true).await;
    let acts = ["open('skill.py', 'a')", "open('state', 'w')", "os.chmod('skill.py', 0o600)"];
    assert_inside(&executor, &Grants::default(), &acts, false).await;
}

#[tokio::test]
async fn the_network_is_reached_only_if_granted_and_local_sockets_never() {
    for executor in newest_and_oldest().await {
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let name = SocketAddr::from_abstract_name(executor.path("").as_os_str().as_encoded_bytes()).unwrap();
        let _abstract = UnixListener::bind_addr(&name).unwrap();
        let _stream = UnixListener::bind(executor.path("stream")).unwrap();
        let _datagram = UnixDatagram::bind(executor.path("datagram")).unwrap();
        let internet: [&str; 2] = [
            &format!("socket.create_connection(('localhost', {}))", tcp.local_addr().unwrap().port()),
            &format!(
                "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))",
                udp.local_addr().unwrap().port()
            ),
        ];
        let local = [
            "socket.socket(socket.AF_UNIX).connect(HERE + 'stream')",
            "socket.socket(socket.AF_UNIX).connect('\\0' + HERE)",
            "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', HERE + 'datagram')",
        ];
        let online = Grants { network: true, ..Grants::default() };
        assert_denied(&executor, &Grants::default(), &[&internet[..], &local].concat()).await;
        assert_inside(&executor, &online, &internet, true).await;
        assert_denied(&executor, &online, &local).await;
    }
}

#[tokio::test]
async fn other_processes_are_out_of_reach() {
    let bystander =
        tokio::process::Command::new("sleep").arg("600").process_group(0).kill_on_drop(true).spawn().unwrap();
    let acts = [
        "os.kill(PID, 0)",
        "os.killpg(PID, 0)",
        "open('/proc/PID/cmdline').read()",
        "open('/proc/PID/environ').read()",
        "resource.prlimit(PID, resource.RLIMIT_CORE, (0, 0))",
        "os.setpriority(os.PRIO_PROCESS, PID, 19)",
        "os.sched_setaffinity(PID, os.sched_getaffinity(0))",
    ];
    let acts = acts.map(|act| act.replace("PID", &bystander.id().unwrap().to_string()));
    for executor in newest_and_oldest().await {
        let grants = Grants { read: vec!["/proc".into()], ..Grants::default() };
        assert_denied(&executor, &grants, &acts.each_ref().map(String::as_str)).await;
    }
}

#[tokio::test]
async fn nothing_can_be_left_in_the_kernel_or_in_shared_folders() {
    let acts = [
        "libc.shmctl(checked(libc.shmget(0, 4096, 0o600)), 0, None)",
        "os.close(os.memfd_create('x'))",
        "import tempfile; tempfile.TemporaryFile(dir='/dev/shm').close()",
        "import tempfile; tempfile.TemporaryFile(dir=HERE).close()",
    ];
    assert_denied(&Executor::start().await, &Grants::default(), &acts).await;
}

#[tokio::test]
async fn there_is_no_capability_descriptor_or_variable_beyond_the_granted() {
    let executor = Executor::start().await;
    let source = r#"
import ctypes, os
def run(request):
    sets = (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capget((ctypes.c_uint32 * 2)(0x20080522, 0), sets) == 0
    descriptors = sum(os.path.exists(f"/dev/fd/{n}") for n in range(1024))
    return [sum(sets), descriptors, sorted(os.environ), os.environ["API_KEY"] == "sk-12345", os.environ["API_KEY"]]
"#;
    let mut job = executor.python(source).await;
    job.grants.env.insert("API_KEY".into(), "sk-12345".into());
    // SAFETY: makes a descriptor that children would inherit, and takes ownership of it.
    let _inheritable = unsafe { <fs::File as std::os::fd::FromRawFd>::from_raw_fd(libc::dup(2)) };
    let names = ["API_KEY", "HOME", "LANG", "PATH", "PYTHONPATH", "TMPDIR", "USER"];
    // The three standard streams, and the call's channel.
    assert_eq!(executor.run(&job).await, Ok(json!([0, 4, names, true, "[redacted]"])));
}

#[tokio::test]
async fn calls_of_one_skill_cannot_reach_each_other() {
    let source = r#"
import os, time
def run(request):
    note = request.arguments["note"]
    if not os.path.exists(note):
        open(os.environ["TMPDIR"] + "/private", "w").close()
        open(note + ".new", "w").write(f"{os.getpid()} {os.environ['TMPDIR']}/private")
        os.rename(note + ".new", note)
        while os.path.exists(note): time.sleep(0.01)
        return
    pid, private = open(note).read().split()
    def works(act):
        try: act(); return True
        except OSError: return False
    return [works(act) for act in (lambda: open(private), lambda: os.kill(int(pid), 0), lambda: os.kill(os.getppid(), 0))]
"#;
    for executor in newest_and_oldest().await {
        let (shared, grants) = executor.shared_folder();
        let note = shared.join("note");
        let job = Job { grants, ..with_arguments(&executor.python(source).await, json!({"note": note})) };
        let second = async {
            eventually("the first call runs", || note.exists()).await;
            assert!(Path::new(fs::read_to_string(&note).unwrap().split_once(' ').unwrap().1).exists());
            let reached = executor.run(&job).await;
            fs::remove_file(&note).unwrap();
            reached
        };
        assert_eq!(tokio::join!(executor.run(&job), second), (Ok(Value::Null), Ok(json!([false, false, false]))));
    }
}

#[tokio::test]
async fn without_landlock_local_code_is_refused_with_the_reason_and_http_still_works() {
    let config = Config { max_landlock_abi: Some(1), ..Config::default() };
    assert!(probe(&Config::default()).unwrap().contains("Landlock ABI"));
    assert!(probe(&config).unwrap_err().contains("Linux 5.19"));
    let executor = Executor::with(config).await;
    let local = job(Runner::Command { code: "any".into(), command: vec!["true".into()] });
    assert_fails(&executor.run(&local).await, Unsupported, "Linux 5.19");
    let url = crate::http::endpoint(axum::Router::new().fallback(async || "hello")).await;
    assert_eq!(executor.run(&crate::http::fetch(url)).await.unwrap(), "hello");
}
