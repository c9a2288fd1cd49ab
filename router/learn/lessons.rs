//! Listing what was learned, and taking it back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::Learner;
use crate::access::Caller;
use crate::catalog::Snapshot;
use crate::error::{Code, Result};
use crate::store::{AuditEvent, Lesson};

/// Which lessons. Every filter that is given must hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct LessonQuery {
    /// Only the lesson with this id
    pub id: Option<u64>,
    /// Only those that call this skill used or wrong
    #[arg(long)]
    pub skill: Option<String>,
    /// Only this project's
    #[arg(long)]
    pub project: Option<String>,
    /// Only those from the token of this name
    #[arg(long, value_name = "TOKEN_NAME")]
    pub by: Option<String>,
    /// Only those with a lower id, which are older: the next page
    #[arg(long, value_name = "ID")]
    pub before: Option<u64>,
    /// How many: a list has 100 by default, and 1,000 at most
    #[arg(long)]
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LessonPage {
    /// Newest first.
    pub lessons: Vec<Lesson>,
    /// How many match, on this page and after it.
    pub total: usize,
}

impl LessonQuery {
    /// Those that match and are the caller's to see, newest first.
    fn select<'a>(&'a self, snapshot: &'a Snapshot, caller: &'a Caller) -> impl Iterator<Item = &'a Lesson> {
        let skill = self.skill.as_deref().map(|name| snapshot.skill_name(name));
        let matches = move |lesson: &&Lesson| {
            self.id.is_none_or(|id| lesson.id == id)
                && self.before.is_none_or(|before| lesson.id < before)
                && self.by.as_ref().is_none_or(|by| lesson.by == *by)
                && (self.project.is_none() || lesson.project == self.project)
                && skill.is_none_or(|skill| lesson.skills().any(|name| name == skill))
        };
        let lessons = snapshot.stored_lessons().rev().map(AsRef::as_ref);
        lessons.filter(matches).filter(|lesson| is_shown(snapshot, caller, lesson))
    }
}

/// A token has its own lessons, and a project's keeper those about skills that it may know of.
fn is_shown(snapshot: &Snapshot, caller: &Caller, lesson: &Lesson) -> bool {
    let kept = || !lesson.inline && lesson.project.as_ref().is_some_and(|project| caller.keeps(project));
    caller.is_admin()
        || lesson.by == caller.name
        || (kept() && lesson.skills().all(|name| !snapshot.hides(caller, name)))
}

impl Learner {
    pub fn lessons(&self, caller: &Caller, query: &LessonQuery) -> LessonPage {
        let snapshot = self.replica.catalog.snapshot();
        let page = query.select(&snapshot, caller).take(query.limit.unwrap_or(100).min(1000));
        LessonPage { lessons: page.cloned().collect(), total: query.select(&snapshot, caller).count() }
    }

    /// Deletes the lessons that match, on every replica, and says how many there were.
    pub async fn forget(&self, caller: &Caller, query: &LessonQuery) -> Result<usize> {
        if let LessonQuery { id: None, skill: None, project: None, by: None, before: None, .. } = query {
            return Err(Code::InvalidRequest.error("say which lessons to delete: an id, `skill`, `project` or `by`"));
        }
        let mut turn = self.replica.turn().await?;
        let snapshot = turn.snapshot.clone();
        let ids: Vec<_> =
            query.select(&snapshot, caller).take(query.limit.unwrap_or(usize::MAX)).map(|it| it.id).collect();
        if ids.is_empty() {
            return query.id.map_or(Ok(0), |id| Err(Code::NotFound.error(format!("there is no lesson {id}"))));
        }
        for id in &ids {
            turn.delete::<Lesson>(&id.to_string()).await?;
        }
        // The log never expires, so it gets no text.
        let deleted = json!({"lessons": ids.len(), "matching": query});
        turn.audit(&AuditEvent::new(caller, "forget", "feedback", deleted, ())).await?;
        turn.commit().await?;
        Ok(ids.len())
    }

    pub(super) async fn expire_lessons(&self, now: Timestamp) -> Result<()> {
        let snapshot = self.replica.catalog.snapshot();
        let expired = snapshot.stored_lessons().filter(|it| it.expires.is_some_and(|expires| expires <= now));
        let ids: Vec<_> = expired.map(|lesson| lesson.id.to_string()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let mut turn = self.replica.turn().await?;
        for id in &ids {
            turn.delete::<Lesson>(id).await?;
        }
        turn.commit().await.map(drop)
    }
}
