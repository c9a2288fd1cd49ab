//! A running `skillroute serve`, and calls to it.

use std::io::Read;
use std::ops::Deref;
use std::process::{Child, Command, ExitStatus, Stdio};

use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::{eventually, names};

pub const ADMIN: &str = "the-admin-token-of-the-tests";

/// Killed when dropped. It derefs to a client with the admin token.
pub struct Server {
    pub process: Child,
    log: tempfile::NamedTempFile,
    admin: Client,
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: Option<String>,
    http: reqwest::blocking::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string if it is not JSON.
    pub body: Value,
}

impl Server {
    /// Runs a `serve` command on a free port, and waits until it is ready.
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        command.env("SKILLROUTE_LISTEN", "127.0.0.1:0").stdin(Stdio::null()).stderr(log.reopen().unwrap());
        let http = reqwest::blocking::Client::builder().no_proxy().timeout(None).build().unwrap();
        let admin = Client { url: String::new(), token: Some(ADMIN.into()), http };
        let mut server = Self { process: command.spawn().unwrap(), log, admin };
        let address = regex::Regex::new(r#"skills at (http://[0-9.:]+)["\s]"#).unwrap();
        eventually("the server started", || {
            assert_eq!(server.process.try_wait().unwrap(), None, "{}", server.log());
            address.captures(&server.log()).map(|found| server.admin.url = found[1].into()).is_some()
        });
        eventually("the server was ready", || server.get("/readyz").status == 200);
        server
    }

    pub fn log(&self) -> String {
        let mut text = String::new();
        self.log.reopen().unwrap().read_to_string(&mut text).unwrap();
        text
    }

    /// A client with a new token. `holder` is the body of `POST /tokens`.
    pub fn token(&self, holder: Value) -> Client {
        self.as_token(self.post("/tokens", holder).expect(201)["token"].as_str())
    }

    pub fn publisher(&self, team: &str) -> Client {
        self.token(json!({"name": team, "role": "publisher", "team": team}))
    }

    /// Sends SIGTERM, and waits.
    pub fn terminate(&mut self) -> ExitStatus {
        assert!(Command::new("kill").arg(self.process.id().to_string()).status().unwrap().success());
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

impl Client {
    pub fn as_token(&self, token: Option<&str>) -> Self {
        Self { token: token.map(Into::into), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.token.iter().fold(self.http.request(method, format!("{}{path}", self.url)), RequestBuilder::bearer_auth)
    }

    pub fn get(&self, path: &str) -> Answer {
        self.request(Method::GET, path).into()
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.request(Method::POST, path).json(&body).into()
    }

    pub fn upload(&self, path: &str, body: impl Into<Vec<u8>>) -> Answer {
        self.request(Method::POST, path).body(body.into()).into()
    }

    #[track_caller]
    pub fn register(&self, manifest: Value) -> Value {
        self.post("/skills", manifest).expect(201)
    }

    #[track_caller]
    pub fn approve(&self, name: &str) -> Value {
        self.post(&format!("/skills/{name}/approve"), json!({})).ok()
    }

    #[track_caller]
    pub fn route(&self, request: Value) -> Value {
        self.post("/route", request).ok()
    }

    /// The names in the answer to a route.
    #[track_caller]
    pub fn picks(&self, request: Value) -> Vec<String> {
        names(&self.route(request)["skills"]).into_iter().map(Into::into).collect()
    }

    /// Whether a request for a skill by its name gets it.
    #[track_caller]
    pub fn is_offered(&self, name: &str) -> bool {
        self.picks(json!({"query": name, "min_score": 0, "max_skills": 100})).iter().any(|pick| pick == name)
    }

    pub fn invoke(&self, skill: &str, arguments: Value) -> Answer {
        self.post("/invoke", json!({"skill": skill, "arguments": arguments}))
    }
}

impl From<RequestBuilder> for Answer {
    fn from(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        let (status, headers, text) =
            (response.status().as_u16(), response.headers().clone(), response.text().unwrap());
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) }
    }
}

impl Answer {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:#}", self.body);
        self.body
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.expect(200)
    }

    /// The `error` of an answer that must have this status and code.
    #[track_caller]
    pub fn error(self, status: u16, code: &str) -> Value {
        let error = self.expect(status)["error"].take();
        assert_eq!(error["code"], code, "{error:#}");
        error
    }
}
