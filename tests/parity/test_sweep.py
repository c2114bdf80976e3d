"""No operation that plait shares with PyTorch escapes the benchmark's sweep. Nothing is timed here."""

import json
import subprocess
import sys
from pathlib import Path

PLANNER = Path(__file__).resolve().parents[2] / "bench/sides/plan_operations.py"


def test_every_shared_operation_has_a_row_that_both_libraries_run():
    plan = json.loads(subprocess.check_output([sys.executable, "-B", PLANNER, "small"]))
    assert plan["untimed"] == [], "add rows to tests/python/transforms_rows_*.py or bench/sides/table_rows.py"
