//! A skill router for AI agents: the few tools that fit a conversation, inside a token budget.
//!
//! To route in your own process, load a [`Catalog`](catalog::Catalog) and call [`route`](route::route):
//!
//! ```no_run
//! use skillroute::access::Caller;
//! use skillroute::catalog::Catalog;
//! use skillroute::route::{RouteRequest, route};
//! use skillroute::settings::Settings;
//!
//! let catalog = Catalog::load(Settings { skills: vec!["skills".into()], ..Settings::default() }.into())?;
//! let answer = route(&catalog.snapshot(), &Caller::operator(), &RouteRequest::query("where is my March invoice?"))?;
//! println!("{}", answer.tools);
//! # Ok::<(), skillroute::error::Error>(())
//! ```
//!
//! For the registry and for calling skills, start a [`Service`](service::Service).

// Each group may use only those above it.

pub mod document;
pub mod error;
pub mod settings;
pub mod telemetry;

pub mod case;
pub mod import;
pub mod providers;
pub mod skill;

pub mod access;
pub mod hooks;
pub mod store;

pub mod catalog;
pub mod upstream;

pub mod invoke;
pub mod route;

pub mod eval;
pub mod learn;
pub mod usage;

pub mod registry;

pub mod service;

pub mod cli;
pub mod console;
pub mod http;
pub mod mcp;
