name: rmb_uppercase
description: 把数字金额转换成人民币中文大写（壹贰叁、元角分），用于填写支票、合同和报销单。不支持汇率换算或英文字母大小写转换。
version: 1.0.0
author: team-finance
tags: [finance]
examples:
  - 1680.32 元的大写怎么写
  - 把合同金额转成中文大写
  - write this yuan amount in Chinese financial numerals
parameters:
  type: object
  properties:
    amount: {type: number, minimum: 0, maximum: 999999999999.99, description: 金额（元），四舍五入到分}
  required: [amount]
entrypoint: {module: rmb_uppercase, function: run, handler: local}
permissions: {network: false, filesystem: false}
timeout: 10
idempotent: true
read_only: true
