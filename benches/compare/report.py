"""The comparison's tables and chart."""

import re
from pathlib import Path
from statistics import fmean

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Accuracy = dict[str, dict[str, tuple[float, float]]]
Speed = dict[str, dict[str, float]]

COLOURS = {
    "skillroute": "#2557d6",
    "skillroute, default model": "#2557d6",
    "skillroute, same model": "#7ea2f5",
    "Ratel": "#d9822b",
    "Assembled": "#8a8f98",
}


def write(docs: Path, sizes: dict[str, int], accuracy: Accuracy, speed: Speed) -> None:
    """Replaces what stands between the markers in comparison.md, and draws comparison.svg."""
    systems = list(next(iter(accuracy.values())))
    means = {
        s: (fmean(row[s][0] for row in accuracy.values()), fmean(row[s][1] for row in accuracy.values()))
        for s in systems
    }
    accuracy = {**accuracy, "mean": means}
    page = docs / "comparison.md"
    text = page.read_text()
    for marker, table in ("accuracy", accuracy_table(sizes, accuracy)), ("speed", speed_table(sizes, speed)):
        text = re.sub(f"(?s)(?<=<!-- {marker} -->\n).*?(?=<!-- end -->)", table, text, count=1)
        print(table)
    page.write_text(text)
    chart(docs / "comparison.svg", accuracy, speed)


def markdown(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])


def accuracy_table(sizes: dict[str, int], accuracy: Accuracy) -> str:
    def cells(values: list[float]) -> list[str]:
        return [f"**{value:.1f}**" if round(value, 1) == round(max(values), 1) else f"{value:.1f}" for value in values]

    systems = list(accuracy["mean"])
    header = ["Set", "Tools", *(f"{metric} {system}" for metric in ("Recall@5", "Hit@1") for system in systems)]
    rows = [
        [
            name,
            f"{sizes[name]:,}" if name in sizes else "",
            *cells([row[s][0] for s in systems]),
            *cells([row[s][1] for s in systems]),
        ]
        for name, row in accuracy.items()
    ]
    return markdown(header, rows)


def speed_table(sizes: dict[str, int], speed: Speed) -> str:
    ratios = {
        "Ratel ÷ same model": ("Ratel", "skillroute, same model"),
        "Assembled ÷ same model": ("Assembled", "skillroute, same model"),
        "Ratel ÷ default model": ("Ratel", "skillroute, default model"),
    }
    header = ["Set", "Tools", *(f"{system} (ms)" for system in next(iter(speed.values()))), *ratios]
    rows = [
        [
            name,
            f"{sizes[name]:,}",
            *(f"{ms:.2f}" for ms in row.values()),
            *(f"{row[a] / row[b]:.1f}x" for a, b in ratios.values()),
        ]
        for name, row in speed.items()
    ]
    return markdown(header, rows)


def bars(axes: Axes, title: str, rows: dict[str, dict[str, float]]) -> None:
    systems = list(next(iter(rows.values())))
    height = 0.8 / len(systems)
    for place, system in enumerate(systems):
        places = [row + (place + 0.5) * height - 0.4 for row in range(len(rows))]
        drawn = axes.barh(places, [row[system] for row in rows.values()], height, color=COLOURS[system], label=system)
        axes.bar_label(drawn, fmt="%.1f", padding=2, fontsize=7)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.05), ncols=3, fontsize=8)


def chart(file: Path, accuracy: Accuracy, speed: Speed) -> None:
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    misses = {name: {system: 100 - scores[0] for system, scores in row.items()} for name, row in accuracy.items()}
    bars(figure.add_subplot(1, 2, 1), "Needed tools missing from the top 5, % (less is better)", misses)
    bars(figure.add_subplot(1, 2, 2), "Median ms a request, on one core (less is better)", speed)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "skillroute"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})
