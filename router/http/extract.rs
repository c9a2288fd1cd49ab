//! Reading a request: who sent it, its body and its parameters. Every refusal is one of our own errors.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, header};
use serde::de::DeserializeOwned;
use skillroute_executor::net::is_loopback;

use crate::access::{Caller, Role};
use crate::document;
use crate::error::{Code, Context, Error, Result};
use crate::service::Service;

/// The largest JSON body: a conversation of a million tokens with a few images.
pub(super) const MAX_JSON: usize = 32 << 20;

/// Whether it is a header by which a proxy shows that a request only seems to come from this machine.
fn is_forwarding(name: &HeaderName) -> bool {
    name.as_str().contains("forwarded") || name == "x-real-ip" || name == header::VIA
}

/// Who can reach the listener.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exposure {
    Loopback,
    Network,
}

/// A caller with a token.
pub(super) struct Auth(pub Caller);

/// A caller with a token, or else the anonymous one if the request comes from a program on this machine.
pub(super) struct AuthOrLocal(pub Caller);

impl FromRequestParts<Arc<Service>> for AuthOrLocal {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        let loopback = parts.extensions.get() == Some(&Exposure::Loopback);
        if loopback && !parts.headers.contains_key(header::AUTHORIZATION) && is_local(&parts.headers) {
            return Ok(Self(Caller::anonymous()));
        }
        Auth::from_request_parts(parts, service).await.map(|Auth(caller)| Self(caller))
    }
}

impl FromRequestParts<Arc<Service>> for Auth {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        let credentials = text(&parts.headers, header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let caller = match credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            Some((_, secret)) => service.authenticate(secret.trim())?,
            None => Caller::anonymous(),
        };
        caller.require(Role::Agent, "make this call").map(|()| Self(caller))
    }
}

/// Whether a request came neither through a proxy nor from another origin's web page, even one whose name was pointed here.
fn is_local(headers: &HeaderMap) -> bool {
    let Some(host) = text(headers, header::HOST.as_str()) else { return false };
    let names_loopback = host.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host()));
    let same_origin = headers.get(header::ORIGIN).is_none_or(|origin| *origin == format!("http://{host}"));
    names_loopback && same_origin && !headers.keys().any(is_forwarding)
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// A body of at most `LIMIT` bytes.
pub(super) struct Raw<const LIMIT: usize>(pub Bytes);

impl<S: Sync, const LIMIT: usize> FromRequest<S> for Raw<LIMIT> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let bytes = axum::body::to_bytes(request.into_body(), LIMIT).await;
        bytes
            .map(Self)
            .context(Code::TooLarge, format!("cannot read the body, which may be {} MiB at most", LIMIT >> 20))
    }
}

impl<const LIMIT: usize> Raw<LIMIT> {
    pub fn text(&self) -> Result<&str> {
        str::from_utf8(&self.0).context(Code::InvalidRequest, "the body is not UTF-8 text")
    }
}

/// A JSON body, whatever its `Content-Type` says. An empty one is `{}`.
pub(super) struct Body<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let body = Raw::<MAX_JSON>::from_request(request, state).await?;
        let text = body.text()?;
        let text = if text.trim().is_empty() { "{}" } else { text };
        // The second reading is slower. It forgives more, and says which field is wrong.
        let forgiving = |_| document::from_value(document::without_nulls(document::parse(text)?));
        serde_json::from_str(text).or_else(forgiving).map(Self)
    }
}

/// The query string.
pub(super) struct Params<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = Query::try_from_uri(&parts.uri).map_err(|refusal| Code::InvalidRequest.error(refusal.body_text()));
        query.map(|Query(params)| Self(params))
    }
}

/// The parameters in the path.
pub(super) struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|refusal| Code::InvalidRequest.error(refusal.body_text()))
    }
}
