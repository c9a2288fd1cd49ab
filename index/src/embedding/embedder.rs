//! An encoder behind its caches, so that no text is encoded twice.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Once};

use moka::sync::Cache;
use rayon::prelude::*;

use super::log::{Key, Log, read_record, write_record};
use super::{Embedding, word_vectors};
use crate::encoder::{Encoder, Encoding, Side};
use crate::{Error, Result};

/// Raise it whenever the same text and model would give other bytes.
const FORMAT: u32 = 2;

/// Holds the inline tool lists and the recent turns of some thousands of conversations.
const MEMORY_BYTES: u64 = 32 << 20;

/// Texts encoded between two writes to disk, and so the most that an interrupted start loses.
const CHECKPOINT: usize = 512;

/// A text to embed.
#[derive(Clone, Debug)]
pub struct Job {
    text: String,
    side: Side,
    kept: Kept,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kept {
    Vector,
    Both,
    Words,
}

impl Job {
    pub fn query(text: impl Into<String>) -> Self {
        Self { text: text.into(), side: Side::Query, kept: Kept::Vector }
    }

    pub fn document(text: impl Into<String>) -> Self {
        Self { text: text.into(), side: Side::Document, kept: Kept::Vector }
    }

    pub fn with_words(self) -> Self {
        Self { kept: Kept::Both, ..self }
    }

    pub fn only_words(self) -> Self {
        Self { kept: Kept::Words, ..self }
    }

