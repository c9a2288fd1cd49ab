//! Who needs whom: resolving a skill's dependencies, and noticing when a change leaves another skill without one.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;

use crate::access::{Caller, Sharing};
use crate::catalog::{Listing, Snapshot};
use crate::error::{Code, Error, Result};
use crate::skill::{Skill, in_range, invalid};
use crate::store::registration::{Registration, State};

/// The version that each dependency has now. Each must be published, in range and usable by the caller, with no cycle.
pub(super) fn resolve(
    snapshot: &Snapshot,
    caller: &Caller,
    skill: &Skill,
    sharing: Sharing,
) -> Result<BTreeMap<String, Version>> {
    let is_private = |name: &&String| {
        let listing = snapshot.listing(name).filter(|it| it.name != skill.name && snapshot.shows(caller, it));
        listing.and_then(|it| it.registration()).is_some_and(|it| it.ownership.sharing == Sharing::Private)
    };
    let mut named = skill.dependencies.keys().chain(&skill.fallback).chain(skill.distinct_from.keys());
    if let Some(private) = named.find(is_private).filter(|_| sharing != Sharing::Private) {
        return Err(refusal(
            "sharing",
            format!("other teams would see that it names `{private}`, which is private: share that first"),
        ));
    }
    if let Some(cycle) = cycle(snapshot, skill) {
        let shown =
            |name: &&str| *name == skill.name || snapshot.listing(name).is_some_and(|it| snapshot.shows(caller, it));
        let path: Vec<_> = cycle.into_iter().filter(shown).collect();
        return Err(refusal("dependencies", format!("they form a cycle: {}", path.join(" -> "))));
    }
    if let Some(fallback) = skill.fallback.as_ref().filter(|fallback| **fallback != skill.name) {
        published(snapshot, caller, fallback).map_err(|message| refusal("fallback", message))?;
    }
    let resolved = skill.dependencies.iter().map(|(name, range)| match published(snapshot, caller, name) {
        Ok(version) if in_range(version, range) => Ok((name.clone(), version.clone())),
        Ok(version) => Err(refusal("dependencies", format!("`{name}` is at {version}, which is not in `{range}`"))),
        Err(message) => Err(refusal("dependencies", message)),
    });
    resolved.collect()
}

fn published<'a>(snapshot: &'a Snapshot, caller: &Caller, name: &str) -> Result<&'a Version, String> {
    let listing = snapshot.listing(name).filter(|listing| snapshot.shows(caller, listing));
    let listing = listing.ok_or_else(|| format!("{}; register it first", snapshot.not_found(caller, name)))?;
    match (&listing.stable, listing.state()) {
        _ if listing.registration().is_some_and(|it| !caller.may_use(&it.ownership)) => {
            Err(format!("your team has not been granted `{name}`: ask its owner to share it with you"))
        }
        (Some(entry), State::Published) => Ok(&entry.skill.version),
        (_, State::Delisted) => Err(format!("`{name}` is delisted")),
        (_, State::Retired) => Err(format!("`{name}` is retired")),
        _ => Err(format!("`{name}` is not published in full yet")),
    }
}

/// A chain of dependencies that leads from `skill` back to it, through any version that is or may soon be in service.
fn cycle<'a>(snapshot: &'a Snapshot, skill: &'a Skill) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut paths: Vec<_> = skill.dependencies.keys().map(|name| vec![skill.name.as_str(), name]).collect();
    while let Some(path) = paths.pop() {
        let last = *path.last()?;
        if last == skill.name {
            return Some(path);
        }
        let entries = snapshot.listing(last).filter(|_| seen.insert(last)).into_iter().flat_map(|it| it.entries());
        let further = entries.flat_map(|entry| entry.skill.dependencies.keys());
        paths.extend(further.map(|name| [path.as_slice(), &[name]].concat()));
    }
    None
}

/// Refuses to make a registration `next` where that fails a skill that depends on it or falls back to it, and did not
/// before. A candidate that is on its way counts as arrived, since an approval is all that it then waits for.
pub(super) fn keep_dependents(snapshot: &Snapshot, caller: &Caller, next: &Registration) -> Result<()> {
    let name = &next.name;
    let Some(before) = snapshot.registered(name).and_then(|listing| listing.registration()) else { return Ok(()) };
    let serves = |registration: &Registration, dependent: &Listing, skill: &Skill| {
        let fits = |version| skill.dependencies.get(name).is_none_or(|range| in_range(version, range));
        let owner = dependent.registration().and_then(|it| it.ownership.team.clone());
        let reachable = owner.is_none_or(|team| Caller::publisher_of(team).may_use(&registration.ownership));
        registration.withdrawn.is_none()
            && registration.stable.is_some()
            && reachable
            && registration.released().all(fits)
    };
    let failed = snapshot.dependents().filter(|listing| {
        let mut skills = listing.entries().map(|entry| &entry.skill);
        let needs = |skill: &Skill| skill.dependencies.contains_key(name) || skill.fallback.as_ref() == Some(name);
        listing.name != *name
            && listing.is_listed()
            && skills.any(|skill| needs(skill) && serves(before, listing, skill) && !serves(next, listing, skill))
    });
    let (shown, hidden): (Vec<_>, Vec<_>) = failed.partition(|listing| snapshot.shows(caller, listing));
    if shown.is_empty() && hidden.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = shown.iter().map(|listing| listing.name.clone()).collect();
    let all = names.iter().map(|name| format!("`{name}`")).chain(hidden.first().map(|_| "other teams' skills".into()));
    let message = format!(
        "this would take `{name}` from {}, which depend on it or fall back to it: change them first, or confirm",
        all.collect::<Vec<_>>().join(", ")
    );
    Err(Code::InUse.error(message).with("step", "dependencies").with("dependents", names))
}

fn refusal(field: &str, message: String) -> Error {
    invalid(field, message).with("step", "dependencies")
}
