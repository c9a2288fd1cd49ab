//! The one `Skill` type, which every manifest form and every importer produces.
//!
//! Its JSON form is what the registry stores, so a change to it is a change of the storage format.

pub mod arguments;
pub(crate) mod call;
pub(crate) mod compile;
mod entry;
pub mod grants;
pub mod lint;
pub mod manifest;
pub(crate) mod markdown;
pub mod operation;
mod packed;
mod repair;
pub(crate) mod schema;
pub(crate) mod validate;
mod written;

use std::collections::{BTreeMap, BTreeSet};

use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

pub use self::packed::Packed;
pub(crate) use self::written::one_or_more;
use crate::error::{Code, Error};

/// Something an agent can be offered, and perhaps run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Skill {
    pub name: String,
    #[schema(value_type = String)]
    pub version: Version,
    pub title: Option<String>,
    pub description: String,
    /// The instructions of a SKILL.md file. They are searched, and never sent in a route.
    pub body: String,
    /// Requests that this skill is for.
    pub examples: Vec<String>,
    /// Requests that this skill is not for.
    pub not_for: Vec<String>,
    /// How this skill differs from each near neighbour, by the neighbour's name. The model sees it.
    pub distinct_from: BTreeMap<String, String>,
    /// How to run it. Without one, the caller runs it.
    #[schema(value_type = Option<Object>)]
    pub entry: Option<Entry>,
    /// The JSON Schema of its arguments, always for an object.
    #[schema(value_type = Object)]
    pub parameters: Packed<Value>,
    /// What an MCP tool carries besides, such as `annotations`, `outputSchema` and `_meta`.
    #[schema(value_type = Object)]
    pub mcp: Packed<Map<String, Value>>,
    /// What it asks for. It gets only what an admin grants.
    pub permissions: Permissions,
    /// Skills that are offered along with it, and the versions of them that it accepts.
    #[schema(value_type = BTreeMap<String, String>)]
    pub dependencies: BTreeMap<String, VersionReq>,
    pub tags: Vec<String>,
    pub maintainer: Option<String>,
    /// Higher comes first under the `priority` strategy.
    pub priority: i32,
    /// Lower comes first under the `cost` strategy.
    pub cost: f64,
    /// Seconds that a call may take, where the manifest says.
    pub timeout: Option<f64>,
    /// Calling it twice does no more than calling it once, so a failed call may be retried.
    pub idempotent: bool,
    /// It changes nothing.
    pub read_only: bool,
    /// The skill to call when this one is unavailable.
    pub fallback: Option<String>,
}

impl Default for Skill {
    fn default() -> Self {
        Self {
            name: String::new(),
            version: Version::new(1, 0, 0),
            title: None,
            description: String::new(),
            body: String::new(),
            examples: Vec::new(),
            not_for: Vec::new(),
            distinct_from: BTreeMap::new(),
            entry: None,
            parameters: json!({"type": "object"}).into(),
            mcp: Map::new().into(),
            permissions: Permissions::default(),
            dependencies: BTreeMap::new(),
            tags: Vec::new(),
            maintainer: None,
            priority: 0,
            cost: 1.0,
            timeout: None,
            idempotent: false,
            read_only: false,
            fallback: None,
        }
    }
}

/// How a skill is run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    /// The arguments are the JSON body, or the query for GET. Headers expand granted `${VARIABLES}`.
    Http { endpoint: String, method: String, headers: BTreeMap<String, String> },
    /// The whole request is posted.
    Webhook { url: String },
    /// An operation of an OpenAPI document.
    Operation(Box<operation::Operation>),
    /// A Python function in the skill's folder.
    Python { module: String, function: String },
    /// A program that reads the request on standard input and prints the result.
    Command { command: Vec<String> },
    /// An image that does the same.
    Container { image: String },
    /// A SKILL.md skill: calling it returns its instructions and the list of its files.
    Instructions,
    /// A tool of an MCP server that we call.
    Upstream { server: String, tool: String },
}

/// Access that a skill requests, or that it was granted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// Keys of the call's `context` that it may see. `SCOPE:plain` turns masking off for one.
    pub scopes: BTreeSet<String>,
    pub network: bool,
    /// Files and folders beyond its own: `PATH` to read, `PATH:rw` to write too.
    pub filesystem: BTreeSet<String>,
    pub env_vars: BTreeSet<String>,
}

/// Whether a dependency accepts a version. One with no range accepts a pre-release too, which `*` does not.
pub(crate) fn in_range(version: &Version, range: &VersionReq) -> bool {
    range.comparators.is_empty() || range.matches(version)
}

/// A fault in one field of a skill, found by the registry's format step.
pub(crate) fn invalid(field: &str, cause: impl std::fmt::Display) -> Error {
    Code::InvalidSkill.error(format!("`{field}`: {cause}")).with("step", "format").with("field", field)
}
