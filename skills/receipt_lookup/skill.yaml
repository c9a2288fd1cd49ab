schema_version: 2
name: receipt_lookup
version: 1.0.0
title: Receipt lookup
description: |
  Finds the payment receipt for an order in the sample shop: how much was paid, when and by which method.
  Use it when someone needs proof of payment. Not for making payments or scanning paper receipts.
examples:
  - I need the receipt for order SO-1002
  - can you show proof that I paid?
  - 查一下这笔订单的付款凭证
distinct_from:
  invoice_lookup: An invoice states what is owed; this proves that it was paid.
  order_status: That says how far an order has come; this gives the proof of payment.
entry: {type: local, module: receipt_lookup, function: run}
parameters:
  order_id: {type: string, required: true, description: Such as SO-1001}
tags: [shop, billing]
maintainer: team-shop
idempotent: true
read_only: true
