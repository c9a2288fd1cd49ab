//! `skillroute doctor`: tries the model, the database and the sandbox for real, and says what is wrong.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;
use skillroute_index::{Engine, Request};

use super::options::{Global, Storage};
use super::output::table;
use crate::access::Caller;
use crate::catalog::blocking;
use crate::error::{Code, Context, Result};
use crate::invoke::InvokeRequest;
use crate::service::folder::DataFolder;
use crate::service::{Service, Start};
use crate::settings::Settings;
use crate::store::Store;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    storage: Storage,
}

#[derive(Serialize)]
struct Examination {
    ok: bool,
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
}

pub(super) async fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let settings = Arc::new(args.storage.apply(global.settings()?));
    let shared = settings.clone();
    let outcomes = [
        ("model", blocking(move || model(&shared)).await),
        ("database", database(&settings).await),
        ("sandbox", sandbox(&settings).await),
    ];
    let checks = outcomes.map(|(name, outcome)| Check {
        name,
        ok: outcome.is_ok(),
        detail: outcome.unwrap_or_else(|error| error.message),
    });
    let examination = Examination { ok: checks.iter().all(|check| check.ok), checks: checks.into() };
    global.output().show(&examination, |examination| {
        let row = |it: &Check| [it.name.into(), if it.ok { "ok" } else { "FAILED" }.into(), it.detail.clone()];
        table(["CHECK", "RESULT", "DETAIL"], examination.checks.iter().map(row))
    });
    Ok(super::verdict(examination.ok))
}

fn model(settings: &Settings) -> Result<String> {
    let started = Instant::now();
    let engine = Engine::load(&settings.engine_options())?;
    if engine.model_id() == Engine::keywords_only().model_id() {
        return Ok("none: routing by keywords alone".into());
    }
    let loaded = started.elapsed();
    engine.encode(&Request { query: "where is my March invoice?".into(), ..Request::default() })?;
    Ok(format!("{}: loaded in {loaded:.1?}, encoded a request in {:.1?}", settings.model, started.elapsed() - loaded))
}

async fn database(settings: &Settings) -> Result<String> {
    DataFolder::create(&settings.data)?;
    let store = Store::open(&settings.data, settings.database.as_deref()).await?;
    // A write that is begun and dropped.
    let writable = store.write().await.map(drop);
    store.close().await;
    let place = if store.is_shared() { "PostgreSQL".into() } else { format!("SQLite in {}", settings.data.display()) };
    writable.map(|()| format!("{place}: format {}, writable", Store::FORMAT))
}

async fn sandbox(settings: &Settings) -> Result<String> {
    let config = settings.executor.clone();
    let confinement = match &settings.remote_executor {
        Some(_) => "the remote executor".into(),
        None => {
            blocking(move || skillroute_executor::probe(&config).map_err(|why| Code::Unavailable.error(why))).await?
        }
    };
    trial_call(settings).await.map(|()| format!("{confinement}: ran a Python skill"))
}

/// Calls a skill as a server with this executor would, in a scratch folder, so that the real figures do not count it.
async fn trial_call(settings: &Settings) -> Result<()> {
    let manifest = "{name: doctor, description: Answers at once., entry: {type: local, module: main, function: run}}";
    let prepare = || {
        let scratch = tempfile::tempdir()?;
        std::fs::create_dir(scratch.path().join("skill"))?;
        std::fs::write(scratch.path().join("skill/skill.yaml"), manifest)?;
        std::fs::write(scratch.path().join("skill/main.py"), "def run(request):\n    return True\n").map(|()| scratch)
    };
    let scratch = prepare().context(Code::StorageUnavailable, "cannot write to the temporary folder")?;
    let settings = Settings {
        data: scratch.path().join("data"),
        skills: vec![scratch.path().join("skill")],
        executor: settings.executor.clone(),
        remote_executor: settings.remote_executor.clone(),
        retries: 0,
        ..Settings::default()
    };
    let (engine, operator_token) = (Some(Engine::keywords_only()), Some(crate::access::token::generate()));
    let service = Service::start(settings, Start { engine, operator_token, ..Start::of_binary() }).await?;
    let invocation = service.invoker.invoke(&Caller::operator(), &InvokeRequest::new("doctor", json!({}))).await;
    service.stop().await;
    invocation.error.map_or(Ok(()), Err)
}
