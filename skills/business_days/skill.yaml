schema_version: 2
name: business_days
version: 1.0.0
title: Business day calculator
description: |
  Finds the date that falls a number of working days before or after another, skipping weekends and any holidays
  you list. Use it for deadlines, payment terms and notice periods. Not for looking up public holidays.
examples:
  - what date is 10 business days after March 2?
  - we must reply within five working days, when is the deadline?
  - 从今天起第十五个工作日是几号
distinct_from: {date_interval: "That counts calendar days between two dates; this steps over working days."}
entry: {type: local, module: business_days, function: run}
parameters:
  type: object
  properties:
    start: {type: string, description: "YYYY-MM-DD; this day is not counted"}
    days: {type: integer, minimum: -10000, maximum: 10000, description: Negative goes backwards}
    holidays: {type: array, items: {type: string}, description: "Dates to skip, as YYYY-MM-DD"}
  required: [start, days]
tags: [time]
maintainer: team-tools
idempotent: true
read_only: true
