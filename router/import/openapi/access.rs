//! Where an operation is served, and the variables that hold its credentials.

use serde_json::Value;

use super::Source;
use super::references::follow;
use crate::skill::call::{text, web_url};
use crate::skill::operation::{Credential, Scheme, Server};

impl Source<'_> {
    /// The first absolute address of the nearest `servers`, with its variables at their defaults.
    pub(super) fn server(&self) -> Server {
        let levels = [self.operation, self.item, self.document];
        let servers = levels.iter().find_map(|level| level["servers"].as_array().filter(|list| !list.is_empty()));
        let address = |server: &Value| {
            let variables = server["variables"].as_object().into_iter().flatten();
            let fill = |url: String, (name, variable): (&String, &Value)| {
                url.replacen(&format!("{{{name}}}"), &text(&variable["default"]), 1)
            };
            let url = variables.fold(server["url"].as_str()?.to_owned(), fill);
            (!url.contains('{') && web_url(&url).is_ok()).then_some(url)
        };
        let stated = servers.into_iter().flatten().find_map(address);
        stated.map_or_else(|| Server::Variable(self.variable("base url")), Server::Url)
    }

    /// Each way to authenticate that can be followed with fixed secrets. OAuth takes a token that was got elsewhere.
    pub(super) fn security(&self, warnings: &mut Vec<String>) -> Vec<Vec<Credential>> {
        let ways = self.operation["security"].as_array().or(self.document["security"].as_array());
        let ways = ways.into_iter().flatten().filter_map(Value::as_object).filter(|way| !way.is_empty());
        let mut credential = |name: &String| {
            let declared = follow(self.document, &self.document["components"]["securitySchemes"][name]).ok();
            let scheme = declared.and_then(scheme);
            if scheme.is_none() {
                warnings
                    .push(format!("the security scheme `{name}` is not defined, or is not a key, token or password"));
            }
            Some(Credential { variable: self.variable(name), scheme: scheme? })
        };
        ways.filter_map(|way| way.keys().map(&mut credential).collect()).collect()
    }

    /// A variable of this API: the first two telling words of its title, then `purpose`.
    ///
    /// The prefix keeps one API from asking for another's `API_KEY`.
    fn variable(&self, purpose: &str) -> String {
        let title = self.document["info"]["title"].as_str().unwrap_or_default();
        let telling = |word: &String| {
            !["THE", "API", "REST", "OPENAPI"].contains(&word.as_str()) && word.starts_with(char::is_alphabetic)
        };
        let mut parts: Vec<_> = words(title).filter(telling).take(2).collect();
        if parts.is_empty() {
            parts.push(format!("API_{}", blake3::hash(title.as_bytes()).to_hex()[..4].to_uppercase()));
        }
        parts.extend(words(purpose));
        parts.join("_")
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_uppercase)
}

fn scheme(declared: &Value) -> Option<Scheme> {
    let name = || declared["name"].as_str().map(str::to_owned);
    let detail = declared["in"].as_str().or(declared["scheme"].as_str()).unwrap_or_default().to_lowercase();
    match (declared["type"].as_str()?, detail.as_str()) {
        ("apiKey", "header") => name().map(Scheme::Header),
        ("apiKey", "query") => name().map(Scheme::Query),
        ("apiKey", "cookie") => name().map(Scheme::Cookie),
        ("http", "basic") => Some(Scheme::Basic),
        ("http", "bearer") | ("oauth2" | "openIdConnect", _) => Some(Scheme::Bearer),
        _ => None,
    }
}
