//! From what a model sent to the arguments that a skill receives.

use std::collections::BTreeSet;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::{Map, Value};

use super::repair::{self, ANY_BRANCH, Repair};
use super::{Skill, compile, schema};
use crate::document;
use crate::error::{Code, Context, Error, Result};

/// Keys under which models and frameworks nest the real arguments.
const WRAPPERS: [&str; 3] = ["params", "parameters", "arguments"];
/// Enough for a model to mend a call in one try, without flooding its context.
const MAX_FAULTS: usize = 8;

/// One skill's compiled schema.
pub struct Validator {
    schema: Value,
    compiled: jsonschema::Validator,
    declared: BTreeSet<String>,
    /// The schema says itself what becomes of other arguments, or describes a free-form object.
    rules_on_others: bool,
    /// Without references, the work of validating is bounded by the sizes of schema and value.
    has_references: bool,
}

impl Validator {
    /// Fails with `invalid_skill` if the parameters are not a usable JSON Schema.
    pub fn new(skill: &Skill) -> Result<Self> {
        let schema = skill.parameters.unpack();
        let compiled = compile::compile(&schema)?;
        let mut branches = schema::reach(&schema, &[&schema], &ANY_BRANCH);
        let conditional: Vec<_> = branches.iter().flat_map(|part| [&part["then"], &part["else"]]).collect();
        branches.extend(conditional);
        let properties: Vec<_> = branches.iter().filter_map(|branch| branch["properties"].as_object()).collect();
        let required = branches.iter().flat_map(|branch| schema::required(branch)).map(str::to_owned);
        let declared = properties.iter().flat_map(|named| named.keys().cloned()).chain(required).collect();
        let rules = ["additionalProperties", "patternProperties", "unevaluatedProperties"];
        let rules_on_others =
            properties.is_empty() || branches.iter().any(|part| rules.iter().any(|rule| part.get(rule).is_some()));
        let has_references = !schema::references(&schema).is_empty();
        Ok(Self { schema, compiled, declared, rules_on_others, has_references })
    }

    /// Unwraps, repairs, fills in defaults and validates.
    ///
    /// Undeclared arguments are dropped, unless one looks like a slip for a declared one, which is an error. An error
    /// has the first faulty `field`, and its message says what each expects without repeating any value.
    pub fn prepare(&self, arguments: Value) -> Result<Map<String, Value>> {
        let mut fields = object(arguments)?;
        if let Some(wrapper) = WRAPPERS.iter().find(|key| fields.contains_key(**key) && !self.declared.contains(**key))
            && (fields.len() == 1 || !self.rules_on_others && !fields.keys().any(|key| self.declared.contains(key)))
        {
            fields = object(fields[*wrapper].clone()).unwrap_or(fields);
        }
        for name in &self.declared {
            let sent = crate::providers::argument_name(name);
            if let Some(value) = Some(&sent).filter(|sent| *sent != name).and_then(|sent| fields.shift_remove(sent)) {
                fields.insert(name.clone(), value);
            }
        }
        if !self.rules_on_others {
            self.drop_undeclared(&mut fields)?;
        }
        let mut arguments = Value::Object(fields);
        let defaults = Repair::apply(&self.schema, &mut arguments).defaults;
        if self.has_references && !compile::is_affordable(&self.schema, &arguments) {
            return Err(Code::InvalidArguments.error("the arguments are nested too deeply for this skill's schema"));
        }
        if !self.compiled.is_valid(&arguments) {
            self.drop_bad_defaults(&mut arguments, &defaults);
            let faults: Vec<_> =
                self.compiled.iter_errors(&arguments).take(MAX_FAULTS).map(|e| self.explain(&e)).collect();
            if let Some((field, _)) = faults.first() {
                let messages: Vec<_> = faults.iter().map(|(_, message)| message.as_str()).collect();
                return Err(fault(field, messages.join("; ")));
            }
        }
        object(arguments)
    }

