"""The three systems, each as a function from a request to tool names, best first."""

import asyncio
import http.client
import json
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import bm25s
import numpy as np
import ratel_ai
import Stemmer
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from huggingface_hub import hf_hub_download
from sets import HAN, EvalSet, Json

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_ONNX = "Xenova/all-MiniLM-L6-v2"

Search = Callable[[str], list[str]]


@contextmanager
def skillroute(binary: Path, data: EvalSet, model: str, limits: Json) -> Iterator[Callable[[Json], list[str]]]:
    """A whole route over HTTP, on one kept-alive connection. It takes a case, with its history."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(binary), "serve", "--skills", str(data.folder / "tools.jsonl"), "--model", model]
        command += ["--data", folder, "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                found = (re.search(r"skills at http://([\d.:]+)", line) for line in server.stderr or [])
                connection = http.client.HTTPConnection(next(filter(None, found))[1])
                yield lambda case: route(connection, case, limits)
            finally:
                server.terminate()


def route(connection: http.client.HTTPConnection, case: Json, limits: Json) -> list[str]:
    messages = [*case.get("history", []), {"role": "user", "content": case["query"]}]
    connection.request("POST", "/route", json.dumps({"messages": messages, **limits}).encode())
    return [skill["name"] for skill in json.load(connection.getresponse())["skills"]]


def ratel(data: EvalSet, model: str, scratch: Path) -> dict[str, Search]:
    """Ratel's three methods, in this process."""
    loop = asyncio.new_event_loop()
    registry = ratel_ai.ToolRegistry({"local": str(unpadded(model, scratch))}, method="hybrid")
    tools = [ratel_ai.Tool(t["name"], t["name"], t["description"], t["inputSchema"]) for t in data.tools]

    async def register() -> None:
        await registry.register(tools)

    def by(method: ratel_ai.SearchMethod) -> Search:
        return lambda text: [h.tool_id for h in loop.run_until_complete(registry.search_async(text, 8, method=method))]

    loop.run_until_complete(register())
    return {"bm25": by("bm25"), "semantic": by("semantic"), "hybrid": by("hybrid")}


def unpadded(model: str, scratch: Path) -> Path:
    """A copy of a model whose tokenizer does not pad every text to 128 tokens, which would slow Ratel fourfold."""
    folder = scratch / model.replace("/", "--")
    if not folder.exists():
        (folder / "1_Pooling").mkdir(parents=True)
        for name in ["config.json", "model.safetensors", "1_Pooling/config.json"]:
            (folder / name).symlink_to(hf_hub_download(model, name))
        tokenizer = json.loads(Path(hf_hub_download(model, "tokenizer.json")).read_bytes())
        (folder / "tokenizer.json").write_text(json.dumps({**tokenizer, "padding": None}))
    return folder


def assembled(data: EvalSet) -> Search:
    """fastembed and bm25s under reciprocal rank fusion, in this process."""
    if not any(known["model"] == ENGLISH_ONNX for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(ENGLISH_ONNX, PoolingType.MEAN, True, ModelSource(hf=ENGLISH_ONNX), 384)
    encoder, stemmer, keywords = TextEmbedding(ENGLISH_ONNX, threads=1), Stemmer.Stemmer("english"), bm25s.BM25()

    def terms(texts: list[str]) -> list[list[str]]:
        spaced = [HAN.sub(r" \g<0>\g<0> ", text) for text in texts]  # bm25s drops words of one character
        return list(bm25s.tokenize(spaced, stopwords="en", stemmer=stemmer, return_ids=False, show_progress=False))

    names = [tool["name"] for tool in data.tools]
    texts = [f"{words(tool['name'])}: {tool['description']}" for tool in data.tools]
    vectors = np.array(list(encoder.embed(texts, batch_size=1)))
    keywords.index(
        terms([f"{text} {arguments(tool)}" for text, tool in zip(texts, data.tools, strict=True)]), show_progress=False
    )
    depth = min(50, len(names))

    def search(text: str) -> list[str]:
        dense = np.argsort(-(vectors @ next(iter(encoder.embed([text])))))[:depth]
        found, scores = keywords.retrieve(terms([text]), k=depth, show_progress=False)
        fused = np.zeros(len(names))
        for ranking in dense, found[0][scores[0] > 0]:
            fused[ranking] += 1 / (60 + np.arange(1, len(ranking) + 1))
        return [names[at] for at in np.argsort(-fused)[:8]]

    return search


def words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]+", " ", name)


def arguments(tool: Json) -> str:
    properties = tool["inputSchema"].get("properties", {}).items()
    return " ".join(f"{words(name)} {schema.get('description', '')}" for name, schema in properties)
