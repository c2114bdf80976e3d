"""Prints figures as Markdown."""

from collections.abc import Iterable

from figures import Figure, mean_ratio, worst
from rows import BANDWIDTH, FMA_PEAK, Group

UNITS = {BANDWIDTH: "GB/s", FMA_PEAK: "GFLOP/s"}


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row("---", *["---:"] * (len(cells) - 1))


def duration(seconds: float) -> str:
    unit, scale = next((u, s) for u, s in [("ns", 1e9), ("µs", 1e6), ("ms", 1e3), ("s", 1)] if seconds * s < 999.5)
    return f"{seconds * scale:.3g} {unit}"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "missed"


def share_of_limit(figure: Figure) -> str:
    if not (limit := figure.limit):
        return ""
    return f"{limit.seconds / figure.seconds['plait']:.0%} of {limit.name}, {limit.rate / 1e9:.0f} {UNITS[limit.name]}"


def print_figures_header(group: Group) -> None:
    print_header("work", "plait", *group.peers, "ratio", *(["share of its limit"] if group.limits else []))


def print_figure(group: Group, figure: Figure) -> None:
    times = [duration(figure.seconds[name]) if name in figure.seconds else "" for name in ["plait", *group.peers]]
    print_row(figure.label, *times, f"{figure.ratio:.2f}×", *([share_of_limit(figure)] if group.limits else []))


def print_families(figures: Iterable[Figure]) -> None:
    families: dict[str, list[Figure]] = {}
    for figure in figures:
        families.setdefault(figure.family, []).append(figure)
    print_header("family", "rows", "geometric mean", "worst")
    for family, members in families.items():
        print_row(family, str(len(members)), f"{mean_ratio(members):.2f}×", f"{worst(members).ratio:.2f}×")


def print_verdicts(group: Group, figures: list[Figure]) -> None:
    def against(ratio: float, target: float | None) -> str:
        return f"{ratio:.2f}×" + (f" (target {target}×: {verdict(ratio >= target)})" if target else "")

    for row, figure in zip(group.rows, figures, strict=True):
        if row.target:
            print(f"{row.label}: {against(figure.ratio, row.target)}.")
    print(f"Geometric mean {against(mean_ratio(figures), group.mean_target)}.")
    print(f"Worst row {against(worst(figures).ratio, group.worst_target)}: {worst(figures).label}.")
