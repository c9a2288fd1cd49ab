"""Converts a clock time between IANA time zones."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def run(request: dict[str, Any]) -> dict[str, Any]:
    arguments = request["arguments"]
    profile = request["context"].get("profile:read", {})
    try:
        source = ZoneInfo(arguments.get("from_zone") or profile.get("timezone", "UTC"))
        target = ZoneInfo(arguments["to_zone"])
        moment = datetime.fromisoformat(arguments["time"])
    except (ValueError, ZoneInfoNotFoundError) as error:
        return {"status": "error", "error": error.args[0]}
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=source)
    return {"from": moment.isoformat(), "to": moment.astimezone(target).isoformat()}
