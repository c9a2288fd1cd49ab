//! How a registered skill is stored: one `Registration` that changes, and a `Release` for each version, which never does.

use std::collections::BTreeMap;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Record;
use crate::access::Ownership;
use crate::skill::{Permissions, Skill};

/// Whose a skill is, and which of its versions serve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub name: String,
    #[serde(flatten)]
    pub ownership: Ownership,
    /// `Delisted` or `Retired`, once it has left the catalog.
    pub withdrawn: Option<State>,
    /// The version that conversations get.
    pub stable: Option<Version>,
    /// The version on its way to being stable.
    pub candidate: Option<Candidate>,
    /// Earlier stable versions, the one that a rollback returns to last.
    pub replaced: Vec<Version>,
    pub versions: Versions,
    pub updated_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Stored, and neither routed nor run
    Draft,
    /// Routed only for requests that ask for skills in testing
    Testing,
    Published,
    /// Kept by conversations that have it, and offered to no others
    Delisted,
    /// Its code is gone and its audit log stays
    Retired,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    #[schema(value_type = String)]
    pub version: Version,
    #[serde(flatten)]
    pub stage: Stage,
    /// When it reached this stage.
    #[schema(value_type = String)]
    pub since: Timestamp,
}

/// How far a candidate is meant to go. While it awaits approval, an approved stable version serves in its place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "stage", rename_all = "snake_case")]
pub enum Stage {
    Draft,
    Testing,
    Canary {
        percent: f64,
    },
    /// It becomes stable as soon as it is approved.
    Full,
}

/// What has happened to one version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Standing {
    /// Covers the manifest and the code.
    pub digest: String,
    /// The digest of its files alone.
    pub code: Option<String>,
    #[schema(value_type = String)]
    pub created_at: Timestamp,
    pub created_by: String,
    /// Absent while the version awaits approval.
    pub grants: Option<Permissions>,
    /// Whether a rollback may return to it: it has been stable, and its code is still stored.
    pub restorable: bool,
}

/// A skill's versions, lowest first. It is a list because most skills have one, and a map takes the room of eleven.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Version, Standing>", into = "BTreeMap<Version, Standing>")]
pub struct Versions(Vec<(Version, Standing)>);

/// One version, as it was submitted.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Release {
    pub skill: Skill,
    /// The digest of its files.
    pub code: Option<String>,
    /// The version that each dependency had then.
    #[schema(value_type = BTreeMap<String, String>)]
    pub resolved: BTreeMap<String, Version>,
}

impl Registration {
    pub fn state(&self) -> State {
        match (self.withdrawn, &self.stable, self.candidate.as_ref().map(|candidate| candidate.stage)) {
            (Some(state), ..) => state,
            (None, None, Some(Stage::Draft)) => State::Draft,
            (None, None, Some(Stage::Testing)) => State::Testing,
            _ => State::Published,
        }
    }

    pub fn grants(&self, version: &Version) -> Option<&Permissions> {
        self.versions.get(version)?.grants.as_ref()
    }

    /// Whether `version` has to wait, because it is not approved and the stable version is.
    pub fn holds_back(&self, version: &Version) -> bool {
        self.grants(version).is_none() && self.stable.as_ref().is_some_and(|stable| self.grants(stable).is_some())
    }

    /// The candidate's stage, unless it has to wait.
    pub fn live_stage(&self) -> Option<Stage> {
        self.candidate.as_ref().filter(|candidate| !self.holds_back(&candidate.version)).map(|live| live.stage)
    }

    /// The candidate, while it serves as a canary.
    pub fn canary(&self) -> Option<&Candidate> {
        let serving = self.withdrawn.is_none() && matches!(self.live_stage(), Some(Stage::Canary { .. }));
        self.candidate.as_ref().filter(|_| serving)
    }

    /// The versions that new conversations get, or will once they are approved.
    pub fn released(&self) -> impl Iterator<Item = &Version> {
        let on_its_way = self.candidate.iter().filter(|it| matches!(it.stage, Stage::Canary { .. } | Stage::Full));
        self.stable.iter().chain(on_its_way.map(|it| &it.version)).filter(|_| self.withdrawn.is_none())
    }

    pub fn releases(&self, version: &Version) -> bool {
        self.released().any(|released| released == version)
    }

    /// The stable version and then the candidate: the versions that a snapshot holds.
    pub fn current_versions(&self) -> [Option<&Version>; 2] {
        [self.stable.as_ref(), self.candidate.as_ref().map(|candidate| &candidate.version)]
    }
}

impl Versions {
    pub fn get(&self, version: &Version) -> Option<&Standing> {
        self.place(version).ok().map(|at| &self.0[at].1)
    }

    pub fn get_mut(&mut self, version: &Version) -> Option<&mut Standing> {
        self.place(version).ok().map(|at| &mut self.0[at].1)
    }

    pub fn insert(&mut self, version: Version, standing: Standing) {
        match self.place(&version) {
            Ok(at) => self.0[at].1 = standing,
            Err(at) => self.0.insert(at, (version, standing)),
        }
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Version> {
        self.0.iter().map(|(version, _)| version)
    }

    pub fn values(&self) -> impl Iterator<Item = &Standing> {
        self.0.iter().map(|(_, standing)| standing)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Standing> {
        self.0.iter_mut().map(|(_, standing)| standing)
    }

    fn place(&self, version: &Version) -> Result<usize, usize> {
        self.0.binary_search_by(|(held, _)| held.cmp(version))
    }
}

impl From<BTreeMap<Version, Standing>> for Versions {
    fn from(map: BTreeMap<Version, Standing>) -> Self {
        // Collecting would leave room for four.
        let mut list = Vec::with_capacity(map.len());
        list.extend(map);
        Self(list)
    }
}

impl From<Versions> for BTreeMap<Version, Standing> {
    fn from(versions: Versions) -> Self {
        versions.0.into_iter().collect()
    }
}

impl Record for Registration {
    const KIND: &str = "registration";
    const FOLLOWED: bool = true;

    fn key(&self) -> String {
        self.name.clone()
    }
}

impl Release {
    pub fn key_for(name: &str, version: &Version) -> String {
        format!("{name}@{version}")
    }
}

impl Record for Release {
    const KIND: &str = "release";

    fn key(&self) -> String {
        Self::key_for(&self.skill.name, &self.skill.version)
    }
}
