"""Lists the invoices that match every filter given."""

import csv
import re
from pathlib import Path
from typing import Any

INVOICES = Path(__file__).with_name("sample_invoices.csv")


def run(request: dict[str, Any]) -> dict[str, Any]:
    invoice_id, order_id, month = (
        request["arguments"].get(name, "").strip().upper() for name in ("invoice_id", "order_id", "month")
    )
    if not (invoice_id or order_id or month):
        return {"status": "error", "error": "give an invoice_id, an order_id or a month"}
    if month and not re.fullmatch(r"\d{4}-\d{2}", month):
        return {"status": "error", "error": "write the month as YYYY-MM"}
    invoices = [
        invoice
        for invoice in csv.DictReader(INVOICES.read_text(encoding="utf-8-sig").splitlines())
        if invoice_id in ("", invoice["invoice_id"])
        and order_id in ("", invoice["order_id"])
        and invoice["issued_on"].startswith(month)
    ]
    return {"invoices": invoices}
