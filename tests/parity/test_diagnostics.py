"""Anomaly mode, the profiler, `testing`, memory statistics and print options, beside PyTorch's."""

import itertools
import re

import numpy as np
import pytest
import torch

import plait

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def outcome(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except (AssertionError, TypeError, ValueError, RuntimeError) as error:
        return next(kind for kind in (AssertionError, TypeError, ValueError, RuntimeError) if isinstance(error, kind))
    return None


LOSSES = {
    "sqrt": lambda t, x: x.sqrt() * 0,
    "log": lambda t, x: (x - 1).log(),
    "exp of log": lambda t, x: (x - 1).log().exp(),
    "where": lambda t, x: t.where(x > 0, x.log(), 0),
    "dropped": lambda t, x: (x - 1).relu().sqrt() * 0,
    "norm": lambda t, x: (x * 0).norm(),
    "std": lambda t, x: (x * 0).std(),
    "normalize": lambda t, x: t.nn.functional.normalize(x * 0),
    "cosine": lambda t, x: t.nn.functional.cosine_similarity(x * 0, x),
    "cdist": lambda t, x: t.cdist(x, x),
    "pow": lambda t, x: x**x,
    "xlogy": lambda t, x: t.xlogy(x.detach(), x + 1),
    "prod": lambda t, x: x.prod() + x.cumprod(1).sum(),
    "masked softmax": lambda t, x: x.masked_fill(x == 0, -t.inf).softmax(1) * x,
    "empty softmax": lambda t, x: (x - t.inf).softmax(1),
    "logsumexp": lambda t, x: x.masked_fill(x == 0, -t.inf).logsumexp(1),
    "nansum": lambda t, x: (x + t.tensor([t.nan, 0])).nansum(),
    "entropy": lambda t, x: t.nn.functional.binary_cross_entropy(x, x.detach()),
}


@pytest.mark.parametrize("name", LOSSES)
def test_anomaly_mode_objects_to_the_same_gradients(name):
    def run(t):
        x = t.tensor([[0.0, 0.5], [0.25, 0.0]], requires_grad=True)
        with t.autograd.detect_anomaly():
            return outcome(LOSSES[name](t, x).sum().backward)

    assert run(plait) == run(torch)


def test_anomaly_modes_nest_alike():
    def run(t):
        def mode():
            return t.is_anomaly_enabled(), t.is_anomaly_check_nan_enabled()

        seen = [mode()]
        with t.autograd.set_detect_anomaly(True, check_nan=False):
            seen.append(mode())
            t.set_anomaly_enabled(False)
            seen.append(mode())
        return [*seen, mode()]

    assert run(plait) == run(torch)


def test_schedules_agree():
    names = "wait", "warmup", "active", "repeat", "skip_first", "skip_first_wait"
    for counts in itertools.product([0, 2], [0, 1], [1, 3], [0, 2], [0, 3], [0, 1]):
        ours, theirs = (t.profiler.schedule(**dict(zip(names, counts, strict=True))) for t in (plait, torch))
        assert [ours(step).name for step in range(20)] == [theirs(step).name for step in range(20)]


def test_profiles_have_the_same_cycles_labels_and_shapes():
    def run(t):
        cycles = []

        def note(profiler):
            rows = profiler.key_averages(group_by_input_shape=True)
            named = {(row.key.removeprefix("aten::"), row.count, str(row.input_shapes or [])) for row in rows}
            cycles.append((profiler.step_num, {row for row in named if row[0] in ("mul", "mine", "ProfilerStep*")}))

        x, plan = t.ones(2, 3), t.profiler.schedule(wait=1, warmup=1, active=2)
        activities = [t.profiler.ProfilerActivity.CPU]
        with t.profiler.profile(activities=activities, schedule=plan, on_trace_ready=note, record_shapes=True) as p:
            for _ in range(10):
                with t.profiler.record_function("mine"):
                    x * x[0]
                p.step()
        return cycles

    assert run(plait) == run(torch)


@pytest.mark.parametrize(
    "options",
    [{}, {"rtol": 0.1, "atol": 0}, {"rtol": 0}, {"equal_nan": True}, {"check_dtype": False}, {"check_stride": True}],
)
def test_assert_close_gives_the_same_verdicts(options):
    def values(t):
        numbers = [1, 1.0, 1 + 1e-7 / 2, 1 + 1e-5 / 2, 1.001, 1.01, t.inf, t.nan]
        dtypes = t.float16, t.bfloat16, t.float32, t.float64
        tensors = [t.tensor([number], dtype=dtype) for number in numbers[1:] for dtype in dtypes]
        others = [t.tensor([1]), t.tensor([True]), t.tensor(1.0), t.eye(2), t.eye(2).t(), np.ones(1), np.float32(1)]
        return [*numbers, *tensors, *others, None, True, "a", [1.0], (1.0,), {"a": 1.0}, {"b": 1.0}]

    for ours, theirs in zip(*(itertools.product(values(t), repeat=2) for t in (plait, torch)), strict=True):
        expected = outcome(torch.testing.assert_close, *theirs, **options)
        if expected is RuntimeError:  # PyTorch fails within itself on a bool beside a number
            continue
        assert outcome(plait.testing.assert_close, *ours, **options) == expected, theirs


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32"])
@pytest.mark.parametrize("options", [{}, {"low": 0.5, "high": 4}, {"exclude_zero": True}, {"noncontiguous": True}])
def test_make_tensor_has_the_same_range_and_layout(dtype, options):
    def run(t):
        t.manual_seed(0)
        x = t.testing.make_tensor(100, 100, dtype=getattr(t, dtype), device="cpu", **options)
        return round(float(x.min()), 1), round(float(x.max()), 1), bool(x.all()), tuple(x.stride())

    assert run(plait) == run(torch)


@pytest.mark.parametrize(
    "options",
    [{"precision": 2}, {"sci_mode": True}, {"sci_mode": False}, {"threshold": 5, "edgeitems": 2}, {"profile": "short"}],
)
def test_print_options_show_the_same_numbers(options):
    def run(t):
        t.set_printoptions(**options)
        texts = [repr(x) for x in (t.arange(36).view(6, 6) / 8, t.arange(1.0, 2000) + 9, t.tensor([1e-6, 1.5]))]
        t.set_printoptions(profile="default")
        return [re.findall(r"[\d.][\d.e+-]*", text.partition("shape")[0]) for text in texts]

    assert run(plait) == run(torch)


@pytest.mark.skipif(torch.cuda.is_available() or plait.cuda.is_available(), reason="there is a CUDA device")
@pytest.mark.parametrize("name", ["memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved"])
def test_cuda_memory_agrees_without_cuda(name):
    assert getattr(plait.cuda, name)() == getattr(torch.cuda, name)()
