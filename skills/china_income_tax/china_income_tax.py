"""Computes a year's individual income tax on a mainland Chinese salary."""

from typing import Any

# The allowance and annual brackets (upper bound in yuan, rate) for comprehensive income, in force from 2019.
ALLOWANCE = 60_000
BRACKETS = [
    (36_000, 0.03),
    (144_000, 0.10),
    (300_000, 0.20),
    (420_000, 0.25),
    (660_000, 0.30),
    (960_000, 0.35),
    (float("inf"), 0.45),
]


def run(request: dict[str, Any]) -> dict[str, float]:
    arguments = request["arguments"]
    income = 12 * (arguments["monthly_salary"] - arguments.get("social_insurance", 0))
    taxable = max(0, income - ALLOWANCE - 12 * arguments.get("special_deductions", 0))
    tax = lower = 0.0
    for upper, rate in BRACKETS:
        tax += max(0, min(taxable, upper) - lower) * rate
        lower = upper
    return {"annual_tax": round(tax, 2), "annual_take_home": round(income - tax, 2)}
