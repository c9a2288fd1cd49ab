//! A route's id. It names the route's project, so that feedback which quotes it stays in that project on any replica.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

pub(super) fn new(project: Option<&str>) -> String {
    let project = project.map(|name| BASE64_URL_SAFE_NO_PAD.encode(name) + ".").unwrap_or_default();
    format!("{project}{:032x}", rand::random::<u128>())
}

/// The project that an id names. Like any that a caller names, it has yet to be checked against the token.
pub fn project(id: &str) -> Option<String> {
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(id.split_once('.')?.0).ok()?).ok()
}
