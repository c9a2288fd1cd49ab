//! The command line. Each command parses, calls the library or a server, and prints: tables for people, `--json` for scripts.

mod admin;
mod apply;
mod cases;
mod check;
mod client;
mod doctor;
mod eval;
mod eval_text;
mod executor;
mod invoke;
mod learn;
mod mcp;
mod new;
mod options;
mod output;
mod report;
mod route;
mod serve;
mod skills;
mod tune;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::options::Global;
use self::output::Output;
use crate::error::{Code, Context, Result};
use crate::telemetry::Telemetry;

/// A skill router for AI agents: the few tools that fit a conversation, inside a token budget.
#[derive(Parser)]
#[command(name = "skillroute", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Pick the skills that fit one request
    Route(route::Args),
    /// Lint skills and list their overlaps
    Check(check::Args),
    /// Score routing on labelled cases, and show what to fix
    Eval(eval::Args),
    /// Fit weights and cut-offs to your own cases
    Tune(tune::Args),
    /// Serve routing, the registry and skill calls over HTTP
    Serve(serve::Args),
    /// Serve skills and other MCP servers' tools to an MCP client, over stdio
    Mcp(mcp::Args),
    /// Call a skill
    Invoke(invoke::Args),
    /// Make the folder of a new skill that already runs
    New(new::Args),
    /// Register, approve, release and roll back skills
    Skills(skills::Args),
    /// Teach the ranker, and list or delete what it has learned
    Feedback(learn::FeedbackArgs),
    /// Label a project's recorded routes, and export them as cases
    Recordings(learn::RecordingArgs),
    /// Store and run a project's regression set
    Cases(cases::Args),
    /// Issue and revoke tokens
    Tokens(admin::Tokens),
    /// Show routing rules, or store them for every replica
    Rules(admin::RulesArgs),
    /// Show how each skill is doing, and what to fix
    Report(report::Args),
    /// Show who changed what
    Audit(admin::Audit),
    /// Try the model, the database and the sandbox, and say what is wrong
    Doctor(doctor::Args),
    /// Run skills for a server on another machine
    Executor(executor::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the OpenAPI description of the HTTP interface
    Openapi,
}

/// Exits with 0 on success, 1 when a check or a call fails, and 2 when the command line is wrong.
pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::parse();
    Telemetry::start().and_then(|_telemetry| run(command, &global)).unwrap_or_else(|error| {
        global.output().error(&error);
        ExitCode::FAILURE
    })
}

fn run(command: Command, global: &Global) -> Result<ExitCode> {
    match command {
        Command::Route(args) => route::run(args, global)?,
        Command::Check(args) => return check::run(args, global),
        Command::Eval(args) => return eval::run(args, global),
        Command::Tune(args) => tune::run(args, global)?,
        Command::Feedback(args) => block_on(learn::feedback(args, global))?,
        Command::Recordings(args) => block_on(learn::recordings(args, global))?,
        Command::Cases(args) => return block_on(cases::run(args, global)),
        Command::Serve(args) => block_on(serve::run(args, global))?,
        Command::Mcp(args) => block_on(mcp::run(args, global))?,
        Command::Invoke(args) => return block_on(invoke::run(args, global)),
        Command::New(args) => new::run(args, global)?,
        Command::Doctor(args) => return block_on(doctor::run(args, global)),
        Command::Executor(args) => block_on(executor::run(args, global))?,
        Command::Skills(args) => return block_on(skills::run(args, global)),
        Command::Tokens(args) => block_on(admin::tokens(args, global))?,
        Command::Rules(args) => block_on(admin::rules(args, global))?,
        Command::Report(args) => block_on(report::run(args, global))?,
        Command::Audit(args) => block_on(admin::audit(args, global))?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "skillroute", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end());
        }
        Command::Openapi => Output::Json.show(&crate::http::openapi(), |_| String::new()),
    }
    Ok(ExitCode::SUCCESS)
}

/// As much as a main thread has. Unoptimised, reading the deepest YAML that we accept takes more than the default.
const STACK_BYTES: usize = 8 << 20;

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let runtime = runtime.context(Code::Internal, "cannot start threads")?;
    let outcome = runtime.block_on(work);
    // Otherwise a model that is still downloading would keep the process alive.
    runtime.shutdown_background();
    outcome
}

fn verdict(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
