"""The `operations` group: every operation that plait shares with PyTorch, on a small and a large input."""

import json
import subprocess
from argparse import Namespace
from pathlib import Path

from commands import python_with_plait
from figures import Figure, load
from reports import report_group
from rows import Group, Pace, Row

TITLE, TARGET = "operations", 0.7


def plan_rows(options: Namespace, texts: list[str]) -> dict:
    planner = Path(__file__).parent / "sides/plan_operations.py"
    return json.loads(subprocess.check_output([*python_with_plait(options), "-B", planner, options.size, *texts]))


def plan_poor_rows(options: Namespace) -> dict:
    """Those whose last saved figure is below the ratio `options.below`."""
    poor = {figure.label for figure in load(options.save) if figure.group == TITLE and figure.ratio < options.below}
    codes = {label.split("`")[1] for label in poor if options.only in label}
    if not codes:
        raise SystemExit(f"bench: {options.save} has no such row of operations below {options.below}×")
    plan = plan_rows(options, sorted(codes))
    return plan | {"rows": [row for row in plan["rows"] if row["label"] in poor]}


def report_operations(options: Namespace) -> list[Figure]:
    plan = plan_poor_rows(options) if options.below else plan_rows(options, [options.only] if options.only else [])
    rows = [Row(row["label"], row["work"], [], family=row["family"]) for row in plan["rows"]]
    group = Group(
        TITLE,
        ["PyTorch"],
        None,
        TARGET,
        rows,
        pace=Pace(1, 0.001, 0.0002),
        second_pace=Pace(5, 0.004, 0.0005),
        shows_below=options.below or TARGET,
        # The planner has compared the results.
        is_checked=False,
    )
    figures = report_group(group, options) if rows else []
    for problem, subjects in plan["problems"].items():
        print(f"{problem}:\n", *(f"- {subject}" for subject in subjects), sep="\n", end="\n\n")
    if plan["untimed"]:
        raise SystemExit(f"bench: no row that both libraries run calls {', '.join(plan['untimed'])}")
    return figures
