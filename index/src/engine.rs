//! An encoder, its caches, and the weights that suit it.

use std::path::PathBuf;
use std::sync::Arc;

use crate::embedding::{Embedder, Embedding, Job};
use crate::encoder;
use crate::entry::Draft;
use crate::rank::weights::{FOR_KEYWORDS, FOR_TOKENS, FOR_VECTORS};
use crate::vector::Vector;
use crate::{Document, Encoded, Error, Request, Result, Weights};

pub const DEFAULT_MODEL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

const KEYWORDS_ONLY: &str = "none";

/// Tasks with nothing in common. Their mean cosine is what "unrelated" looks like to a model.
const UNRELATED: [&str; 8] = [
    "Get tomorrow's weather forecast for a city",
    "Refund a customer's card payment",
    "Merge a pull request into the main branch",
    "Find a recipe for a vegetarian dinner",
    "Translate a contract into Spanish",
    "Book a dentist appointment",
    "Compute the area of a triangle",
    "Play a jazz album on the speakers",
];

/// One remark for each kind of message that needs no skill. Nearness to them is one of the signals for abstention.
const SMALL_TALK: &str = "Hello there|Good morning to you|Goodbye, talk to you later|Thank you very much|How are you doing today?|\
    What is your name?|Who made you?|Are you a real person or a bot?|How old are you?|Where are you from?|\
    What do you like to do for fun?|Tell me about yourself|What can you do?|Tell me a joke|That's funny|\
    I'm feeling sad today|You are great|Sorry about that|Yes, that's right|No, I don't think so|I'm not sure|\
    What is the meaning of life?|你好呀|多谢你了|再见啦|你是谁呀|好的，知道了|哈哈，真有意思";

/// The mean cosine among [`UNRELATED`] under the default model, rounded up. Weights and thresholds are on its scale.
const DEFAULT_BASELINE: f32 = 0.07;

/// With the default model, nine in ten translations of one description reach the first, and rewordings the second.
const OVERLAP_THRESHOLDS: (f32, f32) = (0.70, 0.85);

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// A hub name or a folder, `fastembed:NAME`, `openai:MODEL`, or `none` for keywords only. Empty means the default.
    pub model: String,
    /// Where embeddings are kept. Any number of processes may share it.
    pub cache_dir: Option<PathBuf>,
    /// The base URL for an `openai:` model.
    pub endpoint: Option<String>,
    pub api_key: Option<String>,
    /// The ONNX Runtime library for a `fastembed:` model; otherwise `ORT_DYLIB_PATH`, and then the system's.
    pub onnx_runtime: Option<PathBuf>,
}

impl EngineOptions {
    /// Whether loading the model would begin by fetching its weights from the hub. It asks only the disk.
    pub fn needs_download(&self) -> bool {
        let model = Some(self.model.trim()).filter(|model| !model.is_empty()).unwrap_or(DEFAULT_MODEL);
        !model.eq_ignore_ascii_case(KEYWORDS_ONLY) && encoder::needs_download(model)
    }
}

/// Cheap to clone; clones share the model and the caches.
#[derive(Clone)]
pub struct Engine {
    embedder: Option<Arc<Embedder>>,
    weights: &'static Weights,
    /// The cosine that this model gives to texts that the default model puts at zero.
    floor: f32,
    small_talk: Arc<[Arc<Embedding>]>,
}

impl Engine {
    /// Loads the model, downloading it first if it is not cached. Progress goes to standard error.
    pub fn load(options: &EngineOptions) -> Result<Self> {
        let model = match options.model.trim() {
            "" => DEFAULT_MODEL,
            model if model.eq_ignore_ascii_case(KEYWORDS_ONLY) => return Ok(Self::keywords_only()),
            model => model,
        };
        let embedder = Embedder::new(encoder::load(options, model)?, options.cache_dir.as_deref());
        let weights = if embedder.encoder().token_width().is_some() { &FOR_TOKENS } else { &FOR_VECTORS };
        let small_talk = embedder.embed(&SMALL_TALK.split('|').map(Job::query).collect::<Vec<_>>())?.into();
        let floor = ((baseline(&embedder)? - DEFAULT_BASELINE) / (1.0 - DEFAULT_BASELINE)).clamp(0.0, 0.95);
        Ok(Self { embedder: Some(Arc::new(embedder)), weights, floor, small_talk })
    }

    pub fn keywords_only() -> Self {
        Self { embedder: None, weights: &FOR_KEYWORDS, floor: 0.0, small_talk: Arc::default() }
    }

    /// Changes whenever the vectors would.
    pub fn model_id(&self) -> &str {
        self.embedder().map_or(KEYWORDS_ONLY, Embedder::id)
    }

    pub fn weights(&self) -> &Weights {
        self.weights
    }

    /// The similarities from which two skills should state a boundary, and from which a submission must be confirmed.
    pub fn overlap_thresholds(&self) -> (f32, f32) {
        let on_this_scale = |threshold: f32| ((self.floor + (1.0 - self.floor) * threshold) * 100.0).round() / 100.0;
        (on_this_scale(OVERLAP_THRESHOLDS.0), on_this_scale(OVERLAP_THRESHOLDS.1))
    }

    /// Prepares a request for any index of this engine. It runs on the calling thread, and its work is bounded
    /// whatever the request's size.
    pub fn encode(&self, request: &Request) -> Result<Encoded> {
        let mut encoded = Encoded::new(request, self.embedder())?;
        let cosines = self.small_talk.iter().map(|remark| self.cosine(&encoded.query.vector, &remark.vector));
        encoded.small_talk = cosines.fold(0.0, f32::max);
        Ok(encoded)
    }

    /// A document's embeddings, for [`Self::import`] in another process with the same model.
    pub fn export(&self, document: &Document) -> Result<Vec<u8>> {
        self.embedder().map_or(Ok(Vec::new()), |embedder| embedder.export(&Draft::new(document).jobs()))
    }

    /// Verifies exported embeddings and adds them to the cache, or adds nothing.
    pub fn import(&self, bytes: &[u8]) -> Result<()> {
        match self.embedder() {
            Some(embedder) => embedder.import(bytes),
            None if bytes.is_empty() => Ok(()),
            None => Err(Error::Import("this engine has no model")),
        }
    }

    pub(crate) fn embedder(&self) -> Option<&Embedder> {
        self.embedder.as_deref()
    }

    /// An embedding for each job; empty ones where there is no model.
    pub(crate) fn embed(&self, jobs: &[Job]) -> Result<Vec<Arc<Embedding>>> {
        self.embedder().map_or_else(|| Ok(vec![Arc::default(); jobs.len()]), |embedder| embedder.embed(jobs))
    }

    /// The cosine of two vectors, on the default model's scale. Some models put unrelated texts at 0.75.
    pub(crate) fn cosine(&self, a: &Vector, b: &Vector) -> f32 {
        (a.cosine(b) - self.floor) / (1.0 - self.floor)
    }
}

fn baseline(embedder: &Embedder) -> Result<f32> {
    let embeddings = embedder.embed(&UNRELATED.map(Job::query))?;
    let pairs = embeddings.iter().enumerate().flat_map(|(at, a)| embeddings[..at].iter().map(move |b| (a, b)));
    let cosines: Vec<f32> = pairs.map(|(a, b)| a.vector.cosine(&b.vector)).collect();
    Ok(cosines.iter().sum::<f32>() / cosines.len() as f32)
}
