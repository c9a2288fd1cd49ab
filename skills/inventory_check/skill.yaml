schema_version: 2
name: inventory_check
version: 1.0.0
title: 库存查询
description: |
  按商品名称或 SKU 查询示例商店的库存：是否有货、还剩多少件、缺货商品何时补货。
  不适用于查询价格或向供应商采购。
examples:
  - 无线键盘还有货吗
  - 仓库里台灯还剩几件
  - is the rain jacket in stock?
entry: {type: local, module: inventory_check, function: run}
parameters:
  product: {type: string, required: true, description: SKU 或商品名称的一部分，中英文均可}
tags: [shop]
maintainer: team-shop
idempotent: true
read_only: true
