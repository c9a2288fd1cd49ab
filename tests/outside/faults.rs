//! A full disk, a database that restarts, and input built to exhaust the server.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use reqwest::Method;
use serde_json::json;

use crate::rig::{ADMIN, Answer, Ran, Site, eventually, skill, tar, with};

fn succeed(command: &mut Command) {
    Ran::from(command.output().unwrap()).ok();
}

fn version(n: u64) -> serde_json::Value {
    with(skill("weather"), json!({"version": format!("{n}.0.0"), "examples": [format!("weather on day {n}")]}))
}

/// A small file system, for as long as it is held.
struct Disk<'a>(&'a Path);

impl<'a> Disk<'a> {
    fn mount(at: &'a Path) -> Self {
        std::fs::create_dir(at).unwrap();
        succeed(Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m", "tmpfs"]).arg(at));
        Self(at)
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.0).status();
    }
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_refuses_writes_keeps_routing_and_loses_nothing() {
    let site = Site::sqlite();
    let data = site.path("data");
    let _disk = Disk::mount(&data);
    let server = site.serve(&["--cache", "data/cache"]);
    server.register(version(1));

    std::fs::write(data.join("filler"), vec![0; 8 << 20]).unwrap_err();
    let (refused, answer) =
        (2..50).map(|n| (n, server.post("/skills", version(n)))).find(|it| it.1.status != 201).unwrap();
    assert!(answer.error(503, "storage_unavailable")["message"].as_str().unwrap().contains("full"));
    assert!(server.is_offered("weather"));

    std::fs::remove_file(data.join("filler")).unwrap();
    server.register(version(refused));
    drop(server);
    let stored = site.serve(&["--cache", "data/cache"]).get("/skills/weather").ok();
    assert_eq!(stored["versions"].as_object().unwrap().len() as u64, refused);
}

/// It restarts the whole test database server, so no other test can run beside it.
#[test]
#[ignore = "needs PostgreSQL, and in SKILLROUTE_TEST_RESTART a command that restarts it"]
fn postgresql_restarted_under_load_fails_no_route_and_loses_no_write() {
    let site = Site::postgres();
    let other = site.replica();
    let (first, second) = (site.serve(&[]), other.serve(&[]));
    first.register(version(1));
    eventually("the skill arrived", || second.is_offered("weather"));

    let (written, last) = (AtomicU64::new(1), AtomicU64::new(u64::MAX));
    let write = || {
        while written.load(SeqCst) < last.load(SeqCst) {
            match first.post("/skills", version(written.load(SeqCst) + 1)) {
                Answer { status: 200 | 201, .. } => drop(written.fetch_add(1, SeqCst)),
                refused => drop(refused.error(503, "storage_unavailable")),
            }
        }
    };
    let restart = || {
        eventually("writes were flowing", || written.load(SeqCst) > 3);
        let restarted = Command::new("bash")
            .args(["-c", &std::env::var("SKILLROUTE_TEST_RESTART").unwrap_or("false".into())])
            .status();
        last.store(written.load(SeqCst) + 3, SeqCst);
        assert!(restarted.unwrap().success());
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(write);
        scope.spawn(restart);
        eventually("the writes were done", || {
            assert!(first.is_offered("weather") && second.is_offered("weather"));
            writer.is_finished()
        });
    });
    let stored = || second.get("/skills/weather").ok()["versions"].as_object().unwrap().len() as u64;
    eventually("the other replica had every write", || stored() == written.load(SeqCst));
}

#[test]
#[cfg(target_os = "linux")]
fn input_built_to_exhaust_memory_is_refused_under_a_cap() {
    let site = Site::sqlite();
    let mut command = site.command(&["serve", "--model", "none"]);
    let server = crate::rig::Server::start(
        command.env("SKILLROUTE_ADMIN_TOKEN", ADMIN).env("TOKIO_WORKER_THREADS", "2").env("RAYON_NUM_THREADS", "2"),
    );
    succeed(Command::new("prlimit").args([format!("--pid={}", server.process.id()), format!("--data={}", 600 << 20)]));

    let aliases: String =
        (1..12).map(|n| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","))).collect();
    let circular =
        json!({"parameters": {"type": "object", "$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}}});
    // Members of a gzip file may follow each other, so a gigabyte costs one compression.
    let gzip = |bytes: &[u8]| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        packer.write_all(bytes).and_then(|()| packer.finish()).unwrap()
    };
    let bomb =
        [gzip(&tar(&[("skill.yaml", &skill("weather").to_string())])), gzip(&vec![0; 1 << 20]).repeat(1024)].concat();
    for (what, body) in [
        ("aliases", format!("name: a\ndescription: b\nx-0: &a0 [lol]\n{aliases}").into_bytes()),
        ("nested YAML", format!("name: a\ndescription: b\nparameters: {}", "{a: ".repeat(50_000)).into_bytes()),
        ("a reference loop", with(skill("weather"), circular).to_string().into_bytes()),
        ("an archive bomb", bomb),
    ] {
        assert!([413, 422].contains(&server.upload("/skills", body).status), "{what}");
    }
    // The server may answer, and close, before the whole body is sent.
    let oversized = server.request(Method::POST, "/route").body(vec![b' '; 40 << 20]).send();
    assert!(oversized.map_or_else(|error| error.is_request() || error.is_body(), |answer| answer.status() == 413));
    server.route(json!({"query": "a long message ".repeat(1 << 20)}));
    server.register(skill("weather"));
}
