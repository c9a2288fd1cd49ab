//! Each encoder against vectors that `tests/reference/make.py` computed, and against faults.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::mock::{response, serve};
use super::*;
use crate::vector::{dot, normalize};
use crate::{DEFAULT_MODEL, Document, Edit, Engine, RankOptions, Request, Role, Turn, Writer};

const MINI_LM: &str = "sentence-transformers/all-MiniLM-L6-v2";

#[derive(serde::Deserialize)]
struct Reference {
    model: String,
    text: String,
    vector: Vec<f32>,
}

fn assert_matches_reference(model: &str, reference_model: &str, least_cosine: f32) {
    let references: Vec<Reference> = serde_json::from_str(include_str!("../../tests/reference/vectors.json")).unwrap();
    let references: Vec<_> = references.into_iter().filter(|reference| reference.model == reference_model).collect();
    assert!(!references.is_empty());
    let encoder = load(&EngineOptions::default(), model).unwrap();
    for Reference { text, mut vector, .. } in references {
        let mut own = encoder.encode(&[&text], Side::Query).unwrap().remove(0).vector;
        normalize(&mut own);
        normalize(&mut vector);
        let cosine = dot(&own, &vector);
        println!("{model}: {cosine}");
        assert!(cosine > least_cosine, "{model} is at {cosine} to the reference for {text}");
    }
}

#[test]
fn the_built_in_encoder_matches_the_reference() {
    [DEFAULT_MODEL, MINI_LM].into_iter().for_each(|model| assert_matches_reference(model, model, 0.995));
}

#[test]
#[ignore = "needs 1.3 GB of models from the hub"]
fn other_families_match_the_reference() {
    let models = [
        "intfloat/e5-small-v2",
        "sentence-transformers/all-mpnet-base-v2",
        "distilbert/distilbert-base-uncased",
        "FacebookAI/roberta-base",
    ];
    models.into_iter().for_each(|model| assert_matches_reference(model, model, 0.98));
}

#[test]
#[ignore = "needs ONNX Runtime, at ORT_DYLIB_PATH"]
fn fastembed_matches_the_reference() {
    assert_matches_reference("fastembed:Xenova/all-MiniLM-L6-v2", MINI_LM, 0.98);
}

#[test]
fn tokens_know_their_place_in_the_text() {
    let text = "Book a Café table 🙂, 查发票 getWeather";
    for model in [DEFAULT_MODEL, MINI_LM] {
        let encoding = load(&EngineOptions::default(), model).unwrap().encode(&[text], Side::Query).unwrap().remove(0);
        let spelt: String = encoding.tokens.iter().map(|token| &text[token.span.clone()]).collect();
        assert!(spelt.starts_with("BookaCafétable") && spelt.ends_with("getWeather"), "{model} spelt {spelt}");
    }
}

#[test]
fn a_missing_or_damaged_model_is_named_with_its_mend() {
    let folder = tempfile::tempdir().unwrap();
    let fails_with = |model: &str, cause: &str| {
        let error = load(&EngineOptions::default(), model).err().unwrap();
        assert!(
            error.is_model() && error.to_string().contains(cause) && error.to_string().contains("--model none"),
            "{error}"
        );
    };
    let model = folder.path().to_str().unwrap();
    fails_with(&format!("{model}/absent"), "no such folder");
    fails_with(model, "no config.json");
    fails_with("openai:small", "no embeddings endpoint");
    fails_with("fastembed:unheard-of", "AllMiniLML6V2");

    let files = hub::Files::locate(MINI_LM).unwrap();
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        std::fs::copy(files.require(file).unwrap(), folder.path().join(file)).unwrap();
    }
    assert_matches_reference(model, MINI_LM, 0.995);
    let weights = std::fs::File::options().write(true).open(folder.path().join("model.safetensors")).unwrap();
    weights.set_len(1_000_000).unwrap();
    fails_with(model, "model.safetensors cannot be read");
}

/// An engine whose endpoint is a real model behind a mock server, and the texts that the server has been sent.
fn endpoint_engine(key: &str, cache_dir: Option<&std::path::Path>) -> (Result<Engine>, Arc<Mutex<Vec<String>>>) {
    let (model, seen) = (load(&EngineOptions::default(), MINI_LM).unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (recorded, mut busy) = (seen.clone(), true);
    let url = serve(move |head, body| {
        if !head.starts_with("post /v1/embeddings ") || !head.contains("authorization: bearer right") {
            return response(401, "", b"the key wrong is wrong");
        }
        if std::mem::take(&mut busy) {
            return response(429, "", b"");
        }
        let body: Value = serde_json::from_slice(body).unwrap();
        let texts: Vec<&str> = body["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect();
        recorded.lock().extend(texts.iter().map(ToString::to_string));
        let encodings = model.encode(&texts, Side::Query).unwrap().into_iter().enumerate().rev();
        let data: Vec<Value> =
            encodings.map(|(index, encoding)| json!({"index": index, "embedding": encoding.vector})).collect();
        response(200, "", json!({"data": data}).to_string().as_bytes())
    });
    let (endpoint, api_key, cache_dir) = (Some(format!("{url}/v1")), Some(key.into()), cache_dir.map(Into::into));
    (
        Engine::load(&EngineOptions { model: "openai:mini".into(), endpoint, api_key, cache_dir, onnx_runtime: None }),
        seen,
    )
}

#[test]
fn an_endpoint_routes_without_token_vectors_and_gets_no_text_twice() {
    let cache = tempfile::tempdir().unwrap();
    let (engine, seen) = endpoint_engine("right", Some(cache.path()));
    let engine = engine.unwrap();
    let skill = |name: &str, description: &str| Document {
        name: name.into(),
        description: description.into(),
        ..Document::default()
    };
    let insert =
        vec![skill("invoices", "Finds an issued invoice."), skill("weather", "Gives the forecast for a city.")];
    let build =
        || Writer::new(engine.clone()).unwrap().apply(Edit { insert: insert.clone(), ..Edit::default() }).unwrap();
    let (index, ids) = build();
    let first = Request { query: "Will it rain in Oslo?".into(), ..Request::default() };
    assert_eq!(index.rank(&engine.encode(&first).unwrap(), &RankOptions::default()).unwrap().hits[0].id, ids[1]);

    seen.lock().clear();
    build();
    let history = vec![Turn { role: Role::User, text: first.query }];
    engine.encode(&Request { query: "Tomorrow?".into(), history, ..Request::default() }).unwrap();
    assert_eq!(*seen.lock(), ["Tomorrow?"]);
}

#[test]
fn a_refused_key_is_reported_and_not_echoed() {
    let error = endpoint_engine("wrong", None).0.err().unwrap();
    assert!(
        error.is_model() && error.to_string().contains("API key") && !error.to_string().contains("wrong"),
        "{error}"
    );
}
