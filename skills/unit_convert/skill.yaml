schema_version: 2
name: unit_convert
version: 1.0.0
title: Unit converter
description: |
  Converts a measurement between metric, imperial and Chinese market units of length, weight, volume, area, speed
  or temperature. Use it when someone has miles, pounds, gallons or Fahrenheit and wants another unit.
  Not for currencies or time zones.
examples:
  - how many kilometres is 26.2 miles?
  - 350 Fahrenheit in Celsius
  - convert 5 gallons to litres
  - 三斤是多少克
not_for: ["what is 100 dollars in euros?"]
entry: {type: local, module: unit_convert, function: run}
parameters:
  value: {type: number, required: true, description: The amount to convert}
  from_unit: {type: string, required: true, description: "A symbol or name, such as km, pounds, F or 斤"}
  to_unit: {type: string, required: true, description: A unit of the same kind}
tags: [calculation]
maintainer: team-tools
idempotent: true
read_only: true
