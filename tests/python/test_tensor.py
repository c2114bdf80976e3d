"""A tensor as a Python object."""

import collections
import copy
import gc
import operator
import pickle
import weakref

import numpy as np
import pytest

import plait
from sanitizer import needs_usual_allocator


def test_lists_give_pytorchs_dtypes():
    for data, dtype in [
        ([True, False], plait.bool),
        ([1, True], plait.int64),
        ([1, 2.5], plait.float32),
        ([], plait.float32),
        (range(3), plait.int64),
        ([np.float64(1), 2.5], plait.float64),
        ([np.int8(1), np.uint8(2)], plait.int16),
        ([np.ones(2, np.float16), np.ones(2, np.float16)], plait.float16),
        ([plait.tensor(1, dtype=plait.int32)], plait.int32),
        (np.uint16(7), plait.uint16),
    ]:
        assert plait.tensor(data).dtype is dtype


def test_lists_come_back_exactly():
    for data, dtype in [
        ([[2**63 - 1, -(2**63)]], plait.int64),
        ([2**64 - 1, 0], plait.uint64),
        ([0.1, -1e300], plait.float64),
        ([[True], [False]], plait.bool),
        ([[], []], plait.int8),
        (7, plait.uint8),
    ]:
        assert repr(plait.tensor(data, dtype=dtype).tolist()) == repr(data)
    assert plait.tensor([np.zeros((0, 3)), np.zeros((0, 3))]).shape == (2, 0, 3)


def test_bad_lists_are_refused_by_name():
    circular = []
    circular.append(circular)
    for data, error, words in [
        ([[1, 2], [3]], plait.ShapeError, "ragged"),
        ([[1], 2], plait.ShapeError, "ragged"),
        ([1, [2]], plait.ShapeError, "ragged"),
        ([np.ones(2), np.ones(3)], plait.ShapeError, "ragged"),
        (circular, plait.DimensionError, "contains itself"),
        (["1"], plait.TypeError, "str"),
        ([None], plait.TypeError, "NoneType"),
        ([1j], plait.TypeError, "complex"),
        ({1, 2}, plait.TypeError, "set"),
        (collections.UserDict({0: 5, 1: 7}), plait.TypeError, "UserDict"),
        ([2**63], plait.ValueError, "int64"),
        ([2**70], plait.ValueError, "71 bits"),
        ([plait.ones(2)], plait.ShapeError, "stack"),
    ]:
        with pytest.raises(error, match=words):
            plait.tensor(data)
    with pytest.raises(plait.ValueError, match=r"^tensor: .*uint8"):
        plait.tensor([300], dtype=plait.uint8)


@needs_usual_allocator
def test_a_list_of_more_numbers_than_memory_holds_is_refused():
    with pytest.raises(plait.StorageError, match="no memory"):
        plait.tensor([[[0] * 10**5] * 10**5] * 10**5)


def test_counts_are_values_and_calls():
    x = plait.zeros(2, 3, 4)[1:]
    assert x.numel == x.numel() == x.size == 12
    assert x.size() == x.shape == (1, 3, 4) and type(x.shape) is type(x.size()) is plait.Size
    assert (x.size(1), x.size(-1), x.size(dim=0)) == (3, 4, 1)
    assert x.rank == x.rank() == x.ndim == x.dim() == 3
    assert x.offset == x.offset() == 12
    assert x.strides == x.strides() == x.stride() == (12, 4, 1)
    assert plait.zeros(x.numel).shape == (12,)
    for dim in (3, -4):
        with pytest.raises(plait.DimensionError, match=str(dim)):
            x.size(dim)


