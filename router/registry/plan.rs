//! The checks on a submission, and what publishing it would write. Nothing here touches the database.

use std::sync::Arc;

use jiff::Timestamp;
use semver::Version;
use skillroute_executor::Bundle;

use super::{Submission, SubmitOptions, Takeover, dependencies, format, takeover};
use crate::access::{Caller, Ownership, Role, Sharing};
use crate::catalog::overlap::{self, Conflict};
use crate::catalog::{Entry, Listing, Snapshot, document};
use crate::error::{Code, Result};
use crate::skill::{self, Permissions, Skill, lint};
use crate::store::registration::{Registration, Release, Stage, Standing, State};

/// A submission that is well formed, with what is slow to work out.
pub(super) struct Prepared {
    pub entry: Arc<Entry>,
    digest: String,
    /// Its files, as they are stored.
    pub code: Option<Vec<u8>>,
    needs_approval: bool,
    pub embedding: Vec<u8>,
    pub takes: Vec<Takeover>,
    pub warnings: Vec<String>,
}

/// What publishing would write.
pub(super) struct Plan {
    pub next: Registration,
    /// None when this very version is there already.
    pub release: Option<Release>,
    pub conflicts: Vec<Conflict>,
}

impl Prepared {
    pub fn new(snapshot: &Snapshot, caller: &Caller, submission: Submission) -> Result<Self> {
        let Submission { skill, files, mut warnings } = submission;
        format::check(&snapshot.settings, &skill, files.as_ref())?;
        warnings.extend(lint::lint(&skill).into_iter().map(|lint| lint.message));
        let files = files.filter(|_| skill.needs_files());
        // Instructions are only text, but the files that come with them may be scripts for the agent to run.
        let needs_approval = match &skill.entry {
            Some(skill::Entry::Instructions) => files.as_ref().is_some_and(|files| files.paths().nth(1).is_some()),
            other => other.is_some(),
        };
        let code = files.as_ref().map(Bundle::digest);
        let mut content = serde_json::json!([skill, code]);
        content.sort_all_objects();
        Ok(Self {
            digest: blake3::hash(content.to_string().as_bytes()).to_string(),
            code: files.as_ref().map(Bundle::to_bytes),
            needs_approval,
            embedding: snapshot.index.engine().export(&document(&skill))?,
            takes: takeover::find(snapshot, caller, &skill)?,
            entry: Arc::new(Entry::new(skill, code)),
            warnings,
        })
    }

    /// The skill's listing, were it registered as `next`.
    pub fn listing(&self, snapshot: &Snapshot, next: &Registration) -> Listing {
        let own = |version: &Version| Some(&self.entry).filter(|entry| entry.version() == version);
        Listing::registered(next.clone(), |name, version| snapshot.held(name, version).or(own(version)).cloned())
    }
}

impl Plan {
    pub fn new(snapshot: &Snapshot, caller: &Caller, prepared: &Prepared, options: &SubmitOptions) -> Result<Self> {
        let Entry { skill, code, .. } = &*prepared.entry;
        let listing = snapshot.registered(&skill.name);
        let mut next = claim(snapshot, caller, skill, options)?;
        let stored = next.versions.get(&skill.version).cloned();
        check_version(&next, prepared, options.confirm)?;
        // A pipeline that applies a folder again must not release what was rolled back, so that takes an explicit stage.
        let restaged = (options.state.is_some() || options.canary.is_some())
            && !next.current_versions().contains(&Some(&skill.version));
        if let Some(held) = listing.and_then(|listing| listing.registration()).filter(|_| stored.is_some() && !restaged)
        {
            return Ok(Self { next: held.clone(), release: None, conflicts: Vec::new() });
        }
        let resolved = dependencies::resolve(snapshot, caller, skill, next.ownership.sharing)?;

        let previous = listing.filter(|listing| listing.is_listed()).and_then(|listing| listing.principal());
        let conflicts = overlap::conflicts(snapshot, caller, skill, previous.map(|entry| &entry.skill))?;
        if !options.bulk {
            refuse_conflicts(skill, &conflicts, options.confirm)
                .map_err(|error| error.with("takes", &prepared.takes))?;
        }

        let standing = stored.unwrap_or_else(|| Standing {
            digest: prepared.digest.clone(),
            code: code.clone(),
            created_at: Timestamp::now(),
            created_by: caller.name.clone(),
            grants: if prepared.needs_approval {
                inherited(snapshot, &prepared.entry)
            } else {
                Some(Permissions::default())
            },
            restorable: false,
        });
        next.add(skill.version.clone(), standing, stage(options)?).map_err(|error| error.with("step", "publish"))?;
        if !options.confirm {
            dependencies::keep_dependents(snapshot, caller, &next)?;
        }
        Ok(Self { next, release: Some(Release { skill: skill.clone(), code: code.clone(), resolved }), conflicts })
    }
}

