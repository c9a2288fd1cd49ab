//! Loading the model behind a door that is already open. Until it is there, the catalog ranks by keywords.

use std::sync::Arc;
use std::time::Duration;

use skillroute_index::Engine;
use tokio::sync::watch;

use crate::catalog::{Catalog, blocking};
use crate::error::Error;

/// How long a search waits for a model that is on disk. It loads in a second, and the rest is for embedding new tools.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(super) struct Model(watch::Receiver<Stage>);

#[derive(Clone, PartialEq)]
enum Stage {
    Downloading,
    Loading,
    Ready,
    Failed(Error),
}

impl Model {
    /// For a catalog that has its model already.
    pub fn ready() -> Self {
        Self(watch::channel(Stage::Ready).1)
    }

    pub fn load(catalog: Arc<Catalog>) -> Self {
        let options = catalog.snapshot().settings.engine_options();
        let (stage, seen) = watch::channel(if options.needs_download() { Stage::Downloading } else { Stage::Loading });
        tokio::spawn(async move {
            let indexing = stage.clone();
            let loaded = blocking(move || {
                let engine = Engine::load(&options)?;
                indexing.send_replace(Stage::Loading);
                catalog.switch_engine(engine)
            });
            let loaded = loaded.await.inspect_err(|error| tracing::warn!("searching by keywords alone: {error}"));
            stage.send_replace(loaded.map_or_else(Stage::Failed, |()| Stage::Ready));
        });
        Self(seen)
    }

    /// Waits for a model that is about to be ready. If a search must go without it, this says so and why.
    pub async fn wait(&self) -> Option<String> {
        let mut stage = self.0.clone();
        let _ = tokio::time::timeout(PATIENCE, stage.wait_for(|stage| *stage != Stage::Loading)).await;
        let why = match &*self.0.borrow() {
            Stage::Ready => return None,
            Stage::Downloading => "the model is still downloading".into(),
            Stage::Loading => "the model is still reading the catalog".into(),
            Stage::Failed(error) => format!("the model failed ({error})"),
        };
        Some(format!("This search used keywords only, since {why}. Use the words that a tool's description would."))
    }
}