    pub fn keep(&self, encoding: &Encoding) -> Arc<Embedding> {
        let words = if self.kept == Kept::Vector { Vec::new() } else { word_vectors(&self.text, &encoding.tokens) };
        Arc::new(Embedding::new(if self.kept == Kept::Words { &[] } else { &encoding.vector }, &words))
    }
}

pub struct Embedder {
    encoder: Box<dyn Encoder>,
    id: String,
    memory: Cache<Key, Arc<Embedding>>,
    disk: Option<Log>,
    disk_warning: Once,
}

impl Embedder {
    /// A cache folder that cannot be used costs time and a warning, nothing more.
    pub fn new(encoder: Box<dyn Encoder>, folder: Option<&Path>) -> Self {
        let id = format!("{}.{FORMAT}", encoder.id());
        let name = format!("{}.embeddings", id.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        let disk = folder.and_then(|folder| {
            let warn = |error: &_| {
                tracing::warn!("embeddings are not cached, because {} cannot be used: {error}", folder.display())
            };
            Log::open(folder, &name).inspect_err(warn).ok()
        });
        let weigh = |_: &Key, embedding: &Arc<Embedding>| embedding.size() as u32;
        let memory = Cache::builder()
            .max_capacity(MEMORY_BYTES)
            .weigher(weigh)
            .eviction_policy(moka::policy::EvictionPolicy::lru());
        Self { encoder, id, memory: memory.build(), disk, disk_warning: Once::new() }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn encoder(&self) -> &dyn Encoder {
        &*self.encoder
    }

    fn key(&self, job: &Job) -> Key {
        let (mut hasher, mut key) = (blake3::Hasher::new(), Key::default());
        hasher.update(self.id.as_bytes()).update(&[0, job.side as u8, job.kept as u8]).update(job.text.as_bytes());
        hasher.finalize_xof().fill(&mut key);
        key
    }

    /// An embedding for each job, made on all cores and kept on disk.
    pub fn embed(&self, jobs: &[Job]) -> Result<Vec<Arc<Embedding>>> {
        let keys: Vec<Key> = jobs.iter().map(|job| self.key(job)).collect();
        self.on_disk(Log::refresh);
        let is_void = |job: &Job| job.kept == Kept::Words && self.encoder.token_width().is_none();
        let find =
            |(key, job): (&Key, &Job)| Some((*key, if is_void(job) { Arc::default() } else { self.cached(key)? }));
        let mut known: HashMap<Key, _> = keys.par_iter().zip(jobs).filter_map(find).collect();
        let missing: HashMap<Key, &Job> =
            keys.iter().copied().zip(jobs).filter(|(key, _)| !known.contains_key(key)).collect();
        for side in [Side::Document, Side::Query] {
            let missing: Vec<(Key, &Job)> =
                missing.iter().filter(|(_, job)| job.side == side).map(|(key, job)| (*key, *job)).collect();
            for chunk in missing.chunks(CHECKPOINT) {
                let batches = chunk.par_chunks(self.encoder.batch_size()).map(|batch| self.encode(batch, side));
                let made = batches.collect::<Result<Vec<_>>>()?.concat();
                self.store(&made);
                known.extend(made);
            }
        }
        let lost = || Error::encoder(&self.id, "it returned fewer vectors than it was given texts");
        keys.iter().map(|key| known.get(key).cloned().ok_or_else(lost)).collect()
    }

    fn encode(&self, batch: &[(Key, &Job)], side: Side) -> Result<Vec<(Key, Arc<Embedding>)>> {
        let texts: Vec<&str> = batch.iter().map(|(_, job)| job.text.as_str()).collect();
        let encodings = self.encoder.encode(&texts, side)?;
        Ok(batch.iter().zip(encodings).map(|((key, job), encoding)| (*key, job.keep(&encoding))).collect())
    }

    fn cached(&self, key: &Key) -> Option<Arc<Embedding>> {
        self.memory.get(key).or_else(|| Embedding::from_bytes(&self.disk.as_ref()?.get(key)?).map(Arc::new))
    }

    fn store(&self, embeddings: &[(Key, Arc<Embedding>)]) {
        embeddings.iter().for_each(|(key, embedding)| self.memory.insert(*key, embedding.clone()));
        self.on_disk(|log| log.append(&records(embeddings)));
    }

    fn on_disk(&self, act: impl FnOnce(&Log) -> std::io::Result<()>) {
        if let Some(Err(error)) = self.disk.as_ref().map(act) {
            self.disk_warning.call_once(|| tracing::warn!("the embedding cache is not being kept up to date: {error}"));
        }
    }

    /// The embedding of an earlier turn, if it is still in memory.
    pub fn recall(&self, job: &Job) -> Option<Arc<Embedding>> {
        self.memory.get(&self.key(job))
    }

    /// Keeps a turn's embedding for the turns that follow. Requests never reach the disk.
    pub fn remember(&self, job: &Job, embedding: Arc<Embedding>) -> Arc<Embedding> {
        self.memory.insert(self.key(job), embedding.clone());
        embedding
    }

    /// The jobs' embeddings, as bytes for [`Self::import`].
    pub fn export(&self, jobs: &[Job]) -> Result<Vec<u8>> {
        let embeddings: Vec<_> = jobs.iter().map(|job| self.key(job)).zip(self.embed(jobs)?).collect();
        Ok([self.id.as_bytes(), b"\n", &records(&embeddings)].concat())
    }

    pub fn import(&self, bytes: &[u8]) -> Result<()> {
        let records = bytes.strip_prefix(self.id.as_bytes()).and_then(|rest| rest.strip_prefix(b"\n"));
        let mut records = records.ok_or(Error::Import("another model made them"))?;
        let mut fresh = Vec::new();
        self.on_disk(Log::refresh);
        while !records.is_empty() {
            let record =
                read_record(&mut records).and_then(|(key, payload)| Some((key, Embedding::from_bytes(payload)?)));
            let (key, embedding) = record.ok_or(Error::Import("they are damaged"))?;
            if self.cached(&key).is_none() {
                fresh.push((key, Arc::new(embedding)));
            }
        }
        if !fresh.is_empty() {
            self.store(&fresh);
        }
        Ok(())
    }
}

fn records(embeddings: &[(Key, Arc<Embedding>)]) -> Vec<u8> {
    let mut records = Vec::new();
    embeddings.iter().for_each(|(key, embedding)| write_record(*key, &embedding.to_bytes(), &mut records));
    records
}
