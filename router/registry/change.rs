//! Changes to a skill that is registered: its state, its canary, a rollback, and who may have it.

use semver::Version;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::replay::{Replay, refuse_regressions};
use super::{Registry, SkillSummary, dependencies, owned, plan, record};
use crate::access::{Caller, Sharing};
use crate::catalog::{blocking, overlap};
use crate::error::{Code, Result};
use crate::hooks::{Event, Moment};
use crate::store::registration::{Registration, Release, Stage, State};

#[derive(Clone, Debug)]
pub enum Action {
    /// `Draft`, `Testing` and `Published` apply to the candidate version where there is one.
    Enter(State),
    /// Sends this percentage of conversations, or 5, to the candidate.
    Canary(Option<f64>),
    Promote,
    /// Ends the canary, or returns to the version before, or to this one.
    RollBack(Option<Version>),
    Share(Share),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Share {
    /// Who besides its team may have it
    #[arg(long)]
    pub sharing: Option<Sharing>,
    /// Let this team use it. A private skill becomes shared
    #[arg(long, value_name = "TEAM")]
    pub grant: Vec<String>,
    /// Take it away from this team
    #[arg(long, value_name = "TEAM")]
    pub revoke: Vec<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Changed {
    #[serde(flatten)]
    pub skill: SkillSummary,
    /// If a version was released, what it does to each project's regression set.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replays: Vec<Replay>,
}

impl Action {
    fn name(&self) -> &'static str {
        match self {
            Self::Enter(State::Draft) => "draft",
            Self::Enter(State::Testing) => "test",
            Self::Enter(State::Published) => "publish",
            Self::Enter(State::Delisted) => "delist",
            Self::Enter(State::Retired) => "retire",
            Self::Canary(_) => "canary",
            Self::Promote => "promote",
            Self::RollBack(_) => "rollback",
            Self::Share(_) => "share",
        }
    }

    fn apply(&self, registration: &mut Registration) -> Result<()> {
        match self {
            Self::Enter(state) => registration.enter(*state),
            Self::Canary(percent) => registration.release(Stage::canary(*percent)?),
            Self::Promote => registration.release(Stage::Full),
            Self::RollBack(version) => registration.roll_back(version.as_ref()),
            Self::Share(Share { sharing, grant, revoke }) => {
                let owner = &mut registration.ownership;
                let opened = owner.sharing == Sharing::Private && !grant.is_empty();
                owner.sharing = sharing.unwrap_or(if opened { Sharing::Shared } else { owner.sharing });
                let teams = owner.granted_teams.iter().chain(grant).filter(|team| !revoke.contains(team));
                owner.granted_teams = teams.cloned().collect();
                Ok(())
            }
        }
    }
}

impl Registry {
    /// Changes a skill. `confirm` accepts that skills which need it will fail, that it returns beside a duplicate, or
    /// that regression cases are lost.
    pub async fn change(&self, caller: &Caller, name: &str, action: Action, confirm: bool) -> Result<Changed> {
        let replays = self.replay_change(caller, name, &action).await?;
        if !confirm {
            refuse_regressions(name, &replays)?;
        }
        Ok(Changed { skill: self.commit_change(caller, name, action, confirm).await?, replays })
    }

    /// Replays the version that an action releases, promotes or gives to other teams. A rollback is never held up.
    async fn replay_change(&self, caller: &Caller, name: &str, action: &Action) -> Result<Vec<Replay>> {
        let widens = matches!(action, Action::Share(it) if it.sharing == Some(Sharing::Public) || !it.grant.is_empty());
        if !widens && !matches!(action, Action::Enter(State::Published) | Action::Canary(_) | Action::Promote) {
            return Ok(Vec::new());
        }
        self.replica.catch_up().await?;
        let snapshot = self.snapshot();
        let (listing, before) = owned(&snapshot, caller, name)?;
        let mut next = before.clone();
        action.apply(&mut next)?;
        let promoted =
            next.stable.as_ref().filter(|_| next.stable != before.stable || (widens && next.withdrawn.is_none()));
        let released = next.released().filter(|version| !before.releases(version)).last();
        let entry = listing.entries().find(|entry| Some(entry.version()) == promoted.or(released));
        let Some(entry) = entry.cloned() else { return Ok(Vec::new()) };
        self.replay(caller, self.regression_sets().await?, next, entry).await
    }

    async fn commit_change(&self, caller: &Caller, name: &str, action: Action, confirm: bool) -> Result<SkillSummary> {
        self.ask_before_leaving(caller, name, &action).await?;
        let mut turn = self.replica.turn().await?;
        let snapshot = turn.snapshot.clone();
        let (listing, before) = owned(&snapshot, caller, name)?;
        let mut next = before.clone();
        action.apply(&mut next)?;
        if next == *before {
            return Ok(SkillSummary::of(&snapshot, caller, listing, None));
        }
        if !confirm {
            dependencies::keep_dependents(&snapshot, caller, &next)?;
        }
        // Skills that it could not see, or that could not see it, have not been checked against it.
        let widened = before.ownership.sharing == Sharing::Private && next.ownership.sharing != Sharing::Private;
        let emerges = widened || matches!(before.state(), State::Draft | State::Delisted);
        let forced = confirm && matches!(action, Action::RollBack(_));
        for version in next.released().filter(|it| !forced && (widened || !before.releases(it))) {
            let skill = self.release(&next.name, version).await?.skill;
            dependencies::resolve(&snapshot, caller, &skill, next.ownership.sharing)?;
            if emerges && !confirm {
                let (snapshot, caller) = (snapshot.clone(), caller.clone());
                let check = move || {
                    plan::refuse_conflicts(&skill, &overlap::conflicts(&snapshot, &caller, &skill, None)?, false)
                };
                blocking(check).await?;
            }
        }
        if next.state() == State::Retired {
            turn.delete_blobs(&next.name).await?;
        }
        record(&mut turn, caller, action.name(), confirm.then(|| "confirmed".into()), &next).await?;
        let snapshot = turn.commit().await?;
        Ok(SkillSummary::of(&snapshot, caller, snapshot.registered(&next.name).map_or(listing, |it| it), None))
    }

    /// Lets the hooks veto an action that takes a skill out of service.
    async fn ask_before_leaving(&self, caller: &Caller, name: &str, action: &Action) -> Result<()> {
        let snapshot = self.snapshot();
        let has_candidate = snapshot.registered(name).is_some_and(|listing| listing.candidate.is_some());
        let leaves = match action {
            Action::Enter(State::Draft | State::Testing) => !has_candidate,
            other => matches!(other, Action::Enter(State::Delisted | State::Retired)),
        };
        if leaves {
            let name = &owned(&snapshot, caller, name)?.0.name;
            self.hooks
                .ask(Moment::Delist, name, || Event::new(Moment::Delist, name, caller, Default::default()))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn release(&self, name: &str, version: &Version) -> Result<Release> {
        let release = self.replica.store.get(&Release::key_for(name, version)).await?;
        release.ok_or_else(|| Code::NotFound.error(format!("`{name}` has no version {version}")))
    }
}
