//! Calling a skill: arguments, then grants, hooks, the breaker and retries, and then its fallback.

mod breaker;
mod execute;
mod files;
mod grants;
mod plan;
mod request;
mod sidecar;
mod upstream;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use self::breaker::Breakers;
use self::execute::{Execution, Health, is_repeatable};
use self::files::Folders;
pub use self::plan::{Plan, PlanOutcome, Step, StepOutcome};
pub use self::request::*;
pub use self::sidecar::Orders;
use self::sidecar::Sidecar;
use crate::access::{Caller, Role};
use crate::catalog::{Catalog, Entry, Listing, Replica, Snapshot, View};
use crate::error::{Code, Result};
use crate::hooks::{Event, Hooks, Moment, Subject};
use crate::providers::ToolCall;
use crate::settings::rules::Place;
use crate::store::Store;
use crate::store::registration::State;
use crate::upstream::Upstreams;

pub struct Invoker {
    catalog: Arc<Catalog>,
    store: Store,
    hooks: Hooks,
    sidecar: Sidecar,
    upstreams: Arc<Upstreams>,
    folders: Arc<Folders>,
    breakers: Breakers,
}

/// One skill's part in a request.
#[derive(Clone, Copy)]
struct Call<'a> {
    view: View<'a>,
    listing: &'a Listing,
    entry: &'a Entry,
    request: &'a InvokeRequest,
    trace_id: &'a str,
}

impl Invoker {
    /// `program` is the `skillroute` binary, to run as a sidecar. Without it the executor lives in this process.
    pub fn new(replica: &Replica, hooks: Hooks, upstreams: Arc<Upstreams>, program: Option<PathBuf>) -> Result<Self> {
        let settings = replica.catalog.snapshot().settings.clone();
        Ok(Self {
            catalog: replica.catalog.clone(),
            store: replica.store.clone(),
            hooks,
            upstreams,
            folders: Arc::new(Folders::new(&settings.data)),
            sidecar: Sidecar::new(settings, program)?,
            breakers: Breakers::default(),
        })
    }

    /// Starts the executor ahead of the first call.
    pub fn warm_up(&self) {
        self.sidecar.start();
    }

    /// Calls a skill. Every failure is in the answer, in words that a model can act on. Dropping the future cancels the call.
    pub async fn invoke(&self, caller: &Caller, request: &InvokeRequest) -> Invocation {
        let (started, snapshot) = (Instant::now(), self.catalog.snapshot());
        let mut answer = Invocation::begin(trace_id(request.trace_id.as_deref()));
        let tool_call = request.tool_call();
        let outcome = match &tool_call {
            Ok(tool_call) => self.answer(&snapshot, caller, request, tool_call.as_ref(), &mut answer).await,
            Err(error) => Err(error.clone()),
        };
        answer.result = tool_call.ok().flatten().map(|call| call.answer(outcome.as_ref()));
        match outcome {
            Ok(data) => answer.data = data,
            Err(error) => (answer.status, answer.error) = (Status::Error, Some(error)),
        }
        answer.metrics.duration_ms = milliseconds(started);
        answer
    }

    async fn answer(
        &self,
        snapshot: &Snapshot,
        caller: &Caller,
        request: &InvokeRequest,
        tool_call: Option<&ToolCall>,
        answer: &mut Invocation,
    ) -> Result<Value> {
        let view = view(snapshot, caller, request)?;
        let (name, arguments) = match tool_call {
            Some(call) => (call.name.as_str(), &call.arguments),
            None => (request.skill.as_deref().unwrap_or_default(), &request.arguments),
        };
        let (listing, entry) = callable(view, name)?;
        let call = Call { view, listing, entry, request, trace_id: &answer.trace_id };
        let Execution { outcome, health, .. } = self.run(&call, arguments, &mut answer.metrics).await;

        let Some((listing, other)) = entry.skill.fallback.as_deref().and_then(|name| view.serving(name)) else {
            return outcome;
        };
        // After a crash or a timeout the skill may have acted, and its fallback must not act again.
        let harmless = is_repeatable(&entry.skill) || other.skill.read_only;
        let because = match outcome {
            Err(error) if health == Health::Away || (health == Health::Broken && harmless) => error,
            outcome => return outcome,
        };
        match self.run(&Call { listing, entry: other, ..call }, arguments, &mut answer.metrics).await.outcome {
            Ok(data) => {
                answer.fallback = Some(Fallback { skill: other.name().into(), because });
                Ok(data)
            }
            Err(also) => Err(because.with("fallback_error", also)),
        }
    }

    /// Runs one skill and notes how that went.
    async fn run(&self, call: &Call<'_>, arguments: &Value, metrics: &mut Metrics) -> Execution {
        let started = Instant::now();
        let execution = self.hooked(call, arguments).await.unwrap_or_else(|refusal| Err(refusal).into());
        metrics.attempts += execution.attempts;
        metrics.runs.push(Run {
            skill: call.entry.name().into(),
            version: call.entry.version().clone(),
            attempts: execution.attempts,
            duration_ms: milliseconds(started),
            error: execution.outcome.as_ref().err().map(|error| error.code),
            faulted: matches!(execution.health, Health::Away | Health::Broken),
        });
        execution
    }

