//! The catalog: an immutable snapshot that routes read, and the sources that make the next one.

mod definitions;
mod edit;
mod entry;
mod examples;
mod files;
mod listing;
pub mod overlap;
mod replica;
mod snapshot;
mod toolset;
mod view;

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use skillroute_index::{Engine, Weights, Writer};

pub use self::edit::Edit;
pub use self::entry::{Entry, Form, document};
pub use self::examples::in_context;
pub use self::files::Files;
pub use self::listing::{Listing, Source};
pub use self::replica::{Replica, Turn};
pub use self::snapshot::Snapshot;
pub use self::toolset::Toolset;
pub use self::view::View;
use crate::case::Case;
use crate::error::{Code, Context, Error, Result};
use crate::settings::Settings;

/// Hands out the current snapshot without waiting, and lets one edit at a time replace it.
pub struct Catalog {
    current: ArcSwap<Snapshot>,
    writer: Mutex<Writer>,
}

impl Catalog {
    /// The skills and examples of `settings`, under `settings.model`. It opens no database and watches nothing.
    pub fn load(settings: Arc<Settings>) -> Result<Self> {
        Self::with_files(settings, None).map(|(catalog, _)| catalog)
    }

    /// [`Self::load`], under `engine` if one is given, and with the files to [`Files::watch`].
    pub fn with_files(settings: Arc<Settings>, engine: Option<Engine>) -> Result<(Self, Files)> {
        // Files first: a misspelt path should not cost a download.
        let mut files = Files::scan(&settings.skills)?;
        let examples = settings.examples.iter().map(|file| Case::read(file)).collect::<Result<Vec<_>>>()?;
        let engine = engine.map_or_else(|| Engine::load(&settings.engine_options()), Ok)?;
        let catalog = Self::new(settings, engine)?;
        files.publish(&catalog)?;
        catalog.teach(&examples.concat())?;
        Ok((catalog, files))
    }

    /// An empty catalog.
    pub fn new(settings: Arc<Settings>, engine: Engine) -> Result<Self> {
        let weights = tuned_weights(&settings)?;
        Self::with_weights(settings, engine, weights)
    }

    fn with_weights(settings: Arc<Settings>, engine: Engine, weights: Option<Arc<Weights>>) -> Result<Self> {
        let mut writer = Writer::new(engine)?;
        let (index, _) = writer.apply(Default::default())?;
        Ok(Self {
            current: ArcSwap::from_pointee(Snapshot::empty(settings, index, weights)),
            writer: Mutex::new(writer),
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.current.load_full()
    }

    /// Makes changes that every later snapshot has, all or none. It blocks while new text is embedded.
    pub fn edit(&self, change: impl FnOnce(&mut Edit)) -> Result<()> {
        let mut writer = self.writer.lock();
        let mut edit = Edit::new(Snapshot::clone(&self.snapshot()));
        change(&mut edit);
        self.current.store(Arc::new(edit.commit(&mut writer)?));
        Ok(())
    }

    /// Indexes everything again under another model. The old one serves until that is done.
    pub fn switch_engine(&self, engine: Engine) -> Result<()> {
        let mut writer = self.writer.lock();
        let mut fresh = Writer::new(engine)?;
        let mut edit = Edit::afresh(&self.snapshot());
        edit.next.toolsets = Default::default();
        (edit.next.index, _) = fresh.apply(Default::default())?;
        self.current.store(Arc::new(edit.commit(&mut fresh)?));
        *writer = fresh;
        Ok(())
    }
}

fn tuned_weights(settings: &Settings) -> Result<Option<Arc<Weights>>> {
    let Some(file) = &settings.weights else { return Ok(None) };
    crate::document::parse(&crate::document::read_text(file)?).map(Some).context(Code::InvalidSettings, file.display())
}

/// Runs work that keeps a core busy, such as embedding, off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await.context(Code::Internal, "a task failed")?
}

impl From<skillroute_index::Error> for Error {
    fn from(error: skillroute_index::Error) -> Self {
        if error.is_model() { Code::ModelUnavailable } else { Code::Internal }.error(error.to_string())
    }
}
