schema_version: 2
name: text_diff
version: 1.0.0
title: Text diff
description: |
  Compares two versions of a text line by line and shows what was added and removed, as a unified diff.
  Use it on drafts, code or configuration files. Not for comparing images or detecting plagiarism.
examples:
  - what changed between these two drafts?
  - diff the old and new config
  - 对比这两段文字有什么不同
entry: {type: local, command: [python3, main.py]}
parameters:
  before: {type: string, required: true, description: The old text}
  after: {type: string, required: true, description: The new text}
tags: [text]
maintainer: team-tools
idempotent: true
read_only: true
