//! OpenAPI 3.0 and 3.1: each operation becomes a skill that calls it.

mod access;
mod arguments;
mod references;

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use self::arguments::Arguments;
use self::references::{Budget, follow};
use crate::error::Result;
use crate::skill::call::text;
use crate::skill::operation::{Operation, Server};
use crate::skill::validate::to_name;
use crate::skill::{Entry, Permissions, Skill, invalid};

const METHODS: [&str; 8] = ["get", "put", "post", "delete", "options", "head", "patch", "trace"];

/// One operation's skill and warnings, or why it has none.
pub(super) struct Imported<'a> {
    pub path: &'a str,
    pub method: &'a str,
    pub skill: Result<(Skill, Vec<String>)>,
}

pub(super) fn read(document: &Value) -> Result<Vec<Imported<'_>>> {
    if document.get("swagger").is_some() || !text(&document["openapi"]).starts_with('3') {
        return Err(invalid("openapi", "only OpenAPI 3 is read; convert a Swagger 2.0 document first"));
    }
    let (mut imported, mut names, mut budget) = (Vec::new(), HashSet::new(), Budget::default());
    let paths = document["paths"].as_object().into_iter().flatten();
    for (path, item) in paths.filter(|(path, _)| !path.starts_with("x-")) {
        let item = match follow(document, item) {
            Ok(item) => item,
            Err(error) => {
                imported.push(Imported { path, method: "any", skill: Err(error) });
                continue;
            }
        };
        let fields = item.as_object().into_iter().flatten();
        for (method, operation) in fields.filter(|(key, _)| METHODS.contains(&key.as_str())) {
            let source = Source { document, path, item, method, operation };
            let skill = source.skill(unique(source.name(), &mut names), &mut budget);
            budget.check()?;
            imported.push(Imported { path, method, skill });
        }
    }
    Ok(imported)
}

/// The name, with a number after it if it is taken.
fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.clone()).chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default()
}

/// An operation in its document.
struct Source<'a> {
    document: &'a Value,
    path: &'a str,
    item: &'a Value,
    method: &'a str,
    operation: &'a Value,
}

impl Source<'_> {
    fn name(&self) -> String {
        let stated = self.operation["operationId"].as_str().map(|id| to_name(id, '_')).filter(|name| !name.is_empty());
        stated.unwrap_or_else(|| to_name(&format!("{} {}", self.method, self.path), '_'))
    }

    fn description(&self) -> String {
        let prose = |key| self.operation[key].as_str().or(self.item[key].as_str()).unwrap_or_default().trim();
        let (summary, detail) = (prose("summary"), prose("description"));
        let stem = summary.trim_end_matches(['.', '。']);
        let text = match (summary, detail) {
            ("", "") => format!("{} {}", self.method.to_uppercase(), self.path),
            _ if detail.starts_with(stem) => detail.to_owned(),
            (_, "") => summary.to_owned(),
            _ if stem == summary => format!("{summary}. {detail}"),
            _ => format!("{summary} {detail}"),
        };
        if self.operation["deprecated"] == true { format!("{text} (Deprecated.)") } else { text }
    }

    fn skill(&self, name: String, budget: &mut Budget) -> Result<(Skill, Vec<String>)> {
        let mut warnings = Vec::new();
        let (server, security) = (self.server(), self.security(&mut warnings));
        let mut arguments = Arguments::of(self, &security, &mut warnings)?;
        let parameters = references::self_contained(self.document, arguments.take_schema(), budget, &mut warnings)?;
        let mut env_vars: BTreeSet<_> = security.iter().flatten().map(|it| it.variable.clone()).collect();
        if let Server::Variable(variable) = &server {
            warnings
                .push(format!("the document names no host, so calls take the address from the variable {variable}"));
            env_vars.insert(variable.clone());
        }
        let read_only = ["get", "head", "options"].contains(&self.method);
        let skill = Skill {
            name,
            description: self.description(),
            parameters: parameters.into(),
            entry: Some(Entry::Operation(Box::new(Operation {
                method: self.method.to_uppercase(),
                server,
                // Documents add a fragment to list one path twice.
                path: self.path.split('#').next().unwrap_or_default().to_owned(),
                parameters: arguments.parameters,
                media_type: arguments.media_type,
                body_required: arguments.body_required,
                security,
            }))),
            permissions: Permissions { env_vars, ..Permissions::default() },
            tags: self.operation["tags"].as_array().into_iter().flatten().map(text).collect(),
            read_only,
            idempotent: read_only || ["put", "delete"].contains(&self.method),
            ..Skill::default()
        };
        budget.spend(skill.description.len());
        skill.validate_entry()?;
        Ok((skill, warnings))
    }
}
