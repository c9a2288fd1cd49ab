"""Steps over working days, Monday to Friday."""

from calendar import SATURDAY
from datetime import date, timedelta
from typing import Any


def run(request: dict[str, Any]) -> dict[str, Any]:
    arguments = request["arguments"]
    try:
        day = date.fromisoformat(arguments["start"])
        holidays = {date.fromisoformat(holiday) for holiday in arguments.get("holidays", [])}
    except ValueError as error:
        return {"status": "error", "error": f"{error}; write dates as YYYY-MM-DD"}
    step = timedelta(days=1 if arguments["days"] > 0 else -1)
    remaining = abs(arguments["days"])
    while remaining:
        day += step
        if day.weekday() < SATURDAY and day not in holidays:
            remaining -= 1
    return {"date": day.isoformat(), "weekday": f"{day:%A}"}
