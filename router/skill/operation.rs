//! An operation of an OpenAPI document: where each argument and credential goes in its request.

use std::collections::BTreeMap;

use base64::Engine;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::arguments::fault;
use super::call::{self, Call, items, text};
use super::{invalid, validate};
use crate::error::Result;

/// Everything but the characters that RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
pub(crate) const FORM: &str = "application/x-www-form-urlencoded";
pub(crate) const MULTIPART: &str = "multipart/form-data";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    pub method: String,
    pub server: Server,
    /// Starts with `/`, and has a `{name}` for each path parameter.
    pub path: String,
    pub parameters: Vec<Parameter>,
    /// The body's media type, if it takes a body.
    pub media_type: Option<String>,
    /// A body is sent even if no argument belongs in it.
    pub body_required: bool,
    /// Ways to authenticate. The first whose variables are all granted is used; with none, the server decides.
    pub security: Vec<Vec<Credential>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Server {
    Url(String),
    /// The document names no host, so the address is in this granted variable.
    Variable(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name for the model, which is unique in the skill and safe with every provider.
    pub argument: String,
    /// Its name in the request.
    pub name: String,
    pub place: Place,
    pub style: Style,
    /// A list or an object becomes several pairs rather than one joined value.
    pub explode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Path,
    Query,
    Header,
    Cookie,
    /// One property of the body.
    Field,
    /// The whole body.
    Body,
}

/// OpenAPI's ways to write a list or an object, and `Json` for a parameter that has `content`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Style {
    #[default]
    Form,
    Simple,
    Label,
    Matrix,
    SpaceDelimited,
    PipeDelimited,
    DeepObject,
    Json,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub variable: String,
    pub scheme: Scheme,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scheme {
    Bearer,
    /// The variable holds `user:password`.
    Basic,
    Header(String),
    Query(String),
    Cookie(String),
}

impl Operation {
    pub(super) fn validate(&self) -> Result<()> {
        if let Server::Url(url) = &self.server {
            call::web_url(url).map_err(|cause| invalid("entry.server", cause))?;
        }
        if !self.path.starts_with('/') {
            return Err(invalid("entry.path", "must start with `/`"));
        }
        let parameters = self.parameters.iter().filter(|it| it.place == Place::Header).map(|it| &it.name);
        let credentials = self.security.iter().flatten().filter_map(|credential| match &credential.scheme {
            Scheme::Header(name) => Some(name),
            _ => None,
        });
        match parameters.chain(credentials).find(|name| !validate::is_header(name)) {
            Some(name) => Err(invalid("entry.parameters", format!("`{name}` is not a header that a skill may set"))),
            None => Ok(()),
        }
    }

    pub(super) fn call(&self, arguments: &Value, env: &BTreeMap<String, String>) -> Result<Call> {
        let server = match &self.server {
            Server::Url(url) => url,
            Server::Variable(variable) => call::granted(variable, env)?,
        };
        // Parsed alone first, so that the host is settled before any argument is added.
        let server = call::web_url(server).map_err(|cause| invalid("entry.server", cause))?;
        let url = format!("{}{}", server.as_str().trim_end_matches('/'), self.filled_path(arguments)?);
        let mut call = Call::to(&self.method, &url)?;
        let (mut cookies, mut fields, mut body) = (Vec::new(), Map::new(), None);
        for parameter in &self.parameters {
            let Some(value) = arguments.get(&parameter.argument) else { continue };
            match parameter.place {
                Place::Field => drop(fields.insert(parameter.name.clone(), value.clone())),
                Place::Body => body = Some(value.clone()),
                _ if value.is_null() => {}
                Place::Query => call.query(&parameter.argument, parameter.pairs(value))?,
                Place::Header => call.header(&parameter.name, parameter.parts(value).join(","))?,
                Place::Cookie => {
                    cookies.push(format!("{}={}", parameter.name, escape(&parameter.parts(value).join(","))))
                }
                Place::Path => {}
            }
        }
        self.authenticate(&mut call, &mut cookies, env)?;
        if !cookies.is_empty() {
            call.header("Cookie", cookies.join("; "))?;
        }
        let body = body.or_else(|| (self.body_required || !fields.is_empty()).then(|| fields.into()));
        if let (Some(media_type), Some(body)) = (&self.media_type, body) {
            let (media_type, body) = encode(media_type, &body);
            call.body(&media_type, body);
        }
        Ok(call)
    }

    fn filled_path(&self, arguments: &Value) -> Result<String> {
        let mut segments: Vec<String> = self.path.split('/').map(str::to_owned).collect();
        for parameter in self.parameters.iter().filter(|parameter| parameter.place == Place::Path) {
            let (argument, hole) = (&parameter.argument, format!("{{{}}}", parameter.name));
            let value = arguments.get(argument).filter(|value| !value.is_null());
            let value = value.ok_or_else(|| fault(argument, format!("`{argument}` is required")))?;
            // Some servers decode `%2F` before they resolve dots, so dots between slashes are refused too.
            let climbs = parameter.parts(value).iter().any(|part| part.split(['/', '\\']).any(|step| step == ".."));
            for segment in segments.iter_mut().filter(|segment| segment.contains(&hole)) {
                *segment = segment.replace(&hole, &parameter.in_path(value));
                if climbs || ["", ".", ".."].contains(&segment.as_str()) {
                    let message = format!("`{argument}` goes in a path, so it cannot be empty, `.` or `..`");
                    return Err(fault(argument, message));
                }
            }
        }
        Ok(segments.join("/"))
    }

    fn authenticate(&self, call: &mut Call, cookies: &mut Vec<String>, env: &BTreeMap<String, String>) -> Result<()> {
        let usable =
            self.security.iter().find(|way| way.iter().all(|credential| env.contains_key(&credential.variable)));
        for Credential { variable, scheme } in usable.into_iter().flatten() {
            let secret = call::granted(variable, env)?.to_owned();
            match scheme {
                Scheme::Bearer => call.header("Authorization", format!("Bearer {secret}"))?,
                Scheme::Basic => {
                    call.header("Authorization", format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(secret)))?;
                }
                Scheme::Header(name) => call.header(name, secret)?,
                Scheme::Query(name) => call.query(name, [(name.clone(), secret)])?,
                Scheme::Cookie(name) => cookies.push(format!("{name}={secret}")),
            }
        }
        Ok(())
    }
}

