schema_version: 2
name: csv_summary
version: 1.0.0
title: CSV summary
description: |
  Summarises a CSV table: its row count, and each column's sum, mean, minimum and maximum, or its number of
  distinct values. Use it for a first look at data from a spreadsheet. Not for drawing charts.
examples:
  - give me basic statistics for this CSV
  - what is the average of the price column?
  - 统计一下这张表每列的总和与平均值
entry: {type: local, module: csv_summary, function: run}
parameters:
  csv: {type: string, required: true, description: Comma-separated text with a header row}
tags: [data]
maintainer: team-tools
idempotent: true
read_only: true
