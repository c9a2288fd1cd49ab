//! What can go wrong in this crate.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message names the cause and, where there is one, the mend.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot load the model {model}: {cause}. Pass --model with a hub name or a folder that holds a \
         sentence-transformers checkpoint, set HF_ENDPOINT to a mirror, or pass --model none to route by keywords only"
    )]
    Model { model: String, cause: String },
    #[error("the encoder {model} failed: {cause}")]
    Encoder { model: String, cause: String },
    #[error("these embeddings cannot be imported: {0}")]
    Import(&'static str),
    #[error("the keyword index failed: {0}")]
    Keywords(#[from] tantivy::TantivyError),
    #[error("a matrix product failed: {0}")]
    Product(#[from] rten_gemm::GemmError),
    #[error("the index has used all of its ids; restart to number the skills afresh")]
    OutOfIds,
    #[error("nothing to fit: no case expects a skill that the search proposes; add labelled requests")]
    NothingToFit,
}

impl Error {
    /// Whether the model could not be had, or its endpoint failed.
    pub fn is_model(&self) -> bool {
        matches!(self, Self::Model { .. } | Self::Encoder { .. })
    }

    pub(crate) fn encoder(model: &str, cause: impl Display) -> Self {
        Self::Encoder { model: model.to_owned(), cause: cause.to_string() }
    }
}
