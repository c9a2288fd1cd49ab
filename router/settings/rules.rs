//! Routing rules: what is always sent, what is visible where, who wins between rivals, and in which order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Pattern;
use crate::error::{Code, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub whitelists: Vec<Whitelist>,
    pub visibility: Vec<Visibility>,
    pub hard_routes: Vec<HardRoute>,
    /// The order of skills that fit, where neither the request nor its project says.
    pub strategy: Order,
    pub retention: Retention,
    pub projects: BTreeMap<String, Project>,
}

/// Skills that are always sent when a condition holds.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Whitelist {
    pub skills: Vec<String>,
    #[serde(default)]
    pub when: Condition,
}

/// Skills that exist only in some projects or flows. A skill under several rules needs one of them to hold.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Visibility {
    #[schema(value_type = Vec<String>)]
    pub skills: Vec<Pattern>,
    pub when: Condition,
}

/// Decides between two rivals. With keywords it applies when either fits; without, when both do.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HardRoute {
    pub prefer: String,
    pub over: String,
    #[serde(default)]
    pub when: Condition,
}

/// Holds when each list that is not empty has a match.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    pub projects: Vec<String>,
    pub flows: Vec<String>,
    /// Looked for in the last user message, in any letter case.
    pub keywords: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    pub strategy: Option<Order>,
    /// Stores the text of its routes, masked, so that they can be labelled.
    pub record: bool,
    pub feedback_days: Option<Days>,
    pub recording_days: Option<Days>,
}

/// How long request text is kept, where its project does not say. A change holds for text that is stored after it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub feedback_days: Days,
    pub recording_days: Days,
}

/// Over 0, and ten years at most.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
pub struct Days(f64);

impl Default for Retention {
    /// A lesson outlasts a quarterly task's next turn. A recording is there only to be labelled.
    fn default() -> Self {
        Self { feedback_days: Days(180.0), recording_days: Days(30.0) }
    }
}

impl TryFrom<f64> for Days {
    type Error = &'static str;

    fn try_from(days: f64) -> Result<Self, Self::Error> {
        if days > 0.0 && days <= 3653.0 {
            Ok(Self(days))
        } else {
            Err("text is kept for over 0 and at most 3,653 days")
        }
    }
}

impl Days {
    pub fn after(self, start: jiff::Timestamp) -> jiff::Timestamp {
        start + std::time::Duration::from_secs_f64(self.0 * 86_400.0)
    }
}

/// A strategy by name, or a blend of the three.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "a strategy is `relevance`, `priority`, `cost`, or a map of those three to weights")]
pub enum Order {
    Named(StrategyName),
    Blend(Blend),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum StrategyName {
    Relevance,
    Priority,
    Cost,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Blend {
    pub relevance: f64,
    pub priority: f64,
    pub cost: f64,
}

impl Default for Order {
    fn default() -> Self {
        Self::Named(StrategyName::Relevance)
    }
}

/// Where a request comes from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    pub project: Option<&'a str>,
    pub flow: Option<&'a str>,
}

impl Rules {
    /// Refuses rules that could never do what they seem to say.
    pub fn validate(&self) -> Result<()> {
        let refuse = |message: &str| Err(Code::InvalidSettings.error(message));
        if self.visibility.iter().any(|rule| !rule.when.keywords.is_empty()) {
            return refuse("a visibility rule cannot use keywords, which any user can type: name projects or flows");
        }
        if self.visibility.iter().any(|rule| rule.when.projects.is_empty() && rule.when.flows.is_empty()) {
            return refuse("a visibility rule must name projects or flows under `when`");
        }
        if self.hard_routes.iter().any(|rule| rule.prefer == rule.over) {
            return refuse("a hard route's `prefer` and `over` must be two different skills");
        }
        let conditions = self.whitelists.iter().map(|rule| &rule.when).chain(self.hard_routes.iter().map(|r| &r.when));
        if conditions.flat_map(|when| &when.keywords).any(|keyword| keyword.trim().is_empty()) {
            return refuse("a rule's keyword cannot be blank");
        }
        Ok(())
    }

    /// The conditions that confine a skill. None means that it is visible everywhere.
    pub fn confinements<'a>(&'a self, skill: &'a str) -> impl Iterator<Item = &'a Condition> {
        let covering = self.visibility.iter().filter(|rule| rule.skills.iter().any(|pattern| pattern.matches(skill)));
        covering.map(|rule| &rule.when)
    }

    /// Every skill that a whitelist or hard route names.
    pub fn named_skills(&self) -> impl Iterator<Item = &String> {
        let whitelisted = self.whitelists.iter().flat_map(|rule| &rule.skills);
        whitelisted.chain(self.hard_routes.iter().flat_map(|rule| [&rule.prefer, &rule.over]))
    }

    pub fn retention(&self, project: Option<&str>) -> Retention {
        let own = project.and_then(|name| self.projects.get(name));
        Retention {
            feedback_days: own.and_then(|own| own.feedback_days).unwrap_or(self.retention.feedback_days),
            recording_days: own.and_then(|own| own.recording_days).unwrap_or(self.retention.recording_days),
        }
    }

    pub fn order(&self, project: Option<&str>) -> Order {
        project.and_then(|name| self.projects.get(name)?.strategy).unwrap_or(self.strategy)
    }
}

impl Condition {
    pub fn holds(&self, place: Place, message: &str) -> bool {
        self.covers(place) && (self.keywords.is_empty() || self.keywords.iter().any(|word| mentions(message, word)))
    }

    pub fn covers(&self, place: Place) -> bool {
        self.covers_project(place.project) && listed(&self.flows, place.flow)
    }

    pub fn covers_project(&self, project: Option<&str>) -> bool {
        listed(&self.projects, project)
    }
}

fn listed(names: &[String], name: Option<&str>) -> bool {
    names.is_empty() || names.iter().any(|listed| Some(listed.as_str()) == name)
}

/// Whether `text` holds `phrase` in any letter case, and not as a part of a longer Latin word.
pub fn mentions(text: &str, phrase: &str) -> bool {
    let (text, phrase) = (text.to_lowercase(), phrase.trim().to_lowercase());
    let in_word = |c: Option<char>| c.is_some_and(|c| c.is_lowercase() || c.is_ascii_digit() || c == '_');
    text.match_indices(&phrase).any(|(at, _)| {
        let joined_before = in_word(text[..at].chars().next_back()) && in_word(phrase.chars().next());
        let joined_after = in_word(phrase.chars().next_back()) && in_word(text[at + phrase.len()..].chars().next());
        !joined_before && !joined_after
    })
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn keywords_match_whole_latin_words_and_any_chinese_run() {
        assert!(mentions("I want a REFUND.", "refund"));
        assert!(mentions("我要退款啊", "退款"));
        assert!(mentions("开通VIP会员", "vip"));
        assert!(mentions("Un CAFÉ, merci", "café"));
        assert!(!mentions("a viper", "vip"));
        assert!(!mentions("see invoice_lookup_v2", "invoice_lookup"));
    }
}
