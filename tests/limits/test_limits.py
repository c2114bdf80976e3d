"""What docs/limits.md promises. Each case runs in a child with little memory and time."""

import functools
import sys

import numpy as np
import pytest

import plait
from child import cap_memory, exit_code_of
from plait import DimensionError, ShapeError, StorageError, nn
from plait.nn import functional as F
from sanitizer import needs_usual_allocator

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def in_child(test):
    @functools.wraps(test)
    def run(**arguments):
        assert exit_code_of(lambda: test(**arguments)) == 0

    return run


def one(*shape):
    return plait.ones(()).expand(shape)


def nested(depth, kind=list, copies=1):
    value = 1
    for _ in range(depth):
        value = kind([value] * copies)
    return value


def vast_list():
    return nested(50, copies=2)


def circular_list():
    items = []
    items += [items, items]
    return items


def circular_array():
    cell = np.empty(1, object)
    cell[0] = array = cell.reshape(())
    return array


def circular_module():
    module = nn.Module()
    module.left = module.right = module
    return module


def load_into_optimizer(kept):
    optimizer = plait.optim.SGD([plait.ones(1, requires_grad=True)])
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {0: {"extra": kept}}})


def start_own_backward():
    sys.setrecursionlimit(10**6)
    x = plait.ones(1, requires_grad=True)
    x.register_hook(x.backward)
    x.backward()


def refusals(error, words, *calls, marks=()):
    return [pytest.param(call, error, words, id=f"{words} {i}", marks=marks) for i, call in enumerate(calls)]


RANK_64 = (1,) * 64


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        *refusals(
            DimensionError,
            "at most 64 dimensions",
            lambda: plait.zeros([1] * 100_000),
            lambda: one(*RANK_64).unsqueeze(0),
            lambda: one(*RANK_64)[None],
            lambda: one(2)[(None,) * 100_000],
            lambda: one(2, 2)[one(*RANK_64).long()],
            lambda: one(*RANK_64).unfold(0, 1, 1),
            lambda: one(*RANK_64).unflatten(0, (1, 1)),
            lambda: plait.stack([one(*RANK_64)]),
            lambda: plait.meshgrid([one(1)] * 65, indexing="ij"),
            lambda: plait.tensordot(one(*RANK_64), one(1), 0),
            lambda: F.one_hot(one(*RANK_64).long()),
        ),
        *refusals(
            ShapeError,
            "too many elements",
            lambda: one(2**59 + 1),
            lambda: plait.empty(2**32, 2**32),
            lambda: plait.empty(0, 2**32, 2**32),
            lambda: one(2**32, 1) + one(2**32),
            lambda: one(2**32, 0) @ one(0, 2**32),
            lambda: one(4).repeat(2**62),
            lambda: one(4).reshape(2**62 + 1, 4),
            lambda: plait.cat([one(0, 2**59)] * 32, 1),
            lambda: plait.arange(-(2**63), 2**63 - 1),
        ),
        *refusals(plait.ValueError, "bins", lambda: plait.histc(one(3), 2**61)),
        *refusals(
            plait.ValueError,
            "pieces are too many",
            lambda: one(2**26 + 1).unbind(),
            lambda: one(2**31 - 1).split(1),
            lambda: one(0).chunk(2**31 - 1),
        ),
        *refusals(
            StorageError,
            "reaches outside",
            lambda: plait.Tensor(one().storage(), (2**32 + 1,), (2**32,), 0),
            lambda: plait.Tensor(one().storage(), (1,), (1,), 2**63 - 1),
            lambda: one().as_strided((1, 1), (2**63 - 1, 2**63 - 1)),
            lambda: one().as_strided((0, 2**40), (1, 2**40)),
        ),
        *refusals(
            StorageError,
            "out of memory",
            lambda: plait.zeros(2**50),
            lambda: one(2**25, 1) * one(2**25),
            lambda: plait.randn(2**58),
        ),
        *refusals(
            StorageError,
            "out of memory for",
            lambda: F.interpolate(one(1, 1, 2).long(), 2**31 - 1),
            lambda: F.adaptive_avg_pool2d(one(1, 1, 1), (1, 2**31 - 1)),
            marks=needs_usual_allocator,
        ),
        *refusals(
            StorageError, "no memory for a list", lambda: one(2**50).tolist(), lambda: one(2**25, 2**25, 0).tolist()
        ),
        *refusals(
            StorageError,
            "no memory for a list of",
            lambda: plait.tensor(vast_list()),
            lambda: plait.tensor(range(2**50)),
            lambda: one(2)[vast_list()],
            marks=needs_usual_allocator,
        ),
        *refusals(
            DimensionError,
            "nested more than 64 deep, or contains itself",
            lambda: plait.tensor(nested(65)),
            lambda: plait.tensor(nested(10_000, tuple)),
            lambda: plait.tensor(circular_list()),
            lambda: one(2)[circular_list()],
            lambda: np.concatenate([one(2), circular_list()]),
        ),
        *refusals(
            plait.ValueError,
            "state is nested more than 64 deep",
            lambda: plait.save_checkpoint(nested(65), "unwritten.safetensors"),
            lambda: plait.save_checkpoint([deep := nested(63), [deep]], "unwritten.safetensors"),
            lambda: plait.save_checkpoint({"a": circular_list()}, "unwritten.safetensors"),
            lambda: load_into_optimizer(circular_list()),
        ),
        *refusals(
            plait.ValueError,
            "entries",
            lambda: plait.save_checkpoint(vast_list(), "unwritten.safetensors"),
            lambda: load_into_optimizer(vast_list()),
        ),
        *refusals(plait.IndexError, "is not an integer", lambda: one(2)[{0: vast_list()}]),
        *refusals(plait.TypeError, "dims must be", lambda: plait.tensordot(one(2), one(2), vast_list())),
        *refusals(
            TypeError,
            "incompatible|no dtype",
            lambda: plait.zeros(circular_array()),
            lambda: one(2).sum(circular_array()),
            lambda: plait.zeros(np.empty((2**25, 2**25, 0), int)),
            lambda: plait.zeros(vast_list()),
            lambda: plait.cat(circular_list()),
        ),
        *refusals(plait.AutogradError, "nested more than 256 deep", start_own_backward),
        *refusals(
            RecursionError,
            "recursion",
            lambda: circular_module().state_dict(),
            lambda: circular_module().eval(),
            lambda: repr(circular_module()),
        ),
    ],
)
@in_child
def test_past_a_limit_the_refusal_is_quick_and_clear(call, error, words):
    with pytest.raises(error, match=words):
        call()
    assert (plait.arange(100_000) * 2).sum().item() == 99_999 * 100_000


