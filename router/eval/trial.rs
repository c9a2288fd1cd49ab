//! Routing one case, and what came of it.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use skillroute_index::Encoded;
use utoipa::ToSchema;

use crate::access::Caller;
use crate::case::Case;
use crate::catalog::Snapshot;
use crate::error::{Code, Error, Result};
use crate::route::{DEFAULT_MAX_SKILLS, Route, RouteRequest, RoutedSkill, route_encoded};

/// How far down the ranking is read: twice the default list.
pub(super) const DEPTH: usize = 16;

/// A catalog, and who asks it.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub snapshot: &'a Snapshot,
    pub caller: &'a Caller,
    pub project: Option<&'a str>,
}

/// A case and the router's answers to it.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// With skills under their own names, where it gave their tool names.
    pub case: Case,
    /// The ranking with no cut-off, and each skill's tokens.
    pub ranked: Vec<(String, usize)>,
    /// The list that an agent gets.
    pub delivered: Vec<String>,
    /// The first of that list, unless only a rule put it there.
    pub first: Option<String>,
    pub tokens: usize,
}

/// A case, shown as evidence.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Exhibit {
    pub id: String,
    pub query: String,
    pub expect: Vec<String>,
    pub delivered: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub called: Option<Vec<String>>,
}

impl Bench<'_> {
    /// Routes every case, on all cores.
    pub fn run(&self, cases: &[Case]) -> Result<Vec<Trial>> {
        cases.par_iter().map(|case| self.trial(case, &self.encode(case)?)).collect()
    }

    /// Routes every case here and on `other`. Under one model, each is encoded once for both.
    pub fn run_beside(&self, other: &Self, cases: &[Case]) -> Result<(Vec<Trial>, Vec<Trial>)> {
        let one_model = self.snapshot.index.engine().model_id() == other.snapshot.index.engine().model_id();
        let both = |case| {
            let encoded = self.encode(case)?;
            let own = (!one_model).then(|| other.encode(case)).transpose()?;
            Ok((self.trial(case, &encoded)?, other.trial(case, own.as_ref().unwrap_or(&encoded))?))
        };
        cases.par_iter().map(both).collect()
    }

    fn encode(&self, case: &Case) -> Result<Encoded> {
        Ok(self.snapshot.index.engine().encode(&case.conversation()?)?)
    }

    fn trial(&self, case: &Case, encoded: &Encoded) -> Result<Trial> {
        let route = |request: &RouteRequest| -> Result<Route> {
            let routed = route_encoded(self.snapshot, self.caller, request, encoded);
            routed.map_err(|error| Error { message: format!("case `{}`: {error}", case.id), ..error })
        };
        let (project, flow) = (self.project.map(Into::into), case.flow.clone());
        let request = RouteRequest { messages: Some(case.messages()), project, flow, ..RouteRequest::default() };
        // The limits leave room for dependencies and whitelisted skills, which are no part of the ranking.
        let (max_skills, budget_tokens) = (Some(DEPTH + DEFAULT_MAX_SKILLS), Some(u32::MAX as usize));
        let roomy = RouteRequest { max_skills, budget_tokens, ..request.clone() };
        // A project whose whitelist outgrows the default limits must be routing with larger ones.
        let delivered =
            route(&request).or_else(|it| if it.code == Code::BudgetTooSmall { route(&roomy) } else { Err(it) })?;
        let ranked = route(&RouteRequest { min_score: Some(0.0), ..roomy })?.skills;
        let names = |names: &[String]| self.snapshot.skill_names(names);
        Ok(Trial {
            case: Case {
                expect: names(&case.expect),
                reject: names(&case.reject),
                called: case.called.as_deref().map(names),
                ..case.clone()
            },
            ranked: ranked.into_iter().filter(is_ranked).take(DEPTH).map(|skill| (skill.name, skill.tokens)).collect(),
            first: delivered.skills.iter().find(|skill| is_ranked(skill)).map(|skill| skill.name.clone()),
            delivered: delivered.skills.into_iter().map(|skill| skill.name).collect(),
            tokens: delivered.tokens,
        })
    }
}

fn is_ranked(skill: &RoutedSkill) -> bool {
    skill.reason.is_ranked()
}

impl Trial {
    /// What the agent called, if the case says, and otherwise the router's first pick.
    pub fn picks(&self) -> &[String] {
        self.case.called.as_deref().unwrap_or(self.first.as_slice())
    }

    /// Whether an expected skill was called or, where calls are not known, led the list: a case that needs two skills
    /// looks at the first two.
    pub fn found(&self, skill: &str) -> bool {
        let leading = &self.delivered[..self.case.expect.len().min(self.delivered.len())];
        self.case.called.as_deref().unwrap_or(leading).iter().any(|name| name == skill)
    }

    /// Whether the router got it right: an expected skill first and the others delivered, or no pick where none fits.
    pub fn passed(&self) -> bool {
        self.first.as_ref().is_none_or(|first| self.case.expects(first))
            && self.case.expect.iter().all(|name| self.delivered.contains(name))
    }

    /// The share of the expected skills among the first `k` ranked, if any is expected.
    pub fn recall(&self, k: usize) -> Option<f64> {
        self.share(self.ranked.iter().take(k).map(|(name, _)| name))
    }

    pub fn delivered_recall(&self) -> Option<f64> {
        self.share(self.delivered.iter())
    }

    fn share<'a>(&self, names: impl Iterator<Item = &'a String>) -> Option<f64> {
        let expected = self.case.expect.len();
        (expected > 0).then(|| names.filter(|name| self.case.expects(name)).count() as f64 / expected as f64)
    }

    pub fn hit(&self) -> Option<f64> {
        self.recall(1).map(f64::ceil)
    }

    pub fn ndcg(&self, k: usize) -> Option<f64> {
        let gain = |place: usize| 1.0 / (place as f64 + 2.0).log2();
        let ideal: f64 = (0..self.case.expect.len().min(k)).map(gain).sum();
        let places = self.ranked.iter().take(k).enumerate().filter(|(_, (name, _))| self.case.expects(name));
        (ideal > 0.0).then(|| places.fold(0.0, |sum, (place, _)| sum + gain(place)) / ideal)
    }

    pub fn exhibit(&self) -> Exhibit {
        const QUERY_CHARS: usize = 300;
        let Case { id, query, expect, called, .. } = self.case.clone();
        Exhibit {
            id,
            query: crate::providers::clip(&query, QUERY_CHARS).into(),
            expect,
            delivered: self.delivered.clone(),
            called,
        }
    }
}
