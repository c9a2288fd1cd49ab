schema_version: 2
name: NAME
version: 1.0.0
# Routing goes by this text. Say what the skill does, when to use it, and what it is not for.
description: |
  Counts the words and characters in a text. Use it when the user asks how long a text is.
  Not for translating or summarising.
examples:
  - how many words are in this paragraph?
  - 这段话有多少字
parameters:
  text: {type: string, required: true, description: The text to measure}
entry: {type: local, module: main, function: run}
read_only: true
idempotent: true
