"""What goes with the times of the language and 8-bit groups: their files, their errors and their memory."""

import subprocess
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from commands import python_with_plait, side_commands
from groups import EIGHT_BITS, GROUPS, LANGUAGE, LANGUAGE_FILES, LANGUAGE_MILLIONS
from measure import first_result, peak_megabytes
from side import PYTHON_SIDE, start
from tables import print_header, print_row, verdict

# Of SmolLM2-360M's keys and values in half precision: 32 layers of 5 heads of 64, for 512 tokens.
CACHE_MEGABYTES = 2 * 2 * 32 * 5 * 64 * 512 / 1e6


def run_script(options: Namespace, name: str, *arguments: object) -> str:
    script = Path(PYTHON_SIDE).with_name(name)
    return subprocess.check_output([*python_with_plait(options), "-B", script, *map(str, arguments)], text=True)


def make_language_files(options: Namespace) -> None:
    run_script(options, "language_files.py", *(f"{LANGUAGE_MILLIONS}:{kind}" for kind in ("F32", *LANGUAGE_FILES)))


def report_language(options: Namespace) -> None:
    lines = run_script(
        options, "language_accuracy.py", options.threads, LANGUAGE_MILLIONS, *LANGUAGE_FILES
    ).splitlines()
    print_header("KL divergence from float32", "plait", *GROUPS["language"].peers, "within a tenth")
    for kind, line in zip(LANGUAGE_FILES, lines, strict=True):
        ours, *theirs = map(float, line.split())
        print_row(kind, *(f"{x:.3g}" for x in (ours, *theirs)), verdict(ours <= 1.1 * min(theirs)))
    print()
    command = side_commands(GROUPS["language"], options, stock_peers=True)["plait"]
    print_header("peak memory", "plait", "weights and cache", "within a quarter")
    for row in (row for row in LANGUAGE if row.work.endswith("prompt")):
        with start("plait", command, "cpu", options.threads) as side:
            peak, due = peak_megabytes(side, row), row.reads.bytes / 1e6 + CACHE_MEGABYTES
        print_row(row.label, f"{peak:.0f} MB", f"{due:.0f} MB", verdict(peak <= 1.25 * due))
    print()


def report_8_bit_errors(options: Namespace) -> None:
    commands, names = side_commands(GROUPS["8-bit-python"], options, stock_peers=True), ["plait", "ONNX Runtime"]
    print_header("relative error against float32", *names, "no larger")
    for row in EIGHT_BITS:
        errors = []
        for name in names:
            with start(name, commands[name], "cpu", options.threads) as side:
                exact, rounded = (first_result(side, each, 1) for each in (replace(row, dtype="float32"), row))
            errors.append(np.linalg.norm(rounded - exact) / np.linalg.norm(exact))
        print_row(row.label, *(f"{error:.2%}" for error in errors), verdict(errors[0] <= errors[1]))
    print()


AFTER_GROUP = {"language": report_language, "8-bit-python": report_8_bit_errors}
