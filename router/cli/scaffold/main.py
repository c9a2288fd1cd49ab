"""This runs in a sandbox, with no network. List any packages that it needs in requirements.txt."""

from typing import Any


def run(request: dict[str, Any]) -> dict[str, int]:
    text = request["arguments"]["text"]
    return {"words": len(text.split()), "characters": len(text)}
