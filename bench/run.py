"""Times plait beside its peers, and prints Markdown tables. A ratio is the fastest peer's time over plait's."""

import argparse
import os
import sys
from dataclasses import replace
from itertools import chain
from pathlib import Path

from figures import Figure, load
from footprint import ROOT
from groups import GROUPS
from memory import USUAL_OPERAND_MEBIBYTES, report_peaks
from operations import report_operations
from quantized import AFTER_GROUP, make_language_files
from reports import OTHER_REPORTS, report_group

NAMES = [*GROUPS, *OTHER_REPORTS, "operations", "memory"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def file_to_write(text: str) -> Path:
    if Path(text).is_dir() or not Path(text).parent.is_dir():
        raise argparse.ArgumentTypeError(f"'{text}' is not a file in a folder that exists")
    return Path(text)


def groups_named(text: str) -> list[str]:
    """Takes a group's name or its title."""
    choices = {name: [name] for name in NAMES} | {
        name: [f"{name}-cpp", f"{name}-python"] for name in ("small", "train", "inference", "8-bit")
    }
    titles = {group.title: [name] for name, group in GROUPS.items()}
    if text not in choices | titles:
        raise argparse.ArgumentTypeError(f"no group '{text}'; choose from {', '.join(choices)}")
    return (choices | titles)[text]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    usual = [name for name in NAMES if name not in GROUPS or not GROUPS[name].on_gpu]
    add("groups", nargs="*", type=groups_named, default=[usual], metavar="GROUP", help=", ".join(NAMES))
    add("--bin", type=Path, default=ROOT / "build/release/bin", help="holds bench_plait; the module is in ../python")
    add("--python", default=sys.executable, help="the Python that has PyTorch and NumPy, and that runs plait's module")
    add("--jax-python", default=sys.executable, help="the Python that has JAX")
    add("--device", default="cuda", help="where the GPU groups run; cpu checks them without a GPU")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="for every side")
    add("--rounds", type=positive, help="turns that each side takes on a row, in place of the group's")
    add("--stock-peers", action="store_true", help="run the peers untuned: glibc's usual malloc, no inference mode")
    add("--only", default="", metavar="TEXT", help="run only the rows whose label has this")
    add(
        "--all-rows",
        action="store_true",
        help="print every row of the sweeps, operations and memory, and not only the poor ones",
    )
    add("--size", choices=["small", "large", "both"], default="both", help="in operations, the inputs to time")
    add("--below", type=float, metavar="RATIO", help="in operations, only the rows that --save's FILE has below this")
    add("--operand-mib", type=positive, default=USUAL_OPERAND_MEBIBYTES, help="in memory; less scales the slack too")
    add("--peer-peaks", type=file_to_write, metavar="FILE", help="in memory, keep PyTorch's figures for the next run")
    add("--save", type=file_to_write, metavar="FILE", help="append each row's figures to this, as JSON lines")
    add("--chart", type=file_to_write, metavar="PATH", help="draw this run, or with --save all of FILE, as SVG or PNG")
    options = parser.parse_intermixed_args()
    options.bin = options.bin.resolve()
    if options.below and not (options.save and options.save.is_file()):
        parser.error("--below needs --save with the file of an earlier run")
    if options.chart and options.chart.suffix not in (".svg", ".png"):
        parser.error("--chart takes a path that ends in .svg or .png")
    return options


def main() -> None:
    options = parse_options()
    figures: list[Figure] = []
    has_peaks = False
    for name in chain.from_iterable(options.groups):
        if name == "memory":
            has_peaks = report_peaks(options)
        elif name == "operations":
            figures += report_operations(options)
        elif name in OTHER_REPORTS:
            if not options.only:
                OTHER_REPORTS[name](options)
        elif rows := [row for row in GROUPS[name].rows if options.only in row.label]:
            if GROUPS[name].needs_files:
                make_language_files(options)
            figures += report_group(replace(GROUPS[name], rows=rows), options)
            if name in AFTER_GROUP and not options.only:
                AFTER_GROUP[name](options)
    if options.only and not figures and not has_peaks:
        raise SystemExit(f"bench: no row of those groups has '{options.only}' in its label")
    if options.chart:
        # It imports matplotlib, which the GPU groups must run without.
        from chart import draw

        draw(load(options.save) if options.save else figures, options.chart)


if __name__ == "__main__":
    main()
