"""The chart: each row that has AutoGen or `jupyter execute` beside it, won or lost."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch

from .figures import Figure, Row, amount, digits
from .stage import AUTOGEN, BUNDLED, JUPYTER_EXECUTE, PER_BLOCK, STOCK, UNCHECKED

COLOURS = {STOCK: "#9aa5b1", BUNDLED: "#1f6fb2", UNCHECKED: "#7cc0ea", PER_BLOCK: "#d9922e"}
LOSS = "#b3261e"
TITLE = f"cellkeep beside {AUTOGEN} (for notebooks, {JUPYTER_EXECUTE}): longer is better"
GAP = 0.6
INCHES_A_BAR = 0.175


def rival(row: Row) -> Figure | None:
    return next((f for f in row.beside if f.name.startswith((AUTOGEN, JUPYTER_EXECUTE))), None)


def draw(rows: list[Row], path: Path) -> None:
    groups: dict[str, list[tuple[Figure, Figure]]] = {}
    for row in rows:
        if other := rival(row):
            groups.setdefault(row.work, []).append((row.ours, other))
    height = sum(len(pairs) + GAP for pairs in groups.values())
    matplotlib.rcParams.update({"font.size": 9, "svg.hashsalt": "cellkeep"})
    canvas = Canvas((10, 1.2 + INCHES_A_BAR * height), layout="constrained", facecolor="white")
    axes = canvas.add_subplot()
    top, middles, ratios = 0.0, [], [1.0]
    for pairs in groups.values():
        middles.append(top + (len(pairs) - 1) / 2)
        for place, (ours, other) in enumerate(pairs):
            ratio = other.median / ours.median
            ratios.append(ratio)
            axes.barh(top + place, ratio - 1, 0.86, left=1, color=COLOURS[ours.name])
            times = f"{digits(ratio)}x" if ratio >= 1 else f"{digits(1 / ratio)}x worse"
            both = " against ".join(amount(each.median, each.unit) for each in (ours, other))
            colour = "#222222" if ratio >= 1 else LOSS
            label = f"{times}   {both}"
            axes.text(max(ratio, 1) * 1.06, top + place, label, va="center", size=8, color=colour)
        top += len(pairs) + GAP
    axes.axvline(1, color="#222222", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks([1, 10, 100], ["1x", "10x", "100x"])
    axes.minorticks_off()
    axes.set(xlim=(min(ratios) / 1.2, max(ratios) * 14), ylim=(top - GAP, -1))
    axes.set_yticks(middles, list(groups))
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    canvas.suptitle(TITLE)
    keys = [Patch(color=colour, label=name) for name, colour in COLOURS.items()]
    canvas.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    canvas.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