def test_built_in_functions():
    x = plait.tensor([[1.5, -2.75], [3.0, 4.0]])
    assert len(x) == 2 and [row.tolist() for row in reversed(x)] == [[3, 4], [1.5, -2.75]]
    assert [row.tolist() for row in x] == x.tolist()
    assert (float(x[0, 1]), int(x[0, 1]), bool(x[0, 1])) == (-2.75, -2, True)
    assert f"{x[0, 1]:.4f} {x[0, 0]} {x[0, :1]:.1f}" == "-2.7500 1.5 1.5"
    assert f"{x}" == str(x) == repr(x) and "-2.75" in repr(x)
    assert 3 in x and 5 not in x
    assert "abc"[plait.tensor(1)] == "b"
    assert int(plait.tensor(2**62 + 1)) == 2**62 + 1
    assert type(int(plait.tensor(True))) is int and type(operator.index(plait.tensor(True))) is int
    for misuse in (len, iter, operator.index):
        with pytest.raises(TypeError):
            misuse(x[0, 0])
    with pytest.raises(ValueError, match="any"):
        bool(x)
    assert (x == None) is False and (x != "x") is True  # noqa: E711


def test_one_tensor_is_one_object():
    x = plait.ones(3)
    assert x.float() is x and x.contiguous() is x and x.add_(1) is x and plait.as_tensor(x) is x
    assert x.to(plait.float32, copy=True) is not x
    assert len({x, x, x.clone()}) == 2
    (x.requires_grad_() * 2).backward()
    assert x.grad is x.grad


def test_a_tensor_takes_attributes_and_is_collected_in_a_cycle():
    x = plait.ones(3)
    x.itself = x
    gone = weakref.ref(x)
    del x
    gc.collect()
    assert gone() is None
    assert not hasattr(plait.ones(3), "itself")


def test_a_subclass_keeps_its_class_through_writes():
    class Weight(plait.Tensor):
        pass

    w = Weight([1, 2])
    assert w.dtype is plait.float32 and type(w.mul_(2)) is Weight and type(w * 2) is plait.Tensor
    assert plait.Tensor(2, 3).shape == (2, 3) and plait.Tensor().shape == (0,)
    with pytest.warns(RuntimeWarning), pytest.raises(TypeError):
        w.__init__([3])
    with pytest.raises(TypeError):
        plait.Tensor.__new__(plait.Tensor).sum()


def test_the_extra_names():
    x = plait.from_fn((2, 3), lambda index: 10 * index[0] + index[1])
    assert x.tolist() == [[0, 1, 2], [10, 11, 12]] and x.dtype is plait.float32
    x.set((1, -1), 7)
    assert x.get(1, 2) == x.get([1, 2]) == 7
    assert x.scale(2).add_scalar(1).negate()[0].tolist() == [-1, -3, -5]
    assert plait.Tensor(x.storage(), (3, 2), (1, 3)).tolist() == x.T.tolist()
    assert "numel=6" in x.summary()


def test_dtypes_and_devices():
    assert (str(plait.float), repr(plait.long), str(plait.bool_)) == ("float32", "plait.int64", "bool")
    for name in ("float16", "float32", "float64"):
        ours, theirs = plait.finfo(getattr(plait, name)), np.finfo(name)
        assert (ours.eps, ours.max, ours.tiny) == (theirs.eps, theirs.max, theirs.tiny)
        assert ours.resolution == pytest.approx(10.0**-theirs.precision)
    assert plait.iinfo(plait.uint64).max == 2**64 - 1
    assert plait.zeros(1, dtype=float).dtype is plait.float64
    assert plait.zeros(1).device == "cpu" == plait.device("cpu") == plait.devices()[0]
    second = plait.device("cuda", 1)
    assert (second.type, second.index, str(second)) == ("cuda", 1, "cuda:1")
    assert plait.cuda.is_available() == (plait.cuda.device_count() > 0)
    with pytest.raises(plait.DeviceError, match="opencl"):
        plait.zeros(1, device="metal")


def test_a_generator_resumes_from_its_state():
    generator = plait.Generator().manual_seed(-1)
    assert generator.initial_seed() == 2**64 - 1
    plait.rand(5, generator=generator)
    state = generator.get_state()
    first = plait.rand(5, generator=generator)
    assert not plait.equal(first, plait.rand(5, generator=generator))
    assert plait.equal(first, plait.rand(5, generator=plait.Generator().set_state(state)))
    plait.set_rng_state(state)
    assert plait.equal(first, plait.rand(5))


