"""Prints how time and memory grow when a job becomes ten times as large.

Each job runs in a process of its own. Time is processor time on one thread, and memory is the rise in the peak that is
resident. Arguments choose jobs by a part of their name.
"""

import copy
import gc
import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

import plait
import plait.nn.functional as F
from plait import nn

JOBS = {}


def job(size, time_power=1):
    """A job takes a size, prepares its inputs, and returns the work to measure, of size ** time_power steps."""

    def register(prepare):
        JOBS[prepare.__name__.replace("_", " ")] = prepare, size, time_power
        return prepare

    return register


def filled(*shape):
    x = plait.rand(*shape)
    plait.eval(x)
    return x


def leaves(count):
    return [plait.ones(8, requires_grad=True) for _ in range(count)]


@job(2_000_000)
def elements_of_a_chain(n):
    x = filled(n)
    return lambda: plait.eval((x * 2 + 1).tanh() * x)


@job(2_000_000)
def elements_of_reductions(n):
    x = filled(n)
    return lambda: ((x - x.mean()).square().sum(), x.var(), x.argmax(), x.logsumexp(0), x.view(-1, 100).sum(0))


@job(500_000)
def elements_of_a_sort(n):
    return filled(n).sort


@job(2_000_000)
def elements_of_a_mask(n):
    x = filled(n)
    return lambda: x[x > 0.5]


@job(2_000_000)
def elements_saved_and_loaded(n):
    x = filled(n)
    return lambda: through_files({"x": x})


def through_files(tensors):
    with tempfile.TemporaryDirectory() as folder:
        for path in (Path(folder) / "a.npz", Path(folder) / "a.safetensors"):
            plait.save(tensors, path)
            plait.load(path)


@job(10_000)
def steps_of_a_pending_chain(n):
    def work():
        x = filled(10_000)
        for _ in range(n):
            x = x * 0.5 + 1
        plait.eval(x)

    return work


@job(10_000)
def depth_of_a_graph(n):
    def work():
        x = y = leaves(1)[0]
        for _ in range(n):
            y = y.tanh() + x
        y.sum().backward()

    return work


@job(5_000)
def tensors_in_cat_and_stack(n):
    parts = leaves(n)
    return lambda: (plait.cat(parts).sum() + plait.stack(parts, 1).sum()).backward()


@job(2_000)
def tensors_in_a_file(n):
    tensors = {f"layers.{i}.weight": x for i, x in enumerate(leaves(n))}
    return lambda: through_files(tensors)


@job(2_000)
def tensors_in_an_optimiser(n):
    parameters = leaves(n)
    plait.stack(parameters).sum().backward()

    def work():
        optimizer = plait.optim.AdamW(parameters)
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())

    return work


@job(500)
def modules(n):
    def work():
        model = nn.Sequential()
        for _ in range(n):
            model.append(nn.Linear(4, 4))
        model(plait.ones(4)).sum().backward()
        copy.deepcopy(model).double().eval().load_state_dict(model.state_dict())
        return [model[i] for i in range(n)], repr(model)

    return work


@job(5_000)
def views_of_one_base(n):
    x = filled(n, 16).requires_grad_()
    return lambda: (sum(x[i] for i in range(n)) + sum(x.unbind()) + sum(x.split(1))).sum().backward()


@job(5_000)
def writes_to_one_base(n):
    def work():
        row, rows = leaves(1)[0], plait.zeros(n, 8)
        for i in range(n):
            rows[i] = row * 2
        rows.sum().backward()

    return work


@job(2_000)
def steps_that_read_what_they_wrote(n):
    def work():
        rows = plait.zeros(n + 1, 64)
        rows[0] = plait.ones(64, requires_grad=True)
        for i in range(n):
            rows[i + 1] = rows[i] + 1
        rows.sum().backward()

    return work


@job(2_000)
def views_taken_before_a_write(n):
    def work():
        x = filled(n, 64).requires_grad_() * 1
        rows = [x[i] for i in range(n)]
        x.mul_(2)
        sum(rows).sum().backward()

    return work


@job(2_000)
def lookups_in_one_table(n):
    table, place = filled(1000, 64).requires_grad_(), plait.tensor([1])
    return lambda: sum(table[place] for _ in range(n)).sum().backward()


@job(500)
def pending_readers_of_one_tensor(n):
    x = filled(8192)

    def work():
        readers = [x + i for i in range(n)]
        x.zero_()
        return readers

    return work


@job(500)
def pending_readers_of_a_pending_tensor(n):
    x = filled(8192)

    def work():
        shared = x * 2
        readers = [shared + i for i in range(n)]
        x.zero_()
        return readers

    return work


@job(2_000)
def hooks_of_one_tensor(n):
    x = leaves(1)[0]
    return lambda: ([x.register_hook(lambda _: None) for _ in range(n)], x.sum().backward())


@job(500, time_power=2)
def length_of_attention(n):
    x = filled(4, n, 64).requires_grad_()
    return lambda: F.scaled_dot_product_attention(x, x, x, is_causal=True).sum().backward()


@job(20_000)
def length_of_a_convolution(n):
    x, layer = filled(1, 16, n), nn.Conv1d(16, 16, 5)
    return lambda: layer(x).sum().backward()


def status_mib(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure_here(name, size):
    plait.set_num_threads(1)
    gc.disable()
    work = JOBS[name][0](size)
    plait.empty_cache()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    memory, start = status_mib("VmRSS"), time.process_time()
    work()
    return time.process_time() - start, status_mib("VmHWM") - memory


def measure(name, size):
    """The seconds and the MiB that a job takes."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(measure_here, (name, size))


def main():
    print("| Job | n | ms at n | at 10n | Growth | Needed | MiB at n | at 10n |\n| --- |" + " ---: |" * 7)
    for name, (_, size, time_power) in JOBS.items():
        if any(part in name for part in sys.argv[1:] or [""]):
            (seconds, memory), (more_seconds, more_memory) = measure(name, size), measure(name, 10 * size)
            times = (
                f"{seconds * 1e3:.0f} | {more_seconds * 1e3:.0f} | {more_seconds / seconds:.0f}× | {10**time_power}×"
            )
            print(f"| {name.capitalize()} | {size:,} | {times} | {memory:.0f} | {more_memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
