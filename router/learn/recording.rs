//! The routes of a project that has turned recording on, kept so that they can be labelled and exported as cases.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use skillroute_index::Role;
use utoipa::{IntoParams, ToSchema};

use super::Learner;
use super::feedback::resolve;
use crate::access::Caller;
use crate::case::Case;
use crate::catalog::{Snapshot, blocking};
use crate::error::{Code, Result};
use crate::route::{Route, RouteRequest};
use crate::store::{Lesson, Record, key_of};

/// As many earlier turns as the ranker reads.
const TURNS: usize = 6;

/// Ten seconds of routes at a thousand a second. While the database is slower than that, routes go unrecorded.
const MAX_WAITING: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Recording {
    pub route_id: String,
    pub project: String,
    pub flow: Option<String>,
    pub query: String,
    pub history: Vec<Said>,
    /// The skills that the route answered with.
    pub delivered: Vec<String>,
    pub label: Option<Label>,
    #[schema(value_type = String)]
    pub at: Timestamp,
    #[schema(value_type = String)]
    pub expires: Timestamp,
}

/// An earlier turn.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Said {
    pub role: String,
    pub content: String,
}

/// What a recorded route should have answered. A label teaches the ranker nothing, so its case can be scored.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Label {
    /// Empty when nothing fits.
    pub expect: Vec<String>,
    #[serde(default)]
    pub reject: Vec<String>,
    /// What the agent really called, if that is known.
    pub called: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct RecordingQuery {
    /// Only those with a label or, if false, only those without
    #[arg(long, value_name = "BOOL")]
    pub labelled: Option<bool>,
    /// Pass over this many of the newest
    #[arg(long, value_name = "N")]
    pub skip: Option<u32>,
    /// How many: 100 by default, 1,000 at most
    #[arg(long)]
    pub limit: Option<u32>,
}

/// The middle part of a key, by which labelled recordings are found among the many that are not.
fn shelf(labelled: bool) -> &'static str {
    if labelled { "labelled" } else { "unlabelled" }
}

impl Record for Recording {
    const KIND: &str = "recording";

    fn key(&self) -> String {
        key_of(&[&self.project, shelf(self.label.is_some()), &self.route_id])
    }

    fn time(&self) -> Timestamp {
        self.expires
    }
}

impl Recording {
    pub(super) fn case(&self) -> Case {
        let Self { route_id: id, query, history, flow, label, .. } = self.clone();
        let Label { expect, reject, called } = label.unwrap_or_default();
        Case { id, query, history: history.iter().map(|turn| json!(turn)).collect(), expect, reject, called, flow }
    }

    fn masked(mut self) -> Self {
        for text in self.history.iter_mut().map(|turn| &mut turn.content).chain([&mut self.query]) {
            *text = Lesson::kept_of(text);
        }
        self
    }

    /// Without the names of skills that the caller may not know of.
    fn seen_by(mut self, snapshot: &Snapshot, caller: &Caller) -> Self {
        let labels =
            self.label.iter_mut().flat_map(|it| [&mut it.expect, &mut it.reject].into_iter().chain(&mut it.called));
        labels.chain([&mut self.delivered]).for_each(|names| names.retain(|name| !snapshot.hides(caller, name)));
        self
    }
}

impl Learner {
    /// Queues a route over the catalog, if its project records. It does not wait for the database.
    pub fn record(&self, snapshot: &Snapshot, caller: &Caller, request: &RouteRequest, route: &Route) {
        let Ok(Some(project)) = caller.project(request.project.as_deref()) else { return };
        let rules = snapshot.rules();
        if request.tools.is_some() || !rules.projects.get(project).is_some_and(|project| project.record) {
            return;
        }
        let Some(asked) = request.conversation().ok().filter(|asked| !asked.query.trim().is_empty()) else { return };
        let earlier = asked.history.len().saturating_sub(TURNS);
        let said = |turn: skillroute_index::Turn| Said {
            role: if turn.role == Role::User { "user" } else { "assistant" }.into(),
            content: Lesson::read_of(&turn.text),
        };
        let at = Timestamp::now();
        let recording = Recording {
            route_id: route.route_id.clone(),
            project: project.into(),
            flow: request.flow.clone(),
            query: Lesson::read_of(&asked.query),
            history: asked.history.into_iter().skip(earlier).map(said).collect(),
            delivered: route.skills.iter().map(|skill| skill.name.clone()).collect(),
            label: None,
            at,
            expires: rules.retention(Some(project)).recording_days.after(at),
        };
        let mut waiting = self.waiting.lock();
        if waiting.len() < MAX_WAITING {
            waiting.push(recording);
        }
    }

