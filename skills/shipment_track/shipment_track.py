"""Lists the scans of an order's parcel, oldest first."""

import csv
from pathlib import Path
from typing import Any

SCANS = Path(__file__).with_name("sample_scans.csv")


def run(request: dict[str, Any]) -> dict[str, Any]:
    order_id = request["arguments"]["order_id"].strip().upper()
    rows = csv.DictReader(SCANS.read_text(encoding="utf-8-sig").splitlines())
    scans = [{"time": row["time"], "event": row["event"]} for row in rows if row["order_id"] == order_id]
    if not scans:
        return {"status": "error", "error": f"订单 {order_id} 暂无物流记录"}
    return {"order_id": order_id, "scans": scans}
