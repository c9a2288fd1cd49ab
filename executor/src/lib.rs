//! One job in, one outcome out: skillroute's sandbox and runners.
//!
//! [`serve`] runs an executor, and a [`Client`] sends it [`Job`]s. A job names its code by the digest of a
//! [`Bundle`]. The executor keeps no catalog and no database.

mod bundle;
mod client;
mod config;
mod container;
mod executor;
mod http;
pub mod net;
mod output;
mod protocol;
mod secrets;
mod server;
mod visibility;

#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "local/unsupported.rs"
)]
mod local;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod sandbox;

pub use bundle::{Bundle, BundleError};
pub use client::Client;
pub use config::Config;
pub use local::probe;
pub use protocol::{Failure, FailureKind, Grants, Job, Outcome, Runner};
pub use server::{ServeOptions, serve};