    async fn hooked(&self, call: &Call<'_>, arguments: &Value) -> Result<Execution> {
        if call.request.read_only && !call.entry.skill.read_only {
            let name = call.entry.name();
            return Err(Code::PermissionDenied.error(format!("`{name}` is not known to be read-only: use call_tool")));
        }
        let grants = grants::approved(call.view.snapshot, call.listing, call.entry)?;
        let validator = call.entry.validator()?;
        let mut arguments = Value::Object(validator.prepare(arguments.clone())?);
        let name = call.entry.name();

        let before = self.hooks.ask(Moment::BeforeInvoke, name, || call.event(Moment::BeforeInvoke, &arguments, None));
        let Subject { arguments: rewritten, data: cached, .. } = before.await?.unwrap_or_default();
        if let Some(rewritten) = rewritten.filter(|rewritten| *rewritten != arguments) {
            arguments = validator.prepare(rewritten)?.into();
        }
        let execution = match cached {
            Some(data) => Ok(data).into(),
            None => self.execute(call, &grants, &arguments).await?,
        };

        let after = || call.event(Moment::AfterInvoke, &arguments, Some(&execution.outcome));
        Ok(match self.hooks.ask(Moment::AfterInvoke, name, after).await {
            Ok(Some(Subject { data: Some(data), .. })) => Execution { outcome: Ok(data), ..execution },
            Ok(_) => execution,
            Err(veto) => Execution { attempts: execution.attempts, ..Err(veto).into() },
        })
    }

    /// Tells the executor to drop retired skills' code and environments, whichever replica retired them. It never returns.
    pub async fn clear_retired(self: Arc<Self>) {
        let (mut cleared, mut revision) = (HashSet::new(), -1);
        loop {
            let snapshot = self.catalog.snapshot();
            if std::mem::replace(&mut revision, snapshot.revision) != snapshot.revision {
                let digests: Vec<_> = retired_code(&snapshot).filter(|digest| !cleared.contains(digest)).collect();
                for digest in digests {
                    if let Ok(executor) = self.sidecar.client().await
                        && executor.forget(&digest).await.is_ok()
                    {
                        cleared.insert(digest);
                    }
                }
            }
            drop(snapshot);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

impl Call<'_> {
    fn retries(&self) -> u8 {
        self.request.retries.unwrap_or(self.view.snapshot.settings.retries)
    }

    fn event(&self, moment: Moment, arguments: &Value, outcome: Option<&Result<Value>>) -> Event {
        let data = outcome.and_then(|outcome| outcome.as_ref().ok()).cloned();
        let subject = Subject { arguments: Some(arguments.clone()), data, manifest: None };
        Event {
            project: self.view.place.project.map(Into::into),
            trace_id: Some(self.trace_id.into()),
            error: outcome.and_then(|outcome| outcome.as_ref().err()).cloned(),
            ..Event::new(moment, self.entry.name(), self.view.caller, subject)
        }
    }
}

fn view<'a>(snapshot: &'a Snapshot, caller: &'a Caller, request: &'a InvokeRequest) -> Result<View<'a>> {
    caller.require(Role::Agent, "call skills")?;
    let place = Place { project: caller.project(request.project.as_deref())?, flow: request.flow.as_deref() };
    Ok(View {
        snapshot,
        caller,
        place,
        conversation: request.conversation_id.as_deref(),
        testing: request.include_testing,
    })
}

/// The version that a request calls, if it calls any.
pub fn target<'a>(snapshot: &'a Snapshot, caller: &'a Caller, request: &'a InvokeRequest) -> Option<&'a Entry> {
    let name = request.tool_call().ok()?.map(|call| call.name).or(request.skill.clone())?;
    callable(view(snapshot, caller, request).ok()?, &name).ok().map(|(_, entry)| &**entry)
}

/// The version that serves under a skill's name or tool name, or why none does.
fn callable<'a>(view: View<'a>, name: &str) -> Result<(&'a Arc<Listing>, &'a Arc<Entry>)> {
    let View { snapshot, caller, .. } = view;
    view.serving(snapshot.skill_name(name)).ok_or_else(|| match snapshot.find(caller, name) {
        Err(unknown) => unknown,
        Ok(listing) if listing.registration().is_some_and(|it| !caller.may_use(&it.ownership)) => {
            Code::PermissionDenied.error(format!("your team has not been granted `{name}`: ask its owner to share it"))
        }
        Ok(listing) => Code::SkillNotFound
            .error(format!("`{name}` is not in service for this project, flow or conversation"))
            .with("state", listing.state()),
    })
}

/// The digest of each version's code, of every retired skill.
fn retired_code(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let retired = snapshot.listings().filter(|listing| listing.state() == State::Retired);
    let versions = retired.filter_map(|listing| listing.registration()).flat_map(|it| it.versions.values());
    versions.filter_map(|version| version.code.clone())
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_micros() as f64 / 1e3
}
