import os
import sys

import pytest
from hypothesis import HealthCheck, settings

import plait

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def load_bytes(tmp_path):
    def load(suffix, contents):
        path = tmp_path / f"built{suffix}"
        # Some file systems flush a file that is written over.
        path.unlink(missing_ok=True)
        path.write_bytes(contents)
        return plait.load(path)

    return load


@pytest.fixture
def measurable():
    """For a test of peak memory. Scratch space grows with the threads."""
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    if os.environ.get("PLAIT_FUSION") == "0":
        pytest.skip("each step is stored")
    threads = plait.get_num_threads()
    plait.set_num_threads(2)
    yield
    plait.set_num_threads(threads)
