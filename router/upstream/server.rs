//! Keeping one server connected, and its tools current. Each has a task of its own, so none waits for another.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::SubscriptionFilter;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connect::Session;
use super::tools::{self, Tools};
use super::{LONGEST_WAIT, Launch, Listed};
use crate::catalog::Replica;
use crate::error::{Code, Context, Error, Result};

/// `npx`, `uvx` and `docker run` download the server the first time.
const START_PATIENCE: Duration = Duration::from_secs(180);

/// The pause before connecting again doubles from the first to the second. A call cuts it short.
const PAUSES: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(60));

/// How often tools are read without a cue. Many servers send none, and a stateless one cannot.
const REREAD: Duration = Duration::from_secs(30);

pub(super) struct Server {
    pub listed: Listed,
    pub link: watch::Sender<Link>,
    /// A cue to read its tools again.
    pub changed: Arc<Notify>,
    /// Each call in flight holds a clone.
    pub calls: Arc<()>,
    /// A cue to connect now.
    wanted: Notify,
}

#[derive(Clone)]
pub(super) enum Link {
    /// The first attempt has not ended.
    Starting,
    Up(Peer<RoleClient>),
    /// It was up, and no attempt has ended since.
    Lost,
    Down(Error),
}

impl Server {
    pub fn new(listed: Listed) -> Self {
        let link = listed.launch.clone().map_or_else(Link::Down, |_| Link::Starting);
        Self {
            listed,
            link: watch::Sender::new(link),
            changed: Arc::default(),
            calls: Arc::default(),
            wanted: Notify::new(),
        }
    }

    /// Returns once the first attempt to connect has ended, either way.
    pub async fn started(&self) {
        let _ = self.link.subscribe().wait_for(|link| !matches!(link, Link::Starting)).await;
    }

    /// The open connection, or else the outcome of the next attempt.
    pub async fn peer(&self) -> Result<Peer<RoleClient>> {
        self.listed.launch.as_ref().map_err(Clone::clone)?;
        let mut link = self.link.subscribe();
        let connected = async {
            loop {
                match &*link.borrow_and_update() {
                    Link::Up(peer) if !peer.is_transport_closed() => return Ok(peer.clone()),
                    Link::Starting => {}
                    _ => self.wanted.notify_one(),
                }
                link.changed().await.context(Code::Internal, "a task failed")?;
                if let Link::Down(error) = &*link.borrow() {
                    return Err(error.clone());
                }
            }
        };
        timeout(LONGEST_WAIT, connected).await.unwrap_or_else(|_| Err(Code::Unavailable.error("it is still starting")))
    }

    /// Connects, and connects again whenever that ends, until `stop`.
    pub async fn keep(self: Arc<Self>, replica: Replica, stop: CancellationToken) {
        let name = &self.listed.name;
        let launch = match &self.listed.launch {
            Ok(launch) => launch,
            Err(error) => return tracing::warn!("the server `{name}` is left out: {error}"),
        };
        let mut pause = PAUSES.0;
        while let Some(attempt) = stop.run_until_cancelled(self.start(launch, &replica)).await {
            let began = Instant::now();
            match attempt {
                Ok((session, tools)) => {
                    tracing::info!("the server `{name}` has {} tools", tools.len());
                    self.link.send_replace(Link::Up(session.peer().clone()));
                    self.hold(session, tools, &replica, &stop).await;
                }
                Err(error) => self.fail(error, &replica).await,
            }
            pause = if began.elapsed() > PAUSES.1 { PAUSES.0 } else { PAUSES.1.min(pause * 2) };
            stop.run_until_cancelled(timeout(pause, self.wanted.notified())).await;
        }
    }

    async fn start(&self, launch: &Launch, replica: &Replica) -> Result<(Session, Tools)> {
        let late = |_| Code::Timeout.error(format!("it did not answer in {} s", START_PATIENCE.as_secs()));
        let session = timeout(START_PATIENCE, launch.connect(&self.changed)).await.map_err(late)??;
        let tools = tools::read(&session, &self.listed).await.map_err(|error| super::call::cause(&error));
        let tools = tools.context(Code::Unavailable, "cannot list its tools")?;
        tools::publish(replica, &self.listed, &tools).await?;
        Ok((session, tools))
    }

    /// A server that cannot be started has no tools to offer.
    async fn fail(&self, error: Error, replica: &Replica) {
        if !matches!(&*self.link.borrow(), Link::Down(known) if *known == error) {
            tracing::warn!("the server `{}` is unavailable: {error}", self.listed.name);
        }
        if matches!(*self.link.borrow(), Link::Starting)
            && let Err(error) = tools::offer(replica, &self.listed, Default::default()).await
        {
            tracing::warn!("cannot withdraw the tools of `{}`: {error}", self.listed.name);
        }
        self.link.send_replace(Link::Down(error));
    }

    /// Follows a connection until it is lost or must stop, and then waits for the server to end.
    async fn hold(&self, session: Session, tools: Tools, replica: &Replica, stop: &CancellationToken) {
        let (peer, closing) = (session.peer().clone(), session.cancellation_token());
        let mut ended = std::pin::pin!(session.waiting());
        let is_open = tokio::select! {
            _ = &mut ended => false,
            _ = stop.run_until_cancelled(self.follow(&peer, tools, replica)) => true,
        };
        self.link.send_replace(Link::Lost);
        if !stop.is_cancelled() {
            tracing::warn!("the server `{}` has gone: connecting again", self.listed.name);
        }
        if is_open {
            closing.cancel();
            let _ = ended.await;
        }
    }

    /// Returns when the server cannot be reached. One that is only too busy to list its tools keeps its calls.
    async fn follow(&self, peer: &Peer<RoleClient>, mut known: Tools, replica: &Replica) {
        let must_ask = peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize());
        let mut changes = SubscriptionFilter::default();
        changes.tools_list_changed = Some(true);
        let _subscription = if must_ask { timeout(REREAD, peer.listen(changes)).await.ok() } else { None };
        loop {
            let _ = timeout(REREAD, self.changed.notified()).await;
            match tools::read(peer, &self.listed).await {
                Ok(tools) if tools == known => {}
                Ok(tools) => match tools::publish(replica, &self.listed, &tools).await {
                    Ok(()) => known = tools,
                    Err(error) => tracing::warn!("cannot take in the tools of `{}`: {error}", self.listed.name),
                },
                // An HTTP status such as 429 comes as this too, and must not end calls that are going well.
                Err(ServiceError::TransportSend(_)) if Arc::strong_count(&self.calls) > 1 => {}
                Err(ServiceError::TransportSend(_) | ServiceError::TransportClosed) => return,
                Err(error) => tracing::debug!("cannot list the tools of `{}`: {error}", self.listed.name),
            }
            // Some servers announce a change each time that they are asked.
            sleep(PAUSES.0).await;
        }
    }
}
