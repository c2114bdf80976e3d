"""Windows, reductions of segments, grouped products, hashes and mapped files, against NumPy."""

import functools
import itertools

import numpy as np
import pytest

import plait
import plait.nn.functional as F
from plait import tensor

# The names in nn.functional whose values are checked here, and not in test_functional.py.
FUNCTIONS = ["grouped_mm"]

close = functools.partial(np.testing.assert_allclose, rtol=1e-12, atol=1e-14)
same = np.testing.assert_array_equal

WINDOWS = {
    plait.bartlett_window: np.bartlett,
    plait.blackman_window: np.blackman,
    plait.hamming_window: np.hamming,
    plait.hann_window: np.hanning,
    plait.kaiser_window: lambda length: np.kaiser(length, 12),
}
REDUCTIONS = {"sum": np.sum, "prod": np.prod, "mean": np.mean, "max": np.max, "min": np.min}


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


@pytest.mark.parametrize("window", WINDOWS, ids=lambda window: window.__name__)
def test_windows(window):
    for length in (2, 7, 400, 9000):
        symmetric = window(length, False, dtype=plait.float64)
        close(symmetric, WINDOWS[window](length))
        same(symmetric, symmetric.flip(0))
        close(window(length, dtype=plait.float64), WINDOWS[window](length + 1)[:-1])
    assert (window(0).tolist(), window(1).tolist(), window(3).dtype) == ([], [1], plait.float32)
    assert window(3, requires_grad=True).is_leaf
    with pytest.raises(plait.ShapeError):
        window(-1)
    with pytest.raises(plait.TypeError):
        window(4, dtype=plait.int64)


def test_the_settings_of_windows():
    close(plait.hamming_window(9, False, 0.5, 0.5, dtype=plait.float64), np.hanning(9))
    close(plait.kaiser_window(9, False, 2.5, dtype=plait.float64), np.kaiser(9, 2.5))
    with pytest.raises(plait.ValueError, match="beta"):
        plait.kaiser_window(9, beta=1000)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_segments(reduce):
    a, bounds = normal(2, 9, 3), np.array([[0, 2, 3, 9], [0, 4, 8, 9]])
    parts = [[line[start:end] for start, end in itertools.pairwise(cuts)] for line, cuts in zip(a, bounds, strict=True)]
    expected = np.array([[REDUCTIONS[reduce](part, 0) for part in line] for line in parts])
    close(plait.segment_reduce(tensor(a), reduce, lengths=tensor(np.diff(bounds)), axis=1), expected)
    close(plait.segment_reduce(tensor(a), reduce, offsets=tensor(bounds[:, 1:3]), axis=1), expected[:, 1:2])


@pytest.mark.parametrize(
    ("reduce", "plain", "from_three"),
    [
        ("sum", [0, 6], [3, 9]),
        ("prod", [1, 8], [3, 24]),
        ("mean", [np.nan, 3], [3, 4.5]),
        ("max", [-np.inf, 4], [3, 4]),
        ("min", [np.inf, 2], [3, 2]),
    ],
)
def test_an_empty_segment_and_an_initial_value(reduce, plain, from_three):
    x, lengths = tensor([2.0, 4]), tensor([0, 2])
    same(plait.segment_reduce(x, reduce, lengths=lengths), plain)
    same(plait.segment_reduce(x, reduce, lengths=lengths, initial=3), from_three)


def test_tied_extremes_of_a_segment_share_its_gradient():
    x = tensor([1.0, 1, 0, 5], requires_grad=True)
    plait.segment_reduce(x, "max", lengths=tensor([3, 1])).sum().backward()
    same(x.grad, [0.5, 0.5, 0, 1])


@pytest.mark.parametrize(
    ("error", "cuts"),
    [
        (plait.TypeError, {}),
        (plait.TypeError, {"lengths": tensor([4.0])}),
        (plait.ShapeError, {"lengths": tensor([[4]])}),
        (plait.ValueError, {"lengths": tensor([1, 2])}),
        (plait.ValueError, {"lengths": tensor([5, -1])}),
        (plait.ValueError, {"lengths": tensor([3, 3]), "unsafe": True}),
        (plait.ValueError, {"offsets": tensor([0, 3, 2])}),
    ],
)
def test_bad_segments(error, cuts):
    with pytest.raises(error, match="segment_reduce"):
        plait.segment_reduce(plait.ones(4), "sum", **cuts)


def test_grouped_products():
    a, b, left, right = normal(6, 5), normal(5, 7), normal(3, 2, 5), normal(3, 5, 4)
    offs, groups = tensor([1, 1, 4], dtype=plait.int32), [slice(0, 1), slice(1, 1), slice(1, 4)]
    rows = [a[group] @ own for group, own in zip(groups, right, strict=True)]
    close(F.grouped_mm(tensor(a), tensor(right), offs=offs), np.vstack([*rows, np.zeros((2, 4))]))
    columns = [own @ b[:, group] for group, own in zip(groups, left, strict=True)]
    close(F.grouped_mm(tensor(left), tensor(b), offs=offs), np.hstack([*columns, np.zeros((2, 3))]))
    close(F.grouped_mm(tensor(a), tensor(b), offs=offs), [a[:, group] @ b[group] for group in groups])
    close(F.grouped_mm(tensor(left), tensor(right)), left @ right)


@pytest.mark.parametrize("ends", [None, [2, 1], [1, 9], [1], [1.0, 2.0], [[1, 2]]])
def test_bad_groups(ends):
    with pytest.raises(plait.Error, match="grouped_mm"):
        F.grouped_mm(plait.ones(4, 3), plait.ones(2, 3, 2), offs=ends and tensor(ends))


def test_hashes():
    a = normal(5, 37).astype("float32")
    bits = a.astype("float64").view("uint64")
    same(tensor(a).hash_tensor(), np.bitwise_xor.reduce(bits, None), strict=True)
    same(plait.hash_tensor(tensor(a), 0, keepdim=True), np.bitwise_xor.reduce(bits, 0, keepdims=True))
    assert tensor([-1, 2], dtype=plait.int8).hash_tensor().item() == 2**64 - 3
    with pytest.raises(plait.ShapeError):
        plait.ones(0).hash_tensor()


@pytest.mark.parametrize("shared", [False, True])
def test_writes_reach_a_mapped_file_only_if_it_is_shared(tmp_path, shared):
    path = tmp_path / "raw"
    np.arange(4, dtype="int32").tofile(path)
    x = plait.from_file(path, shared, 3, dtype=plait.int32)
    same(x.add_(1), [1, 2, 3])
    same(np.fromfile(path, "int32"), [1, 2, 3, 3] if shared else [0, 1, 2, 3])


def test_a_file_that_is_missing_or_short_is_made_only_if_it_is_shared(tmp_path):
    path = tmp_path / "raw"
    with pytest.raises(FileNotFoundError):
        plait.from_file(path, size=2)
    same(plait.from_file(path, True, 2), [0, 0])
    with pytest.raises(plait.FileError, match="8 bytes"):
        plait.from_file(path, size=3)


def test_a_capsule_shares_memory():
    x = plait.zeros(3, requires_grad=True)
    plait.utils.dlpack.from_dlpack(plait.to_dlpack(x)).add_(1)
    assert x.tolist() == [1, 1, 1]
