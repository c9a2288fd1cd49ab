"""Finds the receipt for an order."""

import csv
from pathlib import Path
from typing import Any

RECEIPTS = Path(__file__).with_name("sample_receipts.csv")


def run(request: dict[str, Any]) -> dict[str, str]:
    order_id = request["arguments"]["order_id"].strip().upper()
    for receipt in csv.DictReader(RECEIPTS.read_text(encoding="utf-8-sig").splitlines()):
        if receipt["order_id"] == order_id:
            return receipt
    return {"status": "error", "error": f"no payment is recorded for order {order_id}"}
