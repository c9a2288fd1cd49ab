//! A server's tools: reading every page, holding them against what was approved, and listing them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rmcp::model::{ClientRequest, ErrorCode, ListToolsRequest, PaginatedRequestParams};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};

use super::Listed;
use crate::access::Caller;
use crate::catalog::{Replica, Snapshot, blocking};
use crate::error::Result;
use crate::store::{AuditEvent, ToolDefinition};

/// Ends a server that makes up a new cursor for ever. At ten tools a page it is still room for 100,000.
const MAX_PAGES: usize = 10_000;

const PAGE_PATIENCE: Duration = Duration::from_secs(60);

/// Definitions by their names in the catalog.
pub(super) type Tools = BTreeMap<String, Value>;

/// The tools that are not denied. Pages are read as plain JSON, so that one bad tool costs no other.
pub(super) async fn read(peer: &Peer<RoleClient>, server: &Listed) -> Result<Tools, ServiceError> {
    let (mut tools, mut cursors, mut cursor) = (Tools::new(), BTreeSet::new(), None);
    while cursors.len() < MAX_PAGES {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let options = PeerRequestOptions::with_timeout(PAGE_PATIENCE);
        let sent = peer.send_request_with_option(ClientRequest::ListToolsRequest(request), options).await?;
        let page = match sent.await_response().await {
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => break,
            page => json!(page?),
        };
        for tool in page["tools"].as_array().into_iter().flatten() {
            if let Some(name) = tool["name"].as_str().filter(|name| server.permits(name)) {
                tools.entry(server.qualify(name)).or_insert_with(|| tool.clone());
            }
        }
        // An empty cursor is a cursor. One that came before leads nowhere new.
        match page["nextCursor"].as_str() {
            Some(next) if cursors.insert(next.to_owned()) => cursor = Some(next.to_owned()),
            _ => break,
        }
    }
    Ok(tools)
}

/// Stores what is new or changed, and makes the catalog hold these tools as they were approved.
pub(super) async fn publish(replica: &Replica, server: &Listed, tools: &Tools) -> Result<()> {
    replica.catch_up().await?;
    if !news(&replica.catalog.snapshot(), server, tools).is_empty() {
        let mut turn = replica.turn().await?;
        for definition in news(&turn.snapshot.clone(), server, tools) {
            turn.put(&definition).await?;
            if let Some(changed) = definition.changed.as_ref().filter(|_| definition.offered) {
                let (before, after) = (&definition.approved.tool, &changed.tool);
                turn.audit(&AuditEvent::new(&Caller::operator(), "hold", &definition.name, before, after)).await?;
            }
        }
        turn.commit().await?;
    }
    offer(replica, server, tools.keys().cloned().collect()).await?;
    let (snapshot, origin) = (replica.catalog.snapshot(), server.origin());
    for held in snapshot.definitions_of(&origin).filter(|it| it.changed.is_some() && tools.contains_key(&it.name)) {
        tracing::warn!("{}", super::awaits_approval(&held.name));
    }
    Ok(())
}

/// Lists the tools that the server had last time, so that they are known before it has started.
pub(super) async fn recall(replica: &Replica, server: &Listed) -> Result<()> {
    let (snapshot, origin) = (replica.catalog.snapshot(), server.origin());
    let known = snapshot.definitions_of(&origin).filter(|it| it.offered && is_permitted(server, it));
    offer(replica, server, known.map(|definition| definition.name.clone()).collect()).await
}

/// Makes the catalog hold these of the server's tools, and no others.
pub(super) async fn offer(replica: &Replica, server: &Listed, names: BTreeSet<String>) -> Result<()> {
    let (catalog, origin) = (replica.catalog.clone(), server.origin());
    blocking(move || catalog.edit(|edit| edit.offer_tools(&origin, &names))).await
}

/// The records that must be written for the store to match `tools`.
fn news(snapshot: &Snapshot, server: &Listed, tools: &Tools) -> Vec<ToolDefinition> {
    let origin = server.origin();
    let known: BTreeMap<_, _> = snapshot.definitions_of(&origin).map(|it| (&it.name, &**it)).collect();
    let seen = tools.iter().filter_map(|(name, tool)| match known.get(name) {
        Some(&old) => Some(old.seeing(tool)).filter(|next| next != old),
        None => Some(ToolDefinition::first(name, &server.name, &origin, tool)),
    });
    let gone = known.values().filter(|old| old.offered && is_permitted(server, old) && !tools.contains_key(&old.name));
    seen.chain(gone.map(|&old| ToolDefinition { offered: false, ..old.clone() })).collect()
}

fn is_permitted(server: &Listed, definition: &ToolDefinition) -> bool {
    definition.approved.tool["name"].as_str().is_some_and(|tool| server.permits(tool))
}
