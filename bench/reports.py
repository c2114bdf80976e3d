"""Each section of the output: measures it, and prints it as it goes."""

import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby

from commands import PEERS_AT_THEIR_BEST, python_with_plait, side_commands
from figures import Figure, append
from footprint import ROOT, compile_seconds, import_seconds, stripped_megabytes
from groups import CPU_TRAIN
from measure import measure, peak_megabytes
from rows import Group, Pace
from side import start
from tables import print_families, print_figure, print_figures_header, print_header, print_row, print_verdicts, verdict


def measure_group(group: Group, options: Namespace) -> Iterator[Figure]:
    """Starts the sides, and again where the thread count changes. The first to start head the group's table."""
    commands = side_commands(group, options, options.stock_peers)
    device = options.device if group.on_gpu else "cpu"
    for batch, (threads, rows) in enumerate(groupby(group.rows, lambda row: row.threads or options.threads)):
        with ExitStack() as stack:
            libraries, limits = (
                [stack.enter_context(start(name, commands[name], device, threads)) for name in names]
                for names in (["plait", *group.peers], group.limits)
            )
            if batch == 0:
                print(f"{'; '.join(side.description for side in libraries + limits[:1])}; {threads} threads.\n")
            for row in rows:
                yield measure([side for side in libraries if side.name not in row.without], limits, group, row)


def report_group(group: Group, options: Namespace) -> list[Figure]:
    group = replace(group, pace=replace(group.pace, rounds=options.rounds or group.pace.rounds))
    has_families = all(row.family for row in group.rows)
    shows_all = not has_families or options.all_rows or options.only
    print(f"### {group.title}\n")
    figures: list[Figure] = []
    has_table = False
    for figure in measure_group(group, options):
        figures.append(figure)
        if options.save:
            append(options.save, figure)
        if shows_all or figure.ratio < group.shows_below:
            if not has_table:
                print("" if shows_all else f"The rows below {group.shows_below}×:\n\n", end="")
                print_figures_header(group)
                has_table = True
            print_figure(group, figure)
    print()
    # Means and targets are of whole groups.
    if not options.only:
        if has_families:
            print_families(figures)
            print()
        print_verdicts(group, figures)
        print()
    if group.shows_memory:
        report_memory(group, options)
    return figures


def report_memory(group: Group, options: Namespace) -> None:
    """Each figure is from a process of its own, with glibc's usual malloc."""
    commands, names = side_commands(group, options, stock_peers=True), ["plait", group.peers[0]]
    print_header("peak memory", *names)
    for row in group.rows:
        cells = []
        for name in names:
            with start(name, commands[name], "cpu", options.threads) as side:
                cells.append(f"{peak_megabytes(side, row):.0f} MB")
        print_row(row.label, *cells)
    print()


def report_footprint(options: Namespace) -> None:
    print("### footprint\n")
    print_header("cost", "plait", "target")
    for label, value, target, unit in [
        ("compile a one-file program, `-O2`", compile_seconds("fit_line.cpp"), 2, "s"),
        ("compile attention with named axes, `-O2`", compile_seconds("attention.cpp"), 5, "s"),
        ("the stripped core library", stripped_megabytes(options.bin / "libplait.so"), 8, "MB"),
        ("`import plait`", 1000 * import_seconds(python_with_plait(options)), 100, "ms"),
    ]:
        print_row(label, f"{value:.3g} {unit}", f"{target} {unit}: {verdict(value <= target)}")
    print()


def report_files(options: Namespace) -> None:
    print("### files\n", flush=True)
    # It imports plait and safetensors, which the GPU groups must run without.
    subprocess.check_call([*python_with_plait(options), ROOT / "bench/files.py", str(options.rounds or Pace.rounds)])
    print()


def report_ranks(options: Namespace) -> None:
    ranks, target = 2, 1.7
    batch, length = next(row for row in CPU_TRAIN if row.work == "transformer").shapes[0]
    # Gloo would otherwise look for a network by the host's name.
    peer = ["env", "GLOO_SOCKET_IFNAME=lo", *([] if options.stock_peers else PEERS_AT_THEIR_BEST), options.python]
    print("### ranks\n")
    print_header("samples a second", "one rank", f"{ranks} ranks", "ratio")
    ratios = []
    for title, python, name in [("plait, MPI", python_with_plait(options), "plait"), ("PyTorch, Gloo", peer, "torch")]:
        with tempfile.TemporaryDirectory() as folder:
            arguments = [name, options.rounds or Pace.rounds, batch, length, f"{folder}/rendezvous"]
            command = ["mpirun", "-n", ranks, *python, "-B", ROOT / "bench/sides/ranks.py", *arguments]
            alone, together = map(float, subprocess.check_output(list(map(str, command))).split())
        ratios.append(ranks * alone / together)
        print_row(title, f"{batch / alone:.1f}", f"{ranks * batch / together:.1f}", f"{ratios[-1]:.2f}×")
    print(f"\nplait's ratio is {ratios[0]:.2f}× (target {target}×: {verdict(ratios[0] >= target)}).\n")


OTHER_REPORTS = {"ranks": report_ranks, "files": report_files, "footprint": report_footprint}
