//! The built-in encoder: a sentence-transformers checkpoint, with its own pooling, projection and prefixes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::bert::{Bert, Linear};
use super::checkpoint::{Tensors, read_json};
use super::hub::Files;
use super::tokenizer::Tokenizer;
use super::{Encoder, Encoding, Loaded, Prefixes, Side, Token};
use crate::vector::accumulate;
use crate::{Error, Result};

/// Longer texts are read in windows of this many tokens: the length that the MiniLM models were trained on, and short
/// enough that attention stays a small part of the work.
const WINDOW: usize = 128;

#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    max_seq_length: Option<usize>,
    prompts: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pooling {
    Mean,
    First,
    Max,
}

impl Pooling {
    fn read(config: &serde_json::Value) -> Loaded<Self> {
        let chosen =
            |flag: &str, name: &str| config[format!("pooling_mode_{flag}")] == true || config["pooling_mode"] == name;
        let mean = chosen("mean_tokens", "mean") || chosen("mean_sqrt_len_tokens", "mean_sqrt_len_tokens");
        match (mean, chosen("cls_token", "cls"), chosen("max_tokens", "max")) {
            (true, false, false) => Ok(Self::Mean),
            (false, true, false) => Ok(Self::First),
            (false, false, true) => Ok(Self::Max),
            _ => {
                Err("the built-in encoder pools by one of mean, CLS and max, and this model asks for something else"
                    .into())
            }
        }
    }

    fn apply(self, states: &[f32], width: usize) -> Vec<f32> {
        let mut pooled = states[..width].to_vec();
        for state in states.chunks(width).skip(1) {
            match self {
                Self::Mean => accumulate(&mut pooled, state, 1.0),
                Self::Max => pooled.iter_mut().zip(state).for_each(|(most, value)| *most = most.max(*value)),
                Self::First => break,
            }
        }
        if self == Self::Mean {
            pooled.iter_mut().for_each(|sum| *sum /= (states.len() / width) as f32);
        }
        pooled
    }
}

/// A layer after the pooling, as in LaBSE.
struct Dense {
    linear: Linear,
    tanh: bool,
}

impl Dense {
    fn load(files: &Files, folder: &str, width: usize) -> Loaded<Self> {
        let config: serde_json::Value = read_json(&files.require(&format!("{folder}/config.json"))?)?;
        let tanh = match config["activation_function"].as_str().and_then(|name| name.rsplit('.').next()) {
            Some("Tanh") => true,
            Some("Identity") => false,
            _ => return Err(format!("{folder} has an activation other than Tanh and Identity").into()),
        };
        let tensors = Tensors::open(&files.require(&format!("{folder}/model.safetensors"))?)?;
        Ok(Self { linear: Linear::load(&tensors, &["linear".into()], width)?, tanh })
    }
}

pub struct Builtin {
    id: String,
    tokenizer: Tokenizer,
    bert: Bert,
    pooling: Pooling,
    dense: Vec<Dense>,
    prefixes: Prefixes,
    window: usize,
}

impl Builtin {
    pub fn load(model: &str) -> Loaded<Self> {
        let files = Files::locate(model)?;
        let config = read_json(&files.require("config.json")?)?;
        let (vocabulary, weights) = (files.require("tokenizer.json")?, files.require("model.safetensors")?);
        let tensors = Tensors::open(&weights)?;
        let fingerprint = tensors.fingerprint()?;
        let shape = format!("{config:?}");
        let (tokenizer, bert) = rayon::join(|| Tokenizer::load(&vocabulary), || Bert::load(config, tensors));
        let (tokenizer, bert) = (tokenizer?, bert?);

        let (pooling, dense) = read_modules(&files, bert.width())?;
        let prefixes = read_prefixes(&files, model)?;
        let stated = optional::<Settings>(&files, "sentence_bert_config.json")?.max_seq_length;
        let window = stated.unwrap_or(WINDOW).min(WINDOW).min(bert.longest_sequence());
        let recipe = format!(
            "{fingerprint} {} {shape} {pooling:?} {} {prefixes:?} {window}",
            tokenizer.fingerprint,
            dense.len()
        );
        let name = model.trim_end_matches('/').rsplit('/').next().unwrap_or(model);
        let id = format!("{name}@{}", &blake3::hash(recipe.as_bytes()).to_hex()[..12]);
        Ok(Self { id, tokenizer, bert, pooling, dense, prefixes, window })
    }

