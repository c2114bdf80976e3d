"""Threads, other processes, and the copies that they need."""

import copy
import gc
import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plait

DTYPES = {value for value in vars(plait).values() if isinstance(value, plait.dtype)}


class Weight(plait.Tensor):
    pass


def lets_another_thread_run(work, attempts):
    """With no forced switches, another thread runs only if this one gives up the GIL."""
    go, ran = threading.Lock(), []
    go.acquire()
    other = threading.Thread(target=lambda: ran.append(go.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    other.start()
    try:
        go.release()
        return any((work(), bool(ran))[1] for _ in range(attempts))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_long_work_gives_up_the_gil_and_short_work_keeps_it():
    large, small = plait.rand(300, 300), plait.rand(4, 4)
    x = y = plait.ones(1, requires_grad=True)
    for _ in range(1000):
        y = y + x
    plait.eval(large)
    for work in [
        lambda: float((large @ large)[0, 0]),
        lambda: large.sort(),
        lambda: large.cumsum(0),
        lambda: large.mul_(1),
        lambda: float(large.exp()[0, 0]),
        lambda: y.backward(),
    ]:
        assert lets_another_thread_run(work, attempts=100_000)
    assert not lets_another_thread_run(lambda: (small @ small + 1).sum().item(), attempts=5000)


def test_threads_share_pending_tensors_hooks_and_numpy_memory():
    array = np.arange(30_000, dtype=np.float64)
    w = plait.ones(30_000, dtype=plait.float64, requires_grad=True)
    w.register_hook(lambda gradient: gradient * 2)

    def work(shared):
        (w * shared * plait.from_numpy(np.ones(30_000))).sum().backward()
        return w.grad is not None and (shared - array).sum().item()

    with ThreadPoolExecutor(4) as pool:
        for _ in range(20):
            assert list(pool.map(work, [plait.tensor(array) + 1] * 4)) == [30_000] * 4
    assert w.grad.tolist() == (160 * (array + 1)).tolist()


def test_the_grad_mode_belongs_to_a_thread():
    with plait.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(plait.is_grad_enabled).result()


def test_a_program_exits_cleanly_with_a_daemon_thread_at_work():
    program = """
import threading, numpy, plait
kept = plait.from_numpy(numpy.ones(3)).requires_grad_()
kept.register_hook(print)
started = threading.Event()
def work():
    while True:
        plait.rand(200, 200).sort()
        started.set()
threading.Thread(target=work, daemon=True).start()
started.wait()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickle(protocol):
    def again(value):
        return pickle.loads(pickle.dumps(value, protocol))

    for dtype in DTYPES:
        x = plait.arange(12).to(dtype).view(3, 4)
        for view in (x.T, x[::-1, 1], x[1, 1], x[:0], x[0].expand(2, 4)):
            assert (
                again(view).dtype is dtype and again(view).shape == view.shape and again(view).tolist() == view.tolist()
            )
    w = Weight([1, 2]).requires_grad_()
    w.itself = w
    first, second = again([w, w])
    assert first is second is first.itself and type(first) is Weight and first.requires_grad
    assert len(pickle.dumps(plait.zeros(10**6)[:2], protocol)) < 500
    assert again([plait.half, plait.device("cuda:1"), x.numel, x.size]) == [plait.float16, "cuda:1", 12, 12]
    assert again(plait.tensor([2, 1]).sort()).indices.tolist() == [1, 0]
    generator = plait.Generator().manual_seed(3)
    plait.rand(2, generator=generator)
    assert plait.equal(plait.rand(2, generator=again(generator)), plait.rand(2, generator=generator))


def test_a_pickle_of_the_first_format_loads():
    stored = (
        b"ccopyreg\n__newobj__\n(cplait\nTensor\ntR(I1\nC\x04\x01\x00\xfe\xffcplait\nint16\n(I2\nt"
        b"cplait\ndevice\n(Vcpu\ntRI00\n(dtb."
    )
    assert pickle.loads(stored).tolist() == [1, -2]
    for old, new in [(b"(I1\n", b"(I2\n"), (b"(I2\nt", b"(I3\nt"), (b"C\x04", b"C\x05\x00")]:
        with pytest.raises(plait.Error):
            pickle.loads(stored.replace(old, new))


def test_copies():
    w = Weight([1, 2]).requires_grad_()
    w.notes = ["a"]
    (w * 3).backward()
    first, second = copy.deepcopy([w, w])
    shallow = copy.copy(w)
    w.data += 1
    w.grad.zero_()
    assert first is second and type(first) is type(shallow) is Weight and first.requires_grad
    assert (first.tolist(), first.grad.tolist(), shallow.tolist()) == ([1, 2], [3, 3], [2, 3])
    assert first.notes == ["a"] and first.notes is not w.notes
    with pytest.raises(plait.AutogradError, match="detach"):
        copy.deepcopy(w * 2)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    square = plait.ones(300, 300)
    assert (square @ square).max() == 300
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.starmap_async(plait.matmul, [(square * k, square) for k in range(3)]).get(timeout=60)
    assert [result.min().item() for result in results] == [0, 300, 600]


def test_the_collector_leaves_hooks_alone_while_a_call_is_without_the_gil():
    x = plait.ones(1, requires_grad=True)
    x.register_hook(print)
    seen = []
    large = plait.ones(100_000, requires_grad=True)
    large.register_hook(lambda _: seen.extend(gc.get_referents(x)))
    large.cumsum(0).backward()
    assert seen
    assert print not in seen
    assert print in gc.get_referents(x)
