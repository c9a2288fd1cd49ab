//! A real executor, driven through its client.

mod bundle;
mod fixture;
mod http;
mod server;

#[cfg(target_os = "linux")]
mod local {
    mod caps;
    mod command;
    mod container;
    mod endurance;
    mod environment;
    mod python;
    mod sandbox;
}
