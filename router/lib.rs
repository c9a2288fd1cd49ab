//! A skill router for AI agents.

pub mod document;
pub mod error;
pub mod import;
pub mod providers;
pub mod skill;
