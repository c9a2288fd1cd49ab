//! A running skillroute: every part, put together once for the doors to share.

pub mod folder;
mod workers;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use skillroute_index::Engine;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tracing::Instrument;

use self::folder::DataFolder;
use self::workers::Workers;
use crate::access::token::{self, Token};
use crate::access::{Caller, Role};
use crate::catalog::{Catalog, Replica, blocking};
use crate::error::{Code, Result};
use crate::eval::Evals;
use crate::hooks::{Hook, Hooks};
use crate::invoke::{self, Invocation, InvokeRequest, Invoker, Plan, PlanOutcome, Run};
use crate::learn::{Feedback, Learner, Taught};
use crate::registry::Registry;
use crate::route::{self, Route, RouteRequest, Searched};
use crate::settings::{ADMIN_TOKEN_VARIABLE, Settings};
use crate::store::Store;
use crate::telemetry::trace;
use crate::upstream::{Listed, Upstreams};
use crate::usage::{Clock, SLOW_MS, Usage, observe};

pub struct Service {
    pub settings: Arc<Settings>,
    pub folder: DataFolder,
    pub catalog: Arc<Catalog>,
    pub registry: Registry,
    pub invoker: Arc<Invoker>,
    pub learner: Arc<Learner>,
    pub evals: Evals,
    pub usage: Arc<Usage>,
    pub upstreams: Arc<Upstreams>,
    workers: Workers,
    /// The hash of a token that holds for this process alone.
    operator_token: Option<String>,
    /// Also stops when the service is dropped.
    background: Mutex<JoinSet<()>>,
}

/// How a service starts, beyond its settings.
#[derive(Default)]
pub struct Start {
    /// The model, in place of loading `settings.model`.
    pub engine: Option<Engine>,
    /// An admin token that is not stored. Without one, the data folder has its own.
    pub operator_token: Option<String>,
    /// The `skillroute` binary, to run as the executor sidecar. Without it the executor lives in this process.
    pub sidecar: Option<PathBuf>,
    /// Asked after the config file's.
    pub hooks: Vec<Arc<dyn Hook>>,
    /// Says which day the usage figures are of.
    pub clock: Clock,
    /// The MCP servers to connect to, in the background.
    pub servers: Vec<Listed>,
}

impl Start {
    /// For the `skillroute` binary: it is its own sidecar, and takes the admin token from the environment.
    pub(crate) fn of_binary() -> Self {
        Self { operator_token: token_from_env(), sidecar: std::env::current_exe().ok(), ..Self::default() }
    }
}

pub fn token_from_env() -> Option<String> {
    std::env::var(ADMIN_TOKEN_VARIABLE).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty())
}

impl Service {
    /// Opens the registry and loads everything in `settings`. When it returns, all of that can be routed.
    pub async fn start(settings: Settings, start: Start) -> Result<Self> {
        let settings = Arc::new(settings);
        let folder = DataFolder::create(&settings.data)?;
        let store = Store::open(&settings.data, settings.database.as_deref()).await?;
        let shared = settings.clone();
        let catalog = blocking(move || watched_catalog(shared, start.engine)).await?;

        let replica = Replica::new(store, catalog.clone());
        replica.catch_up().await?;
        let hooks = Hooks::new(&settings, start.hooks)?;
        let upstreams = Arc::new(Upstreams::start(&replica, start.servers).await?);
        let invoker = Arc::new(Invoker::new(&replica, hooks.clone(), upstreams.clone(), start.sidecar)?);
        let mut background = JoinSet::new();
        background.spawn(invoker.clone().clear_retired());
        background.spawn(replica.clone().follow());
        let usage = Arc::new(Usage::new(replica.clone(), start.clock));
        background.spawn(usage.clone().keep());
        if let Some(webhook) = &settings.alert_webhook {
            background.spawn(usage.clone().watch(webhook.clone()));
        }
        let (learner, evals) = (Arc::new(Learner::new(replica.clone())), Evals(replica.clone()));
        background.spawn(learner.clone().keep());
        let registry = Registry::new(replica, hooks);
        background.spawn(registry.clone().guard(usage.clone()));
        let service = Self {
            workers: Workers::new(settings.workers),
            settings,
            folder,
            catalog,
            registry,
            invoker,
            learner,
            evals,
            usage,
            upstreams,
            operator_token: start.operator_token.as_deref().map(token::hash),
            background: background.into(),
        };
        if service.operator_token.is_none() {
            service.ensure_admin_token().await?;
        }
        service.catalog.snapshot().warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(service)
    }

    /// Leaves a live admin token in the data folder. The file is written first, so a crash cannot lose the secret.
    async fn ensure_admin_token(&self) -> Result<()> {
        let snapshot = self.catalog.snapshot();
        let revoked = |secret: &str| snapshot.tokens.get(&token::hash(secret)).is_some_and(|token| token.revoked);
        let secret = self.folder.admin_token_or_new(revoked)?;
        let hash = token::hash(&secret);
        if !snapshot.tokens.contains_key(&hash) {
            let admin = Caller { name: format!("admin-{}", &hash[..6]), role: Role::Admin, team: None, project: None };
            self.registry.admit_token(&Caller::operator(), Token::new(&secret, admin)).await?;
            tracing::info!("the admin token is in {}", self.folder.admin_token_file().display());
        }
        Ok(())
    }

