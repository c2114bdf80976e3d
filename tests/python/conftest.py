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
