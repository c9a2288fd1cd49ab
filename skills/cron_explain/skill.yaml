schema_version: 2
name: cron_explain
version: 1.0.0
title: Cron explainer
description: |
  Explains a five-field cron expression: the minutes, hours, days and months on which the scheduled job runs.
  Use it to read or check a crontab line. Not for setting reminders or restarting jobs.
examples:
  - what does */15 9-17 * * 1-5 mean?
  - when does this crontab entry run?
  - 解释一下这个定时任务的 cron 表达式
entry: {type: local, module: cron_explain, function: run}
parameters:
  expression: {type: string, required: true, description: "Five fields, such as 30 2 * * mon-fri"}
tags: [developer]
maintainer: team-tools
idempotent: true
read_only: true
