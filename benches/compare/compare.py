"""Runs skillroute beside Ratel and an assembled stack, and writes the table and chart that the docs show.

python benches/compare/compare.py EVALSETS
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from statistics import median

import report
import sets
import systems
from sets import EvalSet, Json

ROOT = Path(__file__).parents[2]
RANKING_ONLY = {"min_score": 0, "budget_tokens": 1_000_000, "max_skills": 5}
TIMED_SETS = ["metatool", "bfcl"]
TIMED_CASES = 300


def phrasings(case: Json) -> list[str]:
    """What a peer, which takes one text, might be given: the request alone, or joined to more or less of the history."""
    history = case.get("history", [])
    asked = [turn for turn in history if turn["role"] == "user"]
    parts = [[], history[-2:], history[-4:], history, asked]
    return [" ".join([*(turn["content"] for turn in part), case["query"]]) for part in parts]


def at_its_best(data: EvalSet, searches: list[systems.Search]) -> tuple[float, float]:
    """A peer's highest figures over its methods and the phrasings."""
    variants = list(zip(*map(phrasings, data.cases), strict=True))
    scores = []
    for search in map(cache, searches):
        scores += [data.score([search(text) for text in texts]) for texts in variants]
    return max(recall for recall, _ in scores), max(hit for _, hit in scores)


def peers_accuracy(data: EvalSet, scratch: Path) -> Json:
    model = systems.MULTILINGUAL if data.is_chinese else systems.ENGLISH
    return {
        "Ratel": at_its_best(data, list(systems.ratel(data, model, scratch).values())),
        "Assembled": at_its_best(data, [systems.assembled(data)]),
    }


def own_accuracy(binary: Path, data: EvalSet) -> tuple[float, float]:
    with systems.skillroute(binary, data, systems.MULTILINGUAL, RANKING_ONLY) as route:
        return data.score([route(case) for case in data.cases])


def latencies(binary: Path, data: EvalSet, scratch: Path) -> dict[str, float]:
    """Median milliseconds. Systems take turns in blocks of cases, so that a slow moment falls on all alike."""
    hybrid, assembled = systems.ratel(data, systems.ENGLISH, scratch)["hybrid"], systems.assembled(data)
    with ExitStack() as servers:
        timed: dict[str, Callable[[Json], list[str]]] = {
            "skillroute, same model": servers.enter_context(systems.skillroute(binary, data, systems.ENGLISH, {})),
            "skillroute, default model": servers.enter_context(
                systems.skillroute(binary, data, systems.MULTILINGUAL, {})
            ),
            "Ratel": lambda case: hybrid(case["query"]),
            "Assembled": lambda case: assembled(case["query"]),
        }
        cases = list({case["query"]: case for case in data.cases}.values())[:TIMED_CASES]
        times: dict[str, list[float]] = {name: [] for name in timed}
        for start in range(0, len(cases), 50):
            for name, search in timed.items():
                for case in cases[start : start + 50]:
                    began = time.perf_counter()
                    search(case)
                    times[name].append(1000 * (time.perf_counter() - began))
    return {name: median(values) for name, values in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evalsets", type=Path, help="a folder of sets, each with tools.jsonl and cases.jsonl")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/skillroute")
    parser.add_argument("--peers", type=Path, help="keeps the peers' accuracy, which is slow to get, between runs")
    options = parser.parse_args()
    # One core for everything, the servers too, which inherit it.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    found = [sets.read(file.parent) for file in sorted(options.evalsets.glob("*/tools.jsonl"))]
    described = [data for data in found if data.is_described]
    peers: Json = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        for data in described:
            if data.name not in peers:
                peers[data.name] = peers_accuracy(data, Path(scratch))
            if options.peers:
                options.peers.write_text(json.dumps(peers))
        accuracy = {d.name: {"skillroute": own_accuracy(options.binary, d), **peers[d.name]} for d in described}
        speed = {d.name: latencies(options.binary, d, Path(scratch)) for d in described if d.name in TIMED_SETS}
    report.write(ROOT / "docs", {data.name: len(data.tools) for data in described}, accuracy, speed)


if __name__ == "__main__":
    main()
