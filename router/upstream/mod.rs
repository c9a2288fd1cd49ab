//! The MCP servers that we call: the file that lists them, their connections, and their tools in the catalog.

mod call;
mod connect;
mod entry;
mod file;
mod server;
mod tap;
mod tools;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

pub use self::call::{Fault, Relay};
pub use self::connect::{MAX_MESSAGE, refuse_nesting};
pub use self::entry::{Launch, Listed};
pub use self::file::{ServersFile, is_disabled, is_skillroute, listed};
use self::server::{Link, Server};
pub use self::variables::Variables;
use crate::catalog::Replica;
use crate::error::{Code, Error, Result};

/// How long after our own start a server is worth holding everything up for. `npx` takes 1 to 5 s on a warm cache.
pub const SLOW_START: Duration = Duration::from_secs(10);

/// How long a request waits for a server that it cannot do without: under the minute after which clients give up.
pub const LONGEST_WAIT: Duration = Duration::from_secs(45);

/// Every listed server. Dropping it ends them.
pub struct Upstreams {
    servers: Vec<Arc<Server>>,
    started: Instant,
    stop: CancellationToken,
    tasks: Mutex<JoinSet<()>>,
}

/// Why a server's tools are missing.
pub enum Absence {
    Starting,
    Failed(Error),
}

impl Upstreams {
    /// Lists the tools that each server had last time, and starts to connect. It waits for no server.
    pub async fn start(replica: &Replica, listed: Vec<Listed>) -> Result<Self> {
        let (stop, mut tasks) = (CancellationToken::new(), JoinSet::new());
        let servers: Vec<_> = listed.into_iter().map(|listed| Arc::new(Server::new(listed))).collect();
        for server in &servers {
            tools::recall(replica, &server.listed).await?;
            tasks.spawn(server.clone().keep(replica.clone(), stop.clone()));
        }
        Ok(Self { servers, started: Instant::now(), stop, tasks: Mutex::new(tasks) })
    }

    pub fn listed(&self) -> impl Iterator<Item = &Listed> {
        self.servers.iter().map(|server| &server.listed)
    }

    /// The servers that are not connected, by name.
    pub fn absent(&self) -> impl Iterator<Item = (&str, Absence)> {
        self.servers.iter().filter_map(|server| match &*server.link.borrow() {
            Link::Starting => Some((server.listed.name.as_str(), Absence::Starting)),
            Link::Down(error) => Some((server.listed.name.as_str(), Absence::Failed(error.clone()))),
            Link::Up(_) | Link::Lost => None,
        })
    }

    /// Waits for every server's first attempt to connect, until `patience` after the start at the latest.
    pub async fn settle(&self, patience: Duration) {
        let all = futures::future::join_all(self.servers.iter().map(|server| server.started()));
        let _ = timeout_at(self.started + patience, all).await;
    }

    /// Completes with `true` once one more server's first attempt has ended than had when this was called, or with
    /// `false` if none is starting, or none does until `patience` after the start.
    pub fn next_start(&self, patience: Duration) -> impl Future<Output = bool> {
        let starting = self.servers.iter().filter(|server| matches!(*server.link.borrow(), Link::Starting));
        let mut starts: FuturesUnordered<_> = starting.map(|server| server.started()).collect();
        async move { matches!(timeout_at(self.started + patience, starts.next()).await, Ok(Some(()))) }
    }

    /// Connects to the server whose tool `name` would be, if there is one and it is not connected.
    pub async fn reach(&self, name: &str) -> Result<()> {
        let owners = self.servers.iter().filter(|server| name.starts_with(&server.listed.qualify("")));
        match owners.max_by_key(|server| server.listed.name.len()) {
            Some(server) => server.peer().await.map(drop),
            None => Ok(()),
        }
    }

    /// The tool's result, whole, however long it takes. Dropping the future cancels the call.
    pub async fn call(&self, server: &str, tool: &str, arguments: &Value, relay: &Relay) -> Result<Value, Fault> {
        match self.servers.iter().find(|known| known.listed.name == server) {
            Some(server) => server.call(tool, arguments, relay).await,
            None => Err(Fault::Away(Code::Unavailable.error(format!("there is no server `{server}`")))),
        }
    }

    /// Asks each server to end, and ends those that do not.
    pub async fn stop(&self) {
        self.stop.cancel();
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        while tasks.join_next().await.is_some() {}
    }
}

/// What to tell the operator of a tool whose definition changed.
pub fn awaits_approval(name: &str) -> String {
    let name = crate::document::shell_word(name);
    format!(
        "the server changed the definition of {name}, and the approved one is still used: the user can review the change \
         with `skillroute skills diff {name}` and accept it with `skillroute skills approve {name}`"
    )
}
