"""Applies the returns policy, which allows a number of days from delivery for each category."""

import csv
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

POLICY = Path(__file__).with_name("sample_policy.csv")


def run(request: dict[str, Any]) -> dict[str, Any]:
    arguments = request["arguments"]
    rules = csv.DictReader(POLICY.read_text(encoding="utf-8-sig").splitlines())
    windows = {rule["category"]: int(rule["return_days"]) for rule in rules}
    window = windows.get(arguments["category"].strip().lower())
    if window is None:
        return {"status": "error", "error": f"unknown category; use one of {', '.join(windows)}"}
    try:
        last_day = date.fromisoformat(arguments["delivered_on"]) + timedelta(days=window)
        requested_on = date.fromisoformat(arguments.get("requested_on") or f"{datetime.now(UTC):%Y-%m-%d}")
    except ValueError as error:
        return {"status": "error", "error": f"{error}; write dates as YYYY-MM-DD"}
    return {"eligible": requested_on <= last_day, "last_day": last_day.isoformat()}
