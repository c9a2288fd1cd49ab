//! fastembed's models, on an ONNX Runtime library that is loaded when first asked for.

use std::path::{Path, PathBuf};
use std::{env, fs};

use fastembed::{
    EmbeddingModel, InitOptionsUserDefined, ModelInfo, TextEmbedding, TokenizerFiles, UserDefinedEmbeddingModel,
};
use ort::environment::Environment;
use parking_lot::Mutex;

use super::hub::Files;
use super::{Encoder, Encoding, Loaded, Prefixes, Side};
use crate::{Error, Result};

pub struct Onnx {
    id: String,
    prefixes: Prefixes,
    model: UserDefinedEmbeddingModel,
    environment: Environment,
    /// A session serves one thread at a time, so there come to be as many as there are callers at once.
    idle: Mutex<Vec<TextEmbedding>>,
}

impl Onnx {
    /// `name` is fastembed's name for a model, or the hub repository that fastembed takes it from.
    pub fn load(name: &str, runtime: Option<&Path>) -> Loaded<Self> {
        let info = listed(name)?;
        let environment = start_runtime(runtime)?;
        let model = fetch(&info)?;
        let id = format!("fastembed:{}@{}", info.model, &blake3::hash(&model.onnx_file).to_hex()[..12]);
        let onnx =
            Self { id, prefixes: Prefixes::of_family(&info.model_code), model, environment, idle: Mutex::default() };
        let first = onnx.session()?;
        onnx.idle.lock().push(first);
        Ok(onnx)
    }

    fn session(&self) -> fastembed::Result<TextEmbedding> {
        let idle = self.idle.lock().pop();
        let options = InitOptionsUserDefined::new().with_environment(self.environment.clone()).with_intra_threads(1);
        idle.map_or_else(|| TextEmbedding::try_new_from_user_defined(self.model.clone(), options), Ok)
    }
}

fn listed(name: &str) -> Loaded<ModelInfo<EmbeddingModel>> {
    let mut models = TextEmbedding::list_supported_models();
    models.sort_by_key(|info| info.model.to_string());
    let is_named = |info: &&ModelInfo<EmbeddingModel>| {
        info.model.to_string().eq_ignore_ascii_case(name) || info.model_code.eq_ignore_ascii_case(name)
    };
    models.iter().find(is_named).cloned().ok_or_else(|| {
        let names: Vec<String> = models.iter().map(|info| info.model.to_string()).collect();
        format!("fastembed's models are {}", names.join(", ")).into()
    })
}

/// A process can have only one ONNX Runtime environment.
fn start_runtime(library: Option<&Path>) -> Loaded<Environment> {
    static STARTED: Mutex<Option<Environment>> = Mutex::new(None);
    let mut started = STARTED.lock();
    if let Some(environment) = &*started {
        return Ok(environment.clone());
    }
    let library = library.map(PathBuf::from).or_else(|| env::var_os("ORT_DYLIB_PATH").map(PathBuf::from));
    let library = library.unwrap_or_else(|| format!("libonnxruntime{}", env::consts::DLL_SUFFIX).into());
    let builder = ort::init_from(&library).map_err(|cause| {
        format!("ONNX Runtime could not be loaded ({cause}); set ORT_DYLIB_PATH to the library, which `pip install onnxruntime` provides")
    })?;
    Ok(started.insert(builder.with_telemetry(false).build()?).clone())
}

fn fetch(info: &ModelInfo<EmbeddingModel>) -> Loaded<UserDefinedEmbeddingModel> {
    let files = Files::locate(&info.model_code)?;
    let read = |file: &str| -> Loaded<Vec<u8>> { Ok(fs::read(files.require(file)?)?) };
    let tokenizer = TokenizerFiles {
        config_file: read("config.json")?,
        tokenizer_file: read("tokenizer.json")?,
        special_tokens_map_file: read("special_tokens_map.json")?,
        tokenizer_config_file: read("tokenizer_config.json")?,
    };
    let mut model = UserDefinedEmbeddingModel::new(read(&info.model_file)?, tokenizer)
        .with_quantization(TextEmbedding::get_quantization_mode(&info.model));
    model.pooling = TextEmbedding::get_default_pooling_method(&info.model);
    model.output_key = info.output_key.clone();
    for file in &info.additional_files {
        model = model.with_external_initializer(file.rsplit('/').next().unwrap_or(file).to_owned(), read(file)?);
    }
    Ok(model)
}

impl Encoder for Onnx {
    fn id(&self) -> &str {
        &self.id
    }

    fn batch_size(&self) -> usize {
        1
    }

    /// Texts go one by one: in a batch, a dynamically quantized model makes each vector depend on the others.
    fn encode(&self, texts: &[&str], side: Side) -> Result<Vec<Encoding>> {
        let failed = |cause| Error::encoder(&self.id, cause);
        let mut session = self.session().map_err(failed)?;
        let mut encodings = Vec::with_capacity(texts.len());
        for text in texts {
            let vectors = session.embed([format!("{}{text}", self.prefixes.of(side))], None).map_err(failed)?;
            encodings.extend(vectors.into_iter().map(|vector| Encoding { vector, tokens: Vec::new() }));
        }
        self.idle.lock().push(session);
        Ok(encodings)
    }
}
