//! Any service that speaks OpenAI's embeddings API.

use std::sync::OnceLock;
use std::time::Duration;

use serde::Deserialize;

use super::{Encoder, Encoding, Loaded, Prefixes, Side, http_client};
use crate::text::head;
use crate::{EngineOptions, Error, Result};

/// The default limit of text-embeddings-inference, the strictest of the common servers.
const BATCH: usize = 32;

/// Pauses before trying again when the service is busy or failing.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

pub struct Endpoint {
    id: String,
    url: String,
    model: String,
    key: Option<String>,
    prefixes: Prefixes,
    client: ureq::Agent,
    width: OnceLock<usize>,
}

impl Endpoint {
    pub fn new(model: &str, options: &EngineOptions) -> Loaded<Self> {
        let base = options.endpoint.as_deref();
        let base = base.ok_or("no embeddings endpoint is set; give its base URL, such as https://api.openai.com/v1")?;
        let url = format!("{}/embeddings", base.trim_end_matches('/').trim_end_matches("/embeddings"));
        Ok(Self {
            id: format!("openai:{model}@{}", &blake3::hash(url.as_bytes()).to_hex()[..12]),
            url,
            model: model.to_owned(),
            key: options.api_key.clone(),
            prefixes: Prefixes::of_family(model),
            client: http_client().timeout_global(Some(TIMEOUT)).build().into(),
            width: OnceLock::new(),
        })
    }

    fn post(&self, texts: &[&str], side: Side) -> Loaded<Answer> {
        // The API refuses an empty text.
        let prefixed = |text: &&str| format!("{}{}", self.prefixes.of(side), if text.is_empty() { "." } else { text });
        let body = serde_json::json!({"model": self.model, "input": texts.iter().map(prefixed).collect::<Vec<_>>()});
        let mut pauses = PAUSES.into_iter();
        loop {
            let mut request = self.client.post(&self.url);
            if let Some(key) = &self.key {
                request = request.header("authorization", format!("Bearer {key}"));
            }
            let mut answer = request.send_json(&body)?;
            match (answer.status().as_u16(), pauses.next()) {
                (200..300, _) => return Ok(answer.body_mut().read_json()?),
                (429 | 500.., Some(pause)) => std::thread::sleep(pause),
                // Such answers may quote the key, so their text is left out.
                (401 | 403, _) => return Err(format!("it answered {}; check the API key", answer.status()).into()),
                _ => {
                    let text = answer.body_mut().read_to_string().unwrap_or_default();
                    return Err(format!("it answered {}: {}", answer.status(), head(&text, 300)).into());
                }
            }
        }
    }

    fn encode_batch(&self, texts: &[&str], side: Side) -> Loaded<Vec<Encoding>> {
        let mut items = self.post(texts, side)?.data;
        if items.len() != texts.len() {
            return Err(format!("it returned {} vectors for {} texts", items.len(), texts.len()).into());
        }
        items.sort_by_key(|item| item.index);
        for Item { embedding, .. } in &items {
            let is_usable = !embedding.is_empty() && embedding.iter().all(|value| value.is_finite());
            if !is_usable || embedding.len() != *self.width.get_or_init(|| embedding.len()) {
                return Err("it returned a vector that is empty, not finite, or of another length than the rest".into());
            }
        }
        Ok(items.into_iter().map(|item| Encoding { vector: item.embedding, tokens: Vec::new() }).collect())
    }
}

impl Encoder for Endpoint {
    fn id(&self) -> &str {
        &self.id
    }

    fn batch_size(&self) -> usize {
        BATCH
    }

    fn encode(&self, texts: &[&str], side: Side) -> Result<Vec<Encoding>> {
        let failed =
            |cause| Error::encoder(&self.id, format!("{cause}; check the embeddings endpoint and the model's name"));
        let mut encodings = Vec::with_capacity(texts.len());
        for batch in texts.chunks(BATCH) {
            encodings.extend(self.encode_batch(batch, side).map_err(failed)?);
        }
        Ok(encodings)
    }
}
