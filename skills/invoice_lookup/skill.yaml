schema_version: 2
name: invoice_lookup
version: 1.0.0
title: 发票查询
description: |
  Finds invoices issued by the sample shop, by invoice number, order or month, with the total, tax and download link.
  Use it when someone needs a bill for their accounts. Not for refunds or for changing the billing address.
examples:
  - where is my March invoice?
  - send me the PDF of invoice INV-2001
  - 上个月的发票在哪里下载
not_for: ["I want my money back"]
distinct_from: {receipt_lookup: "Receipts prove payment; this finds the invoice."}
entry: {type: local, module: invoice_lookup, function: run}
parameters:
  invoice_id: {type: string, description: Such as INV-2001}
  order_id: {type: string, description: Such as SO-1001}
  month: {type: string, description: "The month of issue, as YYYY-MM"}
tags: [shop, billing]
maintainer: team-shop
idempotent: true
read_only: true
