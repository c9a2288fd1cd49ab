//! How a registration moves between states and versions. Pure: the checks that need other skills are elsewhere.

use jiff::Timestamp;
use semver::Version;

use crate::access::Ownership;
use crate::error::{Code, Error, Result};
use crate::store::registration::{Candidate, Registration, Stage, Standing, State};

/// The share of conversations that a canary gets unless told otherwise.
const DEFAULT_CANARY_PERCENT: f64 = 5.0;

impl Stage {
    pub(super) fn canary(percent: Option<f64>) -> Result<Self> {
        match percent.unwrap_or(DEFAULT_CANARY_PERCENT) {
            percent if percent > 0.0 && percent <= 100.0 => Ok(Self::Canary { percent }),
            _ => Err(Code::InvalidRequest.error("a canary's percentage must be over 0 and at most 100")),
        }
    }
}

impl Registration {
    pub(super) fn new(name: &str, ownership: Ownership) -> Self {
        Self {
            name: name.into(),
            ownership,
            withdrawn: None,
            stable: None,
            candidate: None,
            replaced: Vec::new(),
            versions: Default::default(),
            updated_at: Timestamp::now(),
        }
    }

    /// Adds a version, in the place of any candidate that is not serving as a canary.
    pub(super) fn add(&mut self, version: Version, standing: Standing, stage: Stage) -> Result<()> {
        if self.canary().is_some() {
            return Err(self.refusal("has a canary running: promote it or roll it back first"));
        }
        // A delisted version stays so: the skill returns when a new one takes its place.
        self.withdrawn = self.withdrawn.filter(|_| self.stable.is_some());
        self.versions.insert(version.clone(), standing);
        self.nominate(version, stage);
        Ok(())
    }

    pub(super) fn enter(&mut self, state: State) -> Result<()> {
        if self.withdrawn == Some(State::Retired) && state != State::Retired {
            return Err(self.refusal("is retired and its code is gone: register a new version"));
        }
        let was_delisted = self.withdrawn.take().is_some();
        match state {
            State::Draft | State::Testing => {
                self.restage(if state == State::Draft { Stage::Draft } else { Stage::Testing });
                self.withdrawn = (was_delisted && self.stable.is_some()).then_some(State::Delisted);
            }
            // Listing a skill again does not also release a version that was being tried.
            State::Published if self.stable.is_some() && (was_delisted || self.candidate.is_none()) => {}
            State::Published => self.restage(Stage::Full),
            State::Delisted if self.stable.is_none() && !was_delisted => {
                return Err(self.refusal("was never published in full: roll its canary back, or retire it"));
            }
            State::Delisted => {
                self.withdrawn = Some(State::Delisted);
                // Or else approving it would list the skill again.
                self.candidate.iter_mut().filter(|it| it.stage == Stage::Full).for_each(|it| it.stage = Stage::Draft);
            }
            State::Retired => {
                (self.withdrawn, self.stable, self.candidate) = (Some(State::Retired), None, None);
                self.replaced.clear();
                self.versions.values_mut().for_each(|standing| standing.restorable = false);
            }
        }
        Ok(())
    }

    /// Starts or resizes a canary of the candidate, or promotes it.
    pub(super) fn release(&mut self, stage: Stage) -> Result<()> {
        match &self.candidate {
            _ if self.withdrawn.is_some() => Err(self.refusal("is not listed: publish it first")),
            Some(candidate) if self.holds_back(&candidate.version) => Err(self.refusal(&format!(
                "{} awaits approval: run `skillroute skills approve {}`",
                candidate.version, self.name
            ))),
            Some(_) => {
                self.restage(stage);
                Ok(())
            }
            None => Err(self.refusal("has no candidate: register a version as a draft, for testing or as a canary")),
        }
    }

    /// Ends a canary, or else returns to the version before the stable one, or to `target`.
    pub(super) fn roll_back(&mut self, target: Option<&Version>) -> Result<()> {
        let canary = matches!(self.live_stage(), Some(Stage::Canary { .. }));
        let previous = self.replaced.iter().rfind(|version| !self.holds_back(version)).cloned();
        let target = match target {
            Some(target) if self.holds_back(target) => return Err(self.refusal(&format!("has no approved {target}"))),
            Some(target) if self.versions.get(target).is_some_and(|standing| standing.restorable) => target.clone(),
            Some(target) => {
                return Err(self.refusal(&format!("cannot return to {target}: it never served, or is gone")));
            }
            None if canary && self.stable.is_none() => {
                self.restage(Stage::Draft);
                return Ok(());
            }
            None if canary || (previous.is_none() && self.stable.is_some() && self.candidate.is_some()) => {
                self.candidate = None;
                return Ok(());
            }
            None => previous.ok_or_else(|| self.refusal("has no earlier approved version to return to"))?,
        };
        if canary || self.candidate.as_ref().is_some_and(|candidate| candidate.version == target) {
            self.candidate = None;
        }
        match self.replaced.iter().position(|version| *version == target) {
            Some(at) => self.replaced.truncate(at),
            None => self.replaced.extend(self.stable.take().filter(|stable| *stable != target)),
        }
        self.stable = Some(target);
        Ok(())
    }

    /// Moves the candidate to `stage`. Where there is none, the stable version steps back to be it.
    fn restage(&mut self, stage: Stage) {
        if let Some(version) = self.candidate.take().map(|candidate| candidate.version).or_else(|| self.stable.take()) {
            self.nominate(version, stage);
        }
    }

    fn nominate(&mut self, version: Version, stage: Stage) {
        self.candidate = Some(Candidate { version, stage, since: Timestamp::now() });
        self.settle();
    }

    /// Makes the candidate stable, if that is where it is going and it need not wait.
    pub(super) fn settle(&mut self) {
        if self.live_stage() != Some(Stage::Full) {
            return;
        }
        let Some(Candidate { version, .. }) = self.candidate.take() else { return };
        if let Some(standing) = self.versions.get_mut(&version) {
            standing.restorable = true;
        }
        self.replaced.retain(|earlier| *earlier != version);
        self.replaced.extend(self.stable.replace(version));
        self.withdrawn = None;
    }

    fn refusal(&self, predicate: &str) -> Error {
        Code::InvalidState.error(format!("`{}` {predicate}", self.name))
    }
}
