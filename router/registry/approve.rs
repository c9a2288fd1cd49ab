//! An admin's approval of what a skill runs, and grant of what it requests.

use std::collections::BTreeSet;

use semver::Version;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Registry, SkillSummary, definitions, format, record};
use crate::access::{Caller, Role};
use crate::catalog::{Entry, Source};
use crate::error::{Code, Result};
use crate::settings::Settings;
use crate::skill::Permissions;
use crate::store::{AuditEvent, LocalGrant};

/// With none of the four kinds of grant given, all that was requested is granted. With any, only what is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Approval {
    /// The version to approve [default: the candidate, or else the stable one]
    #[arg(long)]
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
    /// The digest that you reviewed. The approval fails if the version has another
    #[arg(long)]
    pub digest: Option<String>,
    /// Grant these data scopes
    #[arg(long, value_delimiter = ',')]
    #[serde(alias = "scope", deserialize_with = "crate::skill::one_or_more")]
    pub scopes: Option<Vec<String>>,
    /// Grant network access, or withhold it
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[serde(alias = "allow_network")]
    pub network: Option<bool>,
    /// Grant these paths
    #[arg(long, value_delimiter = ',')]
    pub filesystem: Option<Vec<String>>,
    /// Grant these environment variables
    #[arg(long, value_delimiter = ',')]
    pub env_vars: Option<Vec<String>>,
}

impl Approval {
    fn grants(&self, settings: &Settings, entry: &Entry) -> Result<Permissions> {
        let requested = &entry.skill.permissions;
        let set = |items: &Option<Vec<String>>| items.iter().flatten().cloned().collect::<BTreeSet<_>>();
        let grants = match self {
            Self { scopes: None, network: None, filesystem: None, env_vars: None, .. } => requested.clone(),
            _ => Permissions {
                scopes: set(&self.scopes),
                network: self.network.unwrap_or_default(),
                filesystem: set(&self.filesystem),
                env_vars: set(&self.env_vars),
            },
        };
        if grants.within(requested) != grants {
            let message =
                format!("only what `{}` requests can be granted: {}", entry.name(), serde_json::json!(requested));
            return Err(Code::InvalidRequest.error(message));
        }
        format::allowed(settings, &grants).map(|()| grants)
    }
}

impl Registry {
    /// Approves a version, or changes its grants. One that was waiting for this goes into service.
    pub async fn approve(&self, caller: &Caller, name: &str, approval: Approval) -> Result<SkillSummary> {
        caller.require(Role::Admin, "approve skills")?;
        let mut turn = self.replica.turn().await?;
        let snapshot = turn.snapshot.clone();
        if let Some(definition) = snapshot.changed_tool(name) {
            return definitions::approve(turn, caller, definition, &approval).await;
        }
        let listing = snapshot.find(caller, name)?;
        let name = &listing.name;
        let wanted = |entry: &&_| approval.version.as_ref().is_none_or(|version| Entry::version(entry) == version);
        let entry = listing.entries().map(|entry| &**entry).rfind(wanted);
        let entry =
            entry.ok_or_else(|| Code::InvalidState.error(format!("`{name}` has no such version in service")))?;
        let grants = approval.grants(&snapshot.settings, entry)?;
        match &listing.source {
            Source::Registry(registration) => {
                let mut next = (**registration).clone();
                let standing = next.versions.get_mut(entry.version());
                let Some(standing) =
                    standing.filter(|it| approval.digest.as_ref().is_none_or(|seen| *seen == it.digest))
                else {
                    let message = format!("`{name}` {} is not what was reviewed: its digest differs", entry.version());
                    return Err(Code::InvalidState.error(message).with("field", "digest"));
                };
                standing.grants = Some(grants);
                next.settle();
                record(&mut turn, caller, "approve", None, &next).await?;
            }
            Source::File { file, .. } => {
                turn.audit(&AuditEvent::new(caller, "approve", name, snapshot.grants(listing, entry), &grants)).await?;
                turn.put(&LocalGrant { name: name.clone(), file: LocalGrant::anchored(file), grants }).await?;
            }
            Source::Given | Source::Upstream(_) => {
                return Err(Code::InvalidState.error(format!("`{name}` has nothing to approve")));
            }
        }
        let snapshot = turn.commit().await?;
        Ok(SkillSummary::of(&snapshot, caller, snapshot.find(caller, name)?, Some(entry)))
    }
}
