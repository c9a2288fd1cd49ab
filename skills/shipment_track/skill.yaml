schema_version: 2
name: shipment_track
version: 1.0.0
title: 物流查询
description: |
  查询示例商店订单的快递物流轨迹：包裹现在到了哪里、经过哪些站点、是否已签收。
  不支持寄件或修改收货地址。
examples:
  - 我的快递到哪了
  - 查一下 SO-1003 的物流信息
  - where is my parcel right now?
distinct_from: {order_status: 那个查订单处于哪个阶段，这个查包裹在路上的位置。}
entry: {type: local, module: shipment_track, function: run}
parameters:
  order_id: {type: string, required: true, description: 订单号，如 SO-1003}
# An order that has not left the warehouse has no scans, and its status is the next best answer.
fallback: order_status
tags: [shop]
maintainer: team-shop
idempotent: true
read_only: true
