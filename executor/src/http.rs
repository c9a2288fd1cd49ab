//! The HTTP runner. A job reaches its own URL and nothing else.

use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, LOCATION, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use serde_json::Value;

use crate::{Failure, FailureKind, Outcome, output};

const PEER: &str = "the skill's endpoint";

/// Follows no redirect, keeps no cookie, and ignores `HTTP_PROXY` and its kin.
pub fn client() -> reqwest::Result<Client> {
    let agent = concat!("skillroute/", env!("CARGO_PKG_VERSION"));
    let builder = || Client::builder().user_agent(agent).redirect(redirect::Policy::none()).no_proxy();
    // A machine with no certificate authorities can still call plain HTTP.
    builder().build().or_else(|_| builder().tls_certs_only([]).build())
}

pub fn request(
    client: &Client,
    method: &str,
    url: &str,
    headers: &[(String, String)],
    body: &Option<String>,
    traceparent: Option<&str>,
) -> Result<RequestBuilder, Failure> {
    let method = Method::try_from(method.to_ascii_uppercase().as_str())
        .map_err(|_| Failure::unstarted(FailureKind::Crashed, format!("{method:?} is not an HTTP method")))?;
    let mut request = client.request(method, url);
    for (name, value) in headers {
        request = request.header(name, value);
    }
    if let Some(traceparent) = traceparent.and_then(|text| text.try_into().ok()) {
        request = request.headers(HeaderMap::from_iter([(HeaderName::from_static("traceparent"), traceparent)]));
    }
    Ok(match body {
        Some(body) => request.body(body.clone()),
        None => request,
    })
}

pub async fn send(request: RequestBuilder, cap_kb: u32) -> Outcome {
    let mut response = request.send().await.map_err(|error| Failure::unanswered(PEER, error))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Failure::unanswered(PEER, error))? {
        body.extend_from_slice(&chunk);
        if body.len() > (cap_kb as usize) << 10 {
            return Err(output::over_cap(cap_kb));
        }
    }
    if response.status().is_success() { result(&response, body) } else { Err(failure(&response, &body)) }
}

/// Many endpoints mislabel their JSON, so an object or array counts whatever its type. Plain `007` stays text.
fn result(response: &Response, body: Vec<u8>) -> Outcome {
    let says_json = header(response, CONTENT_TYPE).is_some_and(|kind| kind.to_ascii_lowercase().contains("json"));
    match output::parse_json(&body) {
        _ if body.is_empty() => Ok(Value::Null),
        Ok(value) if says_json || value.is_object() || value.is_array() => Ok(value),
        _ => String::from_utf8(body)
            .map(Value::from)
            .map_err(|_| output::crashed("answered with bytes that are not UTF-8", b"")),
    }
}

fn failure(response: &Response, body: &[u8]) -> Failure {
    let status = response.status();
    let kind = match status.as_u16() {
        408 | 429 | 503 => FailureKind::Transient,
        502 | 504 => FailureKind::Lost,
        300..500 => FailureKind::Rejected,
        _ => FailureKind::Crashed,
    };
    let message = match header(response, LOCATION).filter(|_| StatusCode::is_redirection(&status)) {
        Some(target) => format!("{PEER} answered {status}, and its redirect to {target} is not followed"),
        None => output::with_printed(format!("{PEER} answered {status}"), body),
    };
    Failure {
        retry_after: header(response, RETRY_AFTER).and_then(parse_retry_after),
        ..Failure::started(kind, message)
    }
}

fn parse_retry_after(value: &str) -> Option<Duration> {
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    value.parse().map(Duration::from_secs).ok().or_else(|| httpdate::parse_http_date(value).ok().map(until))
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}
