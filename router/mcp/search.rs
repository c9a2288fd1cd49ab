//! `search_tools`: a route in MCP's shape, and what the model should know about its gaps.

use std::time::Duration;

use rmcp::model::CallToolResult;
use serde::Deserialize;
use serde_json::json;

use super::Door;
use crate::access::Caller;
use crate::catalog::View;
use crate::document;
use crate::error::{Code, Result};
use crate::providers::Format;
use crate::route::{Reason, Route, RouteRequest};
use crate::upstream::{self, Absence, LONGEST_WAIT, SLOW_START};
use crate::usage::observe;

/// How long after our own start every search waits for servers. Only one that finds nothing waits for slow ones.
const QUICK_START: Duration = Duration::from_secs(2);

/// How many of the nearest tools are shown when none seems to fit.
const NEAREST: usize = 5;

#[derive(Deserialize)]
struct Search {
    query: String,
    limit: Option<usize>,
    budget_tokens: Option<usize>,
}

impl Door {
    pub(super) async fn search(&self, caller: &Caller, arguments: serde_json::Value) -> Result<CallToolResult> {
        let search: Search = document::from_value(arguments).map_err(|error| error.coded(Code::InvalidArguments))?;
        if search.query.trim().is_empty() {
            let message = "`query` is empty: say what is to be done";
            return Err(Code::InvalidArguments.error(message).with("field", "query"));
        }
        let (keywords_only, ()) = tokio::join!(self.model.wait(), self.service.upstreams.settle(QUICK_START));
        let mut notes = Vec::from_iter(keywords_only);
        let mut route = self.route_as_servers_start(caller, &search).await?;
        let snapshot = self.service.catalog.snapshot();
        observe::route_span().in_scope(|| self.service.usage.count_route(&snapshot, false, &mut route));
        self.service.learner.record(&snapshot, caller, &self.request(caller, &search), &route);
        // A route abstains on what may be small talk. A search is never that.
        if !has_a_fit(&route) {
            let max_skills = search.limit.or(Some(NEAREST + route.skills.len()));
            let nearest = RouteRequest { min_score: Some(0.0), max_skills, ..self.request(caller, &search) };
            route = Route { omitted: Vec::new(), ..self.service.try_route(caller.clone(), nearest).await? };
            notes.push(match has_a_fit(&route) {
                true => "No tool clearly fits, and these are the nearest. Use one only if its description fits.".into(),
                false => "No tool fits. Try other words, or go on without one.".into(),
            });
        }
        notes.extend(self.gaps(caller, &route));
        let mut answer = json!({"tools": route.tools});
        if !notes.is_empty() {
            answer["notes"] = notes.into();
        }
        Ok(CallToolResult::structured(answer))
    }

    /// While nothing fits, each server that starts gets a try. With no tools at all, waiting holds nothing up.
    async fn route_as_servers_start(&self, caller: &Caller, search: &Search) -> Result<Route> {
        loop {
            let is_empty = self.service.catalog.snapshot().listings().next().is_none();
            let another = self.service.upstreams.next_start(if is_empty { LONGEST_WAIT } else { SLOW_START });
            let route = self.service.try_route(caller.clone(), self.request(caller, search)).await?;
            if has_a_fit(&route) || !another.await {
                return Ok(route);
            }
        }
    }

    /// A server's own name for a tool is followed by the catalog's, so that the route sees the tool named.
    fn request(&self, caller: &Caller, search: &Search) -> RouteRequest {
        let snapshot = self.service.catalog.snapshot();
        let (view, query) = (View::of(&snapshot, caller), search.query.trim());
        let words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
        let names = words.filter(|word| word.contains(['_', '-']) && *word != query).take(NEAREST).chain([query]);
        let qualified = names.flat_map(|name| self.service.upstreams.listed().map(|server| server.qualify(name)));
        let named = qualified.filter(|name| view.offered(name).is_some());
        RouteRequest {
            format: Some(Format::Mcp),
            max_skills: search.limit,
            budget_tokens: search.budget_tokens,
            ..RouteRequest::query(named.fold(query.to_owned(), |query, name| format!("{query} {name}")))
        }
    }

    /// What was left out, and for an admin, the servers that are away and the changes that are held back.
    fn gaps(&self, caller: &Caller, route: &Route) -> Vec<String> {
        let omitted: Vec<_> = route.omitted.iter().take(NEAREST).map(|left| left.name.as_str()).collect();
        let omitted = (!omitted.is_empty())
            .then(|| format!("These fit too, and had no room: {}. Search for one by name.", omitted.join(", ")));
        if !caller.is_admin() {
            return Vec::from_iter(omitted);
        }
        let absent = self.service.upstreams.absent().map(|(server, why)| match why {
            Absence::Starting => {
                format!("The server `{server}` is still starting: search again shortly if you need it.")
            }
            Absence::Failed(error) => format!("The server `{server}` is unavailable: {error}."),
        });
        let snapshot = self.service.catalog.snapshot();
        let held = route.skills.iter().filter(|skill| snapshot.changed_tool(&skill.name).is_some());
        let held = held.map(|skill| format!("Tell the user that {}.", upstream::awaits_approval(&skill.name)));
        omitted.into_iter().chain(absent).chain(held).collect()
    }
}

fn has_a_fit(route: &Route) -> bool {
    let chosen = |reason| matches!(reason, Reason::Relevance | Reason::Named | Reason::HardRoute);
    route.skills.iter().any(|skill| chosen(skill.reason)) || !route.omitted.is_empty()
}
