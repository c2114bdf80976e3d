"""Data sets, samplers, collation, and the loader with and without workers."""

import collections
import gc
import multiprocessing
import os
import random
import select
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import plait
from plait.utils import data

Point = collections.namedtuple("Point", "x name")


class Calls(data.Dataset):
    def __init__(self, function, size=12):
        self.function, self.size = function, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.function(index)


class Shared(data.IterableDataset):
    """Worker 0 has the numbers below 2, and the other the rest."""

    def __iter__(self):
        info = data.get_worker_info()
        return iter(range(9) if info is None else range(2) if info.id == 0 else range(2, 9))


def listed(loader):
    return [batch.tolist() for batch in loader]


def resources():
    gc.collect()
    mapped = Path("/proc/self/maps").read_text().count("plait-batch")
    return len(list(Path("/proc/self/fd").iterdir())), mapped, multiprocessing.active_children()


def test_data_sets_join_and_split():
    rows = data.TensorDataset(plait.arange(5), plait.arange(5) * 2)
    assert [int(b) for _, b in rows + data.Subset(rows, [4, 0])] == [0, 2, 4, 6, 8, 8, 0]
    assert data.ConcatDataset(["ab", "", "c"])[-1] == "c"
    assert data.StackDataset(a="xy", b=[1, 2]).__getitems__([1]) == [{"a": "y", "b": 2}]
    assert list(Shared() + Shared()) == [*range(9), *range(9)]
    parts = data.random_split(range(11), [0.5, 0.25, 0.25], plait.Generator().manual_seed(0))
    assert [len(part) for part in parts] == [6, 3, 2]
    assert sorted(sample for part in parts for sample in part) == list(range(11))
    with pytest.raises(ValueError, match="not shares"):
        data.random_split(range(5), [6, -1])


def test_a_subclass_of_subset_changes_each_sample():
    class Doubled(data.Subset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)

    assert listed(data.DataLoader(Doubled(range(9), [3, 4]), 2)) == [[6, 8]]


def test_samplers():
    plait.manual_seed(0)
    drawn = list(data.RandomSampler(range(5), num_samples=12))
    assert sorted(drawn[:5]) == sorted(drawn[5:10]) == list(range(5)) and len(drawn) == 12
    assert set(data.RandomSampler(range(3), True, 5000)) == {0, 1, 2}
    assert sorted(data.SubsetRandomSampler([7, 3, 5])) == [3, 5, 7]
    counts = collections.Counter(data.WeightedRandomSampler([1, 0, 3], 4000))
    assert counts[1] == 0 and abs(counts[2] - 3000) < 150
    assert list(data.BatchSampler(range(5), 2, False)) == [[0, 1], [2, 3], [4]]
    assert len(data.BatchSampler(range(5), 2, True)) == 2


def test_collation_keeps_the_form_of_a_sample():
    def sample(i):
        return {"point": Point(np.full(2, i, np.int16), "p"), "rest": (i / 2, i, i > 0, np.float32(i))}

    batch = data.default_collate([sample(0), sample(1)])
    assert batch["point"].x.tolist() == [[0, 0], [1, 1]] and batch["point"].name == ("p", "p")
    assert [x.dtype for x in batch["rest"]] == [plait.float64, plait.int64, plait.bool, plait.float32]
    assert data.default_convert(sample(1))["point"].x.dtype == plait.int16
    with pytest.raises(RuntimeError, match="lengths"):
        data.default_collate([[1], [1, 2]])
    with pytest.raises(TypeError, match="NoneType"):
        data.default_collate([None])


def test_gathering_from_tensors_gives_what_collating_does():
    rows = data.Subset(data.TensorDataset(plait.randn(3, 9).t(), plait.arange(9)), [8, -2, 0, 3, 3])
    gathered, collated = (data.DataLoader(rows, 2, collate_fn=f) for f in (None, lambda b: data.default_collate(b)))
    assert [listed(batch) for batch in gathered] == [listed(batch) for batch in collated]


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": -1},
        {"prefetch_factor": 2},
        {"persistent_workers": True},
        {"shuffle": True, "sampler": [0]},
        {"batch_sampler": [[0]], "batch_size": 2},
        {"batch_size": None, "drop_last": True},
        {"batch_size": 0},
        {"num_workers": 1, "multiprocessing_context": "threads"},
    ],
)
def test_options_that_conflict(options):
    with pytest.raises(ValueError, match=next(reversed(options))):
        data.DataLoader(range(3), **options)


def test_workers_change_neither_the_batches_nor_later_draws():
    def run(**options):
        plait.manual_seed(1)
        loader = data.DataLoader(range(20), 3, shuffle=True, **options)
        return listed(loader), listed(loader), plait.rand(()).item()

    alone = run()
    assert alone[0] != alone[1]
    assert alone == run(num_workers=3) == run(num_workers=2, persistent_workers=True, prefetch_factor=1)


