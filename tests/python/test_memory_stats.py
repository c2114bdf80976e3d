"""Memory statistics. On the CPU they slow later small calls, so each test has its own process."""

import subprocess
import sys

import pytest

import plait


def test_follow_the_tensors_of_a_program():
    program = """if True:
        import plait
        early = plait.ones(100)
        assert plait.memory_allocated() == 0
        del early
        small, large = plait.ones(100), plait.ones(1 << 20) + 1
        view, unreal = large[:5], plait.ones(1 << 30, device="meta")
        assert plait.memory_allocated() == plait.memory_allocated("cpu") == 400 + (4 << 20)
        assert plait.memory_allocated("meta") == 0
        del large, view
        assert plait.memory_allocated() == 400 and plait.max_memory_allocated() > 4 << 20
        plait.empty_cache()
        plait.reset_peak_memory_stats()
        plait.reset_accumulated_memory_stats()
        plait.empty(50)
        figures = {"allocated": 200, "current": 400, "freed": 200, "peak": 600}
        kinds = "allocated", "reserved"
        assert plait.memory_stats() == {f"{kind}_bytes.all.{k}": n for kind in kinds for k, n in figures.items()}
        assert plait.memory_summary().splitlines()[1].split() == "Allocated 400 B 600 B 200 B 200 B".split()
    """
    subprocess.run([sys.executable, "-Bc", program], check=True)


@pytest.mark.skipif(plait.cuda.is_available(), reason="there is a CUDA device")
def test_those_of_cuda_are_zero_without_it():
    plait.cuda.reset_peak_memory_stats()
    assert plait.cuda.max_memory_allocated() == plait.cuda.memory_reserved(0) == 0
    with pytest.raises(plait.DeviceError):
        plait.memory_allocated("cuda")
