"""Describes each column of a CSV table, leaving out empty cells."""

import csv
import io
from math import fsum, isfinite
from statistics import fmean
from typing import Any


def describe(cells: list[str]) -> dict[str, float]:
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError:
        numbers = []
    if not numbers or not all(map(isfinite, numbers)):
        return {"distinct": len(set(cells))}
    return {"sum": fsum(numbers), "mean": fmean(numbers), "min": min(numbers), "max": max(numbers)}


def run(request: dict[str, Any]) -> dict[str, Any]:
    text = request["arguments"]["csv"].removeprefix("\ufeff").strip()
    reader = csv.DictReader(io.StringIO(text, newline=""), restval="")
    rows = list(reader)
    if not reader.fieldnames:
        return {"status": "error", "error": "the table is empty; give a header row and then the data"}
    if any(None in row for row in rows):
        return {"status": "error", "error": "a row has more cells than the header; quote cells that hold commas"}
    columns = {name: describe([row[name] for row in rows if row[name].strip()]) for name in reader.fieldnames}
    return {"rows": len(rows), "columns": columns}
