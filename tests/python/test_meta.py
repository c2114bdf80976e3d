"""The meta device: shapes and dtypes without memory."""

import copy
import pickle
import re
import threading

import numpy as np
import pytest

import plait
from test_transforms_table import ROWS, case_of

# Besides those that `vmap` refuses. docs/devices.md lists them.
NEEDS_VALUES = re.compile(r"\.cpu\(|\[True\]|histogram|pdist|segment_reduce")


def described(tensors):
    return [None if x is None else (tuple(x.shape), x.dtype) for x in tensors]


def results_and_gradients(case, args):
    args = [
        x.requires_grad_(place in case.differentiable and place not in case.written) for place, x in enumerate(args)
    ]
    results = case.f(*args)
    leaves, roots = [x for x in args if x.requires_grad], [y for y in results if y.requires_grad]
    return [*results, *(plait.autograd.grad(roots, leaves, allow_unused=True) if roots else [])]


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_each_operation_gives_the_shapes_and_dtypes_of_the_cpu(row):
    case = case_of(row)
    args = case.example()
    stand_ins = [x if place in case.refused else x.to("meta") for place, x in enumerate(args)]
    expected = results_and_gradients(case, args)
    try:
        found = results_and_gradients(case, stand_ins)
    except plait.DeviceError:
        assert row.refuses or NEEDS_VALUES.search(row.code), "only a shape that depends on values may need them"
        return
    assert described(found) == described(expected)


def test_a_vast_tensor_takes_no_memory():
    x = plait.randn(2**20, 2**20, device="meta", requires_grad=True)
    y = (x @ x.T).softmax(-1).half()
    y.sum().backward()
    assert (y.shape, y.dtype, y.is_meta, x.grad.shape) == ((2**20, 2**20), plait.float16, True, x.shape)
    assert (y.device.type, y.device.index, str(y.device), y.data_ptr()) == ("meta", None, "meta", 0)
    assert repr(y).startswith("tensor(..., shape=[1048576, 1048576], dtype=float16, device=meta")
    with pytest.raises(plait.DeviceError, match="has no values"):
        x.cpu()


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x[0].item(),
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: np.asarray(x),
        lambda x: bool(x[0]),
        lambda x: x.nonzero(),
        lambda x: x.to("cpu", plait.float64),
        lambda x: plait.zeros(3).copy_(x),
        lambda x: plait.equal(x, x),
    ],
)
def test_reading_values_is_an_error(read):
    with pytest.raises(plait.DeviceError, match="meta device has no values"):
        read(plait.ones(3, device="meta"))


def test_values_are_neither_shared_nor_saved(tmp_path):
    x = plait.ones(3, device="meta")
    with pytest.raises(plait.DeviceError, match="meta"):
        x.__dlpack__()
    for suffix in (".safetensors", ".npz", ".pt"):
        with pytest.raises(plait.DeviceError, match="meta"):
            plait.save({"x": x}, tmp_path / f"x{suffix}")
    assert not list(tmp_path.iterdir())
    with pytest.raises(plait.DeviceError):
        x + plait.ones(3)


def test_copies_keep_the_description():
    x = plait.ones(2, 3, dtype=plait.float16, device="meta").t().requires_grad_()
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert (twin.is_meta, twin.requires_grad, twin.dtype) == (True, True, plait.float16)
        assert (twin.shape, twin.stride()) == ((3, 2), (1, 3))


def test_a_block_sets_the_default_device_of_its_thread():
    seen = []
    with plait.device("meta") as device:
        assert device == plait.get_default_device() == plait.tensor([1]).device == plait.arange(3).device
        with plait.device("cpu"):
            assert plait.ones(1).is_cpu
        assert plait.ones(1).is_meta
        thread = threading.Thread(target=lambda: seen.append(plait.ones(1).is_cpu))
        thread.start()
        thread.join()
    assert seen == [True]
    with pytest.raises(KeyError), plait.device("meta"):
        raise KeyError
    assert plait.ones(1).is_cpu


def test_draws_leave_the_generator_alone():
    before = plait.get_rng_state()
    with plait.device("meta"):
        plait.nn.Linear(3, 4), plait.randn(5)
    assert plait.equal(before, plait.get_rng_state())
