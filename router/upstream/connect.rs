//! Launching or reaching a server, in whichever revision of the protocol it speaks.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use reqwest::header::HeaderMap;
use reqwest::redirect::{Attempt, Policy};
use rmcp::RoleClient;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess, Transport};
use skillroute_executor::net;
use tokio::sync::Notify;
use url::Url;

use super::Launch;
use super::tap::Tap;
use crate::error::{Code, Context, Error, Result};

/// Set for every child, so that skillroute can tell when some wrapper has led back to it.
const LAUNCHED_BY: (&str, &str) = ("MCP_LAUNCHED_BY", "skillroute");

/// What a child inherits: enough to find programs, files, the desktop and the network. `_` ends a prefix.
#[rustfmt::skip]
const BASICS: [&str; 22] = [
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_", "XDG_", "DISPLAY",
    "WAYLAND_DISPLAY", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
];

/// The largest message: room for several screenshots or a long recording.
pub const MAX_MESSAGE: usize = 128 << 20;

/// rmcp's own limit of 16 would queue a quick call behind a few long ones.
const MAX_CALLS: usize = 1024;

pub(super) type Session = RunningService<RoleClient, ClientConfig>;

/// Fails in a process that skillroute launched as one of its servers.
pub fn refuse_nesting() -> Result<()> {
    match std::env::var(LAUNCHED_BY.0) {
        Ok(parent) if parent == LAUNCHED_BY.1 => {
            Err(Code::InvalidSettings
                .error("skillroute does not launch itself: take this entry out of the servers file"))
        }
        _ => Ok(()),
    }
}

impl Launch {
    /// Connects, and cues `changed` whenever the server says that its tools did.
    ///
    /// `initialize` is tried first, since some older servers die of a request that comes before it or never answer one.
    pub(super) async fn connect(&self, changed: &Arc<Notify>) -> Result<Session> {
        let refusal = match self.open(ClientLifecycleMode::Initialize, changed).await? {
            Ok(session) => return Ok(session),
            Err(refusal) => refusal,
        };
        let may_be_newer = match self {
            Self::Stdio { .. } => matches!(refusal, ClientInitializeError::JsonRpcError(_)),
            Self::Http { .. } => !refusal.is_authorization_required(),
        };
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        if may_be_newer && let Ok(Ok(session)) = self.open(discover, changed).await {
            return Ok(session);
        }
        Err(self.explain(&refusal))
    }

    /// Connects once and leaves. The error is `unauthenticated` if the server wants credentials that it was not given.
    pub async fn probe(&self) -> Result<()> {
        self.connect(&Arc::default()).await?.cancel().await.context(Code::Internal, "a task failed").map(drop)
    }

    /// Whether the server is on this machine.
    pub fn is_local(&self) -> bool {
        let Self::Http { url, .. } = self else { return true };
        url.host_str().is_some_and(net::is_loopback)
    }

    async fn open(
        &self,
        mode: ClientLifecycleMode,
        changed: &Arc<Notify>,
    ) -> Result<Result<Session, ClientInitializeError>> {
        Ok(match self {
            Self::Stdio { command, args, env, cwd } => {
                handshake(child(command, args, env, cwd.as_deref())?, mode, changed).await
            }
            Self::Http { url, headers } => handshake(remote(url, headers, self.is_local())?, mode, changed).await,
        })
    }

    fn explain(&self, refusal: &ClientInitializeError) -> Error {
        use ClientInitializeError::{ConnectionClosed, TransportError};
        match (self, refusal) {
            (Self::Stdio { command, .. }, ConnectionClosed(_) | TransportError { .. }) => {
                Code::Unavailable.error(format!("`{command}` ended as it started: what it printed is in the log"))
            }
            _ if refusal.is_authorization_required() => Code::Unauthenticated
                .error("it asks for a sign-in (OAuth), which only the client can do, or for a valid key in `headers`"),
            (_, TransportError { error, .. }) => Code::Unavailable.error(root_cause(&*error.error)),
            _ => Code::Unavailable.error(refusal.to_string()),
        }
    }
}

async fn handshake(
    transport: impl Transport<RoleClient> + 'static,
    mode: ClientLifecycleMode,
    changed: &Arc<Notify>,
) -> Result<Session, ClientInitializeError> {
    let mut client = ClientConfig::default();
    client.client_info = Implementation::new("skillroute", env!("CARGO_PKG_VERSION"));
    client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    serve_client_with_lifecycle(client, Tap::new(transport, changed.clone()), mode).await
}

fn child(
    program: &str,
    args: &[String],
    env: &BTreeMap<String, String>,
    cwd: Option<&Path>,
) -> Result<TokioChildProcess> {
    let is_basic = |name: &str| {
        let name = name.to_ascii_uppercase();
        BASICS.iter().any(|basic| name == *basic || (basic.ends_with('_') && name.starts_with(basic)))
    };
    let mut command = tokio::process::Command::new(program);
    command.args(args).kill_on_drop(true).env_clear();
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_basic)));
    command.envs(env).env(LAUNCHED_BY.0, LAUNCHED_BY.1);
    if let Some(cwd) = cwd {
        command.current_dir(cwd);
    }
    let place = cwd.map(|cwd| format!(" in {}", cwd.display())).unwrap_or_default();
    let spawned = TokioChildProcess::builder(command).max_line_length(MAX_MESSAGE).spawn();
    spawned.map(|(child, _)| child).context(Code::Unavailable, format!("cannot run `{program}`{place}"))
}

fn remote(url: &Url, headers: &HeaderMap, local: bool) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let mut client = net::client_for(Some(url)).redirect(Policy::custom(within_origin));
    if local {
        // A new connection costs nothing here, where reusing one can wait 40 ms for a delayed acknowledgement.
        client = client.pool_max_idle_per_host(0);
    }
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    // The protocol sets these itself.
    let is_own = |name: &str| ["accept", "content-type"].contains(&name);
    let given = headers.iter().filter(|(name, _)| !is_own(name.as_str()));
    config.custom_headers = given.map(|(name, value)| (name.clone(), value.clone())).collect();
    (config.max_sse_event_size, config.max_json_response_size) = (MAX_MESSAGE, MAX_MESSAGE);
    config.max_concurrent_requests = MAX_CALLS;
    let client = client.build().context(Code::Internal, "cannot make an HTTP client")?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// Servers redirect `/mcp` to `/mcp/`. The headers must not follow a redirect to anyone else.
fn within_origin(attempt: Attempt) -> reqwest::redirect::Action {
    match attempt.previous() {
        earlier @ [first, ..] if earlier.len() < 5 && first.origin() == attempt.url().origin() => attempt.follow(),
        _ => attempt.stop(),
    }
}

/// The innermost cause in words, without the server's address, which may hold a key.
pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    let error = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(inner)) => inner,
        _ => error,
    };
    net::root_cause(error).split(" for url (").next().unwrap_or_default().chars().take(300).collect()
}
