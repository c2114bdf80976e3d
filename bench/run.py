"""Times plait beside its peers, and prints Markdown tables. A ratio is the fastest peer's time over plait's."""

import argparse
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from footprint import ROOT, compile_seconds, import_seconds, stripped_megabytes
from groups import GROUPS, Group
from measure import measure, peak_megabytes
from side import PYTHON_SIDE, start

PEERS_AT_THEIR_BEST = [
    # By default glibc returns large blocks to the system, and the peers spend most of a chain on page faults, by an
    # amount that depends on what they ran before. With these two they reuse freed memory, as plait does.
    "MALLOC_MMAP_MAX_=0",
    f"MALLOC_TRIM_THRESHOLD_={1 << 34}",
    # PyTorch and libtorch skip their autograd layers on rows with no gradient.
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


def python_with_plait(options: argparse.Namespace) -> list[str | Path]:
    return ["env", f"PYTHONPATH={options.bin.parent / 'python'}", options.python]


def report_group(group: Group, options: argparse.Namespace) -> None:
    tuning = [] if options.stock_peers else ["env", *PEERS_AT_THEIR_BEST]
    peer = [*tuning, options.python, PYTHON_SIDE]
    programs = {
        "plait": [options.bin / "bench_plait"] if group.in_cpp else [*python_with_plait(options), PYTHON_SIDE, "plait"],
        "plain tensors": ["env", "BENCH_PLAIN_TENSORS=1", options.bin / "bench_plait"],
        "libtorch": [*tuning, options.bin / "bench_libtorch"],
        "PyTorch": [*peer, "torch"],
        "NumPy": [*peer, "numpy"],
        "jax.jit": [*tuning, options.jax_python, PYTHON_SIDE, "jax"],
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
            able = [side for side in sides if side.name not in row.without]
            ours, *theirs = times = measure(able, group, row, options.rounds)
            ratios[row.label] = min(theirs) / ours
            cells = dict(zip(able, map(duration, times), strict=True))
            print_row(row.label, *(cells.get(side, "") for side in sides), f"{ratios[row.label]:.2f}×")

    mean = statistics.geometric_mean(ratios.values())
    label, worst = min(ratios.items(), key=lambda item: item[1])
    print(f"\nGeometric mean {mean:.2f}× (target {group.mean_target}×: {verdict(mean >= group.mean_target)}).")
    print(f"Worst row {worst:.2f}× (target {group.worst_target}×: {verdict(worst >= group.worst_target)}): {label}.\n")
    if group.shows_memory:
        report_memory(group, options)


def report_memory(group: Group, options: argparse.Namespace) -> None:
    """Each figure is from a process of its own, with glibc's usual malloc."""
    programs = {
        "plait": [*python_with_plait(options), PYTHON_SIDE, "plait"],
        "PyTorch": [options.python, PYTHON_SIDE, "torch"],
    }
    print_header("peak memory", *programs)
    for row in group.rows:
        cells = []
        for name, program in programs.items():
            with start(name, program, "cpu", options.threads) as side:
                cells.append(f"{peak_megabytes(side, row):.0f} MB")
        print_row(row.label, *cells)
    print()


def report_footprint(options: argparse.Namespace) -> None:
    print("### footprint\n")
    print_header("cost", "plait", "target")
    for label, value, target, unit in [
        ("compile a one-file program, `-O2`", compile_seconds("fit_line.cpp"), 2, "s"),
        ("compile attention with named axes, `-O2`", compile_seconds("attention.cpp"), 5, "s"),
        ("the stripped core library", stripped_megabytes(options.bin / "libplait.so"), 10, "MB"),
        ("`import plait`", 1000 * import_seconds(python_with_plait(options)), 100, "ms"),
    ]:
        print_row(label, f"{value:.3g} {unit}", f"{target} {unit}: {verdict(value <= target)}")
    print()


def report_files(options: argparse.Namespace) -> None:
    print("### files\n", flush=True)
    # It imports plait and safetensors, which the GPU groups must run without.
    subprocess.check_call([*python_with_plait(options), ROOT / "bench/files.py", str(options.rounds)])
    print()


OTHER_REPORTS = {"files": report_files, "footprint": report_footprint}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def groups_named(text: str) -> list[str]:
    """Takes a group's name or its title."""
    choices = {name: [name] for name in [*GROUPS, *OTHER_REPORTS]} | {"small": ["small-cpp", "small-python"]}
    titles = {group.title: [name] for name, group in GROUPS.items()}
    if text not in choices | titles:
        raise argparse.ArgumentTypeError(f"no group '{text}'; choose from {', '.join(choices)}")
    return (choices | titles)[text]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    usual = [name for name, group in GROUPS.items() if not group.on_gpu] + list(OTHER_REPORTS)
    add(
        "groups", nargs="*", type=groups_named, default=[usual], metavar="GROUP", help=", ".join(GROUPS | OTHER_REPORTS)
    )
    add("--bin", type=Path, default=ROOT / "build/release/bin", help="holds bench_plait; the module is in ../python")
    add("--python", default=sys.executable, help="the Python that has PyTorch and NumPy, and that runs plait's module")
    add("--jax-python", default=sys.executable, help="the Python that has JAX")
    add("--device", default="cuda", help="where the GPU groups run; cpu checks them without a GPU")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="for every side")
    add("--rounds", type=positive, default=5, help="turns that each side takes on a row")
    add("--stock-peers", action="store_true", help="run the peers untuned: glibc's usual malloc, no inference mode")
    options = parser.parse_intermixed_args()
    options.bin = options.bin.resolve()
    for name in chain.from_iterable(options.groups):
        if name in OTHER_REPORTS:
            OTHER_REPORTS[name](options)
        else:
            report_group(GROUPS[name], options)


if __name__ == "__main__":
    main()
