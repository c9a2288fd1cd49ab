//! The real binary, driven from outside as its users drive it.
//!
//! With `SKILLROUTE_TEST_DATABASE` set to a PostgreSQL URL, every server gets a database of its own there in place of SQLite.

mod rig;

mod access;
mod agents;
mod cli;
mod console;
mod docs;
mod doctor;
mod durability;
mod eval;
mod faults;
mod feedback;
mod findings;
mod guard;
mod hooks;
mod invoke;
mod mcp;
mod plans;
mod recordings;
mod registry;
mod releases;
mod replay;
mod replicas;
mod route;
mod rules;
mod telemetry;
mod usage;
mod watch;