    /// Masks and writes the routes that are waiting.
    pub async fn flush(&self) -> Result<()> {
        let _flushing = self.flushing.lock().await;
        let batch = std::mem::take(&mut *self.waiting.lock());
        if batch.is_empty() {
            return Ok(());
        }
        let masked = blocking(|| Ok(batch.into_iter().map(Recording::masked).collect::<Vec<_>>())).await?;
        self.replica.store.save(&masked).await
    }

    pub(super) async fn recording(&self, project: &str, route_id: &str) -> Result<Recording> {
        self.flush().await?;
        let keys = [true, false].map(|labelled| key_of(&[project, shelf(labelled), route_id]));
        let found = self.replica.store.get_many::<Recording>(&keys).await?.pop();
        found.filter(|recording| recording.expires > Timestamp::now()).ok_or_else(|| {
            Code::NotFound.error(format!("the project `{project}` has no recording of the route `{route_id}`"))
        })
    }

    /// Newest first.
    pub async fn recordings(&self, caller: &Caller, project: &str, query: &RecordingQuery) -> Result<Vec<Recording>> {
        self.read(caller, project, query.labelled, query.skip.unwrap_or(0), query.limit.unwrap_or(100).min(1000)).await
    }

    /// The labelled recordings as cases, oldest first.
    pub async fn export(&self, caller: &Caller, project: &str) -> Result<Vec<Case>> {
        caller.require_keeper(project, "read its recordings")?;
        let all = self.read(&Caller::operator(), project, Some(true), 0, u32::MAX).await?;
        // With a hidden skill taken out of its label, a case would claim that less fits, or nothing.
        let snapshot = self.replica.catalog.snapshot();
        let whole =
            |it: &Recording| it.label.iter().flat_map(|it| &it.expect).all(|name| !snapshot.hides(caller, name));
        Ok(all.into_iter().rev().filter(whole).map(|it| it.seen_by(&snapshot, caller).case()).collect())
    }

    async fn read(
        &self,
        caller: &Caller,
        project: &str,
        labelled: Option<bool>,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<Recording>> {
        caller.require_keeper(project, "read its recordings")?;
        self.flush().await?;
        let (now, snapshot) = (Timestamp::now(), self.replica.catalog.snapshot());
        let group: Vec<_> = [project].into_iter().chain(labelled.map(shelf)).collect();
        let mut found = self.replica.store.group::<Recording>(&group, now, skip, limit).await?;
        found.sort_by_key(|recording| std::cmp::Reverse(recording.at));
        Ok(found.into_iter().filter(|it| it.expires > now).map(|it| it.seen_by(&snapshot, caller)).collect())
    }

    pub async fn label(&self, caller: &Caller, project: &str, route_id: &str, label: Label) -> Result<Recording> {
        caller.require_keeper(project, "label its recordings")?;
        let snapshot = self.replica.catalog.snapshot();
        let names = |names: &[String]| resolve(&snapshot, caller, names);
        let called = label.called.as_deref().map(names).transpose()?;
        let label = Label { expect: names(&label.expect)?, reject: names(&label.reject)?, called };
        let before = self.recording(project, route_id).await?;
        let after = Recording { label: Some(label), ..before.clone() };
        after.case().validate()?;
        let mut write = self.replica.store.write().await?;
        write.delete::<Recording>(&before.key()).await?;
        write.put(&after).await?;
        write.commit().await?;
        Ok(after.seen_by(&snapshot, caller))
    }

    pub async fn erase(&self, caller: &Caller, project: &str, route_id: &str) -> Result<()> {
        caller.require_keeper(project, "delete its recordings")?;
        self.replica.store.remove::<Recording>(&self.recording(project, route_id).await?.key()).await
    }
}
