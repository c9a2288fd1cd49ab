"""Prices a loan that is repaid in equal monthly instalments."""

from typing import Any


def run(request: dict[str, Any]) -> dict[str, float]:
    arguments = request["arguments"]
    principal, months = arguments["principal"], arguments["months"]
    rate = arguments["annual_rate"] / 100 / 12
    payment = principal * rate / (1 - (1 + rate) ** -months) if rate else principal / months
    return {"monthly_payment": round(payment, 2), "total_interest": round(payment * months - principal, 2)}
