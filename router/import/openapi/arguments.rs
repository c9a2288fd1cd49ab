//! An operation's parameters and body as one object of arguments.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::references::follow;
use super::{Source, unique};
use crate::error::Result;
use crate::skill::operation::{Credential, FORM, MULTIPART, Parameter, Place, Scheme, Style};
use crate::skill::{invalid, schema, validate};

/// OpenAPI says that parameters for these headers are ignored.
const OWN_HEADERS: [&str; 3] = ["accept", "content-type", "authorization"];
/// Anthropic takes 64 characters in an argument's name; this leaves room for a number after it.
const MAX_NAME_CHARS: usize = 60;

#[derive(Default)]
pub(super) struct Arguments {
    pub parameters: Vec<Parameter>,
    pub media_type: Option<String>,
    pub body_required: bool,
    properties: Map<String, Value>,
    required: Vec<String>,
    names: HashSet<String>,
}

impl Arguments {
    pub fn of(source: &Source, security: &[Vec<Credential>], warnings: &mut Vec<String>) -> Result<Self> {
        let mut arguments = Self::default();
        let mut seen = HashSet::new();
        // The operation's own parameters come first, since they override its path's.
        let levels = [source.operation, source.item];
        for listed in levels.iter().filter_map(|level| level["parameters"].as_array()).flatten() {
            let declared = follow(source.document, listed)?;
            if seen.insert((&declared["name"], &declared["in"])) {
                arguments.parameter(declared, security)?;
            }
        }
        for hole in source.path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
            if !arguments.parameters.iter().any(|parameter| parameter.place == Place::Path && parameter.name == hole) {
                arguments.add(hole, Place::Path, json!({"type": "string"}), true);
            }
        }
        if let Some(body) = source.operation.get("requestBody") {
            arguments.body(source.document, follow(source.document, body)?, warnings)?;
        }
        Ok(arguments)
    }

    /// The schema of all the arguments. Its references still point into the document.
    pub fn take_schema(&mut self) -> Value {
        let mut schema = json!({"type": "object", "properties": std::mem::take(&mut self.properties)});
        if !self.required.is_empty() {
            schema["required"] = std::mem::take(&mut self.required).into();
        }
        schema
    }

    fn parameter(&mut self, declared: &Value, security: &[Vec<Credential>]) -> Result<()> {
        let name = declared["name"].as_str().ok_or_else(|| invalid("parameters", "a parameter has no `name`"))?;
        let place = match declared["in"].as_str() {
            Some("path") => Place::Path,
            Some("query") => Place::Query,
            Some("header") if OWN_HEADERS.contains(&name.to_lowercase().as_str()) || !validate::is_header(name) => {
                return Ok(());
            }
            Some("header") => Place::Header,
            Some("cookie") => Place::Cookie,
            _ => return Err(invalid("parameters", format!("`{name}` must be `in` path, query, header or cookie"))),
        };
        let is_credential = security.iter().flatten().any(|credential| match (&credential.scheme, place) {
            (Scheme::Header(key), Place::Header) => key.eq_ignore_ascii_case(name),
            (Scheme::Query(key), Place::Query) | (Scheme::Cookie(key), Place::Cookie) => key == name,
            _ => false,
        });
        if is_credential {
            return Ok(());
        }
        let content = declared["content"].as_object().and_then(|types| types.values().next());
        let schema = described(&content.unwrap_or(declared)["schema"], declared);
        let usual = if matches!(place, Place::Path | Place::Header) { Style::Simple } else { Style::Form };
        let parameter = self.add(name, place, schema, place == Place::Path || declared["required"] == true);
        let stated = serde_json::from_value(declared["style"].clone()).unwrap_or(usual);
        parameter.style = if content.is_some() { Style::Json } else { stated };
        parameter.explode = declared["explode"].as_bool().unwrap_or(parameter.style == Style::Form);
        Ok(())
    }

    /// A plain object's properties become arguments themselves, which models fill in best. Anything else is `body`.
    fn body(&mut self, document: &Value, body: &Value, warnings: &mut Vec<String>) -> Result<()> {
        let preference =
            |kind: &str| ["json", "*/*", FORM, MULTIPART].iter().position(|it| kind.contains(it)).unwrap_or(usize::MAX);
        let offered = body["content"].as_object().into_iter().flatten();
        let Some((media_type, content)) = offered.min_by_key(|(kind, _)| preference(kind)) else { return Ok(()) };
        let structured = preference(media_type) != usize::MAX;
        self.media_type =
            Some(if structured && media_type.contains('*') { "application/json" } else { media_type }.to_owned());
        self.body_required = body["required"] == true;
        let shape = follow(document, &content["schema"]).unwrap_or(&content["schema"]);
        let properties = shape["properties"].as_object().filter(|properties| !properties.is_empty());
        if media_type.starts_with(MULTIPART)
            && properties.into_iter().flat_map(Map::values).any(|it| it["format"] == "binary")
        {
            warnings.push("it uploads a file, and arguments can only be sent as text fields".into());
        }
        let open = ["allOf", "anyOf", "oneOf", "patternProperties", "additionalProperties"];
        let plain = structured && open.iter().all(|keyword| shape.get(keyword).is_none_or(|value| *value == false));
        match properties.filter(|properties| plain && !properties.keys().any(|name| self.names.contains(name))) {
            Some(properties) => {
                for (name, property) in properties.iter().filter(|(_, property)| property["readOnly"] != true) {
                    let required = schema::required(shape).any(|required| required == name);
                    self.add(name, Place::Field, property.clone(), required);
                }
            }
            None => {
                let text = json!({"type": "string"});
                let schema = described(if structured { &content["schema"] } else { &text }, body);
                self.add("body", Place::Body, schema, self.body_required);
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &str, place: Place, schema: Value, required: bool) -> &mut Parameter {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        let words: Vec<_> = name.split(|c| !is_safe(c)).filter(|word| !word.is_empty()).collect();
        let mut safe = if words.is_empty() { "argument".into() } else { words.join("_") };
        safe.truncate(MAX_NAME_CHARS);
        let argument = unique(safe, &mut self.names);
        let schema = if name.is_ascii() {
            schema
        } else {
            described(&schema, &json!({"description": schema.get("description").unwrap_or(&name.into())}))
        };
        self.properties.insert(argument.clone(), schema);
        self.required.extend(required.then(|| argument.clone()));
        self.parameters.push_mut(Parameter { argument, name: name.into(), place, style: Style::Simple, explode: false })
    }
}

/// A schema with the description of the parameter or body that has it.
fn described(schema: &Value, owner: &Value) -> Value {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    if let Some(description) = owner["description"].as_str().map(str::trim).filter(|text| !text.is_empty()) {
        schema.insert("description".into(), description.into());
    }
    schema.into()
}
