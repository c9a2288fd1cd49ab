//! Replaying the projects' regression sets against a version before it is released.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Registry;
use crate::access::Caller;
use crate::catalog::{Entry, Listing, Snapshot, blocking};
use crate::error::{Code, Result};
use crate::eval::{Bench, Exhibit, RegressionSet, Trial, turned};
use crate::store::registration::Registration;

/// What a version would do to one project's cases, once it served every conversation.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Replay {
    /// `null` for a project that the caller may not name.
    pub project: Option<String>,
    pub cases: usize,
    pub won: Vec<Exhibit>,
    pub lost: Vec<Exhibit>,
    /// How many more were won, and lost, that the caller may not see.
    pub hidden_won: usize,
    pub hidden_lost: usize,
    pub max_lost: usize,
}

impl Registry {
    pub(super) async fn regression_sets(&self) -> Result<Vec<RegressionSet>> {
        self.replica.store.list().await
    }

    /// Routes each set's cases with and without `entry`. It is slow, so it must not be called in the turn to write.
    ///
    /// Cases that the ranker has learned from count too: this is no score, and losing one is as real as any loss.
    pub(super) async fn replay(
        &self,
        caller: &Caller,
        sets: Vec<RegressionSet>,
        next: Registration,
        entry: Arc<Entry>,
    ) -> Result<Vec<Replay>> {
        if sets.is_empty() {
            return Ok(Vec::new());
        }
        let (before, caller) = (self.snapshot(), caller.clone());
        blocking(move || {
            let after = released(&before, next, entry)?;
            sets.iter().map(|set| Replay::of(set, &before, &after, &caller)).collect()
        })
        .await
    }
}

/// The catalog with `entry` as its skill's only version.
fn released(snapshot: &Snapshot, next: Registration, entry: Arc<Entry>) -> Result<Snapshot> {
    let next = Registration { stable: Some(entry.version().clone()), candidate: None, withdrawn: None, ..next };
    snapshot.with(Listing::registered(next, |_, _| Some(entry.clone())))
}

impl Replay {
    fn of(set: &RegressionSet, before: &Snapshot, after: &Snapshot, submitter: &Caller) -> Result<Self> {
        let agent = set.agent();
        let bench = |snapshot| Bench { snapshot, caller: &agent, project: Some(&set.project) };
        let (old, new) = bench(before).run_beside(&bench(after), &set.cases)?;
        let project = submitter.project(Some(&set.project)).ok().flatten();
        let known = |name: &String| !after.hides(submitter, name);
        let shown = |trial: &Trial| {
            let mut exhibit = (project.is_some() && trial.case.skills().all(known)).then(|| trial.exhibit())?;
            exhibit.delivered.retain(known);
            if !submitter.keeps(&set.project) {
                exhibit.query.clear();
            }
            Some(exhibit)
        };
        let [(won, hidden_won), (lost, hidden_lost)] = [true, false].map(|passes| {
            let exhibits: Vec<_> = turned(&old, &new, passes).filter_map(shown).collect();
            let hidden = turned(&old, &new, passes).count() - exhibits.len();
            (exhibits, hidden)
        });
        Ok(Self {
            project: project.map(Into::into),
            cases: set.cases.len(),
            won,
            lost,
            hidden_won,
            hidden_lost,
            max_lost: set.max_lost,
        })
    }

    fn is_too_costly(&self) -> bool {
        self.lost.len() + self.hidden_lost > self.max_lost
    }
}

impl std::fmt::Display for Replay {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        /// How many lost cases are named in words. The answer lists them all.
        const NAMED: usize = 3;
        let project = self.project.as_ref().map_or("another project".into(), |name| format!("project `{name}`"));
        let (won, lost) = (self.won.len() + self.hidden_won, self.lost.len() + self.hidden_lost);
        write!(
            out,
            "wins {won} and loses {lost} of the {} cases of {project}, which allows {} lost",
            self.cases, self.max_lost
        )?;
        let named: Vec<_> = self
            .lost
            .iter()
            .take(NAMED)
            .map(|case| format!("{}: {:?}", case.id, crate::providers::clip(&case.query, 60)))
            .collect();
        if named.is_empty() { Ok(()) } else { write!(out, " ({})", named.join(", ")) }
    }
}

pub(super) fn refuse_regressions(name: &str, replays: &[Replay]) -> Result<()> {
    let costly: Vec<_> = replays.iter().filter(|replay| replay.is_too_costly()).map(Replay::to_string).collect();
    if costly.is_empty() {
        return Ok(());
    }
    let mend = "Change its description, or confirm (`?confirm=true`, `--confirm`)";
    let error = Code::Regression.error(format!("`{name}` {}. {mend}", costly.join("; and ")));
    Err(error.with("step", "replay").with("replays", replays))
}
