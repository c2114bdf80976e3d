"""Draws each group's rows as dots on an axis of speed. By itself: chart.py FIGURES PATH, for a file from `--save`."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import NullLocator

from figures import Figure, load, mean_ratio
from groups import GROUPS

# The background is transparent, and each of these can be read on white and on near black.
INK, FASTER, SLOWER = "#768390", "#3b8eea", "#e0701a"
STYLE = {
    "font.size": 10,
    "svg.fonttype": "none",
    "svg.hashsalt": "plait",  # so that the same figures give the same file
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
    **dict.fromkeys([f"axes.spines.{edge}" for edge in ("left", "right", "top", "bottom")], False),
}
# Its multiples, modulo 1, spread any number of dots evenly across a lane.
GOLDEN_RATIO = (1 + 5**0.5) / 2


def draw_lane(axes: plt.Axes, lane: int, figures: list[Figure]) -> None:
    ratios = sorted(figure.ratio for figure in figures)
    heights = [lane + 0.5 * ((0.5 + i * GOLDEN_RATIO) % 1 - 0.5) for i in range(len(ratios))]
    colours = [FASTER if ratio >= 1 else SLOWER for ratio in ratios]
    axes.scatter(ratios, heights, s=18, c=colours, alpha=0.75, linewidths=0)
    mean = mean_ratio(figures)
    axes.vlines(mean, lane - 0.38, lane + 0.38, color=INK, linewidth=2.5)
    label = f"{mean:.1f}×" if mean >= 1.5 else f"{mean:.2f}×"
    axes.text(1.09, lane, label, transform=axes.get_yaxis_transform(), ha="right", va="center", weight="bold")


@plt.rc_context(STYLE)
def draw(figures: list[Figure], path: Path) -> None:
    # Named axes are timed against plait itself.
    groups = [group for name, group in GROUPS.items() if name != "named"]
    lanes = {
        f"{group.title}\nvs {', '.join(group.peers)}": members
        for group in groups
        if (members := [figure for figure in figures if figure.group == group.title])
    }
    if not lanes:
        raise SystemExit("bench: there is nothing to chart, since no row was timed against another library")
    picture, axes = plt.subplots(figsize=(8, 0.9 + 0.42 * len(lanes)), layout="constrained")
    for lane, members in enumerate(lanes.values()):
        draw_lane(axes, lane, members)
    axes.axvline(1, color=INK, linewidth=1, zorder=0)
    axes.text(1.09, 1, "mean", transform=axes.transAxes, ha="right", va="bottom")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("plait's speed over the fastest peer's:\na dot for each row, a bar at the geometric mean")
    axes.set_yticks(range(len(lanes)), lanes, fontsize=9)
    axes.set_ylim(len(lanes) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.grid(axis="x", color=INK, alpha=0.2)
    axes.set_axisbelow(True)
    picture.savefig(path, transparent=True, metadata={"Date": None})


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    draw(load(Path(sys.argv[1])), Path(sys.argv[2]))
