"""Counts Chinese characters, other words, and characters apart from white space."""

import re
from typing import Any

HAN = re.compile(r"[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af]")
WORD = re.compile(r"\w+(?:['\u2019-]\w+)*")


def run(request: dict[str, Any]) -> dict[str, int]:
    text = request["arguments"]["text"]
    rest, chinese = HAN.subn(" ", text)
    return {"chinese_characters": chinese, "words": len(WORD.findall(rest)), "characters": len("".join(text.split()))}
