//! From what a caller says of a request to a stored lesson.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use skillroute_index::Request;
use utoipa::ToSchema;

use super::{Learner, bounds};
use crate::access::{Caller, Role};
use crate::catalog::{Snapshot, Toolset, View, blocking};
use crate::error::{Code, Error, Result};
use crate::route::{self, RouteRequest};
use crate::settings::rules::Place;
use crate::store::Lesson;

/// Eight times the default list.
const MAX_NAMES: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Feedback {
    /// One text. Give this or `messages`.
    pub query: Option<String>,
    /// The conversation, as it was routed.
    pub messages: Option<Vec<Value>>,
    /// The skills that the request needed, by name or tool name. `[]`, with nothing `wrong`, says that nothing fitted.
    pub used: Option<Vec<String>>,
    /// Skills that should not have been picked.
    pub wrong: Option<Vec<String>>,
    /// The route that this is about. If that was recorded, the text can be left out.
    pub route_id: Option<String>,
    /// Only this project learns from it: by default the token's own or, if it has none, every project.
    pub project: Option<String>,
    /// The route's own `tools`, if it had any. Then only this token's routes with such tools learn from it.
    #[schema(value_type = Option<Vec<Object>>)]
    pub tools: Option<Box<RawValue>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Taught {
    /// By their own names.
    pub used: Vec<String>,
    pub wrong: Vec<String>,
    /// Whether those are the caller's own tools, and not skills of the catalog.
    pub inline: bool,
    /// What is stored. `null` when there was nothing safe to learn, as from a follow-up that used no skill.
    pub lesson: Option<Lesson>,
}

impl Learner {
    /// Returns once this replica's next route reflects the feedback.
    pub async fn feedback(&self, caller: &Caller, mut feedback: Feedback) -> Result<Taught> {
        caller.require(Role::Agent, "give feedback")?;
        feedback.project = feedback.project.or_else(|| route::id::project(feedback.route_id.as_ref()?));
        let project = caller.project(feedback.project.as_deref())?.map(String::from);
        feedback.validate()?;
        let request = match (&feedback.query, &feedback.messages, project.as_ref().zip(feedback.route_id.as_ref())) {
            (None, None, Some((project, route_id))) => {
                self.recording(project, route_id).await?.case().conversation()?
            }
            (query, messages, _) => route::conversation(query.as_deref(), messages.as_deref())?,
        };
        if request.query.trim().is_empty() {
            return Err(Code::InvalidRequest.error("there is no message of the user's to learn from"));
        }
        let (snapshot, caller) = (self.replica.catalog.snapshot(), caller.clone());
        let mut taught = blocking(move || {
            let place = Place { project: project.as_deref(), flow: None };
            feedback.understand(View { place, ..View::of(&snapshot, &caller) }, &request)
        })
        .await?;
        if let Some(lesson) = taught.lesson {
            taught.lesson = Some(self.store(lesson).await?);
        }
        Ok(taught)
    }

    /// A lesson says who gave it and when, so it has no audit event: those would drown the changes that the log is for.
    async fn store(&self, mut lesson: Lesson) -> Result<Lesson> {
        let mut turn = self.replica.turn().await?;
        let snapshot = turn.snapshot.clone();
        // The time, so that ids are in order of age, never used again, and small enough for JavaScript.
        let latest = snapshot.stored_lessons().next_back().map_or(0, |latest| latest.id);
        lesson.id = Timestamp::now().as_microsecond().unsigned_abs().max(latest + 1);
        for id in bounds::make_room(snapshot.stored_lessons().map(Arc::as_ref), &mut lesson) {
            turn.delete::<Lesson>(&id.to_string()).await?;
        }
        turn.put(&lesson).await?;
        turn.commit().await?;
        Ok(lesson)
    }
}

impl Feedback {
    fn validate(&self) -> Result<()> {
        let problem = match self.names().count() {
            0 if self.used.is_none() && self.wrong.is_none() => {
                "say which skills were `used` or `wrong`; `\"used\": []` says that nothing fitted".into()
            }
            count if count > MAX_NAMES => format!("feedback may name {MAX_NAMES} skills at most"),
            _ if self.project.as_ref().is_some_and(|name| name.len() > 128) => {
                "a project's name is 128 bytes at most".into()
            }
            _ => return Ok(()),
        };
        Err(Code::InvalidRequest.error(problem))
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.used.iter().chain(&self.wrong).flatten()
    }

    fn understand(&self, view: View, request: &Request) -> Result<Taught> {
        let toolset = self.toolset(view)?;
        let own = toolset.as_ref().map(|toolset| toolset.under(view.snapshot));
        let (inline, rules) = (own.is_some(), view.snapshot.rules());
        let view = View { snapshot: own.as_ref().unwrap_or(view.snapshot), ..view };
        let resolve = |names: &Option<Vec<String>>| {
            let hint = if inline { " It is not among `tools`." } else { " For a route's own tools, send `tools` too." };
            let resolved = resolve(view.snapshot, view.caller, names.as_deref().unwrap_or_default());
            resolved.map_err(|error| Error {
                message: format!("{error}{}{hint}", if error.message.ends_with('?') { "" } else { "." }),
                ..error
            })
        };
        let (used, wrong) = (resolve(&self.used)?, resolve(&self.wrong)?);
        if let Some(name) = used.iter().find(|name| wrong.contains(name)) {
            return Err(Code::InvalidRequest.error(format!("`{name}` is both `used` and `wrong`")));
        }
        let lesson = view.lesson(request, used.clone(), wrong.clone())?.map(|lesson| within_sight(view, lesson));
        let lesson = lesson.transpose()?.flatten().map(|lesson| Lesson {
            text: Lesson::kept_of(&lesson.text),
            inline,
            expires: Some(rules.retention(view.place.project).feedback_days.after(lesson.at)),
            ..lesson
        });
        Ok(Taught { used, wrong, inline, lesson })
    }

    /// The caller's own tools, if the feedback is about them: it brings them, or it names what the catalog lacks and a
    /// recent route of this caller had. A name that is in neither stays an error.
    fn toolset(&self, View { snapshot, caller, .. }: View) -> Result<Option<Arc<Toolset>>> {
        match &self.tools {
            Some(tools) => snapshot.toolset(caller, tools).map(Some),
            None if self.names().all(|name| snapshot.usable(caller, name).is_some()) => Ok(None),
            None => Ok(snapshot.recent_toolset(caller, &self.names().collect::<Vec<_>>())),
        }
    }
}

/// The skills' own names, each once. One that the caller may not use is unknown to it.
pub(super) fn resolve(snapshot: &Snapshot, caller: &Caller, names: &[String]) -> Result<Vec<String>> {
    let mut resolved = Vec::new();
    for name in names {
        let listing = snapshot.usable(caller, name).ok_or_else(|| snapshot.not_found(caller, name))?;
        if !resolved.contains(&listing.name) {
            resolved.push(listing.name.clone());
        }
    }
    Ok(resolved)
}

/// "Nothing fitted" counts against every skill, and a caller cannot say that of those it may not use. If there are any,
/// the lesson says only that the skills which it is offered are wrong.
fn within_sight(view: View, lesson: Lesson) -> Result<Option<Lesson>> {
    let View { snapshot, caller, .. } = view;
    let mut listed = snapshot.restricted().filter(|registration| registration.withdrawn.is_none());
    if !lesson.fits_nothing() || listed.all(|registration| caller.may_use(&registration.ownership)) {
        return Ok(Some(lesson));
    }
    let request = RouteRequest { project: lesson.project.clone(), ..RouteRequest::query(&lesson.text) };
    let offered = route::route(snapshot, caller, &request)?.skills.into_iter().filter(|skill| skill.reason.is_ranked());
    let wrong: Vec<_> = offered.map(|skill| skill.name).collect();
    Ok((!wrong.is_empty()).then_some(Lesson { wrong, ..lesson }))
}
