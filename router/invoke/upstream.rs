//! Running a tool of an MCP server. It has no timeout of ours: its caller can cancel it, and sees its progress.

use serde_json::Value;

use super::execute::{Execution, Health, is_repeatable};
use super::{Call, Invoker};
use crate::upstream::Fault;

impl Invoker {
    pub(super) async fn call_upstream(
        &self,
        call: &Call<'_>,
        server: &str,
        tool: &str,
        arguments: &Value,
    ) -> Execution {
        let may_repeat = call.retries() > 0 && is_repeatable(&call.entry.skill);
        let mut attempts = 0;
        loop {
            attempts += 1;
            let (outcome, health) = match self.upstreams.call(server, tool, arguments, &call.request.relay).await {
                Ok(result) => (Ok(result), Health::Good),
                Err(Fault::Answered(error)) => (Err(error), Health::Good),
                // The cause may quote the server's command line.
                Err(Fault::Away(error)) if !call.view.caller.is_admin() => {
                    (Err(error.code.error(format!("the server `{server}` is unavailable"))), Health::Away)
                }
                Err(Fault::Away(error)) => (Err(error), Health::Away),
                Err(Fault::Lost(_)) if attempts == 1 && may_repeat => continue,
                Err(Fault::Lost(error)) => (Err(error), Health::Broken),
            };
            return Execution { outcome, attempts, health };
        }
    }
}
