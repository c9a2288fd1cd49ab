"""Reads a request on standard input and writes the unified diff of its two texts on standard output."""

import json
import sys
from difflib import unified_diff

if __name__ == "__main__":
    arguments = json.load(sys.stdin.buffer)["arguments"]
    before, after = arguments["before"].splitlines(), arguments["after"].splitlines()
    diff = "\n".join(unified_diff(before, after, "before", "after", lineterm=""))
    json.dump({"changed": before != after, "diff": diff}, sys.stdout)
