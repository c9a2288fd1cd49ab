"""Reports the stock of the products whose SKU or name holds the given text."""

import csv
from pathlib import Path
from typing import Any

INVENTORY = Path(__file__).with_name("sample_inventory.csv")


def run(request: dict[str, Any]) -> dict[str, Any]:
    wanted = request["arguments"]["product"].strip().casefold()
    products = [
        {**row, "quantity": int(row["quantity"]), "restock_on": row["restock_on"] or None}
        for row in csv.DictReader(INVENTORY.read_text(encoding="utf-8-sig").splitlines())
        if wanted in row["sku"].casefold() or wanted in row["name"].casefold()
    ]
    return {"products": products}