/// Refuses a version that exists with other content, and a new one below the stable one, as a stale branch would bring.
fn check_version(registration: &Registration, prepared: &Prepared, confirmed: bool) -> Result<()> {
    let (name, version) = (prepared.entry.name(), prepared.entry.version());
    let message = match (registration.versions.get(version), &registration.stable) {
        (Some(stored), _) if stored.digest != prepared.digest || registration.state() == State::Retired => {
            format!("`{name}` {version} exists and cannot change: give this a new `version`")
        }
        (None, Some(stable)) if stable > version && !confirmed => {
            format!("`{name}` is at {stable}, and {version} is older: raise the `version`, or confirm")
        }
        _ => return Ok(()),
    };
    let error = Code::VersionExists.error(message).with("step", "publish").with("field", "version");
    Err(error.with("conflicts", Vec::<Conflict>::new()))
}

/// The registration that a submission joins, unless its name is someone else's.
fn claim(snapshot: &Snapshot, caller: &Caller, skill: &Skill, options: &SubmitOptions) -> Result<Registration> {
    let name = &skill.name;
    let taken = |by: &str| {
        let error = Code::NameTaken.error(format!("the name `{name}` is taken {by}")).with("step", "conflicts");
        Err(error.with("field", "name").with("conflicts", Vec::<Conflict>::new()))
    };
    if options.team.is_some() && options.team != caller.team {
        caller.require(Role::Admin, "register skills for another team")?;
    }
    let tool_name = crate::providers::tool_name(name);
    let holder = snapshot.listing(snapshot.skill_name(&tool_name));
    let mut next = match holder.map(|listing| (listing.registration(), listing.principal())) {
        None => {
            let (team, sharing) = match caller.is_admin() {
                true => (skill.maintainer.clone(), Sharing::Public),
                false => (caller.team.clone(), Sharing::Private),
            };
            Registration::new(name, Ownership { team, sharing, granted_teams: Default::default() })
        }
        Some((None, _)) => return taken("by one of this server's own skills: choose another"),
        Some((Some(held), _)) if held.name != *name || !caller.may_change(&held.ownership) => {
            return taken("by another team: choose another");
        }
        // An admin often submits for many teams, as a pipeline does, and must not let one overwrite another by accident.
        Some((Some(held), current)) => {
            let (maintainer, team) = (&skill.maintainer, &held.ownership.team);
            let as_before = current.is_some_and(|entry| entry.skill.maintainer == *maintainer);
            let foreign = maintainer.is_some() && team.is_some() && maintainer != team && !as_before;
            if caller.is_admin() && foreign && options.team.is_none() {
                return taken("by another maintainer: choose another, or say with `team` whose it is to be");
            }
            held.clone()
        }
    };
    next.ownership.team = options.team.clone().or(next.ownership.team);
    next.ownership.sharing = options.sharing.unwrap_or(next.ownership.sharing);
    Ok(next)
}

pub(super) fn refuse_conflicts(skill: &Skill, conflicts: &[Conflict], confirmed: bool) -> Result<()> {
    let blocking = conflicts.iter().filter(|conflict| conflict.blocks(confirmed));
    let advice: Vec<_> = blocking.map(|conflict| conflict.advice("confirm (`?confirm=true`, `--confirm`)")).collect();
    if advice.is_empty() {
        return Ok(());
    }
    let error = Code::Conflict.error(format!("`{}` overlaps other skills: {}", skill.name, advice.join("; ")));
    Err(error.with("step", "conflicts").with("field", "description").with("conflicts", conflicts))
}

/// The stable version's grants, if the newcomer runs the same thing and asks for the same.
fn inherited(snapshot: &Snapshot, new: &Entry) -> Option<Permissions> {
    let listing = snapshot.registered(new.name())?;
    let old = listing.stable.as_ref()?;
    let same =
        old.code == new.code && old.skill.entry == new.skill.entry && old.skill.permissions == new.skill.permissions;
    snapshot.grants(listing, old).filter(|_| same)
}

fn stage(options: &SubmitOptions) -> Result<Stage> {
    match (options.state, options.canary) {
        (None | Some(State::Published), None) => Ok(Stage::Full),
        (None | Some(State::Published), percent) => Stage::canary(percent),
        (Some(State::Draft), None) => Ok(Stage::Draft),
        (Some(State::Testing), None) => Ok(Stage::Testing),
        _ => Err(Code::InvalidRequest.error("a new version is a draft, in testing, a canary, or published")),
    }
}
