//! A project's stored regression set, and the reports of its runs.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::{Bench, Figures, Report, Scored};
use crate::access::{Caller, Role};
use crate::case::Case;
use crate::catalog::{Replica, blocking};
use crate::error::{Code, Result};
use crate::store::{AuditEvent, Record, key_of};

/// A release waits for its replay: this many cases take about half a minute of one core.
const MAX_CASES: usize = 5000;

/// How many reports a project keeps.
const KEPT_RUNS: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RegressionSet {
    pub project: String,
    /// How many cases a release may lose before it needs confirmation.
    pub max_lost: usize,
    /// Cases are routed over the skills that this team may use or, without one, over all.
    pub team: Option<String>,
    pub by: String,
    #[schema(value_type = String)]
    pub at: Timestamp,
    pub cases: Vec<Case>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct SetOptions {
    /// How many cases a release may lose before it needs confirmation [default: one in a hundred]
    #[arg(long, value_name = "N")]
    pub max_lost: Option<usize>,
    /// Route the cases over the skills that this team may use [default: a publisher's own team; for an admin, all skills]
    #[arg(long)]
    pub team: Option<String>,
}

/// One run of a regression set on the live catalog.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Run {
    pub id: String,
    pub project: String,
    /// The team whose skills it was routed over, if not all.
    pub team: Option<String>,
    pub by: String,
    #[schema(value_type = String)]
    pub at: Timestamp,
    /// How many were scored.
    pub cases: usize,
    #[schema(value_type = HashMap<String, f64>)]
    pub metrics: Figures,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RunReport {
    #[serde(flatten)]
    pub run: Run,
    pub report: Report,
}

impl Record for RegressionSet {
    const KIND: &str = "regression_set";

    fn key(&self) -> String {
        key_of(&[&self.project])
    }
}

impl Record for Run {
    const KIND: &str = "eval_run";

    fn key(&self) -> String {
        key_of(&[&self.id])
    }
}

impl Record for RunReport {
    const KIND: &str = "eval_report";

    fn key(&self) -> String {
        self.run.key()
    }
}

impl RegressionSet {
    /// Whom its cases are routed as.
    pub fn agent(&self) -> Caller {
        let Some(team) = &self.team else { return Caller::operator() };
        Caller { name: team.clone(), role: Role::Agent, team: Some(team.clone()), project: Some(self.project.clone()) }
    }

    /// For the audit log, which gets no text.
    fn outline(&self) -> serde_json::Value {
        json!({"cases": self.cases.len(), "max_lost": self.max_lost, "team": self.team})
    }
}

impl Run {
    /// A report names skills, so only a team that may use them all reads it.
    fn is_shown_to(&self, caller: &Caller) -> bool {
        caller.is_admin() || (caller.keeps(&self.project) && self.team == caller.team)
    }
}

/// Regression sets and their runs, for those who keep a project.
pub struct Evals(pub Replica);

impl Evals {
    pub async fn put_set(
        &self,
        caller: &Caller,
        project: &str,
        cases: Vec<Case>,
        options: SetOptions,
    ) -> Result<RegressionSet> {
        caller.require_keeper(project, "store its regression set")?;
        if options.team.is_some() && options.team != caller.team {
            caller.require(Role::Admin, "route cases as another team")?;
        }
        match cases.len() {
            0 => return Err(Code::InvalidRequest.error("there are no cases: send one a line")),
            1..=MAX_CASES => {}
            _ => return Err(Code::TooLarge.error(format!("a regression set holds {MAX_CASES} cases at most"))),
        }
        let set = RegressionSet {
            project: project.into(),
            max_lost: options.max_lost.unwrap_or(cases.len() / 100),
            team: options.team.or(caller.team.clone().filter(|_| !caller.is_admin())),
            by: caller.name.clone(),
            at: Timestamp::now(),
            cases,
        };
        let mut turn = self.0.turn().await?;
        let before = self.0.store.get::<RegressionSet>(&set.key()).await?.map(|before| before.outline());
        turn.put(&set).await?;
        turn.audit(&AuditEvent::new(caller, "put_cases", project, before, set.outline())).await?;
        turn.commit().await?;
        Ok(set)
    }

    pub async fn set(&self, caller: &Caller, project: &str) -> Result<RegressionSet> {
        caller.require_keeper(project, "use its regression set")?;
        self.0.store.get(&key_of(&[project])).await?.ok_or_else(|| {
            let mend = format!("store one with `skillroute cases put {project} FILE`");
            Code::NotFound.error(format!("the project `{project}` has no regression set: {mend}"))
        })
    }

    /// Its reports go too, since they quote its cases.
    pub async fn delete_set(&self, caller: &Caller, project: &str) -> Result<RegressionSet> {
        let set = self.set(caller, project).await?;
        self.trim(project, 0).await?;
        let mut turn = self.0.turn().await?;
        turn.delete::<RegressionSet>(&set.key()).await?;
        turn.audit(&AuditEvent::new(caller, "delete_cases", project, set.outline(), ())).await?;
        turn.commit().await?;
        Ok(set)
    }

    /// Scores a project's set on the live catalog, and keeps the report.
    pub async fn run(&self, caller: &Caller, project: &str) -> Result<RunReport> {
        let mut set = self.set(caller, project).await?;
        if !caller.is_admin() {
            set.team = caller.team.clone();
        }
        let (snapshot, team) = (self.0.catalog.snapshot(), set.team.clone());
        let report = blocking(move || {
            let bench = Bench { snapshot: &snapshot, caller: &set.agent(), project: Some(&set.project) };
            Report::new(vec![Scored::new(&set.project, &set.cases, bench, None)?])
        })
        .await?;
        let run = Run {
            id: format!("{:016x}", rand::random::<u64>()),
            project: project.into(),
            team,
            by: caller.name.clone(),
            at: Timestamp::now(),
            cases: report.sets.iter().map(|set| set.cases).sum(),
            metrics: report.mean.clone(),
        };
        let kept = RunReport { run, report };
        let mut write = self.0.store.write().await?;
        write.put(&kept.run).await?;
        write.put(&kept).await?;
        write.commit().await?;
        self.trim(project, KEPT_RUNS).await?;
        Ok(kept)
    }

    /// Newest first.
    pub async fn runs(&self, caller: &Caller) -> Result<Vec<Run>> {
        let mut runs = self.0.store.list::<Run>().await?;
        runs.retain(|run| run.is_shown_to(caller));
        runs.sort_by_key(|run| std::cmp::Reverse(run.at));
        Ok(runs)
    }

    pub async fn report(&self, caller: &Caller, id: &str) -> Result<RunReport> {
        let kept = self.0.store.get::<RunReport>(&key_of(&[id])).await?.filter(|kept| kept.run.is_shown_to(caller));
        kept.ok_or_else(|| {
            Code::NotFound.error(format!("there is no report `{id}`: a project keeps its last {KEPT_RUNS}"))
        })
    }

    async fn trim(&self, project: &str, keep: usize) -> Result<()> {
        let runs = self.runs(&Caller::operator()).await?;
        for run in runs.iter().filter(|run| run.project == project).skip(keep) {
            self.0.store.remove::<RunReport>(&run.key()).await?;
            self.0.store.remove::<Run>(&run.key()).await?;
        }
        Ok(())
    }
}
