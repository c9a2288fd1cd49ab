//! Registration in five steps: format, schema version, dependencies, conflicts, publish.

use std::sync::Arc;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use skillroute_executor::Bundle;
use utoipa::{IntoParams, ToSchema};

use super::replay::{Replay, refuse_regressions};
use super::{Registry, SkillSummary, Takeover, dependencies, format, record, takeover};
use crate::access::{Caller, Ownership, Role, Sharing};
use crate::catalog::overlap::{self, Conflict};
use crate::catalog::{Entry, Listing, Snapshot, blocking, document};
use crate::error::{Code, Context, Error, Result};
use crate::hooks::{Event, Moment, Subject};
use crate::import;
use crate::skill::{self, Permissions, Skill, lint, manifest};
use crate::store::registration::{Registration, Release, Stage, Standing, State};
use crate::store::{Blob, Record};

/// A skill on its way in.
pub struct Submission {
    pub skill: Skill,
    pub files: Option<Bundle>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct SubmitOptions {
    /// Go ahead although it looks like a duplicate, fails skills that depend on it, or loses regression cases
    #[arg(long)]
    pub confirm: bool,
    /// Do every step but the last
    #[arg(long)]
    pub dry_run: bool,
    /// Register it as a draft or for testing, rather than publish it
    #[arg(long, conflicts_with = "canary")]
    pub state: Option<State>,
    /// Publish it to this percentage of conversations
    #[arg(long, value_name = "PERCENT", num_args = 0..=1, default_missing_value = "5")]
    pub canary: Option<f64>,
    /// The owning team, when an admin submits [default: the manifest's maintainer]
    #[arg(long)]
    pub team: Option<String>,
    /// Who else may have it [default: private from a publisher, public from an admin]
    #[arg(long)]
    pub sharing: Option<Sharing>,
    /// Report overlaps rather than refuse them, and replay no regression set: for an admin's import of many tools
    #[arg(long)]
    pub bulk: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Submitted {
    /// The skill, with the submitted version as `version`.
    #[serde(flatten)]
    pub skill: SkillSummary,
    /// False after a dry run, and when this very version was there already.
    pub created: bool,
    pub conflicts: Vec<Conflict>,
    /// Examples of other skills that this one would take.
    pub takes: Vec<Takeover>,
    /// What it does to each project's regression set.
    pub replays: Vec<Replay>,
    pub warnings: Vec<String>,
}

/// A submission that is well formed, with what is slow to work out.
struct Prepared {
    entry: Arc<Entry>,
    digest: String,
    code: Option<Vec<u8>>,
    needs_approval: bool,
    embedding: Vec<u8>,
    takes: Vec<Takeover>,
    warnings: Vec<String>,
}

/// What publishing would write.
struct Plan {
    next: Registration,
    /// None when this very version is there already.
    release: Option<Release>,
    conflicts: Vec<Conflict>,
}

impl Submission {
    /// Reads a manifest of either form, a SKILL.md file, or an archive of one with its files.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        if import::is_archive(bytes) {
            let (skill, warnings, files) = import::archive(bytes)?;
            return Ok(Self { skill, files: Some(files), warnings });
        }
        let text = str::from_utf8(bytes).context(Code::InvalidSkill, "the manifest is not UTF-8 text");
        let (skill, warnings) = manifest::parse(text.map_err(|error| error.with("step", "format"))?)?;
        Ok(Self { skill, files: None, warnings })
    }
}

impl Registry {
    /// Checks a skill and, unless this is a dry run, publishes it. A failure names its `step`.
    pub async fn register(&self, caller: &Caller, submission: Submission, options: SubmitOptions) -> Result<Submitted> {
        caller.require(if options.bulk { Role::Admin } else { Role::Publisher }, "register skills this way")?;
        let submission = self.hooked(caller, submission, options.dry_run).await?;
        let (snapshot, who) = (self.snapshot(), caller.clone());
        let prepared = Arc::new(blocking(move || prepare(&snapshot, &who, submission)).await?);
        let replays = self.replay_submission(caller, &prepared, &options).await?;

        let mut turn = self.replica.turn().await?;
        let (snapshot, who, shared, asked) = (turn.snapshot.clone(), caller.clone(), prepared.clone(), options.clone());
        let Plan { next, release, conflicts } = blocking(move || plan(&snapshot, &who, &shared, &asked)).await?;
        let mut answer = Submitted { replays, ..prepared.answer(&turn.snapshot, caller, &next, conflicts) };
        if release.is_none() && !next.released().any(|version| version == prepared.entry.version()) {
            answer
                .warnings
                .insert(0, "this version is stored already, and is not released: nothing was changed".into());
        }
        let Some(release) = release.filter(|_| !options.dry_run) else { return Ok(answer) };

        let Skill { name, version, .. } = &release.skill;
        if let Some((digest, bytes)) = release.code.as_ref().zip(prepared.code.clone()) {
            turn.put_blob(&Blob::code(name, digest), bytes).await?;
        }
        if self.replica.store.is_shared() {
            let blob = Blob::embedding(name, version, turn.snapshot.index.engine().model_id());
            turn.put_blob(&blob, prepared.embedding.clone()).await?;
        }
        if self.replica.store.get::<Release>(&release.key()).await?.is_none() {
            turn.put(&release).await?;
        }
        record(&mut turn, caller, "register", options.confirm.then(|| "confirmed".into()), &next).await?;
        turn.commit().await?;
        answer.created = true;
        Ok(answer)
    }

