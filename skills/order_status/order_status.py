"""Looks up an order. An entry may be async, as one that waits on a real order system would be."""

import asyncio
import csv
from pathlib import Path
from typing import Any

ORDERS = Path(__file__).with_name("sample_orders.csv")


async def run(request: dict[str, Any]) -> dict[str, Any]:
    order_id = request["arguments"]["order_id"].strip().upper()
    table = await asyncio.to_thread(ORDERS.read_text, encoding="utf-8-sig")
    for order in csv.DictReader(table.splitlines()):
        if order["order_id"] == order_id:
            return {**order, "delivered_on": order["delivered_on"] or None}
    return {"status": "error", "error": f"there is no order {order_id}; order numbers look like SO-1001"}
