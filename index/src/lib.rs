//! Text in, ranked ids out.
//!
//! An [`Engine`] holds a model. A [`Writer`] turns [`Edit`]s into immutable [`Index`] snapshots. A [`Request`] is
//! encoded once and ranked against any of them. The crate knows nothing of manifests, HTTP or SQL.
//!
//! ```
//! use skillroute_index::{Document, Edit, Engine, RankOptions, Request, Writer};
//!
//! let skill = |name: &str, description: &str| Document { name: name.into(), description: description.into(), ..Default::default() };
//! let insert = vec![skill("weather", "Forecasts rain and temperature."), skill("invoices", "Finds an issued invoice.")];
//! let engine = Engine::keywords_only();
//! let (index, ids) = Writer::new(engine.clone())?.apply(Edit { insert, ..Default::default() })?;
//!
//! let request = engine.encode(&Request { query: "find my March invoice".into(), ..Default::default() })?;
//! assert_eq!(index.rank(&request, &RankOptions::default())?.hits[0].id, ids[1]);
//! # Ok::<(), skillroute_index::Error>(())
//! ```

mod document;
mod embedding;
mod encoder;
mod engine;
mod entry;
mod error;
pub mod fit;
mod index;
mod lessons;
mod linear;
mod matrix;
mod overlap;
mod rank;
mod request;
mod store;
mod text;
mod vector;

pub use document::{Document, Edit, Example, Id};
pub use engine::{DEFAULT_MODEL, Engine, EngineOptions};
pub use error::{Error, Result};
pub use index::{Index, Writer};
pub use rank::{Hit, RankOptions, Ranking, Weights};
pub use request::{Encoded, Request, Role, Turn};
pub use text::exclusions;