    fn encode_one(&self, text: &str, side: Side) -> Loaded<Encoding> {
        let (width, closing) = (self.bert.width(), self.tokenizer.closing.as_slice());
        let opening = [self.tokenizer.opening.clone(), self.tokenizer.ids(self.prefixes.of(side).trim_end())?].concat();
        let room = self.window.checked_sub(opening.len() + closing.len()).filter(|&room| room > 0);
        let ids = self.tokenizer.ids(text)?;
        let windows = ids.len().div_ceil(room.ok_or("its prefix leaves no room for text")?).max(1);
        let mut spans = self.tokenizer.spans(text, &ids).into_iter();
        let mut encoding = Encoding { vector: vec![0.0; width], tokens: Vec::with_capacity(ids.len()) };
        for window in 0..windows {
            let ids = &ids[window * ids.len() / windows..(window + 1) * ids.len() / windows];
            let states = self.bert.forward(&[&opening, ids, closing].concat())?;
            let last = &states[states.len() - 1];
            if !last.is_empty() {
                accumulate(&mut encoding.vector, &self.pooling.apply(last, width), (windows as f32).recip());
            }
            // Training on the first token leaves the others alike in the last layer. With granite-embedding-107m, a
            // middle layer's gained three points of recall.
            let tokens = if self.pooling == Pooling::First { &states[(states.len() - 1) / 2] } else { last };
            let own = tokens.chunks(width).skip(opening.len()).take(ids.len());
            encoding.tokens.extend(own.zip(&mut spans).map(|(state, span)| Token { span, vector: state.to_vec() }));
        }
        for dense in &self.dense {
            encoding.vector = dense.linear.apply(&encoding.vector)?;
            if dense.tanh {
                encoding.vector.iter_mut().for_each(|value| *value = value.tanh());
            }
        }
        Ok(encoding)
    }
}

fn optional<T: DeserializeOwned + Default>(files: &Files, file: &str) -> Loaded<T> {
    files.find(file)?.map_or_else(|| Ok(T::default()), |path| read_json(&path))
}

/// What follows the transformer. A plain checkpoint lists nothing, and is pooled by mean.
fn read_modules(files: &Files, width: usize) -> Loaded<(Pooling, Vec<Dense>)> {
    let (mut pooling, mut dense) = (Pooling::Mean, Vec::<Dense>::new());
    for Module { path, kind } in optional::<Vec<Module>>(files, "modules.json")? {
        match kind.rsplit('.').next() {
            Some("Transformer" | "Normalize") => {}
            Some("Pooling") => pooling = Pooling::read(&read_json(&files.require(&format!("{path}/config.json"))?)?)?,
            Some("Dense") => {
                dense.push(Dense::load(files, &path, dense.last().map_or(width, |last| last.linear.outputs()))?)
            }
            _ => return Err(format!("the built-in encoder has no module {kind}").into()),
        }
    }
    Ok((pooling, dense))
}

fn read_prefixes(files: &Files, model: &str) -> Loaded<Prefixes> {
    let prompts = optional::<Settings>(files, "config_sentence_transformers.json")?.prompts;
    if prompts.values().all(String::is_empty) {
        return Ok(Prefixes::of_family(model));
    }
    let first = |names: &[&str]| names.iter().find_map(|&name| prompts.get(name)).cloned().unwrap_or_default();
    Ok(Prefixes { query: first(&["query"]), document: first(&["document", "passage", "corpus"]) })
}

impl Encoder for Builtin {
    fn id(&self) -> &str {
        &self.id
    }

    fn token_width(&self) -> Option<usize> {
        Some(self.bert.width())
    }

    fn pools_by_mean(&self) -> bool {
        self.pooling == Pooling::Mean && self.dense.is_empty()
    }

    fn batch_size(&self) -> usize {
        1
    }

    fn encode(&self, texts: &[&str], side: Side) -> Result<Vec<Encoding>> {
        texts.iter().map(|text| self.encode_one(text, side).map_err(|cause| Error::encoder(&self.id, cause))).collect()
    }
}
