"""A process has one library of each name, so whichever package is imported first chooses it for the rest."""

import subprocess
import sys

USE_BOTH = """
import math, ssl
assert math.isclose(torch.full((99,), 1.0).tan()[0].item(), math.tan(1), rel_tol=1e-6)
assert math.isclose(plait.full((99,), 1.0).tan()[0].item(), math.tan(1), rel_tol=1e-6)
print(*{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line})
"""


def libraries_after(imports):
    return set(subprocess.check_output([sys.executable, "-c", f"import {imports}{USE_BOTH}"], text=True).split())


def test_the_order_of_imports_changes_no_library():
    assert libraries_after("plait, torch") == libraries_after("torch, plait")
