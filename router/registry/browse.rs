//! Reading the catalog: a page of skills, one skill, a version, and what changed between two.

use std::collections::BTreeMap;
use std::sync::Arc;

use semver::Version;
use serde::{Deserialize, Serialize};
use skillroute_executor::Bundle;
use utoipa::{IntoParams, ToSchema};

use super::{Registry, definitions, owned};
use crate::access::{Caller, Ownership, Role};
use crate::catalog::{Entry, Listing, Snapshot, Source};
use crate::error::{Code, Result};
use crate::skill::{Permissions, Skill};
use crate::store::registration::{Candidate, Release, Standing, State};
use crate::store::{AuditEvent, AuditQuery, Blob, Change};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SkillSummary {
    pub name: String,
    /// The stable version, or else the candidate. The fields down to `grants` are this version's.
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
    pub title: Option<String>,
    pub description: String,
    pub tags: Vec<String>,
    pub digest: Option<String>,
    /// What it requests.
    pub permissions: Permissions,
    /// What it was granted. Null while it awaits approval.
    pub grants: Option<Permissions>,
    pub state: State,
    /// The version that an admin has yet to approve, if there is one.
    #[schema(value_type = Option<String>)]
    pub awaiting_approval: Option<Version>,
    #[schema(value_type = Option<String>)]
    pub stable: Option<Version>,
    pub candidate: Option<Candidate>,
    /// `registry`, `file`, `server` or `given`.
    pub source: &'static str,
    #[serde(flatten)]
    pub ownership: Option<Ownership>,
    #[schema(value_type = Option<String>)]
    pub updated_at: Option<jiff::Timestamp>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SkillDetail {
    #[serde(flatten)]
    pub summary: SkillSummary,
    /// How it is run is shown only to its own team and to admins.
    pub manifest: Option<Skill>,
    /// Shown only to its own team and to admins.
    #[schema(value_type = BTreeMap<String, Standing>)]
    pub versions: BTreeMap<Version, Standing>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct VersionDetail {
    #[serde(flatten)]
    pub release: Release,
    #[serde(flatten)]
    pub standing: Standing,
    /// Each file's text, or its hash if it is not text.
    pub files: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Diff {
    #[schema(value_type = String)]
    pub from: Version,
    #[schema(value_type = String)]
    pub to: Version,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct PageQuery {
    #[arg(long)]
    pub tag: Option<String>,
    #[arg(long)]
    pub team: Option<String>,
    #[arg(long)]
    pub state: Option<State>,
    /// Only skills whose name, title or description holds this text
    #[arg(long)]
    pub search: Option<String>,
    /// Only skills with a version that awaits approval
    #[arg(long)]
    pub awaiting_approval: bool,
    /// Start after this name: the previous page's `next`
    #[arg(long)]
    pub after: Option<String>,
    /// How many skills: 100 by default, 1,000 at most
    #[arg(long)]
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Page {
    /// In order of name.
    pub skills: Vec<SkillSummary>,
    /// The next page's `after`. Null on the last page.
    pub next: Option<String>,
}

impl SkillSummary {
    /// Describes `listing` by `entry`, or else by the version that stands for it.
    pub(super) fn of(snapshot: &Snapshot, caller: &Caller, listing: &Listing, entry: Option<&Entry>) -> Self {
        let entry = entry.or(listing.principal().map(|entry| &**entry));
        let skill = entry.map(|entry| &entry.skill);
        let registration = listing.registration();
        let shown = |candidate: &Candidate| listing.entries_for(caller).any(|it| *it.version() == candidate.version);
        Self {
            name: listing.name.clone(),
            version: entry.map(Entry::version).or_else(|| registration?.versions.keys().next_back()).cloned(),
            title: skill.and_then(|skill| skill.title.clone()),
            description: skill.map(|skill| skill.description.clone()).unwrap_or_default(),
            tags: skill.map(|skill| skill.tags.clone()).unwrap_or_default(),
            digest: entry.and_then(|entry| Some(registration?.versions.get(entry.version())?.digest.clone())),
            permissions: skill.map(|skill| skill.permissions.clone()).unwrap_or_default(),
            grants: entry.and_then(|entry| snapshot.grants(listing, entry)),
            state: listing.state(),
            awaiting_approval: awaiting_approval(snapshot, caller, listing).cloned(),
            stable: listing.stable.as_ref().map(|entry| entry.version().clone()),
            candidate: registration.and_then(|it| it.candidate.clone()).filter(shown),
            source: match listing.source {
                Source::Registry(_) => "registry",
                Source::File { .. } => "file",
                Source::Upstream(_) => "server",
                Source::Given => "given",
            },
            ownership: registration.map(|it| it.ownership.clone()),
            updated_at: registration.map(|it| it.updated_at),
        }
    }
}

/// The newest version that is not approved or, for a local skill, that requests something and was granted nothing.
fn awaiting_approval<'a>(snapshot: &Snapshot, caller: &Caller, listing: &'a Listing) -> Option<&'a Version> {
    if let Some(definition) = listing.definition() {
        return definition.changed.as_ref().map(|changed| &changed.version);
    }
    let nothing = Permissions::default();
    let waits = |entry: &&Arc<Entry>| match snapshot.grants(listing, entry) {
        Some(grants) => listing.registration().is_none() && grants == nothing && entry.skill.permissions != nothing,
        None => true,
    };
    listing.entries_for(caller).filter(waits).last().map(|entry| entry.version())
}

impl PageQuery {
    /// `search` must be in lower case.
    fn matches(&self, snapshot: &Snapshot, caller: &Caller, listing: &Listing) -> bool {
        let skill = listing.principal().map(|entry| &entry.skill);
        let team =
            listing.registration().map_or(skill.and_then(|it| it.maintainer.as_ref()), |it| it.ownership.team.as_ref());
        let tagged = |tag: &String| skill.is_some_and(|it| it.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)));
        let holds = |text: &String| {
            let said = skill.into_iter().flat_map(|skill| skill.title.iter().chain([&skill.description]));
            said.chain([&listing.name]).any(|own| own.to_lowercase().contains(text))
        };
        self.state.is_none_or(|state| state == listing.state())
            && self.team.as_ref().is_none_or(|wanted| team == Some(wanted))
            && self.tag.as_ref().is_none_or(tagged)
            && self.search.as_ref().is_none_or(holds)
            && (!self.awaiting_approval || awaiting_approval(snapshot, caller, listing).is_some())
    }
}

impl Registry {
    pub fn list(&self, caller: &Caller, query: &PageQuery) -> Page {
        let snapshot = self.snapshot();
        let query = PageQuery { search: query.search.as_deref().map(str::to_lowercase), ..query.clone() };
        let after = query.after.as_deref().unwrap_or_default();
        let wanted =
            |listing: &Arc<Listing>| query.matches(&snapshot, caller, listing) && snapshot.shows(caller, listing);
        let here = snapshot.listings_after(after).filter(|listing| wanted(listing)).cloned();
        let mut found: Box<dyn Iterator<Item = _>> = if query.awaiting_approval && caller.is_admin() {
            let elsewhere =
                definitions::changed_elsewhere(&snapshot).filter(|it| it.name.as_str() > after && wanted(it));
            let mut all: Vec<_> = here.chain(elsewhere).collect();
            all.sort_by(|a, b| a.name.cmp(&b.name));
            Box::new(all.into_iter())
        } else {
            Box::new(here)
        };
        let page = found.by_ref().take(query.limit.unwrap_or(100).clamp(1, 1000));
        let skills: Vec<_> = page.map(|listing| SkillSummary::of(&snapshot, caller, &listing, None)).collect();
        Page { next: found.next().and(skills.last()).map(|last| last.name.clone()), skills }
    }

    pub fn get(&self, caller: &Caller, name: &str) -> Result<SkillDetail> {
        let snapshot = self.snapshot();
        let listing = snapshot.find(caller, name)?;
        let registration = listing.registration();
        let inside = registration.map_or(caller.is_admin(), |it| caller.may_change(&it.ownership));
        let manifest = listing.principal().map(|entry| entry.skill.clone());
        Ok(SkillDetail {
            summary: SkillSummary::of(&snapshot, caller, listing, None),
            manifest: manifest
                .map(|skill| if inside { skill } else { Skill { entry: None, body: String::new(), ..skill } }),
            versions: registration.filter(|_| inside).map(|it| it.versions.clone().into()).unwrap_or_default(),
        })
    }

    /// All of a version, for review.
    pub async fn version(&self, caller: &Caller, name: &str, version: &Version) -> Result<VersionDetail> {
        let snapshot = self.snapshot();
        let (_, registration) = owned(&snapshot, caller, name)?;
        let release = self.release(&registration.name, version).await?;
        let standing = registration.versions.get(version).cloned();
        let standing =
            standing.ok_or_else(|| Code::NotFound.error(format!("`{name}` has no version {version} yet")))?;
        let bundle = match &release.code {
            Some(digest) => self.replica.store.code(&Blob::code(&registration.name, digest)).await?.unwrap_or_default(),
            None => Bundle::default(),
        };
        let shown =
            |bytes| str::from_utf8(bytes).map_or_else(|_| format!("(binary, {})", blake3::hash(bytes)), Into::into);
        let files = bundle.paths().filter_map(|path| Some((path.into(), shown(bundle.get(path)?)))).collect();
        Ok(VersionDetail { release, standing, files })
    }

    /// What changed between two versions. `to` is the newest in service unless given, and `from` the one before it.
    pub async fn diff(&self, caller: &Caller, name: &str, from: Option<Version>, to: Option<Version>) -> Result<Diff> {
        let snapshot = self.snapshot();
        if let Some(definition) = snapshot.changed_tool(name).filter(|_| caller.is_admin()) {
            return definitions::diff(definition);
        }
        let (_, registration) = owned(&snapshot, caller, name)?;
        let [stable, candidate] = registration.current_versions();
        let to = to.or_else(|| candidate.or(stable).or(registration.versions.keys().next_back()).cloned());
        let earlier = |to: &Version| {
            let served = stable.filter(|_| Some(to) == candidate);
            served.or_else(|| registration.versions.keys().rfind(|version| *version < to)).cloned()
        };
        let Some((from, to)) = from.or_else(|| earlier(to.as_ref()?)).zip(to) else {
            return Err(Code::InvalidState.error(format!("`{name}` has no earlier version to compare with")));
        };
        let compared = |VersionDetail { release, standing, files }| {
            let mut whole = serde_json::json!(release.skill);
            whole["resolved"] = serde_json::json!(release.resolved);
            whole["grants"] = serde_json::json!(standing.grants);
            whole["files"] = serde_json::json!(files);
            whole
        };
        let (before, after) = (self.version(caller, name, &from).await?, self.version(caller, name, &to).await?);
        Ok(Diff { changes: Change::between(compared(before), compared(after)), from, to })
    }

    /// The audit log, newest first: all of it for an admin, and the team's own skills' for a publisher.
    pub async fn audit(&self, caller: &Caller, query: &AuditQuery) -> Result<Vec<AuditEvent>> {
        let team = caller.team.as_deref().filter(|_| !caller.is_admin());
        caller.require(if team.is_some() { Role::Publisher } else { Role::Admin }, "read the audit log")?;
        self.replica.store.audit(query, team).await
    }
}
