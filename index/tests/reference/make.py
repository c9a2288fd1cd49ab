"""Writes vectors.json: sentence vectors from a float64 NumPy forward pass that shares no code with the encoder.

Needs numpy, scipy, safetensors, tokenizers<1 and huggingface_hub. Run it from anywhere, with no arguments.
"""

import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from tokenizers import Tokenizer

Array = NDArray[np.float64]

ENGLISH = "Where can I download the March invoice (no. 4471) for Café Zürich?"
CHINESE = "上个月的发票在哪里下载？用 PDF 格式"
LONG = (
    "Book a table for two near the station, then text the address to my sister and order a taxi for half past seven. "
    * 4
)

# Each model, the prefix that its card asks for before a query, and the texts.
MODELS = [
    ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "", [ENGLISH, CHINESE, LONG]),
    ("sentence-transformers/all-MiniLM-L6-v2", "", [ENGLISH]),
    ("intfloat/e5-small-v2", "query: ", [ENGLISH]),
    ("sentence-transformers/all-mpnet-base-v2", "", [LONG]),
    ("distilbert/distilbert-base-uncased", "", [ENGLISH]),
    ("FacebookAI/roberta-base", "", [ENGLISH]),
]

# Other families' names for the parts of a layer, and BERT's.
RENAMES = {
    "transformer.layer": "encoder.layer",
    "attention.q_lin": "attention.self.query",
    "attention.k_lin": "attention.self.key",
    "attention.v_lin": "attention.self.value",
    "attention.out_lin": "attention.output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "attention.attn.q": "attention.self.query",
    "attention.attn.k": "attention.self.key",
    "attention.attn.v": "attention.self.value",
    "attention.attn.o": "attention.output.dense",
    "attention.LayerNorm": "attention.output.LayerNorm",
}


class Model:
    def __init__(self, name: str) -> None:
        self.config = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
        self.tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        self.tokenizer.no_padding()
        self.weights = {}
        for key, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
            for theirs, berts in RENAMES.items():
                key = key.replace(theirs, berts)
            self.weights[key.removeprefix(self.config["model_type"] + ".")] = tensor

    def linear(self, x: Array, name: str) -> Array:
        return np.asarray(x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"])

    def norm(self, x: Array, name: str) -> Array:
        deviation = np.sqrt(x.var(-1, keepdims=True) + self.config.get("layer_norm_eps", 1e-12))
        scaled = (x - x.mean(-1, keepdims=True)) / deviation
        return np.asarray(scaled * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"])

    def distance_bias(self, length: int) -> Array:
        table = self.weights.get("encoder.relative_attention_bias.weight")
        if table is None:
            return np.zeros(1)
        ahead = np.arange(length)[None, :] - np.arange(length)[:, None]
        far = 8 + (np.log(np.maximum(abs(ahead), 1) / 8) / np.log(128 / 8) * 8 + 1e-9).astype(int)
        buckets = (ahead > 0) * 16 + np.where(abs(ahead) < 8, abs(ahead), np.minimum(far, 15))
        return np.asarray(table[buckets].transpose(2, 0, 1))

    def layer(self, x: Array, name: str) -> Array:
        heads = self.config.get("num_attention_heads") or self.config["n_heads"]
        query, key, value = (
            self.linear(x, f"{name}.attention.self.{part}").reshape(len(x), heads, -1).transpose(1, 0, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.transpose(0, 2, 1) / np.sqrt(query.shape[-1]) + self.distance_bias(len(x))
        mixed = (softmax(scores, axis=-1) @ value).transpose(1, 0, 2).reshape(x.shape)
        x = self.norm(x + self.linear(mixed, f"{name}.attention.output.dense"), f"{name}.attention.output.LayerNorm")
        wide = self.linear(x, f"{name}.intermediate.dense")
        wide *= (1 + erf(wide / np.sqrt(2))) / 2
        return self.norm(x + self.linear(wide, f"{name}.output.dense"), f"{name}.output.LayerNorm")

    def embed(self, text: str) -> Array:
        ids = self.tokenizer.encode(text).ids
        first = 2 if self.config["model_type"] in ("roberta", "mpnet") else 0
        x = self.weights["embeddings.word_embeddings.weight"][ids].astype(np.float64)
        x += self.weights["embeddings.position_embeddings.weight"][first : first + len(ids)]
        x += self.weights.get("embeddings.token_type_embeddings.weight", [0])[0]
        x = self.norm(x, "embeddings.LayerNorm")
        for number in range(self.config.get("num_hidden_layers") or self.config["n_layers"]):
            x = self.layer(x, f"encoder.layer.{number}")
        return np.asarray(x.mean(0))


def main() -> None:
    lines = []
    for name, prefix, texts in MODELS:
        model = Model(name)
        for text in map(str.strip, texts):
            vector = model.embed(prefix + text)
            rounded = np.rint(1000 * vector / np.linalg.norm(vector)).astype(int).tolist()
            reference = {"model": name, "text": text, "vector": rounded}
            lines.append(json.dumps(reference, ensure_ascii=False, separators=(",", ":")))
    Path(__file__).with_name("vectors.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
