"""Times plait beside its peers, and prints Markdown tables. A ratio is the fastest peer's time over plait's."""

import argparse
import os
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

from footprint import ROOT, compile_seconds, stripped_megabytes
from groups import GROUPS, Group
from measure import measure
from side import start

PEERS_AT_THEIR_BEST = [
    # By default glibc returns large blocks to the system, and the peers spend most of a chain on page faults, by an
    # amount that depends on what they ran before. With these two they reuse freed memory, as plait does.
    "MALLOC_MMAP_MAX_=0",
    f"MALLOC_TRIM_THRESHOLD_={1 << 34}",
    # libtorch skips its autograd layers on rows with no gradient.
    "BENCH_INFERENCE_MODE=1",
]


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


def report_group(group: Group, options: argparse.Namespace) -> None:
    tuning = [] if options.stock_peers else ["env", *PEERS_AT_THEIR_BEST]
    peer = [*tuning, options.python, ROOT / "bench/sides/peer.py"]
    programs = {
        "plait": [options.bin / "bench_plait"],
        "plain tensors": ["env", "BENCH_PLAIN_TENSORS=1", options.bin / "bench_plait"],
        "libtorch": [*tuning, options.bin / "bench_libtorch"],
        "PyTorch": [*peer, "torch"],
        "NumPy": [*peer, "numpy"],
    }
    names = ["plait", *group.peers]
    device = options.device if group.on_gpu else "cpu"
    ratios: dict[str, float] = {}
    with ExitStack() as stack:
        sides = [stack.enter_context(start(name, programs[name], device, options.threads)) for name in names]
        print(f"### {group.title}\n")
        print(f"{'; '.join(side.description for side in sides)}; {options.threads} threads.\n")
        print_header("work", *names, "ratio")
        for row in group.rows:
            ours, *theirs = measure(sides, group, row, options.rounds)
            ratios[row.label] = min(theirs) / ours
            print_row(row.label, *map(duration, [ours, *theirs]), f"{ratios[row.label]:.2f}×")

    mean = statistics.geometric_mean(ratios.values())
    label, worst = min(ratios.items(), key=lambda item: item[1])
    print(f"\nGeometric mean {mean:.2f}× (target {group.mean_target}×: {verdict(mean >= group.mean_target)}).")
    print(f"Worst row {worst:.2f}× (target {group.worst_target}×: {verdict(worst >= group.worst_target)}): {label}.\n")


def report_footprint(options: argparse.Namespace) -> None:
    print("### footprint\n")
    print_header("cost", "plait", "target")
    for label, value, target, unit in [
        ("compile a one-file program, `-O2`", compile_seconds("fit_line.cpp"), 2, "s"),
        ("compile attention with named axes, `-O2`", compile_seconds("attention.cpp"), 5, "s"),
        ("the stripped core library", stripped_megabytes(options.bin / "libplait.so"), 10, "MB"),
    ]:
        print_row(label, f"{value:.2f} {unit}", f"{target} {unit}: {verdict(value <= target)}")
    print()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def group_name(text: str) -> str:
    """Takes a group's name or its title."""
    names = {group.title: name for name, group in GROUPS.items()}
    if text not in [*GROUPS, *names, "footprint"]:
        raise argparse.ArgumentTypeError(f"no group '{text}'; choose from {', '.join(GROUPS)}, footprint")
    return names.get(text, text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    usual = [name for name, group in GROUPS.items() if not group.on_gpu] + ["footprint"]
    add("groups", nargs="*", type=group_name, default=usual, metavar="GROUP", help=f"{', '.join(GROUPS)}, footprint")
    add("--bin", type=Path, default=ROOT / "build/release/bin", help="the folder of libplait.so and bench_plait")
    add("--python", default=sys.executable, help="the Python that has PyTorch and NumPy")
    add("--device", default="cuda", help="where the GPU groups run; cpu checks them without a GPU")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="for every side")
    add("--rounds", type=positive, default=5, help="turns that each side takes on a row")
    add("--stock-peers", action="store_true", help="run the peers untuned: glibc's usual malloc, no inference mode")
    options = parser.parse_intermixed_args()
    options.bin = options.bin.resolve()
    for name in options.groups:
        if name == "footprint":
            report_footprint(options)
        else:
            report_group(GROUPS[name], options)


if __name__ == "__main__":
    main()
