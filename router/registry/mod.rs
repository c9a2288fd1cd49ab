//! The registry: skills are checked on the way in, versioned, approved, released gradually and rolled back whole.
//!
//! Every change takes the database's turn to write, is checked against a snapshot that nothing can change meanwhile,
//! and is committed with its audit event. When a method returns, this replica's next route sees the change.

mod admin;
mod approve;
mod browse;
mod change;
mod definitions;
mod dependencies;
mod format;
mod guard;
mod lifecycle;
mod plan;
mod replay;
mod submit;
mod takeover;

use std::sync::Arc;

pub use self::admin::{IssuedToken, TokenInfo};
pub use self::approve::Approval;
pub use self::browse::{Diff, Page, PageQuery, SkillDetail, SkillSummary, VersionDetail};
pub use self::change::{Action, Changed, Share};
pub use self::replay::Replay;
pub use self::submit::{Submission, SubmitOptions, Submitted};
pub use self::takeover::Takeover;
use crate::access::Caller;
use crate::catalog::{Listing, Replica, Snapshot, Turn};
use crate::error::{Code, Result};
use crate::hooks::Hooks;
use crate::store::AuditEvent;
use crate::store::registration::Registration;

#[derive(Clone)]
pub struct Registry {
    pub replica: Replica,
    hooks: Hooks,
}

impl Registry {
    pub fn new(replica: Replica, hooks: Hooks) -> Self {
        Self { replica, hooks }
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        self.replica.catalog.snapshot()
    }
}

/// The registration that a caller is about to change.
fn owned<'a>(snapshot: &'a Snapshot, caller: &Caller, name: &str) -> Result<(&'a Listing, &'a Registration)> {
    let listing = snapshot.registered(name).filter(|listing| snapshot.shows(caller, listing));
    let listing = listing.map_or_else(|| snapshot.find(caller, name), Ok)?;
    let Some(registration) = listing.registration() else {
        return Err(Code::InvalidState.error(format!("`{name}` is not in the registry: change it where it comes from")));
    };
    if !caller.may_change(&registration.ownership) {
        return Err(Code::PermissionDenied.error(format!("only its team's publishers and admins can change `{name}`")));
    }
    Ok((listing, registration))
}

/// Writes a registration with its audit event.
async fn record(
    turn: &mut Turn,
    caller: &Caller,
    action: &str,
    reason: Option<String>,
    next: &Registration,
) -> Result<()> {
    let snapshot = turn.snapshot.clone();
    let before = snapshot.registered(&next.name).and_then(|listing| listing.registration());
    let mut event = AuditEvent::new(caller, action, &next.name, before, next);
    (event.team, event.reason) = (next.ownership.team.clone(), reason);
    turn.put(&Registration { updated_at: event.at, ..next.clone() }).await?;
    turn.audit(&event).await
}
