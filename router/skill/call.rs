//! The HTTP request that calls a skill. Arguments fill in a request, and never choose where it goes.

use std::collections::BTreeMap;

use serde_json::Value;
use skillroute_executor::Runner;
use url::Url;

use super::arguments::fault;
use super::{Entry, invalid};
use crate::document::one_or_all;
use crate::error::{Code, Result};

pub(super) const JSON: &str = "application/json";

impl Entry {
    /// The call for an HTTP, webhook or OpenAPI entry; `None` for any other.
    ///
    /// `request` is `{skill_id, arguments, context, trace_id}`, and `env` holds the granted variables.
    pub fn http_call(&self, request: &Value, env: &BTreeMap<String, String>) -> Result<Option<Runner>> {
        let arguments = &request["arguments"];
        let call = match self {
            Self::Http { endpoint, method, headers } => {
                let mut call = Call::to(method, endpoint)?;
                for (name, value) in headers {
                    call.header(name, expand(value, env)?)?;
                }
                if ["GET", "HEAD"].contains(&method.as_str()) {
                    for (name, value) in arguments.as_object().into_iter().flatten() {
                        call.query(name, items(value).map(|item| (name.clone(), text(item))))?;
                    }
                } else {
                    call.body(JSON, arguments.to_string());
                }
                call
            }
            Self::Webhook { url } => {
                let mut call = Call::to("POST", url)?;
                call.body(JSON, request.to_string());
                call
            }
            Self::Operation(operation) => operation.call(arguments, env)?,
            _ => return Ok(None),
        };
        Ok(Some(Runner::Http { method: call.method, url: call.url.into(), headers: call.headers, body: call.body }))
    }
}

/// A request being built.
pub(super) struct Call {
    method: String,
    url: Url,
    /// The keys of the endpoint's own query, which no argument may repeat.
    fixed: Vec<String>,
    headers: Vec<(String, String)>,
    body: Option<String>,
}

impl Call {
    pub fn to(method: &str, url: &str) -> Result<Self> {
        let url = web_url(url).map_err(|cause| invalid("entry", cause))?;
        let fixed = url.query_pairs().map(|(key, _)| key.into_owned()).collect();
        Ok(Self { method: method.to_owned(), url, fixed, headers: Vec::new(), body: None })
    }

    pub fn query(&mut self, argument: &str, pairs: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        for (key, value) in pairs {
            if self.fixed.contains(&key) {
                return Err(fault(argument, format!("`{argument}` cannot set `{key}`, which the endpoint fixes")));
            }
            self.url.query_pairs_mut().append_pair(&key, &value);
        }
        Ok(())
    }

    pub fn header(&mut self, name: &str, value: String) -> Result<()> {
        if value.contains(char::is_control) {
            return Err(fault(name, format!("the header `{name}` cannot hold a line break or control character")));
        }
        self.headers.push((name.to_owned(), value));
        Ok(())
    }

    pub fn body(&mut self, media_type: &str, body: String) {
        if !self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            self.headers.push(("Content-Type".into(), media_type.into()));
        }
        self.body = Some(body);
    }
}

/// An absolute HTTP or HTTPS address, or why the text is none. The reason never repeats the text, which may be secret.
pub(crate) fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|cause| format!("expected an address such as https://host/path: {cause}"))?;
    if !["http", "https"].contains(&url.scheme()) {
        Err("the address must start with http:// or https://".into())
    } else if text.contains("${") {
        Err("variables are expanded in `headers` only, so that the address is the one that was approved".into())
    } else if !url.username().is_empty() || url.password().is_some() {
        Err("the address holds a user or password; send it in `headers`, from a variable".into())
    } else {
        Ok(url)
    }
}

/// A list's items, or the value alone, without nulls.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    one_or_all(value).iter().filter(|item| !item.is_null())
}

/// A string as it is, and anything else as JSON.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The value of a variable that the call cannot do without.
pub(super) fn granted<'a>(variable: &str, env: &'a BTreeMap<String, String>) -> Result<&'a str> {
    env.get(variable).map(|value| value.trim()).ok_or_else(|| {
        let mend =
            "list it in `permissions.env_vars`, set it for the server, and grant it with `skillroute skills approve`";
        Code::PermissionDenied.error(format!("the skill needs the variable {variable}: {mend}"))
    })
}

fn expand(template: &str, env: &BTreeMap<String, String>) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((variable, after)) = after.split_once('}')
    {
        expanded.extend([before, granted(variable, env)?]);
        rest = after;
    }
    Ok(expanded + rest)
}
