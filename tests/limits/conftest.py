import pytest
from child import CAN_CAP


def pytest_configure(config):
    config.addinivalue_line("markers", "capped: needs a limit on the address space, which sanitizers do not allow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("capped") and not CAN_CAP:
        pytest.skip("a sanitizer rules out a limit on the address space")
