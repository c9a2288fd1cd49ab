//! What the tests stand on: a scratch site, the binary, a server, and an endpoint that plays a skill.

mod endpoint;
mod server;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
use sqlx::{Connection, Executor};

pub use self::endpoint::Endpoint;
pub use self::server::{ADMIN, Answer, Client, Server};

/// The example skills.
pub const SKILLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/skills");

/// A folder with a data folder in it, and a database if the tests run on PostgreSQL.
pub struct Site {
    folder: tempfile::TempDir,
    pub database: Option<String>,
}

impl Site {
    pub fn new() -> Self {
        Self {
            database: std::env::var("SKILLROUTE_TEST_DATABASE").ok().map(|url| new_database(&url)),
            ..Self::sqlite()
        }
    }

    pub fn sqlite() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), database: None }
    }

    pub fn postgres() -> Self {
        Some(Self::new()).filter(|site| site.database.is_some()).expect("set SKILLROUTE_TEST_DATABASE")
    }

    /// Another machine with the same database.
    pub fn replica(&self) -> Self {
        Self { database: self.database.clone(), ..Self::sqlite() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    /// The binary, in this folder, with `config.yaml` if there is one.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skillroute"));
        for (name, _) in
            std::env::vars().filter(|(name, _)| name.starts_with("SKILLROUTE_") || name.starts_with("OTEL_"))
        {
            command.env_remove(name);
        }
        command.args(arguments).current_dir(self.path("")).env("SKILLROUTE_DATA", self.path("data"));
        command.env("SKILLROUTE_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.envs(self.database.iter().map(|url| ("SKILLROUTE_DATABASE", url)));
        command.envs(self.path("config.yaml").exists().then_some(("SKILLROUTE_CONFIG", "config.yaml")));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// A server that is ready, with [`ADMIN`] as its admin token.
    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::start(self.command(&["serve"]).args(arguments).env("SKILLROUTE_ADMIN_TOKEN", ADMIN))
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        Self {
            code: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// All that it printed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_eq!(self.code, Some(1), "{self:#?}");
        self.stdout + &self.stderr
    }
}

/// Runs one statement on a database of either kind.
pub fn sql(url: &str, statement: &str) {
    sqlx::any::install_default_drivers();
    let run = async { sqlx::AnyConnection::connect(url).await?.execute(sqlx::AssertSqlSafe(statement)).await };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(run).unwrap();
}

fn new_database(server: &str) -> String {
    let name = format!("test_{:x}", rand::random::<u64>());
    sql(server, &format!("CREATE DATABASE {name}"));
    let mut url: url::Url = server.parse().unwrap();
    url.set_path(&name);
    url.into()
}

/// Waits for a condition. The limit is only there to end a test that has failed.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The `name` of each item of a list.
pub fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

/// A tar of text files.
pub fn tar(files: &[(&str, &str)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

/// `base` with the keys of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// The manifest of one of a few skills that have nothing in common.
pub fn skill(name: &str) -> Value {
    let description = match name {
        "weather" => "Gives the weather forecast for a city: temperature, rain and wind.",
        "translate" => "Translates a text from one language into another.",
        "payroll" => "Shows an employee's monthly salary slip and deductions.",
        "recipes" => "Suggests cooking recipes for the ingredients at hand.",
        "flights" => "Books airline tickets between two airports.",
        _ => panic!("no skill {name}"),
    };
    serde_json::json!({"name": name, "version": "1.0.0", "description": description})
}

/// Uploaded code whose function returns `expression`.
pub fn python_skill(manifest: Value, expression: &str) -> Vec<u8> {
    let manifest = with(manifest, serde_json::json!({"entry": {"type": "local", "module": "main", "function": "run"}}));
    tar(&[
        ("skill.yaml", &manifest.to_string()),
        ("main.py", &format!("import os\ndef run(request):\n    return {expression}\n")),
    ])
}
