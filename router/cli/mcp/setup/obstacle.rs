//! Which servers only the client can use.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::error::Code;
use crate::upstream::{Launch, Listed, Variables, is_disabled, is_skillroute};

/// How long a server's address gets to show whether it wants a sign-in.
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

/// Why a server must stay with the client, if it must. No program is run to find out; an address is asked.
pub(super) async fn obstacle(file: &Path, name: &str, entry: &Value) -> Option<String> {
    if is_skillroute(entry) {
        return Some("it is skillroute itself".into());
    } else if is_disabled(entry) {
        return Some("it is switched off".into());
    }
    let launch = match Listed::read(name, entry, &Variables::new(file, |name| std::env::var(name).ok())).launch {
        Ok(launch) => launch,
        Err(error) => return Some(error.message),
    };
    let Launch::Http { url, headers } = &launch else { return None };
    let probed = tokio::time::timeout(PROBE_PATIENCE, launch.probe()).await;
    let error = probed.unwrap_or_else(|_| Err(Code::Timeout.error("no answer"))).err()?;
    if error.code == Code::Unauthenticated {
        return Some(error.message);
    }
    // One that is only away just now is moved, if it has a key or is on this machine and so needs no sign-in.
    let is_harmless = (launch.is_local() || !headers.is_empty()) && !url.path().trim_end_matches('/').ends_with("/sse");
    (!is_harmless).then(|| format!("it may need OAuth or HTTP+SSE, and did not answer when asked: {error}"))
}
