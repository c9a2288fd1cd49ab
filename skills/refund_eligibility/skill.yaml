schema_version: 2
name: refund_eligibility
version: 1.0.0
title: Refund eligibility
description: |
  Checks whether a purchase can still be returned for a refund under the sample shop's returns policy, and until when.
  Use it when a customer wants their money back. Not for warranty repairs or tax refunds.
examples:
  - can I still return the keyboard I bought?
  - am I entitled to a refund on this order?
  - 签收十天了还能退货退款吗
entry: {type: local, module: refund_eligibility, function: run}
parameters:
  category: {type: string, required: true, description: The category that order_status gives}
  delivered_on: {type: string, required: true, description: The delivery date that order_status gives}
  requested_on: {type: string, description: "YYYY-MM-DD; today if absent"}
dependencies: {skills: [order_status]}
tags: [shop, billing]
maintainer: team-shop
idempotent: true
read_only: true
