"""What plait costs a project that uses it."""

import os
import subprocess
import tempfile
import timeit
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def compile_seconds(example: str) -> float:
    compiler = os.environ.get("CXX", "c++")
    command = [compiler, "-std=c++20", "-O2", "-I", "include", "-c", f"examples/{example}", "-o", os.devnull]
    environment = os.environ | {"CCACHE_DISABLE": "1"}
    return min(timeit.repeat(lambda: subprocess.check_call(command, cwd=ROOT, env=environment), number=1, repeat=3))


def import_seconds(python: list[str | Path]) -> float:
    """`python` is a command that starts an interpreter, whose own start is not counted.

    The first run caches the bytecode, as installing the package does.
    """
    program = "import time; start = time.perf_counter(); import plait; print(time.perf_counter() - start)"
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        return min(float(subprocess.check_output([*python, "-c", program], env=environment)) for _ in range(6))


def stripped_megabytes(library: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, library.name)
        subprocess.check_call(["strip", "-o", stripped, library])
        return stripped.stat().st_size / 1e6
