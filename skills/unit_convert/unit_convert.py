"""Converts a measurement by way of its kind's base unit."""

from typing import Any, NamedTuple


class Unit(NamedTuple):
    """An amount in this unit is `(amount + offset) * scale` in the base unit."""

    kind: str
    scale: float
    offset: float = 0


DEFINITIONS = {
    "mm millimetre millimeter 毫米": Unit("length", 0.001),
    "cm centimetre centimeter 厘米": Unit("length", 0.01),
    "m metre meter 米": Unit("length", 1),
    "km kilometre kilometer 公里 千米": Unit("length", 1000),
    "in inch inches 英寸": Unit("length", 0.0254),
    "ft foot feet 英尺": Unit("length", 0.3048),
    "yd yard 码": Unit("length", 0.9144),
    "mi mile 英里": Unit("length", 1609.344),
    "g gram 克": Unit("weight", 0.001),
    "kg kilo kilogram 公斤 千克": Unit("weight", 1),
    "oz ounce 盎司": Unit("weight", 0.028349523125),
    "lb pound 磅": Unit("weight", 0.45359237),
    "jin 斤": Unit("weight", 0.5),
    "ml millilitre milliliter 毫升": Unit("volume", 0.001),
    "l litre liter 升": Unit("volume", 1),
    "cup 杯": Unit("volume", 0.2365882365),  # Cups and gallons are the US ones.
    "gal gallon 加仑": Unit("volume", 3.785411784),
    "m2 sqm 平方米": Unit("area", 1),
    "ft2 sqft 平方英尺": Unit("area", 0.09290304),
    "acre 英亩": Unit("area", 4046.8564224),
    "ha hectare 公顷": Unit("area", 10_000),
    "mu 亩": Unit("area", 10_000 / 15),
    "m/s": Unit("speed", 3.6),
    "km/h kph": Unit("speed", 1),
    "mph": Unit("speed", 1.609344),
    "c °c celsius 摄氏度": Unit("temperature", 1),
    "f °f fahrenheit 华氏度": Unit("temperature", 5 / 9, -32),
    "k kelvin 开尔文": Unit("temperature", 1, -273.15),
}
UNITS = {name: unit for names, unit in DEFINITIONS.items() for name in names.split()}


def find(name: str) -> Unit | None:
    name = name.strip().lower()
    # "ms" is not the plural of "m".
    return UNITS.get(name) or (UNITS.get(name.removesuffix("s")) if len(name) > 2 else None)


def run(request: dict[str, Any]) -> dict[str, Any]:
    arguments = request["arguments"]
    source, target = find(arguments["from_unit"]), find(arguments["to_unit"])
    if source is None or target is None:
        unknown = arguments["from_unit" if source is None else "to_unit"]
        symbols = ", ".join(names.split()[0] for names in DEFINITIONS)
        return {"status": "error", "error": f"unknown unit {unknown!r}; use one of {symbols}"}
    if source.kind != target.kind:
        return {"status": "error", "error": f"cannot convert {source.kind} to {target.kind}"}
    value = (arguments["value"] + source.offset) * source.scale / target.scale - target.offset
    return {"value": round(value, 9), "unit": arguments["to_unit"]}
