//! Models that turn text into vectors: the built-in BERT, fastembed's ONNX models, and an HTTP endpoint.

mod attention;
mod bert;
mod builtin;
mod checkpoint;
mod endpoint;
mod hub;
#[cfg(test)]
mod mock;
mod onnx;
#[cfg(test)]
mod tests;
mod tokenizer;
mod unigram;

use std::ops::Range;

use crate::{EngineOptions, Error, Result};

/// Why a model could not be loaded. [`load`] adds its name and the mend.
type Loaded<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Some models were trained with one prefix for requests and another for what is searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Query,
    Document,
}

/// What a model makes of one text.
#[derive(Debug, Default)]
pub struct Encoding {
    /// Of any length but zero.
    pub vector: Vec<f32>,
    /// Empty where the encoder has no token vectors.
    pub tokens: Vec<Token>,
}

#[derive(Debug)]
pub struct Token {
    /// The bytes of the text that it stands for.
    pub span: Range<usize>,
    pub vector: Vec<f32>,
}

pub trait Encoder: Send + Sync {
    /// Changes whenever the vectors would.
    fn id(&self) -> &str;

    /// The length of its token vectors, if it has them.
    fn token_width(&self) -> Option<usize> {
        None
    }

    /// Whether a text's vector is the mean of its tokens', so that a part of the text needs no pass of its own.
    fn pools_by_mean(&self) -> bool {
        false
    }

    /// How many texts are worth passing in one call.
    fn batch_size(&self) -> usize;

    /// One encoding for each text, using one core. The work grows with the texts, so callers bound them.
    fn encode(&self, texts: &[&str], side: Side) -> Result<Vec<Encoding>>;
}

/// The encoder that `options.model` names.
pub fn load(options: &EngineOptions, model: &str) -> Result<Box<dyn Encoder>> {
    fn boxed(encoder: impl Encoder + 'static) -> Box<dyn Encoder> {
        Box::new(encoder)
    }
    let loaded = match model.split_once(':') {
        Some(("fastembed", name)) => onnx::Onnx::load(name, options.onnx_runtime.as_deref()).map(boxed),
        Some(("openai", name)) => endpoint::Endpoint::new(name, options).map(boxed),
        _ => builtin::Builtin::load(model).map(boxed),
    };
    loaded.map_err(|cause| Error::Model { model: model.to_owned(), cause: cause.to_string() })
}

/// Whether `model` is a hub name for the built-in encoder whose weights are not in the cache.
pub fn needs_download(model: &str) -> bool {
    hub::Files::locate(model).is_ok_and(|files| files.would_fetch("model.safetensors"))
}

/// The texts that a model expects before a query and before a document.
#[derive(Debug, Default)]
struct Prefixes {
    query: String,
    document: String,
}

impl Prefixes {
    /// From the model cards of families whose checkpoints do not state their prefixes.
    fn of_family(model: &str) -> Self {
        let name = model.trim_end_matches('/').rsplit('/').next().unwrap_or(model).to_lowercase();
        let has = |part: &str| name.split(['-', '_']).any(|word| word == part);
        let (query, document) = if has("e5") {
            ("query: ", "passage: ")
        } else if has("nomic") {
            ("search_query: ", "search_document: ")
        } else if (has("bge") && has("en")) || has("mxbai") || has("arctic") {
            ("Represent this sentence for searching relevant passages: ", "")
        } else if has("bge") && has("zh") {
            ("为这个句子生成表示以用于检索相关文章：", "")
        } else {
            ("", "")
        };
        Self { query: query.into(), document: document.into() }
    }

    fn of(&self, side: Side) -> &str {
        match side {
            Side::Query => &self.query,
            Side::Document => &self.document,
        }
    }
}

/// An HTTP client that trusts the system's certificate authorities, and leaves statuses to its caller.
fn http_client() -> ureq::config::ConfigBuilder<ureq::typestate::AgentScope> {
    let tls = ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier).build();
    ureq::Agent::config_builder()
        .tls_config(tls)
        .http_status_as_error(false)
        .user_agent(concat!("skillroute/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(std::time::Duration::from_secs(15)))
}
