"""plait, PyTorch and NumPy at work in one process: on shared memory, on several threads, and up to its exit."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import plait


def trained(xp, inputs, targets):
    weight = xp.zeros(200, 100, dtype=xp.float64, requires_grad=True)
    optimizer = xp.optim.SGD([weight], lr=0.5, momentum=0.9)
    for _ in range(10):
        optimizer.zero_grad()
        ((xp.from_numpy(inputs) @ weight).tanh() - xp.from_numpy(targets)).square().mean().backward()
        optimizer.step()
    return weight.detach().numpy()


def test_each_trains_on_the_same_arrays_at_the_same_time():
    inputs = np.random.default_rng(0).normal(size=(300, 200))
    targets = np.sin(inputs[:, :100])
    want = trained(torch, inputs, targets)
    with ThreadPoolExecutor(6) as pool:
        for got in pool.map(lambda xp: trained(xp, inputs, targets), [plait, torch] * 6):
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-12)


def test_settings_stay_apart():
    counts, state = (plait.get_num_threads(), torch.get_num_threads()), torch.get_rng_state()
    plait.set_num_threads(counts[1] + 1)
    plait.manual_seed(1)
    with plait.no_grad():
        assert torch.is_grad_enabled()
    assert torch.get_num_threads() == counts[1] and torch.equal(torch.get_rng_state(), state)
    plait.set_num_threads(counts[0])


def test_flushing_subnormals_through_pytorch_reaches_every_worker_and_can_be_undone():
    size = 2_000_000
    tiny = plait.from_numpy(np.full(size, 1e-30, np.float32))
    if not torch.set_flush_denormal(True):
        pytest.skip("PyTorch cannot flush subnormals on this processor")
    try:
        flushed = (tiny * 1e-10).numpy()
    finally:
        torch.set_flush_denormal(False)
    assert np.count_nonzero(flushed) == 0
    assert np.count_nonzero((tiny * 1e-10).numpy()) == size


def test_a_program_exits_cleanly_while_each_holds_memory_of_the_others():
    program = """
import numpy, plait, torch
ours = plait.from_dlpack(torch.from_numpy(numpy.ones((300, 300))))
theirs = torch.from_dlpack(ours @ ours)
array = plait.from_dlpack(theirs @ theirs).numpy()
pending = plait.tensor(array) * 2
assert array.min() == 300**3
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")
