"""The memory that the jobs of growth.py take. Their times are reported there, and never asserted."""

import growth
import pytest

# What each needs for an element, beyond its input.
BYTES = {
    "elements of a chain": 4,
    "elements of reductions": 0,
    "elements of a sort": 4 + 8 + 8,
    "elements of a mask": 1 + 4 / 2,
    "elements saved and loaded": 4,
    "steps of a pending chain": 0,
    "pending readers of a pending tensor": 2000,
}
SLACK_MIB = 16


@pytest.mark.parametrize("name", growth.JOBS)
def test_ten_times_the_size_takes_at_most_about_ten_times_the_memory(name):
    size = growth.JOBS[name][1]
    (_, usual), (_, larger) = growth.measure(name, size), growth.measure(name, 10 * size)
    assert larger < 12 * usual + SLACK_MIB
    if name in BYTES:
        assert larger < 10 * size * BYTES[name] / 2**20 + SLACK_MIB
