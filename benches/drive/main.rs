//! The load driver: it starts the real binary on loopback and times it from outside.
//!
//! `cargo bench --bench drive -- COMMAND`

#[path = "../../tests/outside/rig/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod rig;

mod calls;
mod load;
mod probe;
mod scale;
mod soak;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// `cargo bench` passes it
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(Subcommand)]
enum Command {
    /// A route's latency by stage, inline tools, examples, throughput by workers, and overload
    Load {
        /// A folder with tools.jsonl and cases.jsonl
        set: PathBuf,
    },
    /// Route, register, list, check and restart, in a registry of synthetic skills
    Scale {
        /// A folder of sets to grow the skills from
        sets: PathBuf,
        #[arg(default_values_t = [1_000, 10_000, 100_000])]
        sizes: Vec<usize>,
    },
    /// What calling a skill costs over the skill's own work
    Calls,
    /// Routes, writes and calls together, with memory and descriptors over time
    Soak {
        #[arg(default_value_t = 600)]
        seconds: u64,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match Cli::parse().command {
        Command::Load { set } => load::run(&set.canonicalize().unwrap()).await,
        Command::Scale { sets, sizes } => scale::run(&sets, &sizes).await,
        Command::Calls => calls::run().await,
        Command::Soak { seconds } => soak::run(seconds).await,
    }
}
