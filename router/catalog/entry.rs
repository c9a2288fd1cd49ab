//! One version of one skill, with what routes and calls derive from it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use skillroute_index::Document;
use utoipa::ToSchema;

use crate::error::Result;
use crate::providers::{self, Definition, Format};
use crate::skill::Skill;
use crate::skill::arguments::Validator;

/// How a definition is written for the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    #[default]
    Full,
    /// Fewer words, the same arguments.
    Compact,
    /// Marked `defer_loading`. A tool search result refers to it, so Anthropic refuses a request without it.
    Deferred,
}

type Definitions = [[OnceLock<Definition>; 3]; Format::ALL.len()];

/// A skill in the catalog. Snapshots share it for as long as it does not change.
pub struct Entry {
    pub skill: Skill,
    /// The digest of its uploaded files.
    pub code: Option<String>,
    /// The name that providers see.
    pub tool_name: String,
    pub(super) serial: u64,
    /// The caller's own definition, which is sent back as it came.
    verbatim: Option<Box<Definition>>,
    // Boxed and lazy, since most of a large catalog is never sent or called.
    definitions: OnceLock<Box<Definitions>>,
    validator: OnceLock<Box<Result<Validator>>>,
}

impl Entry {
    pub fn new(skill: Skill, code: Option<String>) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self {
            tool_name: providers::tool_name(&skill.name),
            skill,
            code,
            serial: SERIAL.fetch_add(1, Ordering::Relaxed),
            verbatim: None,
            definitions: OnceLock::new(),
            validator: OnceLock::new(),
        }
    }

    /// A tool that came with a request.
    pub fn verbatim(skill: Skill, definition: Definition) -> Self {
        Self { tool_name: skill.name.clone(), verbatim: Some(Box::new(definition)), ..Self::new(skill, None) }
    }

    pub fn name(&self) -> &str {
        &self.skill.name
    }

    pub fn version(&self) -> &semver::Version {
        &self.skill.version
    }

    pub fn definition(&self, format: Format, form: Form) -> &Definition {
        let slot = || &self.definitions.get_or_init(Box::default)[format as usize][form as usize];
        match (form, &self.verbatim) {
            (Form::Deferred, _) => slot().get_or_init(|| deferred(self.definition(format, Form::Full))),
            (_, Some(verbatim)) => verbatim,
            (Form::Full, None) => slot().get_or_init(|| Definition::full(&self.skill, format)),
            (Form::Compact, None) => slot().get_or_init(|| Definition::compact(&self.skill, format)),
        }
    }

    pub fn validator(&self) -> Result<&Validator> {
        let compile = || match Validator::new(&self.skill) {
            // A server checks its own arguments, so a schema that we cannot follow is no reason to refuse its calls.
            Err(_) if matches!(self.skill.entry, Some(crate::skill::Entry::Upstream { .. })) => {
                Validator::new(&Skill::default())
            }
            compiled => compiled,
        };
        self.validator.get_or_init(|| Box::new(compile())).as_ref().as_ref().map_err(Clone::clone)
    }
}

fn deferred(definition: &Definition) -> Definition {
    let mut tool = serde_json::json!(definition.json());
    tool["defer_loading"] = true.into();
    Definition::verbatim(&tool)
}

/// What the index reads of a skill.
pub fn document(skill: &Skill) -> Document {
    Document {
        name: skill.name.clone(),
        title: skill.title.clone().unwrap_or_default(),
        description: skill.description.clone(),
        parameters: skill.parameters.unpack(),
        body: skill.body.clone(),
        tags: skill.tags.clone(),
        examples: skill.examples.clone(),
        not_for: skill.not_for.clone(),
    }
}
