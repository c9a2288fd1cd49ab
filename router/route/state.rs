//! What carries over between turns. It travels with the caller, and grants nothing: each turn checks it again.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalog::Form;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct State {
    pub turn: u32,
    /// How many tool calls the conversation held, so that the next turn can tell which are new.
    pub calls: usize,
    /// In the order sent.
    pub skills: Vec<Carried>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Carried {
    pub name: String,
    pub version: String,
    /// The turn on which it was last picked or called.
    pub used: u32,
    pub form: Form,
}

impl State {
    /// Well above any provider's limit on tools in one request. `max_skills` is capped at it.
    pub const MAX_SKILLS: usize = 1024;

    pub fn carries(&self, name: &str) -> bool {
        self.skills.iter().any(|carried| carried.name == name)
    }
}