    /// Replays a submission that passes the other steps. A draft, or a version in testing, is refused only on release.
    async fn replay_submission(
        &self,
        caller: &Caller,
        prepared: &Arc<Prepared>,
        options: &SubmitOptions,
    ) -> Result<Vec<Replay>> {
        let sets = if options.bulk { Vec::new() } else { self.regression_sets().await? };
        if sets.is_empty() {
            return Ok(Vec::new());
        }
        self.replica.catch_up().await?;
        let (snapshot, who, shared, asked) = (self.snapshot(), caller.clone(), prepared.clone(), options.clone());
        let planned = blocking(move || plan(&snapshot, &who, &shared, &asked)).await?;
        let Plan { next, release: Some(_), .. } = planned else { return Ok(Vec::new()) };
        let released = next.released().any(|version| version == prepared.entry.version());
        let replays = self.replay(caller, sets, next, prepared.entry.clone()).await?;
        if released && !options.confirm {
            refuse_regressions(prepared.entry.name(), &replays)?;
        }
        Ok(replays)
    }

    /// The submission as the hooks leave it.
    async fn hooked(&self, caller: &Caller, mut submission: Submission, dry_run: bool) -> Result<Submission> {
        let (name, written) = (&submission.skill.name, serde_json::json!(submission.skill));
        let subject = || Subject { manifest: Some(written.clone()), ..Subject::default() };
        let event = || Event { dry_run, ..Event::new(Moment::Register, name, caller, subject()) };
        let rewritten = self.hooks.ask(Moment::Register, name, event).await?.and_then(|subject| subject.manifest);
        if let Some(rewritten) = rewritten.filter(|rewritten| *rewritten != written) {
            (submission.skill, _) = manifest::from_value(rewritten)?;
        }
        Ok(submission)
    }
}

fn prepare(snapshot: &Snapshot, caller: &Caller, submission: Submission) -> Result<Prepared> {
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
    Ok(Prepared {
        digest: blake3::hash(content.to_string().as_bytes()).to_string(),
        code: files.as_ref().map(Bundle::to_bytes),
        needs_approval,
        embedding: snapshot.index.engine().export(&document(&skill))?,
        takes: takeover::find(snapshot, caller, &skill)?,
        entry: Arc::new(Entry::new(skill, code)),
        warnings,
    })
}

fn plan(snapshot: &Snapshot, caller: &Caller, prepared: &Prepared, options: &SubmitOptions) -> Result<Plan> {
    let Entry { skill, code, .. } = &*prepared.entry;
    let listing = snapshot.registered(&skill.name);
    let mut next = claim(snapshot, caller, skill, options)?;
    let stored = next.versions.get(&skill.version).cloned();
    check_version(&next, prepared, options.confirm)?;
    // A pipeline that applies a folder again must not release what was rolled back, so that takes an explicit stage.
    let restaged = (options.state.is_some() || options.canary.is_some())
        && !next.current_versions().contains(&Some(&skill.version));
    if let Some(held) = listing.and_then(|listing| listing.registration()).filter(|_| stored.is_some() && !restaged) {
        return Ok(Plan { next: held.clone(), release: None, conflicts: Vec::new() });
    }
    let resolved = dependencies::resolve(snapshot, caller, skill, next.ownership.sharing)?;

    let previous = listing.filter(|listing| listing.is_listed()).and_then(|listing| listing.principal());
    let conflicts = overlap::conflicts(snapshot, caller, skill, previous.map(|entry| &entry.skill))?;
    if !options.bulk {
        refuse_conflicts(skill, &conflicts, options.confirm).map_err(|error| error.with("takes", &prepared.takes))?;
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
    Ok(Plan { next, release: Some(Release { skill: skill.clone(), code: code.clone(), resolved }), conflicts })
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
            let stated = [current.and_then(|entry| entry.skill.maintainer.as_ref()), held.ownership.team.as_ref()];
            let foreign =
                skill.maintainer.is_some() && stated[1].is_some() && !stated.contains(&skill.maintainer.as_ref());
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

fn stage(options: &SubmitOptions) -> Result<Stage, Error> {
    match (options.state, options.canary) {
        (None | Some(State::Published), None) => Ok(Stage::Full),
        (None | Some(State::Published), percent) => Stage::canary(percent),
        (Some(State::Draft), None) => Ok(Stage::Draft),
        (Some(State::Testing), None) => Ok(Stage::Testing),
        _ => Err(Code::InvalidRequest.error("a new version is a draft, in testing, a canary, or published")),
    }
}

impl Prepared {
    /// The skill's listing, were it registered as `next`.
    fn listing(&self, snapshot: &Snapshot, next: &Registration) -> Listing {
        let own = |version: &Version| Some(&self.entry).filter(|entry| entry.version() == version);
        Listing::registered(next.clone(), |name, version| {
            snapshot.held(name, version).or_else(|| own(version)).cloned()
        })
    }

    fn answer(&self, snapshot: &Snapshot, caller: &Caller, next: &Registration, conflicts: Vec<Conflict>) -> Submitted {
        let skill = SkillSummary::of(snapshot, caller, &self.listing(snapshot, next), Some(&self.entry));
        Submitted {
            skill,
            created: false,
            conflicts,
            takes: self.takes.clone(),
            replays: Vec::new(),
            warnings: self.warnings.clone(),
        }
    }
}
