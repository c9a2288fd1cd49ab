//! A skill router for AI agents.

pub mod error;
pub mod skill;
