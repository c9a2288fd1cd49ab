"""Spells out the values that each field of a cron expression matches."""

import calendar
from typing import Any

MINUTES = {minute: str(minute) for minute in range(60)}
HOURS = {hour: str(hour) for hour in range(24)}
DAYS = {day: str(day) for day in range(1, 32)}
MONTHS = {month: calendar.month_name[month] for month in range(1, 13)}
WEEKDAYS = {day: calendar.day_name[(day - 1) % 7] for day in range(8)}  # Both 0 and 7 are Sunday.


def number(word: str, labels: dict[int, str]) -> int:
    for value, label in labels.items():
        if word.lower() == label[:3].lower() or (word.isdecimal() and int(word) == value):
            return value
    raise ValueError(f"{word!r} is not between {min(labels)} and {max(labels)}")


def spell(field: str, labels: dict[int, str]) -> str:
    if field == "*":
        return "any"
    values: set[int] = set()
    for part in field.split(","):
        span, slash, step = part.partition("/")
        first, dash, last = span.partition("-")
        if span == "*":
            low, high = min(labels), max(labels)
        else:
            low = number(first, labels)
            high = number(last, labels) if dash else max(labels) if slash else low
        if low > high or (slash and not (step.isdecimal() and int(step))):
            raise ValueError(f"{part!r} needs a rising range and a step of at least 1")
        values.update(range(low, high + 1, int(step or 1)))
    return ", ".join(dict.fromkeys(labels[value] for value in sorted(values)))


def run(request: dict[str, Any]) -> dict[str, str]:
    fields = request["arguments"]["expression"].split()
    if len(fields) != 5:
        return {"status": "error", "error": "give five fields: minute, hour, day of month, month and day of week"}
    minute, hour, day, month, weekday = fields
    # Cron runs a job on either kind of day when neither field starts with a star.
    joiner = "and" if day.startswith("*") or weekday.startswith("*") else "or"
    try:
        return {
            "minutes": spell(minute, MINUTES),
            "hours": spell(hour, HOURS),
            "days": f"day of month: {spell(day, DAYS)}; {joiner} day of week: {spell(weekday, WEEKDAYS)}",
            "months": spell(month, MONTHS),
        }
    except ValueError as error:
        return {"status": "error", "error": str(error)}
