"""Spells an amount of yuan in the numerals used on Chinese cheques."""

from decimal import ROUND_HALF_UP, Decimal
from typing import Any

DIGITS = "零壹贰叁肆伍陆柒捌玖"
PLACES = [(10**8, "亿"), (10**4, "万"), (1000, "仟"), (100, "佰"), (10, "拾")]


def spell(number: int) -> str:
    for size, place in PLACES:
        if number >= size:
            head, rest = divmod(number, size)
            if not rest:
                return spell(head) + place
            gap = "零" if rest < size // 10 else ""
            return spell(head) + place + gap + spell(rest)
    return DIGITS[number]


def run(request: dict[str, Any]) -> dict[str, str]:
    amount = Decimal(str(request["arguments"]["amount"]))
    yuan, cents = divmod(int((amount * 100).to_integral_value(ROUND_HALF_UP)), 100)
    jiao, fen = divmod(cents, 10)
    if not cents:
        return {"uppercase": spell(yuan) + "元整"}
    text = spell(yuan) + "元" if yuan else ""
    if jiao:
        text += DIGITS[jiao] + "角"
    elif yuan:
        text += "零"
    if fen:
        text += DIGITS[fen] + "分"
    return {"uppercase": text}
