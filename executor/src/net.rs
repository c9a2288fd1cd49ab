//! What every HTTP client in skillroute asks: whether an address is this machine, and why a request failed.

use std::error::Error;
use std::net::IpAddr;

use reqwest::{ClientBuilder, Url};

/// Whether the host of a URL or of a `Host` header names this machine. No name is looked up.
pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// The start of a client for `url`. A proxy is never asked to reach this machine.
pub fn client_for(url: Option<&Url>) -> ClientBuilder {
    let builder = ClientBuilder::new();
    if url.and_then(Url::host_str).is_some_and(is_loopback) { builder.no_proxy() } else { builder }
}

/// The innermost cause, such as "Connection refused". Those around it say only that a request failed.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