impl Parameter {
    /// The pieces that are joined to make one value.
    fn parts(&self, value: &Value) -> Vec<String> {
        match value {
            _ if self.style == Style::Json => vec![value.to_string()],
            Value::Object(fields) if self.explode => {
                fields.iter().map(|(key, item)| format!("{key}={}", text(item))).collect()
            }
            Value::Object(fields) => fields.iter().flat_map(|(key, item)| [key.clone(), text(item)]).collect(),
            _ => items(value).map(text).collect(),
        }
    }

    fn pairs(&self, value: &Value) -> Vec<(String, String)> {
        let joined = |joint| vec![(self.name.clone(), self.parts(value).join(joint))];
        match (self.style, value) {
            (Style::Json, _) => joined(""),
            (Style::DeepObject, _) => bracketed(&self.name, value),
            (_, Value::Object(fields)) if self.explode => {
                fields.iter().flat_map(|(key, item)| bracketed(key, item)).collect()
            }
            _ if self.explode => bracketed(&self.name, value),
            (Style::SpaceDelimited, _) => joined(" "),
            (Style::PipeDelimited, _) => joined("|"),
            _ => joined(","),
        }
    }

    fn in_path(&self, value: &Value) -> String {
        let mut parts: Vec<_> = self.parts(value).iter().map(|part| escape(part)).collect();
        let keyed = self.explode && value.is_object();
        if keyed {
            parts.iter_mut().for_each(|part| *part = part.replacen("%3D", "=", 1));
        }
        let opening = match self.style {
            Style::Label => ".".into(),
            Style::Matrix if keyed => ";".into(),
            Style::Matrix => format!(";{}=", self.name),
            _ => String::new(),
        };
        let joint = if self.explode && !opening.is_empty() { &opening } else { "," };
        format!("{opening}{}", parts.join(joint))
    }
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Pairs as web frameworks read them: a list repeats its name, and an object's keys go in brackets.
fn bracketed(name: &str, value: &Value) -> Vec<(String, String)> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, item)| bracketed(&format!("{name}[{key}]"), item)).collect()
        }
        Value::Array(list) if list.iter().any(Value::is_object) => {
            list.iter().enumerate().flat_map(|(index, item)| bracketed(&format!("{name}[{index}]"), item)).collect()
        }
        _ => items(value).map(|item| (name.to_owned(), text(item))).collect(),
    }
}

/// The `Content-Type` and the text of a body.
fn encode(media_type: &str, body: &Value) -> (String, String) {
    match body {
        Value::Object(fields) if media_type.starts_with(FORM) => {
            let pairs = fields.iter().flat_map(|(name, value)| bracketed(name, value));
            (media_type.into(), url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
        }
        Value::Object(fields) if media_type.starts_with(MULTIPART) => {
            // No content can contain its own hash, so none can end its part early.
            let boundary = &blake3::hash(body.to_string().as_bytes()).to_hex()[..32];
            let parts = fields.iter().flat_map(|(name, value)| items(value).map(move |item| (name, text(item))));
            let parts = parts.map(|(name, content)| {
                let name = name.replace('"', "%22").replace(char::is_control, "");
                format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{content}\r\n")
            });
            (format!("{MULTIPART}; boundary={boundary}"), format!("{}--{boundary}--\r\n", parts.collect::<String>()))
        }
        _ if media_type.contains("json") => (media_type.into(), body.to_string()),
        _ => (media_type.into(), text(body)),
    }
}
