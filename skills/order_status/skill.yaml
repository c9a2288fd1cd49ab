schema_version: 2
name: order_status
version: 1.0.0
title: Order status
description: |
  Looks up an order in the sample shop: what was bought, and whether it is awaiting payment, being packed, shipped
  or delivered. Use it when a customer asks how an order stands. Not for placing or cancelling orders.
examples:
  - what is the status of order SO-1001?
  - has my order shipped yet?
  - 我的订单发货了吗
distinct_from: {shipment_track: "That follows a parcel on the road; this gives the state of the order."}
entry: {type: local, module: order_status, function: run}
parameters:
  order_id: {type: string, required: true, description: Such as SO-1001}
tags: [shop]
maintainer: team-shop
idempotent: true
read_only: true
