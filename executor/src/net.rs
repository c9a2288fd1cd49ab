//! What every HTTP client in skillroute asks: whether an address is this machine, and why a request failed.

use std::error::Error;
use std::net::IpAddr;

/// Whether the host of a URL or of a `Host` header names this machine. No name is looked up.
pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The innermost cause, such as "Connection refused". Those around it say only that a request failed.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
