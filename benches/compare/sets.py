"""Evaluation sets, and scoring a ranking of their cases."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

Json = dict[str, Any]
HAN = re.compile(r"[\u4e00-\u9fff]")


@dataclass
class EvalSet:
    folder: Path
    tools: list[Json]
    cases: list[Json]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def is_chinese(self) -> bool:
        return fmean(bool(HAN.search(case["query"])) for case in self.cases) > 0.5

    @property
    def is_described(self) -> bool:
        """Whether its tools say more than their names. A set whose tools do not is for learning from examples."""
        return any(tool["description"] != tool["name"].replace("_", " ") for tool in self.tools)

    def score(self, rankings: list[list[str]]) -> tuple[float, float]:
        """Recall@5 and Hit@1, in percent."""
        pairs = [(set(case["expect"]), ranked) for case, ranked in zip(self.cases, rankings, strict=True)]
        recall = fmean(len(expected & set(ranked[:5])) / len(expected) for expected, ranked in pairs)
        return 100 * recall, 100 * fmean(bool(expected & set(ranked[:1])) for expected, ranked in pairs)


def read(folder: Path) -> EvalSet:
    """A set, with the cases that expect something."""

    def lines(name: str) -> list[Json]:
        with (folder / name).open(encoding="utf-8-sig") as file:
            return [json.loads(line) for line in file if line.strip()]

    return EvalSet(folder, lines("tools.jsonl"), [case for case in lines("cases.jsonl") if case["expect"]])
