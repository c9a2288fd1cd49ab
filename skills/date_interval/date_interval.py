"""Counts calendar days between two dates, in either order."""

from datetime import date
from typing import Any


def run(request: dict[str, Any]) -> dict[str, Any]:
    arguments = request["arguments"]
    try:
        days = abs(date.fromisoformat(arguments["end"]) - date.fromisoformat(arguments["start"])).days
    except ValueError:
        return {"status": "error", "error": "日期无效，请按 YYYY-MM-DD 填写"}
    return {"days": days, "weeks": days // 7, "extra_days": days % 7}