def test_streams_that_end_unevenly():
    assert listed(data.DataLoader(Shared(), 4, drop_last=True)) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    loader = data.DataLoader(Shared(), 3, num_workers=2, persistent_workers=True)
    left = iter(loader)
    next(left)
    assert listed(loader) == listed(loader) == [[0, 1], [2, 3, 4], [5, 6, 7], [8]]
    with pytest.raises(RuntimeError, match="later iterator"):
        next(left)


def test_each_worker_has_its_own_seeds():
    def run():
        draws = Calls(lambda _: (plait.rand((), dtype=plait.float64).item(), random.random(), np.random.rand()), 2)
        loader = data.DataLoader(draws, None, num_workers=2, generator=plait.Generator().manual_seed(0))
        return [number for _ in range(2) for sample in loader for number in sample]

    first = run()
    assert len(set(first)) == 12 and first == run()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_each_way_to_start(method):
    images = plait.randn(6, 3, 64, 64)
    loader = data.DataLoader(data.TensorDataset(images), 4, num_workers=1, multiprocessing_context=method)
    assert plait.equal(plait.cat([batch for (batch,) in loader]), images)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_large_batches_are_writable_and_hold_no_descriptors():
    def sample(i):
        return plait.full((50, 20, 40), i, dtype=plait.bfloat16).permute(1, 2, 0), np.full(9000, i)

    before = resources()
    kept = list(data.DataLoader(Calls(sample), None, num_workers=2, collate_fn=lambda pair: pair))
    assert resources() == (before[0], before[1] + 12, before[2])
    for i, (tensor, array) in enumerate(kept):
        array += 1
        assert tensor.stride() == (40, 1, 800) and (tensor.add_(1) == i + 1).all() and (array == i + 1).all()
    del kept, tensor, array
    next(iter(data.DataLoader(Calls(sample), num_workers=2)))
    assert resources() == before


def test_an_exception_comes_in_its_turn_with_its_traceback():
    batches = iter(data.DataLoader(Calls(lambda i: 6 // (i - 1), 3), num_workers=2))
    assert next(batches).item() == -6
    with pytest.raises(ZeroDivisionError, match=r"(?s)worker process 1.*6 // \(i - 1\)"):
        next(batches)
    assert listed(batches) == [[6]]


@pytest.mark.parametrize(
    ("function", "options", "error", "words"),
    [
        (lambda _: os._exit(3), {}, RuntimeError, "code 3"),
        (lambda _: (threading.Thread(target=threading.Event().wait).start(), sys.exit(1)), {}, RuntimeError, "worker"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "signal 9"),
        (lambda _: next(iter(())), {}, RuntimeError, "StopIteration"),
        (lambda _: time.sleep(0.3), {"timeout": 0.02}, RuntimeError, "timed out"),
        (lambda _: lambda: 0, {"collate_fn": list}, Exception, "pickle"),
        (int, {"worker_init_fn": lambda _: {}["key"]}, KeyError, "key"),
        (int, {"sampler": (1 // i for i in (1, 0))}, ZeroDivisionError, "zero"),
    ],
)
def test_failures_raise(function, options, error, words):
    with pytest.raises(error, match=words):
        list(data.DataLoader(Calls(function), num_workers=2, **options))


def test_out_of_order_passes_a_slow_batch():
    released = multiprocessing.Event()
    slow = Calls(lambda i: i if i or released.wait(60) else None, 8)
    batches = iter(data.DataLoader(slow, None, num_workers=2, in_order=False, prefetch_factor=1))
    assert [next(batches) for _ in range(7)] == [1, 2, 3, 4, 5, 6, 7]
    released.set()
    assert list(batches) == [0]


@pytest.mark.parametrize(("kill", "number"), [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)])
def test_busy_workers_end_with_their_parent(kill, number):
    program = """if True:
        import os, time, plait
        def stall(_):
            os.write(1, b".")
            time.sleep(600)
        list(plait.utils.data.DataLoader(range(9), num_workers=2, collate_fn=stall))"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True, **pipes) as parent:
        assert parent.stdout.read(1) + parent.stdout.read(1) == b".."
        kill(parent.pid, number)
        # The pipe ends when the last worker has.
        assert select.select([parent.stdout], [], [], 60)[0] and parent.stdout.read() == b""
        assert parent.stderr.read().count(b"KeyboardInterrupt") == (number == signal.SIGINT)


def test_importing_plait_imports_neither_multiprocessing_nor_numpy():
    program = "import sys, plait; assert not {'multiprocessing', 'numpy', 'socket'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program], check=True)
