schema_version: 2
name: word_count
version: 1.0.0
title: 字数统计
description: |
  统计一段文字的汉字数、英文单词数和字符数，用来确认文章、摘要或文案是否超出字数限制。
  不支持错别字检查或内容改写。
examples:
  - 这篇文章有多少字
  - 看看摘要有没有超过三百字
  - count the words and characters in this text
entry: {type: local, module: word_count, function: run}
parameters:
  text: {type: string, required: true, description: 要统计的文字}
tags: [text]
maintainer: team-tools
idempotent: true
read_only: true
