"""Views as another dtype, memory formats, and the calls that change a tensor's own layout."""

import copy
import inspect
import itertools
import pickle

import numpy as np
import pytest

import plait
from plait import nn

DTYPES = ["uint8", "int16", "float32", "int64"]


@pytest.mark.parametrize("rows", [3, 5000])
@pytest.mark.parametrize(("own", "other"), list(itertools.product(DTYPES, DTYPES)))
def test_a_view_as_another_dtype_shares_the_bytes(own, other, rows):
    array = (np.arange(rows * 24).reshape(rows, 24) % 50).astype(own)
    x = plait.tensor(array) + 0
    seen, expected = x[1:, 8:].view(getattr(plait, other)), array[1:, 8:].view(other)
    before = x * 2
    assert seen.numpy().tobytes() == expected.tobytes()
    doubled = array * 2
    seen[::2] = expected[::2] = 1
    np.testing.assert_array_equal(x.numpy(), array)
    np.testing.assert_array_equal(before.numpy(), doubled)


@pytest.mark.parametrize("size", [16, 50_000])
def test_a_write_between_overlapping_views_of_two_sizes_reads_the_source_as_it_was(size):
    x = plait.arange(size, dtype=plait.int32)
    expected = x.numpy().view("int16")[:size].astype("int32")
    np.testing.assert_array_equal(x.copy_(x.view(plait.int16)[:size]).numpy(), expected)


def test_copies_of_a_view_as_another_dtype(tmp_path):
    x = plait.arange(7, dtype=plait.uint8)
    seen = x[2:6].view(plait.int16)
    copies = [seen.clone(), pickle.loads(pickle.dumps(seen)), copy.deepcopy(seen)]
    for suffix in (".npz", ".safetensors", ".pt"):
        plait.save({"x": x, "seen": seen}, tmp_path / f"both{suffix}")
        copies.append(plait.load(tmp_path / f"both{suffix}")["seen"])
    assert [(y.dtype, y.tolist()) for y in copies] == [(plait.int16, [0x302, 0x504])] * len(copies)
    twin_seen, twin = copy.deepcopy((seen, x))
    twin_seen.zero_()
    assert (twin.tolist(), x.tolist()) == ([0, 1, 0, 0, 0, 0, 6], list(range(7)))


def test_a_write_through_a_view_as_another_dtype_is_noticed_by_backward():
    y = plait.ones(2, requires_grad=True).exp()
    y.view(plait.int32).zero_()
    with pytest.raises(plait.AutogradError, match="overwritten"):
        y.sum().backward()


@pytest.mark.parametrize(
    ("x", "dtype", "message"),
    [
        (plait.zeros(3), plait.float64, "last size"),
        (plait.zeros(3)[1:], plait.float64, "offset"),
        (plait.zeros(2, 3)[:, :2], plait.float64, "other stride"),
        (plait.zeros(2, 2).T, plait.uint8, "last stride"),
        (plait.zeros(()), plait.uint8, "0-d"),
        (plait.ones(2), plait.bool, "other than 0 and 1"),
        (plait.from_numpy(np.zeros(16, "uint8")[1:9]), plait.int64, "aligned"),
    ],
)
def test_a_view_as_another_dtype_is_refused(x, dtype, message):
    with pytest.raises(plait.Error, match=message):
        x.view(dtype)


def test_memory_formats():
    x, last = plait.arange(120.0).reshape(2, 3, 4, 5).requires_grad_(), {"memory_format": plait.channels_last}
    copies = [x.contiguous(**last), x.clone(**last), x.to(**last), x.double(**last), x.to("cpu", plait.half, **last)]
    made = [plait.empty(x.shape, **last), plait.ones_like(x, requires_grad=True, **last), plait.rand_like(x, **last)]
    for y in copies + made:
        assert y.stride() == (60, 1, 15, 3) and y.dim_order() == (0, 2, 3, 1)
        assert (
            y.is_contiguous(**last)
            and y.to(**last) is y
            and y.to(memory_format=plait.contiguous_format).is_contiguous()
        )
    assert all(y.tolist() == x.tolist() and y.requires_grad for y in copies)
    assert made[1].is_leaf and made[1].requires_grad
    assert [p.stride() for p in nn.Conv2d(2, 3, 2).to(**last).parameters()] == [(8, 1, 4, 2), (1,)]
    assert pickle.loads(pickle.dumps((plait.channels_last, x.layout))) == (plait.channels_last, plait.strided)
    assert {"layout", "pin_memory", "memory_format"} <= set(inspect.signature(plait.zeros_like).parameters)
    with pytest.raises(plait.DimensionError, match="channels_last is for 4"):
        x[0].contiguous(**last)
    with pytest.raises(TypeError, match="layout must be"):
        plait.zeros(2, layout="sparse")


def test_a_change_of_layout_leaves_pending_readers_and_views_as_they_were():
    x = plait.arange(30_000.0).reshape(100, 300) + 1
    reader, row = x * 2, x[1]
    assert x.t_().unsqueeze_(0) is x and x.shape == (1, 300, 100)
    x[0, 0, 1] = -1
    assert (reader.shape, reader[1, 0].item(), row[:2].tolist()) == ((100, 300), 602, [-1, 302])


def test_a_change_of_layout_is_refused_where_derivatives_would_go_wrong():
    leaf = plait.ones(2, 2, requires_grad=True)
    result = leaf * leaf
    with pytest.raises(plait.AutogradError, match="leaf"):
        leaf.t_()
    with plait.no_grad():
        with pytest.raises(plait.AutogradError, match="recording off"):
            result.t_()
        leaf.t_()
    with pytest.raises(plait.AutogradError, match="overwritten"):
        result.sum().backward()
    x = plait.ones(2, 2, 2)
    for f in (lambda example: example.t_(), lambda example: example + x.squeeze_().sum()):
        with pytest.raises(ValueError, match="transform's argument"):
            plait.vmap(f)(x)


def test_a_write_to_a_view_is_recorded_after_its_base_was_detached():
    x = plait.ones(2, requires_grad=True)
    base = x * 2
    part = base[:1]
    base.detach_()
    part.mul_(3).sum().backward()
    assert x.grad.tolist() == [6, 0]


def test_resize_keeps_the_elements_and_grows_only_a_storage_of_its_own():
    x = plait.arange(20_000.0).reshape(2, -1)
    reader = x + 1
    assert x.resize_(3, 10_000)[:2].tolist() == (reader - 1).tolist()
    row = x.resize_(2, 2)[1]
    assert x.resize_(5).tolist() == [0, 1, 2, 3, 4] and row.zero_().storage() == x.storage()
    for shared in (x, plait.from_numpy(np.zeros(2))):
        with pytest.raises(plait.StorageError, match="cannot grow"):
            shared.resize_(40_000)


def test_frombuffer_shares_and_checks_its_bytes():
    data = bytearray(range(8))
    plait.frombuffer(data, dtype=plait.int16, offset=2, count=2).zero_()
    assert list(data) == [0, 1, 0, 0, 0, 0, 6, 7]
    with pytest.raises(ValueError, match="read-only"):
        plait.frombuffer(bytes(4), dtype=plait.uint8).zero_()
    for keywords in ({"offset": 1}, {"offset": 10}, {"offset": -2}, {"count": 5}):
        with pytest.raises(ValueError, match="do not hold"):
            plait.frombuffer(data, dtype=plait.int16, **keywords)
