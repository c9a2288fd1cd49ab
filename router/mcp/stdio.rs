//! One client on standard input and output.

use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;

use super::{Door, Model};
use crate::access::Caller;
use crate::error::{Code, Context, Result};
use crate::service::Service;
use crate::upstream::MAX_MESSAGE;

/// How often the catalog is looked at for a change. Servers that start together then cost the client one reload.
const GLANCE: Duration = Duration::from_secs(1);

/// Serves until the client closes our input. `service` should rank by keywords: its model is loaded here, meanwhile.
pub async fn serve_stdio(service: Arc<Service>) -> Result<()> {
    let door = Door { model: Model::load(service.catalog.clone()), service, described: Some(Arc::default()) };
    let (input, output) = rmcp::transport::stdio();
    match door.serve(AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE)).await {
        Ok(session) => session.waiting().await.context(Code::Internal, "a task failed").map(drop),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error).context(Code::InvalidRequest, "standard input is not an MCP client"),
    }
}

impl Door {
    /// Calls `tell` whenever the search tool's description is no longer the one that the client has, until that fails.
    pub(super) async fn announce_changes<E, F: Future<Output = Result<(), E>>>(&self, tell: impl Fn() -> F) {
        let Some(described) = &self.described else { return };
        let mut compared = std::sync::Weak::new();
        loop {
            tokio::time::sleep(GLANCE).await;
            let snapshot = Arc::downgrade(&self.service.catalog.snapshot());
            if described.lock().is_none() || std::mem::replace(&mut compared, snapshot.clone()).ptr_eq(&snapshot) {
                continue;
            }
            let Ok(description) = self.describe(Caller::operator()).await else { continue };
            let is_news = described.lock().replace(description.clone()) != Some(description);
            if is_news && tell().await.is_err() {
                return;
            }
        }
    }
}