@in_child
def test_what_is_at_a_limit_works(tmp_path):
    x = plait.tensor(nested(64), dtype=plait.float32, requires_grad=True)
    (x * x).sum().backward()
    assert x.grad.shape == RANK_64 and x.grad.item() == 2
    assert one(2**59)[-1].item() == 1
    assert one(2**29, 2**30).t()[::3].shape == (2**30 // 3 + 1, 2**29)
    plait.save_checkpoint(nested(64), tmp_path / "deep.safetensors")
    assert plait.load_checkpoint(tmp_path / "deep.safetensors") == nested(64)


@in_child
def test_an_empty_tensor_takes_no_time_whatever_its_other_sizes():
    assert one(0, 2**57).diff(2**50).shape == (0, 2**57 - 2**50)
    assert F.cosine_similarity(one(0, 2**50, 2), one(2)).shape == (0, 2)
    assert F.conv_transpose2d(one(1, 1, 2, 2), one(1, 0, 2**31 - 1, 1)).shape == (1, 0, 2**31, 2)


@in_child
def test_any_tensor_prints():
    assert str(plait.arange(2000).view(*RANK_64[1:], -1)).count("1999") == 1
    assert str(plait.arange(7).view(7, 1).expand(7, 2**40)).splitlines()[-1].strip().startswith("[6, 6, 6, ..., 6,")
    assert str(one(*[2] * 50)).startswith("tensor([...], shape=[2, 2,")


@in_child
def test_deep_graphs_and_modules_are_freed():
    y = x = plait.ones(1, requires_grad=True)
    for _ in range(100_000):
        y = y + 1
    y.backward()
    assert x.grad.item() == 1
    module = nn.Identity()
    for _ in range(10_000):
        module = nn.Sequential(module)
    del y, module


def floats(mib):
    x = plait.ones(mib << 18)
    plait.eval(x)
    return x


@needs_usual_allocator
@in_child
def test_work_goes_on_after_memory_runs_out():
    x = floats(32)
    cap_memory(48)
    first, second = x + 1, x + 2
    plait.eval(first)
    with pytest.raises(StorageError, match="out of memory"):
        x.mul_(5)
    del first
    assert (x[-1].item(), second[-1].item()) == (1, 3)


@needs_usual_allocator
@pytest.mark.parametrize("mib_each", [40, 1 / 64])
@in_child
def test_cached_buffers_are_given_back_before_giving_up(mib_each):
    plait.set_num_threads(1)
    floats(64)
    cap_memory(4)
    kept = [plait.empty(int(mib_each * 2**18)) for _ in range(int(40 / mib_each))]
    assert sum(x.numel() for x in kept) == 40 << 18


@needs_usual_allocator
@in_child
def test_threads_that_cannot_start_are_done_without():
    plait.set_num_threads(1)
    x = floats(8)
    plait.set_num_threads(64)
    cap_memory(4)
    assert (x * 2).sum().item() == 4 << 20
