//! One job in, one outcome out: skillroute's sandbox and runners.

mod bundle;
mod client;
mod config;
mod protocol;

pub use bundle::{Bundle, BundleError};
pub use client::Client;
pub use config::Config;
pub use protocol::{Failure, FailureKind, Grants, Job, Outcome, Runner};