def test_a_vast_integer_in_a_list_needs_a_floating_dtype():
    assert plait.tensor([10**30, -(2**63) - 1], dtype=plait.float64).tolist() == [1e30, -(2.0**63)]
    assert plait.tensor([0.5, 2**70]).tolist() == [0.5, 2.0**70]
    for dtype in (None, plait.int64):
        with pytest.raises(plait.ValueError, match="64 bits"):
            plait.tensor([-(2**63) - 1], dtype=dtype)


def test_empty_arrays_in_a_list_can_be_ragged():
    assert plait.tensor([np.zeros((0, 3))] * 2).shape == (2, 0, 3)
    with pytest.raises(plait.ShapeError, match="ragged"):
        plait.tensor([np.zeros((0, 3)), np.zeros((0, 4))])


def test_indexing_and_len_serve_subclasses_and_refuse_misuse():
    class Shifted(plait.Tensor):
        def __getitem__(self, key):
            return super().__getitem__(key + 1)

        def __len__(self):
            return super().__len__() - 1

    shifted = Shifted([1.0, 2.0, 3.0])
    shifted[2] = 5
    assert (len(shifted), shifted[0].item(), shifted[1].item()) == (2, 2, 5)
    x = plait.zeros(3)
    with pytest.raises(AttributeError):
        del x[0]
    with pytest.raises(TypeError):
        x[0] = None
    with pytest.raises(TypeError, match="0-d"):
        len(x[0])


def test_a_shape_is_a_size():
    shape = plait.zeros(2, 3, 4).shape
    assert (repr(shape), shape.numel(), shape[-1], hash(shape)) == ("(2, 3, 4)", 24, 4, hash((2, 3, 4)))
    sizes = [shape, shape[1:], shape[:0], operator.add(shape, (1,)), operator.add((1,), shape), shape[:1] * 2]
    sizes += [plait.Size([np.int8(2), plait.tensor(3)]), pickle.loads(pickle.dumps(shape)), copy.deepcopy(shape)]
    expected = [(2, 3, 4), (3, 4), (), (2, 3, 4, 1), (1, 2, 3, 4), (2, 2), (2, 3), (2, 3, 4), (2, 3, 4)]
    assert [plait.Tensor(size).shape for size in sizes] == expected
    assert plait.Tensor((2, 3)).tolist() == plait.tensor(shape[:2]).tolist() == [2, 3]
    for one in np.int64(1), plait.tensor(1):
        assert plait.Tensor(operator.add(shape, (one,))).shape == (2, 3, 4, 1)
        assert plait.Tensor(operator.add((one,), shape)).shape == (1, 2, 3, 4)
    for other in None, 0.5, plait.ones(2), plait.arange(2), np.arange(2):
        assert operator.add(shape, (other,))[3] is other
    with pytest.raises(TypeError, match="float"):
        plait.Size([1.5])


class Column:
    """Its subscripts are labels, and its elements are Python's numbers, as in pandas."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array

    def __len__(self):
        return len(self.array)

    def __getitem__(self, label):
        return self.array.tolist()[::-1][label]


@pytest.mark.parametrize("dtype", ["float64", "float16", "int8", "bool"])
def test_an_object_with_an_array_is_read_as_that_array(dtype):
    array = np.array([0, 1 + 2**-40]).astype(dtype)
    for x in plait.tensor(Column(array)), plait.as_tensor(Column(array)), plait.tensor([Column(array)] * 2)[1]:
        assert str(x.dtype) == dtype and x.tolist() == array.tolist()


def test_a_column_of_lists_is_read_as_lists():
    lists = np.empty(2, object)
    lists[:] = [1, 2], [3, 4]
    assert plait.tensor(Column(lists)).tolist() == [[1, 2], [3, 4]]


def test_reversed_gives_a_tensor():
    assert reversed(plait.tensor([[1, 2], [3, 4]])).tolist() == [[3, 4], [1, 2]]


def test_the_constructor_shares_an_array_of_the_default_dtype():
    single, double = np.zeros(2, np.float32), np.zeros(2)
    for array in single, double:
        plait.Tensor(array)[0] = 1
    assert (single.tolist(), double.tolist()) == ([1, 0], [0, 0])


def test_an_empty_part_of_a_tensor_is_no_out():
    with pytest.raises(plait.ShapeError, match="out"):
        plait.neg(plait.ones(2), out=plait.zeros(4)[:0])