    fn drop_undeclared(&self, fields: &mut Map<String, Value>) -> Result<()> {
        for key in fields.keys().filter(|key| !self.declared.contains(*key)) {
            let absent = self.declared.iter().filter(|name| !fields.contains_key(*name));
            if let Some(right) = document::nearest(key, absent.map(String::as_str)) {
                return Err(fault(right, format!("there is no argument `{key}`; did you mean `{right}`?")));
            }
        }
        fields.retain(|key, _| self.declared.contains(key));
        Ok(())
    }

    /// Published schemas have defaults that they refuse themselves, such as `null` for a string.
    fn drop_bad_defaults(&self, arguments: &mut Value, defaults: &[(String, String)]) {
        let faulty: BTreeSet<_> =
            self.compiled.iter_errors(arguments).map(|error| format!("{}/", error.instance_path())).collect();
        for (parent, key) in defaults {
            let place = repair::child(parent, key) + "/";
            if faulty.range(place.clone()..).next().is_some_and(|path| path.starts_with(&place))
                && let Some(Value::Object(fields)) = arguments.pointer_mut(parent)
            {
                fields.shift_remove(key);
            }
        }
    }

    /// The field at fault and what it expects.
    fn explain(&self, error: &ValidationError) -> (String, String) {
        let path = error.instance_path().as_str();
        let dotted = |path: &str| path.trim_start_matches('/').replace('/', ".").replace("~1", "/").replace("~0", "~");
        let inner = |key: &str| dotted(&repair::child(path, key));
        let field = dotted(path);
        let subject = if field.is_empty() { "the arguments object".into() } else { format!("`{field}`") };
        let message = match error.kind() {
            Kind::Required { property } => {
                let key = property.as_str().unwrap_or_default();
                return (inner(key), format!("`{}` is required{}", inner(key), self.expectation(error, key)));
            }
            Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
                let key = unexpected.first().map_or("", String::as_str);
                let known: Vec<_> = self.declared.iter().map(String::as_str).filter(|_| field.is_empty()).collect();
                let known = if known.is_empty() { String::new() } else { format!(" (there are {})", known.join(", ")) };
                return (inner(key), format!("there is no argument `{}`{known}", inner(key)));
            }
            Kind::Enum { options } => format!("{subject} must be one of {options}"),
            Kind::Constant { expected_value } => format!("{subject} must be {expected_value}"),
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                let firsts = context.iter().filter_map(|errors| errors.first());
                // A branch that failed inside the value is the one that was meant.
                let deeper: Vec<_> = firsts.clone().filter(|inner| inner.instance_path().as_str() != path).collect();
                if let [only] = deeper[..] {
                    return self.explain(only);
                }
                let forms: Vec<_> = firsts.take(MAX_FAULTS).map(|inner| self.explain(inner).1).collect();
                format!("{subject} fits none of its forms ({})", forms.join(", or "))
            }
            _ => error.masked_with(subject).to_string(),
        };
        (field, message)
    }

    /// The type of a missing property, in brackets, where the schema states it beside `required`.
    fn expectation(&self, error: &ValidationError, key: &str) -> String {
        let object = error.schema_path().as_str().strip_suffix("/required").and_then(|path| self.schema.pointer(path));
        let property: Vec<_> = object.and_then(|object| object["properties"].get(key)).into_iter().collect();
        let kinds = repair::kinds(&schema::reach(&self.schema, &property, &ANY_BRANCH));
        if kinds.is_empty() { String::new() } else { format!(" ({})", kinds.join(" or ")) }
    }
}

/// An object, the JSON text of one, or nothing at all.
fn object(arguments: Value) -> Result<Map<String, Value>> {
    match arguments {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        Value::String(text) if text.trim().is_empty() => Ok(Map::new()),
        Value::String(text) => {
            object(serde_json::from_str(&text).context(Code::InvalidArguments, "the arguments are not valid JSON")?)
        }
        _ => Err(Code::InvalidArguments.error("the arguments must be a JSON object of names and values")),
    }
}

pub(super) fn fault(field: &str, message: impl Into<String>) -> Error {
    Code::InvalidArguments.error(message).with("field", field)
}
