//! How commands reach a registry. They always speak HTTP: to a server that is running, or else to one in this process.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use skillroute_executor::net::{client_for, root_cause};
use skillroute_index::Engine;
use url::Url;

use super::options::{Global, Storage};
use crate::access::token;
use crate::error::{Code, Context, Error, Result};
use crate::http::{ErrorBody, Server};
use crate::service::folder::DataFolder;
use crate::service::{Service, Start, token_from_env};
use crate::settings::Settings;
use crate::skill::call::web_url;

#[derive(clap::Args)]
#[command(next_help_heading = "Which registry")]
pub(super) struct Connection {
    /// A server's address [default: the server running on the data folder, or else the folder itself]
    #[arg(long, global = true, env = "SKILLROUTE_URL", value_parser = web_url)]
    url: Option<Url>,
    /// The token to send [default: SKILLROUTE_ADMIN_TOKEN, or else the data folder's admin token]
    #[arg(long, global = true, env = "SKILLROUTE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    #[command(flatten)]
    storage: Storage,
    /// Local skills to work on, in this process and not through a server
    #[arg(long = "skills", global = true, value_name = "PATH")]
    local_skills: Vec<PathBuf>,
    #[arg(skip)]
    may_create: bool,
}

/// Whether a command compares or ranks text. Those that do not are spared loading the model.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Model {
    Needed,
    Unneeded,
}

pub(super) struct Client {
    http: reqwest::Client,
    base: Url,
    token: Option<String>,
    /// The service in this process, if there is one.
    own: Option<Arc<Service>>,
}

impl Connection {
    /// Lets a command that brings something new make the registry. For any other, a missing one means a wrong `--data`.
    pub fn creating_if(self, may_create: bool) -> Self {
        Self { may_create, ..self }
    }

    /// Connects, does `work`, and closes whatever was opened for it.
    pub async fn with<T>(
        self,
        global: &Global,
        model: Model,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        let client = self.open(global, model).await?;
        let outcome = work(&client).await;
        if let Some(service) = &client.own {
            service.stop().await;
        }
        outcome
    }

    async fn open(self, global: &Global, model: Model) -> Result<Client> {
        let mut settings = self.storage.apply(global.settings()?);
        let folder = DataFolder::at(&settings.data);
        let running = folder.server().and_then(|url| url.parse::<Url>().ok());
        let elsewhere = self.storage.names_a_database() || !self.local_skills.is_empty();
        let token = self.token.clone().or_else(token_from_env);
        if let Some(url) = self.url.as_ref().filter(|_| !self.local_skills.is_empty()) {
            let message =
                format!("`--skills` is for this process, and `--url` or SKILLROUTE_URL names {url}: keep one");
            return Err(Code::InvalidRequest.error(message));
        }
        match self.url.or(running.clone().filter(|_| !elsewhere)) {
            // The folder's token goes only to the folder's own server.
            Some(url) if Some(&url) == running.as_ref() => {
                Client::new(url, token.or_else(|| folder.admin_token()), None)
            }
            Some(url) => Client::new(url, token, None),
            None => {
                if !self.local_skills.is_empty() {
                    settings.skills = self.local_skills;
                }
                if !self.may_create && settings.skills.is_empty() && settings.database.is_none() {
                    require_registry(&settings.data)?;
                }
                Client::in_process(settings, model, self.token).await
            }
        }
    }
}

fn require_registry(data: &Path) -> Result<()> {
    if DataFolder::at(data).has_registry() {
        return Ok(());
    }
    let mend = "name another with `--data` or `--url`, or begin one with `skillroute skills apply PATH`";
    Err(Code::NotFound.error(format!("there is no registry in {}: {mend}", data.display())))
}

impl Client {
    fn new(base: Url, token: Option<String>, own: Option<Arc<Service>>) -> Result<Self> {
        let http = client_for(Some(&base)).build().context(Code::Internal, "cannot make an HTTP client")?;
        Ok(Self { http, base, token, own })
    }

    /// Whoever can open the data folder or the database is its operator, unless they choose to act as a `token`.
    async fn in_process(settings: Settings, model: Model, token: Option<String>) -> Result<Self> {
        let secret = token::generate();
        let engine = (model == Model::Unneeded).then(Engine::keywords_only);
        let start = Start { engine, operator_token: Some(secret.clone()), ..Start::of_binary() };
        let service = Arc::new(Service::start(settings, start).await?);
        let server = Server::bind(([127, 0, 0, 1], 0).into()).await?;
        let base = server.url().parse().context(Code::Internal, "cannot reach this process")?;
        server.open(service.clone());
        Self::new(base, token.or(Some(secret)), Some(service))
    }

    /// Each part of `path` is one segment, whatever it holds.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.token.iter().fold(self.http.request(method, url), RequestBuilder::bearer_auth)
    }

    pub async fn get(&self, path: &[&str], query: &impl Serialize) -> Result<Value> {
        self.json(self.request(Method::GET, path).query(query)).await
    }

    pub async fn post(&self, path: &[&str], query: &impl Serialize, body: &impl Serialize) -> Result<Value> {
        self.json(self.request(Method::POST, path).query(query).json(body)).await
    }

    pub async fn json(&self, request: RequestBuilder) -> Result<Value> {
        serde_json::from_str(&self.text(request).await?)
            .context(Code::Unavailable, format!("{} is not skillroute", self.base))
    }

    /// The body of a successful answer, or the server's own error.
    pub async fn text(&self, request: RequestBuilder) -> Result<String> {
        let (status, text) = self.send(request).await?;
        if status.is_success() { Ok(text) } else { Err(self.refusal(status, &text)) }
    }

    /// The body as a `T` under any status, or else the server's own error.
    pub async fn answer<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let (status, text) = self.send(request).await?;
        serde_json::from_str(&text).map_err(|_| self.refusal(status, &text))
    }

    async fn send(&self, request: RequestBuilder) -> Result<(StatusCode, String)> {
        let unreachable =
            |error| Code::Unavailable.error(format!("cannot reach {}: {}", self.base, root_cause(&error)));
        let response = request.send().await.map_err(unreachable)?;
        Ok((response.status(), response.text().await.map_err(unreachable)?))
    }

    fn refusal(&self, status: StatusCode, text: &str) -> Error {
        match serde_json::from_str::<ErrorBody>(text) {
            Ok(ErrorBody { error }) if error.code == Code::Unauthenticated && self.token.is_none() => {
                Code::Unauthenticated.error("a token is needed: set SKILLROUTE_TOKEN, or pass `--token`")
            }
            Ok(ErrorBody { error }) => error,
            Err(_) => Code::Unavailable.error(format!("{} answered {status}", self.base)),
        }
    }
}
