//! Who is calling, and what that lets them see and do.

pub mod mask;
pub mod token;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Code, Result};

/// Each role may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// No token: routes over unrestricted local skills, and nothing else.
    #[value(skip)]
    Anonymous,
    /// Routes, invokes and gives feedback.
    Agent,
    /// Also changes its own team's skills.
    Publisher,
    Admin,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Caller {
    /// The token's name, as the audit log shows it.
    pub name: String,
    pub role: Role,
    #[serde(default)]
    pub team: Option<String>,
    /// The one project that this caller is tied to.
    #[serde(default)]
    pub project: Option<String>,
}

/// Who besides its own team may have a skill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// No one.
    Private,
    /// Every team can browse it, and those that were granted it can use it.
    Shared,
    /// Every token can use it.
    Public,
}

/// Whose a registered skill is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ownership {
    /// Without a team, only admins change it.
    pub team: Option<String>,
    pub sharing: Sharing,
    pub granted_teams: BTreeSet<String>,
}

impl Caller {
    /// Whoever runs the process: the command line, a library user, or the holder of the admin variable's token.
    pub fn operator() -> Self {
        Self { name: "operator".into(), role: Role::Admin, team: None, project: None }
    }

    pub fn anonymous() -> Self {
        Self { name: "anonymous".into(), role: Role::Anonymous, team: None, project: None }
    }

    /// Any publisher of a team.
    pub fn publisher_of(team: String) -> Self {
        Self { name: team.clone(), role: Role::Publisher, team: Some(team), project: None }
    }

    /// Refuses a caller that no token should stand for.
    pub fn validate(&self) -> Result<()> {
        let mut words = [&self.name].into_iter().chain(&self.team).chain(&self.project);
        let problem = match self.role {
            _ if !words.all(|word| is_name(word)) => {
                "a token's name, team and project are each 1 to 128 bytes of plain text"
            }
            _ if [Self::operator().name, Self::anonymous().name].contains(&self.name) => "that name is reserved",
            Role::Anonymous => "a token's role is `agent`, `publisher` or `admin`",
            Role::Publisher if self.team.is_none() => "a publisher token needs a `team`",
            Role::Admin if self.project.is_some() => "an admin token cannot be tied to a project",
            _ => return Ok(()),
        };
        Err(Code::InvalidRequest.error(problem))
    }

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    /// Refuses a caller below `role`. `action` completes "a token is needed to ...".
    pub fn require(&self, role: Role, action: &str) -> Result<()> {
        if self.role >= role {
            return Ok(());
        }
        let (code, needed) = match (self.role, role) {
            (Role::Anonymous, _) => (Code::Unauthenticated, "a token, sent as `Authorization: Bearer TOKEN`,"),
            (_, Role::Admin) => (Code::PermissionDenied, "an admin token"),
            _ => (Code::PermissionDenied, "a publisher or admin token"),
        };
        Err(code.error(format!("{needed} is needed to {action}")))
    }

    /// The project that a request runs in: the one it names, if the token allows that, or else the token's own.
    pub fn project<'a>(&'a self, named: Option<&'a str>) -> Result<Option<&'a str>> {
        let Some(named) = named else { return Ok(self.project.as_deref()) };
        self.require(Role::Agent, "name a project")?;
        match &self.project {
            Some(own) if own != named => {
                Err(Code::PermissionDenied.error(format!("this token is tied to the project `{own}`, not `{named}`")))
            }
            _ => Ok(Some(named)),
        }
    }

    /// Whether the caller looks after a project's cases, recordings and lessons: an admin, or a publisher tied to it.
    pub fn keeps(&self, project: &str) -> bool {
        self.is_admin() || (self.role == Role::Publisher && self.project.as_deref() == Some(project))
    }

    /// Refuses a caller that does not keep the project. `action` completes "is needed to ...".
    pub fn require_keeper(&self, project: &str, action: &str) -> Result<()> {
        if !is_name(project) {
            return Err(Code::InvalidRequest.error("a project's name is 1 to 128 bytes of plain text"));
        }
        let needed = format!("an admin token, or a publisher token tied to `{project}`, is needed to {action}");
        if self.keeps(project) { Ok(()) } else { Err(Code::PermissionDenied.error(needed)) }
    }

    /// Whether the caller is of the owning team, or an admin.
    pub fn is_inside(&self, owner: &Ownership) -> bool {
        self.is_admin() || (self.team.is_some() && self.team == owner.team)
    }

    pub fn may_change(&self, owner: &Ownership) -> bool {
        self.role >= Role::Publisher && self.is_inside(owner)
    }

    pub fn may_browse(&self, owner: &Ownership) -> bool {
        self.is_inside(owner) || (self.role >= Role::Agent && owner.sharing != Sharing::Private)
    }

    pub fn may_use(&self, owner: &Ownership) -> bool {
        let granted = || self.team.as_ref().is_some_and(|team| owner.granted_teams.contains(team));
        self.is_inside(owner) || (self.may_browse(owner) && (owner.sharing == Sharing::Public || granted()))
    }
}

/// Whether a token, a team or a project can be called this.
fn is_name(text: &str) -> bool {
    !text.trim().is_empty() && text.len() <= 128 && !text.contains(char::is_control)
}
