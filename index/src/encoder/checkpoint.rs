//! Reads a checkpoint's JSON files and its tensors.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::de::DeserializeOwned;

use super::Loaded;

/// The safetensors format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("{} cannot be read ({cause}); if it is damaged, delete it and fetch it again", path.display())
}

pub fn read_text(path: &Path) -> Loaded<String> {
    let text = fs::read_to_string(path).map_err(|cause| damaged(path, cause))?;
    Ok(text.strip_prefix('\u{FEFF}').map(str::to_owned).unwrap_or(text))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Loaded<T> {
    Ok(serde_json::from_str(&read_text(path)?).map_err(|cause| damaged(path, cause))?)
}

/// A safetensors file. It is read piece by piece and not mapped, so a large vocabulary costs no memory.
pub struct Tensors {
    path: PathBuf,
    file: File,
    metadata: Metadata,
    data_start: u64,
    /// What a task's wrapper put before every name, such as `bert.`.
    prefix: String,
}

impl Tensors {
    pub fn open(path: &Path) -> Loaded<Self> {
        Self::parse(path).map_err(|cause| damaged(path, cause).into())
    }

    fn parse(path: &Path) -> Loaded<Self> {
        let file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        let length = u64::from_le_bytes(length);
        if length > LONGEST_HEADER {
            return Err("it is not a safetensors file".into());
        }
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, 8)?;
        let metadata: Metadata = serde_json::from_slice(&header)?;
        if file.metadata()?.len() != 8 + length + metadata.data_len() as u64 {
            return Err("its length is not what its header says".into());
        }
        let names = metadata.offset_keys();
        let prefix = names.iter().find_map(|name| name.strip_suffix("embeddings.word_embeddings.weight")).unwrap_or("");
        Ok(Self { path: path.to_owned(), file, metadata, data_start: 8 + length, prefix: prefix.to_owned() })
    }

    pub fn info(&self, name: &str) -> Option<&TensorInfo> {
        self.metadata.info(&format!("{}{name}", self.prefix))
    }

    /// The tensor `name`, whose last dimension must be `width`.
    pub fn table(&self, name: &str, width: usize) -> Loaded<&TensorInfo> {
        let info = self.info(name).filter(|info| info.shape.last() == Some(&width) && !info.shape.contains(&0));
        Ok(info.ok_or_else(|| damaged(&self.path, format!("it has no tensor {name} of width {width}")))?)
    }

    /// Every value of the tensor `name`, whose last dimension must be `width`.
    pub fn values(&self, name: &str, width: usize) -> Loaded<Vec<f32>> {
        let info = self.table(name, width)?;
        self.read(info, 0, info.shape.iter().product())
    }

    /// `count` values of a tensor, from the `first`.
    pub fn read(&self, info: &TensorInfo, first: usize, count: usize) -> Loaded<Vec<f32>> {
        let values: Vec<f32> = match info.dtype {
            Dtype::F32 => self.raw(info, first, count)?,
            Dtype::F16 => self.raw(info, first, count)?.into_iter().map(|bits| f16::from_bits(bits).to_f32()).collect(),
            Dtype::BF16 => {
                self.raw(info, first, count)?.into_iter().map(|bits| bf16::from_bits(bits).to_f32()).collect()
            }
            other => return Err(format!("its weights are {other:?}; only F32, F16 and BF16 are read").into()),
        };
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(damaged(&self.path, "a weight is not a number").into());
        }
        Ok(values)
    }

    fn raw<T: bytemuck::Pod>(&self, info: &TensorInfo, first: usize, count: usize) -> Loaded<Vec<T>> {
        let (start, end) = info.data_offsets;
        if start + (first + count) * size_of::<T>() > end {
            return Err(damaged(&self.path, "it has fewer rows than its tokenizer has tokens").into());
        }
        let mut values = bytemuck::zeroed_vec(count);
        let offset = self.data_start + (start + first * size_of::<T>()) as u64;
        self.file
            .read_exact_at(bytemuck::cast_slice_mut(&mut values), offset)
            .map_err(|cause| damaged(&self.path, cause))?;
        Ok(values)
    }

    /// A hash of the start of every tensor. Any training changes it, and it needs no pass over the whole file.
    pub fn fingerprint(&self) -> Loaded<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        let mut spans: Vec<_> = self.metadata.tensors().values().map(|info| info.data_offsets).collect();
        spans.sort_unstable();
        for (start, end) in spans {
            let mut sample = vec![0; (end - start).min(4096)];
            self.file.read_exact_at(&mut sample, self.data_start + start as u64)?;
            hasher.update(&end.to_le_bytes()).update(&sample);
        }
        Ok(hasher.finalize())
    }
}
