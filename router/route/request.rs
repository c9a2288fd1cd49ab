//! What a route is asked, and what it answers.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::State;
use super::budget::Limits;
use crate::catalog::Form;
use crate::error::{Code, Result};
use crate::providers::{self, Format};
use crate::settings::rules::Order;

pub const DEFAULT_BUDGET_TOKENS: usize = 3000;
pub const DEFAULT_MAX_SKILLS: usize = 8;

/// The share of a stated context window that tools may take, in percent.
const WINDOW_SHARE: usize = 15;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RouteRequest {
    /// One text. Give this or `messages`.
    pub query: Option<String>,
    /// The conversation, as OpenAI, Anthropic or Gemini clients hold it.
    pub messages: Option<Vec<Value>>,
    /// A hard limit on the o200k tokens of `tools`: 3,000 by default.
    pub budget_tokens: Option<usize>,
    /// A hard limit on the number of skills: 8 by default.
    pub max_skills: Option<usize>,
    /// Caps the budget at 15% of it.
    pub context_window: Option<usize>,
    /// Overrides the fitted cut-off. 0 turns off the cut-off and abstention.
    pub min_score: Option<f32>,
    /// `openai` by default, or the format of the request's own `tools`.
    pub format: Option<Format>,
    pub project: Option<String>,
    pub flow: Option<String>,
    /// Only skills with one of these tags are ranked.
    pub tags: Vec<String>,
    pub strategy: Option<Order>,
    /// The caller's own tools, routed in place of the catalog and returned unchanged.
    #[schema(value_type = Option<Vec<Object>>)]
    pub tools: Option<Box<RawValue>>,
    /// The provider's `tool_choice`. A tool that it names is always sent.
    pub tool_choice: Option<Value>,
    /// Keeps a conversation on one side of a canary.
    pub conversation_id: Option<String>,
    /// The previous answer's `state`.
    pub state: Option<State>,
    /// Also routes versions that are in testing.
    pub include_testing: bool,
    /// Adds a small tool with which the model can search for what the route missed.
    pub search_tool: bool,
    /// Adds each signal's share, and why near misses were left out.
    pub explain: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Route {
    /// For the provider: carried skills in their old order, then new ones. `[]` when nothing fits.
    #[schema(value_type = Vec<Object>)]
    pub tools: Box<RawValue>,
    /// This turn's picks, best first, then those only carried.
    pub skills: Vec<RoutedSkill>,
    /// What fitted the request and not the limits.
    pub omitted: Vec<LeftOut>,
    /// The o200k count of `tools` as compact JSON.
    pub tokens: usize,
    pub budget_tokens: usize,
    /// Send it with the next turn, so that tools keep their place and prompt caches hold.
    pub state: State,
    pub route_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explain: Option<Explanation>,
    #[serde(skip)]
    pub timing: Timing,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RoutedSkill {
    /// As registered.
    pub name: String,
    /// As sent.
    pub tool_name: String,
    #[schema(value_type = String)]
    pub version: Version,
    /// From 0 to 1.
    pub score: f32,
    pub tokens: usize,
    pub reason: Reason,
    pub form: Form,
    /// Each signal's share, under `explain`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub signals: BTreeMap<String, f32>,
}

/// Why a skill is in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Relevance,
    /// The request names it exactly.
    Named,
    HardRoute,
    Whitelist,
    ToolChoice,
    Dependency,
    /// It was sent before, and still has room.
    Carried,
}

impl Reason {
    /// Whether the skill has its place for fitting the request, and not by a rule or for another's sake.
    pub fn is_ranked(self) -> bool {
        matches!(self, Self::Relevance | Self::Named | Self::HardRoute)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LeftOut {
    pub name: String,
    pub score: f32,
    pub reason: Omission,
    /// The reason, in words.
    pub why: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub signals: BTreeMap<String, f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    Budget,
    MaxSkills,
    Cutoff,
    NothingFits,
    Excluded,
    HardRoute,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// How likely it is that any skill fits.
    pub confidence: f32,
    pub cutoff: f32,
    /// The best of the skills that did not fit the request.
    pub near_misses: Vec<LeftOut>,
}

/// How long each stage took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub encode: std::time::Duration,
    pub rank: std::time::Duration,
    pub budget: std::time::Duration,
}

impl RouteRequest {
    pub fn query(text: impl Into<String>) -> Self {
        Self { query: Some(text.into()), ..Self::default() }
    }

    /// What is being asked, and what came before.
    pub fn conversation(&self) -> Result<skillroute_index::Request> {
        conversation(self.query.as_deref(), self.messages.as_deref())
    }

    pub(super) fn limits(&self) -> Limits {
        let window = self.context_window.map_or(usize::MAX, |window| window.saturating_mul(WINDOW_SHARE) / 100);
        Limits {
            tokens: self.budget_tokens.unwrap_or(DEFAULT_BUDGET_TOKENS).min(window),
            skills: self.max_skills.unwrap_or(DEFAULT_MAX_SKILLS).min(State::MAX_SKILLS),
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let refuse = |field: &str, message: &str| Err(Code::InvalidRequest.error(message).with("field", field));
        if self.min_score.is_some_and(|score| !(0.0..=1.0).contains(&score)) {
            return refuse("min_score", "`min_score` must be from 0 to 1");
        }
        if self.state.as_ref().is_some_and(|state| state.skills.len() > State::MAX_SKILLS) {
            return refuse(
                "state",
                "`state` holds more skills than any answer does: send the previous answer's as it is",
            );
        }
        Ok(())
    }
}

/// Reads the `query` or the `messages` of a call that takes either.
pub fn conversation(query: Option<&str>, messages: Option<&[Value]>) -> Result<skillroute_index::Request> {
    match (query, messages) {
        (Some(query), None) => Ok(skillroute_index::Request { query: query.into(), ..Default::default() }),
        (None, Some(messages)) => providers::conversation(messages),
        (None, None) => Err(Code::InvalidRequest.error("give `query`, one text, or `messages`, the conversation")),
        (Some(_), Some(_)) => Err(Code::InvalidRequest.error("give `query` or `messages`, not both")),
    }
}