    /// Whom a bearer token stands for.
    pub fn authenticate(&self, secret: &str) -> Result<Caller> {
        let hash = token::hash(secret);
        if self.operator_token.as_ref() == Some(&hash) {
            return Ok(Caller::operator());
        }
        let caller = self.catalog.snapshot().tokens.get(&hash).filter(|it| !it.revoked).map(|it| it.caller.clone());
        caller.ok_or_else(|| Code::Unauthenticated.error("this token is unknown or revoked"))
    }

    /// [`route::route`] on a worker.
    pub async fn route(&self, caller: Caller, request: RouteRequest) -> Result<Route> {
        let (catalog, usage, learner) = (self.catalog.clone(), self.usage.clone(), self.learner.clone());
        let work = move || {
            let snapshot = catalog.snapshot();
            let mut route = route::route(&snapshot, &caller, &request)?;
            usage.count_conversation(&snapshot, &caller, &request);
            usage.count_route(&snapshot, request.tools.is_some(), &mut route);
            learner.record(&snapshot, &caller, &request, &route);
            Ok(route)
        };
        self.workers.run(work).instrument(observe::route_span()).await
    }

    /// A route that is not counted or recorded: one of several tries, of which the caller counts the last.
    pub(crate) async fn try_route(&self, caller: Caller, request: RouteRequest) -> Result<Route> {
        let catalog = self.catalog.clone();
        self.workers.run(move || route::route(&catalog.snapshot(), &caller, &request)).await
    }

    /// [`route::search`] on a worker.
    pub async fn search(&self, caller: Caller, call: Value, request: RouteRequest) -> Result<Searched> {
        let (catalog, usage) = (self.catalog.clone(), self.usage.clone());
        let work = move || {
            let (snapshot, inline) = (catalog.snapshot(), request.tools.is_some());
            let mut searched = route::search(&snapshot, &caller, &call, request)?;
            usage.count_route(&snapshot, inline, &mut searched.route);
            Ok(searched)
        };
        self.workers.run(work).instrument(observe::route_span()).await
    }

    /// Teaches the ranker. When it returns, this replica's next route reflects it.
    pub async fn feedback(&self, caller: &Caller, feedback: Feedback) -> Result<Taught> {
        let route_id = feedback.route_id.clone();
        let taught = self.learner.feedback(caller, feedback).await?;
        if !taught.inline {
            self.usage.count_feedback(caller, &taught.used, &taught.wrong, route_id.as_deref());
        }
        Ok(taught)
    }

    pub async fn invoke(&self, caller: &Caller, request: InvokeRequest) -> Invocation {
        let work = async {
            let waiting = Waiting { service: self, caller, request: &request, since: Instant::now() };
            let invocation = self.invoker.invoke(caller, &request).await;
            std::mem::forget(waiting);
            observe::invocation(caller, &invocation);
            self.usage.count_runs(&self.catalog.snapshot(), &invocation.metrics.runs);
            invocation
        };
        let joining = request.trace_id.as_deref().and_then(trace::joining);
        trace::within(observe::invoke_span(caller), joining.as_deref(), work).await
    }

    pub async fn run_plan(&self, caller: &Caller, plan: Plan) -> Result<PlanOutcome> {
        self.invoker.run_plan(caller, plan, |request| self.invoke(caller, request)).await
    }

    /// Finishes what is being written. Call it once the doors have closed.
    pub async fn stop(&self) {
        if let Err(error) = self.usage.flush().await {
            tracing::warn!("the latest usage figures are lost, since {error}");
        }
        if let Err(error) = self.learner.flush().await {
            tracing::warn!("the latest recorded routes are lost, since {error}");
        }
        self.background.lock().await.shutdown().await;
        self.upstreams.stop().await;
        self.registry.replica.store.close().await;
    }
}

/// A caller waiting for a call. It is dropped only if the caller gives up, which after a long wait is the skill's timeout.
struct Waiting<'a> {
    service: &'a Service,
    caller: &'a Caller,
    request: &'a InvokeRequest,
    since: Instant,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let (snapshot, duration_ms) = (self.service.catalog.snapshot(), self.since.elapsed().as_secs_f64() * 1e3);
        if let Some(entry) = invoke::target(&snapshot, self.caller, self.request).filter(|_| duration_ms > SLOW_MS) {
            let (skill, version) = (entry.name().into(), entry.version().clone());
            let run = Run { skill, version, attempts: 1, duration_ms, error: Some(Code::Timeout), faulted: true };
            self.service.usage.count_runs(&snapshot, &[run]);
        }
    }
}

fn watched_catalog(settings: Arc<Settings>, engine: Option<Engine>) -> Result<Arc<Catalog>> {
    let (catalog, files) = Catalog::with_files(settings, engine)?;
    let catalog = Arc::new(catalog);
    files.watch(&catalog);
    Ok(catalog)
}
