"""The `operations` group: every operation that plait shares with PyTorch, on a small and a large input."""

import json
import subprocess
from argparse import Namespace
from pathlib import Path

from commands import python_with_plait
from figures import Figure
from reports import report_group
from rows import Group, Pace, Row

TARGET = 0.7


def report_operations(options: Namespace) -> list[Figure]:
    planner = [*python_with_plait(options), "-B", Path(__file__).parent / "sides/plan_operations.py", options.only]
    plan = json.loads(subprocess.check_output(planner))
    rows = [Row(row["label"], row["work"], [], family=row["family"]) for row in plan["rows"]]
    pace = Pace(3, 0.002, 0.0005)
    # The planner has compared the results.
    group = Group("operations", ["PyTorch"], None, TARGET, rows, pace=pace, shows_below=TARGET, is_checked=False)
    figures = report_group(group, options) if rows else []
    for problem, subjects in plan["problems"].items():
        print(f"{problem}:\n", *(f"- {subject}" for subject in subjects), sep="\n", end="\n\n")
    return figures
