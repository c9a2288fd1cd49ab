name: date_interval
description: 计算两个日期之间相隔多少个自然日、多少周，适合倒计时、纪念日和已过天数。不适用于工作日推算或农历转换。
version: 1.0.0
author: team-tools
tags: [time]
examples:
  - 3月1日到6月18日一共多少天
  - 距离年底还有几天
  - how many days are there between two dates?
distinct_from: {business_days: 那个按工作日推算日期，这个数两个日期之间的自然日。}
parameters:
  type: object
  properties:
    start: {type: string, description: 开始日期，YYYY-MM-DD}
    end: {type: string, description: 结束日期，YYYY-MM-DD}
  required: [start, end]
entrypoint: {module: date_interval, function: run, handler: local}
permissions: {network: false, filesystem: false}
timeout: 10
idempotent: true
read_only: true
