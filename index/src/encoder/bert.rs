//! The forward pass of BERT, RoBERTa, XLM-RoBERTa, DistilBERT and MPNet, with 8-bit weights.

use rayon::prelude::*;
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{ApproxGelu, Gelu, Normalize, NormalizeOptions, Sum, SumSquareSub};
use safetensors::tensor::TensorInfo;
use serde::Deserialize;

use super::Loaded;
use super::attention::{DistanceBias, attend};
use super::checkpoint::Tensors;
use crate::Result;
use crate::matrix::{Inputs, Matrix, vectorized};
use crate::vector::accumulate;

/// The part of `config.json` that shapes the network. The aliases are DistilBERT's.
#[derive(Debug, Deserialize)]
pub struct Config {
    #[serde(alias = "dim")]
    hidden_size: usize,
    #[serde(alias = "n_layers")]
    num_hidden_layers: usize,
    #[serde(alias = "n_heads")]
    num_attention_heads: usize,
    #[serde(alias = "activation")]
    hidden_act: Activation,
    model_type: Family,
    layer_norm_eps: Option<f32>,
    pad_token_id: Option<usize>,
    position_embedding_type: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Family {
    Bert,
    Distilbert,
    Mpnet,
    #[serde(alias = "xlm-roberta", alias = "camembert")]
    Roberta,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Activation {
    Gelu,
    #[serde(alias = "gelu_pytorch_tanh")]
    GeluNew,
    Relu,
}

/// What a family calls the parts of a layer.
struct Names {
    layers: &'static str,
    projections: [&'static str; 3],
    merge: &'static str,
    expand: &'static str,
    contract: &'static str,
    norms: [&'static str; 2],
}

impl Family {
    fn names(self) -> Names {
        let bert = Names {
            layers: "encoder.layer",
            projections: ["attention.self.query", "attention.self.key", "attention.self.value"],
            merge: "attention.output.dense",
            expand: "intermediate.dense",
            contract: "output.dense",
            norms: ["attention.output.LayerNorm", "output.LayerNorm"],
        };
        match self {
            Self::Bert | Self::Roberta => bert,
            Self::Mpnet => Names {
                projections: ["attention.attn.q", "attention.attn.k", "attention.attn.v"],
                merge: "attention.attn.o",
                norms: ["attention.LayerNorm", "output.LayerNorm"],
                ..bert
            },
            Self::Distilbert => Names {
                layers: "transformer.layer",
                projections: ["attention.q_lin", "attention.k_lin", "attention.v_lin"],
                merge: "attention.out_lin",
                expand: "ffn.lin1",
                contract: "ffn.lin2",
                norms: ["sa_layer_norm", "output_layer_norm"],
            },
        }
    }
}

pub struct Linear {
    weights: Matrix,
    bias: Vec<f32>,
    width: usize,
}

impl Linear {
    /// The layers `names`, which take `width` values each, with their outputs side by side.
    pub fn load(tensors: &Tensors, names: &[String], width: usize) -> Loaded<Self> {
        let (mut weights, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            let values = tensors.values(&format!("{name}.weight"), width)?;
            let (name, outputs) = (format!("{name}.bias"), values.len() / width);
            bias.extend(if tensors.info(&name).is_some() {
                tensors.values(&name, outputs)?
            } else {
                vec![0.0; outputs]
            });
            weights.push(values);
        }
        Ok(Self { weights: Matrix::from_values(&weights.concat(), width), bias, width })
    }

    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    pub fn apply(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let mut output = self.weights.multiply(&Inputs::from_values(rows, self.width))?;
        vectorized(
            #[inline(always)]
            || output.chunks_mut(self.bias.len()).for_each(|row| accumulate(row, &self.bias, 1.0)),
        );
        Ok(output)
    }
}

struct LayerNorm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    fn load(tensors: &Tensors, name: &str, config: &Config) -> Loaded<Self> {
        // Google's own checkpoints call the two gamma and beta.
        let [scale, bias] =
            if tensors.info(&format!("{name}.gamma")).is_some() { ["gamma", "beta"] } else { ["weight", "bias"] };
        let read = |part| tensors.values(&format!("{name}.{part}"), config.hidden_size);
        Ok(Self { scale: read(scale)?, bias: read(bias)?, epsilon: config.layer_norm_eps.unwrap_or(1e-12) })
    }

    /// Adds `residual` to `rows`, and normalizes each row.
    fn apply(&self, rows: &mut [f32], residual: &[f32]) {
        vectorized(
            #[inline(always)]
            || accumulate(rows, residual, 1.0),
        );
        for row in rows.chunks_mut(self.scale.len()) {
            let mean = Sum::new(row).dispatch() / row.len() as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / row.len() as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

struct Layer {
    project: Linear,
    merge: Linear,
    expand: Linear,
    contract: Linear,
    norms: [LayerNorm; 2],
}

impl Layer {
    fn load(tensors: &Tensors, config: &Config, number: usize) -> Loaded<Self> {
        let (names, width) = (config.model_type.names(), config.hidden_size);
        let name = |part: &str| format!("{}.{number}.{part}", names.layers);
        let norm = |part| LayerNorm::load(tensors, &name(part), config);
        let expand = Linear::load(tensors, &[name(names.expand)], width)?;
        let layer = Self {
            project: Linear::load(tensors, &names.projections.map(name), width)?,
            merge: Linear::load(tensors, &[name(names.merge)], width)?,
            contract: Linear::load(tensors, &[name(names.contract)], expand.outputs())?,
            expand,
            norms: [norm(names.norms[0])?, norm(names.norms[1])?],
        };
        if [layer.project.outputs(), layer.merge.outputs(), layer.contract.outputs()] != [3 * width, width, width] {
            return Err(format!("layer {number} is not as wide as config.json says").into());
        }
        Ok(layer)
    }
}

pub struct Bert {
    config: Config,
    tensors: Tensors,
    vocabulary: TensorInfo,
    /// From the first position that a text uses, with the embedding of the first token type added.
    positions: Vec<f32>,
    norm: LayerNorm,
    layers: Vec<Layer>,
    distance_bias: Option<DistanceBias>,
}

impl Bert {
    pub fn load(config: Config, tensors: Tensors) -> Loaded<Self> {
        let (width, heads) = (config.hidden_size, config.num_attention_heads);
        if config.position_embedding_type.as_deref().is_some_and(|kind| kind != "absolute") {
            return Err("the built-in encoder reads only absolute position embeddings; try it through fastembed".into());
        }
        if config.num_hidden_layers == 0 || heads == 0 || !width.is_multiple_of(heads) {
            return Err("config.json has no layers, or attention heads that do not divide the hidden size".into());
        }
        let optional = |name, width| tensors.info(name).map(|_| tensors.values(name, width)).transpose();
        let mut positions = tensors.values("embeddings.position_embeddings.weight", width)?;
        if matches!(config.model_type, Family::Roberta | Family::Mpnet) {
            positions.drain(..positions.len().min((config.pad_token_id.unwrap_or(1) + 1) * width));
        }
        if let Some(types) = optional("embeddings.token_type_embeddings.weight", width)? {
            positions.chunks_mut(width).for_each(|position| accumulate(position, &types, 1.0));
        }
        let layers = (0..config.num_hidden_layers).into_par_iter().map(|number| Layer::load(&tensors, &config, number));
        Ok(Self {
            vocabulary: tensors.table("embeddings.word_embeddings.weight", width)?.clone(),
            positions,
            norm: LayerNorm::load(&tensors, "embeddings.LayerNorm", &config)?,
            layers: layers.collect::<Loaded<_>>()?,
            distance_bias: optional("encoder.relative_attention_bias.weight", heads)?
                .map(|table| DistanceBias { table }),
            config,
            tensors,
        })
    }

    pub fn width(&self) -> usize {
        self.config.hidden_size
    }

    pub fn longest_sequence(&self) -> usize {
        self.positions.len() / self.width()
    }

    /// The state after each layer: a vector for each of `ids`, of which there are at most [`Self::longest_sequence`].
    pub fn forward(&self, ids: &[u32]) -> Loaded<Vec<Vec<f32>>> {
        let width = self.width();
        let mut state = Vec::with_capacity(ids.len() * width);
        for &id in ids {
            state.extend(self.tensors.read(&self.vocabulary, id as usize * width, width)?);
        }
        self.norm.apply(&mut state, &self.positions);
        let mut states = Vec::with_capacity(self.layers.len());
        for layer in &self.layers {
            let projected = layer.project.apply(&state)?;
            let attended = attend(&projected, width, self.config.num_attention_heads, self.distance_bias.as_ref());
            let mut merged = layer.merge.apply(&attended)?;
            layer.norms[0].apply(&mut merged, &state);
            let mut expanded = layer.expand.apply(&merged)?;
            match self.config.hidden_act {
                Activation::Gelu => Gelu {}.map_mut(&mut expanded),
                Activation::GeluNew => ApproxGelu {}.map_mut(&mut expanded),
                Activation::Relu => expanded.iter_mut().for_each(|value| *value = value.max(0.0)),
            }
            state = layer.contract.apply(&expanded)?;
            layer.norms[1].apply(&mut state, &merged);
            states.push(state.clone());
        }
        Ok(states)
    }
}
