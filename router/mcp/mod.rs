//! The MCP door: three fixed tools in front of the whole catalog, over stdio and Streamable HTTP.

mod call;
mod coverage;
mod http;
mod model;
mod search;
mod stdio;
mod tools;

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

pub use self::http::HttpDoor;
use self::model::Model;
pub use self::stdio::serve_stdio;
use crate::access::Caller;
use crate::catalog::blocking;
use crate::error::{Code, Error, Result};
use crate::service::Service;

const INSTRUCTIONS: &str = "Many tools and skills stand behind this server. Before you say that something cannot be done, \
    or do it the long way, look for a tool with search_tools. Then run it with call_read_only_tool or call_tool.";

/// Answers one client over stdio, or one request over HTTP.
#[derive(Clone)]
struct Door {
    service: Arc<Service>,
    model: Model,
    /// Over stdio, the search tool's description as the client last had it. HTTP keeps nothing about a client.
    described: Option<Arc<Mutex<Option<String>>>>,
}

impl Door {
    /// Whoever can launch the process is its operator.
    fn caller(&self, context: &RequestContext<RoleServer>) -> Caller {
        match self.described {
            Some(_) => Caller::operator(),
            None => http::visit(context).map_or_else(Caller::anonymous, |visit| visit.caller.clone()),
        }
    }

    async fn describe(&self, caller: Caller) -> Result<String> {
        let service = self.service.clone();
        blocking(move || Ok(coverage::describe(&service, &caller))).await
    }
}

impl ServerHandler for Door {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools();
        let capabilities =
            if self.described.is_some() { tools.enable_tool_list_changed().build() } else { tools.build() };
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("skillroute", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let description = self.describe(self.caller(&context)).await.map_err(internal)?;
        let tools = tools::all(&description).map_err(internal)?;
        if let Some(described) = &self.described {
            *described.lock() = Some(description);
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (caller, arguments) = (self.caller(&context), Value::Object(request.arguments.unwrap_or_default()));
        let answer = async {
            match &*request.name {
                tools::SEARCH => Ok(self.search(&caller, arguments).await),
                tools::CALL => Ok(self.call(&caller, arguments, false, &context).await),
                tools::CALL_READ_ONLY => Ok(self.call(&caller, arguments, true, &context).await),
                other => Err(ErrorData::invalid_params(
                    format!("there is no tool `{other}` here: run what search_tools finds through call_tool"),
                    None,
                )),
            }
        };
        let outcome = tokio::select! {
            outcome = answer => outcome?,
            () = context.ct.cancelled() => Err(cancelled()),
            () = http::cancellation(&context) => Err(cancelled()),
        };
        Ok(outcome.unwrap_or_else(call::failure).into())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.described.is_some() {
            let door = self.clone();
            tokio::spawn(async move { door.announce_changes(|| context.peer.notify_tool_list_changed()).await });
        }
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.described.as_ref().map(|_| requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let announcing = self.announce_changes(|| context.sink().notify_tool_list_changed());
        context.request_context().ct.run_until_cancelled(announcing).await;
        Ok(())
    }
}

fn cancelled() -> Error {
    Code::Unavailable.error("the call was cancelled")
}

fn internal(error: Error) -> ErrorData {
    ErrorData::internal_error(error.message, None)
}
