//! Registering a skill: it is shown to the hooks, checked, replayed and written.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillroute_executor::Bundle;
use utoipa::{IntoParams, ToSchema};

use super::plan::{Plan, Prepared};
use super::replay::{Replay, refuse_regressions};
use super::{Registry, SkillSummary, Takeover, record};
use crate::access::{Caller, Role, Sharing};
use crate::catalog::overlap::Conflict;
use crate::catalog::{Snapshot, blocking};
use crate::error::{Code, Context, Result};
use crate::hooks::{Event, Moment, Subject};
use crate::import;
use crate::skill::{Skill, manifest};
use crate::store::registration::{Release, State};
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
        let prepared = Arc::new(blocking(move || Prepared::new(&snapshot, &who, submission)).await?);
        let replays = self.replay_submission(caller, &prepared, &options).await?;

        let mut turn = self.replica.turn().await?;
        let Plan { next, release, conflicts } = plan(turn.snapshot.clone(), caller, &prepared, &options).await?;
        let (entry, listing) = (&prepared.entry, prepared.listing(&turn.snapshot, &next));
        let skill = SkillSummary::of(&turn.snapshot, caller, &listing, Some(entry));
        let (takes, mut warnings) = (prepared.takes.clone(), prepared.warnings.clone());
        if release.is_none() && !next.releases(entry.version()) {
            warnings.insert(0, "this version is stored already, and is not released: nothing was changed".into());
        }
        let answer = Submitted { skill, created: false, conflicts, takes, replays, warnings };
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
        Ok(Submitted { created: true, ..answer })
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
        let planned = plan(self.snapshot(), caller, prepared, options).await?;
        let Plan { next, release: Some(_), .. } = planned else { return Ok(Vec::new()) };
        let released = next.releases(prepared.entry.version());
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

/// [`Plan::new`], off the async threads.
async fn plan(
    snapshot: Arc<Snapshot>,
    caller: &Caller,
    prepared: &Arc<Prepared>,
    options: &SubmitOptions,
) -> Result<Plan> {
    let (caller, prepared, options) = (caller.clone(), prepared.clone(), options.clone());
    blocking(move || Plan::new(&snapshot, &caller, &prepared, &options)).await
}
