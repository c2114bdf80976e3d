"""plait in a long-lived process: threads and children that share a model, Ctrl-C, and the way out.

PLAIT_TEST_SECONDS sets how long the model is served.
"""

import copy
import ctypes
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import plait
import plait.nn.functional as F
from plait import nn
from sanitizer import IS_SANITIZED

SECONDS = float(os.environ.get("PLAIT_TEST_SECONDS") or 0.2)

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
        self.wide = nn.Sequential(nn.Conv2d(16, 32, 3, padding=1), nn.GroupNorm(4, 32), nn.GELU())
        self.norm, self.attention = nn.LayerNorm(32), nn.MultiheadAttention(32, 4, batch_first=True)
        self.gate, self.head = nn.Linear(32, 32), nn.Linear(32, 10)

    def forward(self, images):
        tokens = F.max_pool2d(self.wide(self.stem(images * 2 - 1)), 2).flatten(2).transpose(1, 2)
        normed = self.norm(tokens)
        tokens = tokens + self.attention(normed, normed, normed, need_weights=False)[0]
        tokens = tokens * self.gate(tokens).sigmoid() + 0.5 * tokens.tanh()
        return self.head(tokens.mean(1)).log_softmax(-1)


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


class HeapCounts(ctypes.Structure):
    _fields_ = (("_before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t), ("_after", ctypes.c_size_t * 2))


def footprint():
    """Python's blocks, KiB of heap in use, and MiB resident, once the caches of plait and of malloc are empty."""
    gc.collect()
    plait.empty_cache()
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)
    libc.mallinfo2.restype = HeapCounts
    return sys.getallocatedblocks(), libc.mallinfo2().in_use / 1024, resident_mib()


class Service:
    def __init__(self):
        plait.manual_seed(1)
        self.model = Model().eval()
        self.requests = [plait.rand(batch, 3, 16, 16).numpy() for batch in (1, 2, 3, 5, 8, 13, 33)]
        self.answers = [self.answer(number) for number in range(len(self.requests))]
        exact = copy.deepcopy(self.model).double()
        for request, answer in zip(self.requests, self.answers, strict=True):
            assert abs(exact(plait.from_numpy(request).double()).numpy(force=True) - answer).max() < 1e-5

    def answer(self, number):
        with plait.set_grad_enabled(number % 5 == 0):
            return self.model(plait.from_numpy(self.requests[number % len(self.requests)])).numpy(force=True)

    def serve(self, seconds):
        """Returns the count of answers and the most memory that was resident. Threads are replaced each second."""

        def client(first, end):
            number = first
            while number < first + 3 or time.monotonic() < end:
                assert (self.answer(number) == self.answers[number % len(self.answers)]).all()
                number += 1
            return number - first, resident_mib()

        results, end = [], time.monotonic() + seconds
        while not results or time.monotonic() < end:
            with ThreadPoolExecutor(8) as pool:
                results += pool.map(client, range(8), [min(end, time.monotonic() + 1)] * 8)
        counts, resident = zip(*results, strict=True)
        return sum(counts), max(resident)

    def serve_with_flat_memory(self):
        early_count, early_peak = self.serve(SECONDS / 4)
        early_blocks, early_heap, early_resident = footprint()
        late_count, late_peak = self.serve(SECONDS * 3 / 4)
        late_blocks, late_heap, late_resident = footprint()
        assert late_blocks < early_blocks + 500
        if not IS_SANITIZED:
            assert late_heap < early_heap + 256
            assert late_resident < early_resident + 32 and late_peak < early_resident + 256
        print(
            f"\n{early_count + late_count} right answers in {SECONDS:g} s.",
            f"In the first quarter and the rest: {early_peak:.0f} and {late_peak:.0f} MiB resident at most,",
            f"then {early_resident:.0f} and {late_resident:.0f} MiB at rest,",
            f"with {early_heap:.0f} and {late_heap:.0f} KiB of heap in use.",
        )


def passes_in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(SECONDS + 60)
    child.kill()
    return child.exitcode == 0


def test_eight_threads_share_a_model():
    Service().serve_with_flat_memory()


def test_so_do_those_of_a_child_forked_during_work():
    service = Service()
    with ThreadPoolExecutor(1) as pool:
        serving = pool.submit(service.serve, 0.1)
        service.answer(6)
        assert passes_in_child(service.serve_with_flat_memory)
        serving.result()


def test_a_child_collects_hooks_though_a_thread_of_its_parent_was_in_a_call():
    def collects_a_cycle():
        x = plait.ones(1, requires_grad=True)
        x.register_hook(lambda _, x=x: None)
        alive = weakref.ref(x)
        del x
        gc.collect()
        assert alive() is None

    inside = threading.Barrier(2)
    large = plait.ones(100_000, requires_grad=True)
    large.register_hook(lambda _: (inside.wait(), inside.wait(), None)[-1])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(large.cumsum(0).backward)
        inside.wait()
        passed = passes_in_child(collects_a_cycle)
        inside.wait()
    assert passed


def run(program, **options):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_importing_and_working_leave_signals_and_the_floating_point_mode_alone():
    run("""
def settings():
    status = [line for line in open("/proc/thread-self/status") if line.startswith(("SigBlk", "SigIgn", "SigCgt"))]
    tiny, one = float("1e-310"), float(1)
    return status, (tiny * one).hex(), (one + 1e-30).hex(), (one - 1e-30).hex()
import threading
threading.Thread().start()  # with its first thread, glibc takes a signal for itself
before = settings()
import plait
plait.set_num_threads(2)
x = plait.rand(300, 300)
(x @ x * x + 1).exp().sum().item()
assert settings() == before
""")


def test_ctrl_c_stops_a_training_loop():
    program = """
import signal, plait
signal.signal(signal.SIGINT, signal.default_int_handler)
model = plait.nn.Sequential(plait.nn.Linear(200, 200), plait.nn.GELU(), plait.nn.Linear(200, 10))
optimizer = plait.optim.AdamW(model.parameters())
def step():
    optimizer.zero_grad()
    plait.nn.functional.cross_entropy(model(plait.rand(128, 200)), plait.randint(10, (128,))).backward()
    optimizer.step()
    with plait.no_grad():
        model[0].weight *= 0.999
step()
for _ in range(20):
    try:
        print(flush=True)
        while True:
            step()
    except KeyboardInterrupt:
        assert plait.is_grad_enabled()
        step()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as child:
        watchdog = threading.Timer(120, child.kill)
        watchdog.start()
        for delay, _ in enumerate(child.stdout):
            time.sleep(delay * 2e-4)
            child.send_signal(signal.SIGINT)
        watchdog.cancel()
    assert child.returncode == 0


@pytest.fixture
def ctrl_c():
    """An object that, when it is subscripted with SIGINT, has Ctrl-C pressed as if during a long operator."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield type("Keyboard", (), {"__getitem__": getattr(ctypes.PyDLL(None), "raise")})()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("mode", [plait.no_grad, plait.inference_mode, lambda: plait.set_grad_enabled(False)])
def test_ctrl_c_in_the_last_operator_of_a_block_restores_the_grad_mode(mode, ctrl_c):
    with plait.enable_grad():
        with pytest.raises(KeyboardInterrupt):
            with mode():
                ctrl_c[2]
            time.sleep(0)
        assert plait.is_grad_enabled()


def test_ctrl_c_in_a_hook_or_a_function_leaves_autograd_fit_for_use(ctrl_c):
    def interrupt(*_):
        ctrl_c[2]
        time.sleep(0)

    class Forward(plait.autograd.Function):
        forward = staticmethod(interrupt)

    class Backward(plait.autograd.Function):
        forward, backward = staticmethod(lambda _, x: x * 1), staticmethod(interrupt)

    w = plait.ones(20_000, requires_grad=True)
    hooked = w * 2
    hooked.register_hook(interrupt)
    for work in (lambda: Forward.apply(w), Backward.apply(w).sum().backward, hooked.sum().backward):
        with pytest.raises(KeyboardInterrupt):
            work()
        assert plait.is_grad_enabled() and w.grad is None
    (w * 3).sum().backward()
    assert w.grad.unique().tolist() == [3]


# Each but the first is inside Python or NumPy, within a call of plait, when the interpreter ends the thread.
DAEMONS = """
import sys, threading, time, numpy, plait
w, large = plait.ones(20_000, requires_grad=True), plait.rand(300_000)
def nap(*given):
    time.sleep(0.001)
    return given[-1]
class Slow(plait.autograd.Function):
    forward, backward = staticmethod(nap), staticmethod(nap)
class Finalised(numpy.ndarray):
    def __del__(self, sleep=time.sleep):
        sleep(0.001)
def hooked():
    y = w * 2
    y.register_hook(nap)
    return y
swapped, loss = numpy.ones(300_000, ">f4"), Slow.apply(w).sum()
jobs = [
    lambda: large.sort(),
    lambda: hooked().sum().backward(),
    lambda: Slow.apply(w),
    lambda: loss.backward(retain_graph=True),
    lambda: plait.autograd.functional.jacobian(nap, plait.ones(2)),
    lambda: plait.from_fn((2,), lambda *_: nap(1)),
    lambda: plait.from_numpy(numpy.ones(3).view(Finalised)),
    lambda: plait.from_numpy(swapped),
    lambda: numpy.sin(large),
    lambda: numpy.sort(large),
    lambda: numpy.asarray(large, float),
]
started = threading.Semaphore(0)
def repeat(job):
    job()
    started.release()
    while True:
        job()
class Lingering:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
sys.modules["lingering"] = Lingering()
for job in jobs:
    threading.Thread(target=repeat, args=[job], daemon=True).start()
    started.acquire()
"""


def test_a_program_exits_cleanly_while_daemon_threads_work():
    run(DAEMONS)
