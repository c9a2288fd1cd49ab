schema_version: 2
name: timezone_convert
version: 1.0.0
title: Time zone converter
description: |
  Tells what a clock time in one city or time zone is in another, allowing for daylight saving.
  Use it to line up calls and deadlines across countries. Not for booking meetings.
examples:
  - what is 9am New York time in Tokyo?
  - convert 14:00 UTC to Pacific time
  - 北京时间晚上八点是伦敦几点
entry: {type: local, module: timezone_convert, function: run}
parameters:
  time: {type: string, required: true, description: "Date and time, such as 2026-03-09T09:00"}
  from_zone: {type: string, description: "IANA name; if absent, the user's zone where known, else UTC"}
  to_zone: {type: string, required: true, description: "IANA name, such as Asia/Tokyo"}
# Once granted, the caller's context under this scope supplies the default for from_zone.
permissions: {scope: "profile:read"}
tags: [time]
maintainer: team-tools
idempotent: true
read_only: true
