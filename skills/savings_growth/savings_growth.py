"""Compounds a balance month by month."""

from typing import Any


def run(request: dict[str, Any]) -> dict[str, float]:
    arguments = request["arguments"]
    balance = paid_in = arguments.get("initial", 0)
    deposit = arguments.get("monthly_deposit", 0)
    rate = arguments["annual_rate"] / 100 / 12
    for _ in range(arguments["years"] * 12):
        balance += balance * rate + deposit
        paid_in += deposit
    return {"balance": round(balance, 2), "interest": round(balance - paid_in, 2)}
