//! Reviewing and approving the changed definition of an MCP server's tool. The server need not be running.

use std::sync::Arc;

use super::{Approval, Diff, SkillSummary};
use crate::access::Caller;
use crate::catalog::{Listing, Snapshot, Turn};
use crate::error::{Code, Result};
use crate::store::{AuditEvent, Change, Edition, ToolDefinition};

/// The changed tools that this process does not list itself.
pub(super) fn changed_elsewhere(snapshot: &Snapshot) -> impl Iterator<Item = Arc<Listing>> {
    let elsewhere = snapshot.changed_tools().filter(|definition| snapshot.listing(&definition.name).is_none());
    elsewhere.filter_map(|definition| Listing::upstream(definition.clone()).ok().map(Arc::new))
}

pub(super) fn diff(definition: &ToolDefinition) -> Result<Diff> {
    let (approved, changed) = (&definition.approved, change(definition)?);
    let changes = Change::between(&approved.tool, &changed.tool);
    Ok(Diff { from: approved.version.clone(), to: changed.version.clone(), changes })
}

pub(super) async fn approve(
    mut turn: Turn,
    caller: &Caller,
    definition: &ToolDefinition,
    approval: &Approval,
) -> Result<SkillSummary> {
    let (name, changed) = (&definition.name, change(definition)?);
    if approval.digest.is_some() || approval.version.as_ref().is_some_and(|seen| *seen != changed.version) {
        let message =
            format!("what awaits approval is `{name}` {}: review that, and name it by `version`", changed.version);
        return Err(Code::InvalidState.error(message).with("field", "version"));
    }
    let next = Arc::new(ToolDefinition { approved: changed.clone(), changed: None, ..definition.clone() });
    let listing = Listing::upstream(next.clone())?;
    turn.put(&*next).await?;
    turn.audit(&AuditEvent::new(caller, "approve", name, &definition.approved.tool, &changed.tool)).await?;
    Ok(SkillSummary::of(&*turn.commit().await?, caller, &listing, None))
}

fn change(definition: &ToolDefinition) -> Result<&Edition> {
    definition
        .changed
        .as_ref()
        .ok_or_else(|| Code::InvalidState.error(format!("`{}` has not changed", definition.name)))
}
