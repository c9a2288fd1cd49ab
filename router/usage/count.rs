//! Counting routes, calls and feedback. It costs a map entry each, and never waits for the database.

use jiff::Timestamp;
use semver::Version;

use super::tally::{CATALOG, Heading};
use super::{Counts, Usage, observe};
use crate::access::Caller;
use crate::catalog::{Listing, Snapshot};
use crate::invoke::Run;
use crate::route::{Route, RouteRequest};

impl Usage {
    /// Counts a route. A request's own tools are not counted by name, as the caller can make up any number of those.
    ///
    /// For each skill with a canary, `route_id` gains a mark of the version that was sent. Feedback that quotes it is
    /// then put down to that version, on any replica.
    pub fn count_route(&self, snapshot: &Snapshot, inline: bool, route: &mut Route) {
        let skills = if inline { &[][..] } else { &route.skills };
        self.count(CATALOG, None, None, |catalog| {
            catalog.routes += 1;
            catalog.empty_routes += u64::from(route.skills.is_empty());
            catalog.tokens += skills.iter().map(|skill| skill.tokens as u64).sum::<u64>();
        });
        for skill in skills {
            let trial = trial(snapshot, &skill.name);
            if trial.is_some() {
                route.route_id += &mark(&skill.name, &skill.version);
            }
            self.count(&skill.name, Some(&skill.version), trial, |counts| {
                counts.offered += 1;
                counts.tokens += skill.tokens as u64;
            });
        }
        observe::route(route);
    }

    /// Counts the calls that a conversation has made, since its last route, of skills that were sent to it.
    pub fn count_conversation(&self, snapshot: &Snapshot, caller: &Caller, request: &RouteRequest) {
        let (Some(state), Some(messages), None) = (&request.state, &request.messages, &request.tools) else { return };
        for tool in crate::providers::called_tools(messages).iter().skip(state.calls) {
            let name = snapshot.skill_name(tool);
            let carried = state.skills.iter().find(|carried| carried.name == name);
            let listing = snapshot.listing(name).filter(|listing| snapshot.shows(caller, listing));
            if let Some((carried, listing)) = carried.zip(listing) {
                let version = versions(listing).find(|version| version.to_string() == carried.version);
                self.count(name, version, None, |counts| counts.seen += 1);
            }
        }
    }

    pub fn count_runs(&self, snapshot: &Snapshot, runs: &[Run]) {
        for run in runs {
            self.count(&run.skill, Some(&run.version), trial(snapshot, &run.skill), |counts| counts.add_run(run));
        }
    }

    /// Counts feedback about skills of the catalog. While two versions serve, only `route_id` says which was meant.
    pub fn count_feedback(&self, caller: &Caller, used: &[String], wrong: &[String], route_id: Option<&str>) {
        let snapshot = self.replica.catalog.snapshot();
        let known = |name: &String| snapshot.listing(name).map(|listing| (listing, meant(listing, route_id)));
        for (listing, version) in used.iter().filter_map(known) {
            self.count(&listing.name, version, None, |counts| counts.confirmed += 1);
        }
        for (listing, version) in wrong.iter().filter_map(known) {
            let trial = version.and(trial(&snapshot, &listing.name));
            self.count(&listing.name, version, trial, |counts| {
                counts.false_calls += 1;
                if trial.is_some() {
                    *counts.accusers.entry(caller.name.clone()).or_default() += 1;
                }
            });
        }
    }

    fn count(&self, skill: &str, version: Option<&Version>, trial: Option<Timestamp>, add: impl FnOnce(&mut Counts)) {
        let heading = Heading { day: self.today(), skill: skill.into(), version: version.cloned(), trial };
        add(self.fresh.lock().entry(heading).or_default());
    }
}

fn trial(snapshot: &Snapshot, skill: &str) -> Option<Timestamp> {
    Some(snapshot.listing(skill)?.registration()?.canary()?.since)
}

fn versions(listing: &Listing) -> impl Iterator<Item = &Version> {
    listing.entries().map(|entry| entry.version())
}

/// The version that feedback is about, if that can be told.
fn meant<'a>(listing: &'a Listing, route_id: Option<&str>) -> Option<&'a Version> {
    let two_serve = listing.stable.is_some() && listing.registration().is_some_and(|it| it.canary().is_some());
    versions(listing)
        .find(|version| !two_serve || route_id.is_some_and(|id| id.contains(&mark(&listing.name, version))))
}

fn mark(skill: &str, version: &Version) -> String {
    format!("-{}", &blake3::hash(format!("{skill}@{version}").as_bytes()).to_hex()[..6])
}
