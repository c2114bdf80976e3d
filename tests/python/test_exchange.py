"""Sharing memory with NumPy, directly and through DLPack."""

import collections
import gc
import operator
import weakref

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import plait

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()  # noqa: SIM905
LAYOUTS = [
    lambda a: a,
    lambda a: a.T,
    lambda a: a[::-2, 1:, ::-1],
    lambda a: a[1, 2, 3, ...],
    lambda a: a[:, None, 2:3],
]
DEFERRED = 50_000


class Foreign:
    """An array of some other library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


IMPORTS = [
    plait.from_numpy,
    plait.as_tensor,
    plait.from_dlpack,
    lambda a: plait.from_dlpack(Foreign(a)),
    lambda a: plait.from_dlpack(OldForeign(a)),
    lambda a: plait.from_dlpack(a.__dlpack__()),
]
EXPORTS = [plait.Tensor.numpy, np.asarray, np.from_dlpack]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_goes_there_and_back_without_a_copy(dtype, layout):
    array = layout((np.arange(60) % 7).astype(dtype).reshape(3, 4, 5))
    for bring in IMPORTS:
        x = bring(array)
        assert str(x.dtype) == dtype and x.tolist() == array.tolist()
        for send in EXPORTS:
            back = send(x)
            assert_array_equal(back, array, strict=True)
            assert back.ctypes.data == array.ctypes.data and back.flags.writeable


@pytest.mark.parametrize("name", ["int64", "uint64"])
def test_wide_integers_come_out_as_numpys_usual_types(name):
    x = plait.ones(2, dtype=getattr(plait, name))
    assert type(x.numpy()[0]) is type(np.asarray(x)[0]) is getattr(np, name)


def test_empty_arrays():
    for convert in IMPORTS:
        for send in EXPORTS:
            assert_array_equal(send(convert(np.zeros((3, 0), np.int16))), np.zeros((3, 0), np.int16), strict=True)


@pytest.mark.parametrize("bring", IMPORTS)
def test_an_imported_array_lives_as_long_as_its_tensor_and_is_read_at_the_call(bring):
    array = np.ones(DEFERRED, np.float32)
    alive = weakref.ref(array)
    x = bring(array)[1:]
    doubled = x * 2
    array += 1
    del array
    gc.collect()
    assert alive() is not None and (x.max().item(), doubled.max().item()) == (2, 2)
    del x
    assert alive() is None


@pytest.mark.parametrize("send", EXPORTS)
def test_an_exported_array_outlives_its_tensor_and_changes_no_earlier_result(send):
    x = plait.ones(DEFERRED) + 1
    before = x * 3
    array = send(x)
    after = x * 5
    array[:] = 7
    assert (before.max().item(), after.max().item(), x.min().item()) == (6, 10, 7)
    x -= 1
    del x
    plait.eval(plait.zeros(DEFERRED))
    assert (array == 6).all()


def test_read_only_memory_is_shared_and_never_written(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(4.0))
    arrays = [
        np.load(tmp_path / "a.npy", mmap_mode="r"),
        np.frombuffer(np.arange(4.0).tobytes()),
        np.broadcast_to(2.0, 4),
    ]
    for array in arrays:
        for bring in IMPORTS[:4]:
            x = bring(array)
            assert (x + 1).tolist() == (array + 1).tolist()
            for send in EXPORTS:
                assert np.shares_memory(send(x), array) and not send(x).flags.writeable
            for write in (lambda t: t.zero_(), lambda t: t[0].add_(1), lambda t: operator.setitem(t[:1], [0], 1)):
                with pytest.raises(plait.ValueError, match="read-only"):
                    write(x)
            with pytest.raises(BufferError):
                x.__dlpack__()
            assert x.clone().zero_().sum() == 0


def test_swapped_and_unaligned_arrays_are_converted_and_read_only_where_sharing_is_promised():
    want = np.arange(6, dtype=np.int32).reshape(2, 3)
    packed = np.zeros((2, 3), [("flag", "u1"), ("value", "<i4")])
    packed["value"] = want
    shifted = np.frombuffer(bytearray(b"." + want.tobytes()), np.int32, offset=1).reshape(2, 3)
    for array in (want.astype(">i4"), want.astype(">i4", order="F"), packed["value"], shifted):
        for bring in (
            plait.tensor,
            plait.as_tensor,
            lambda a: plait.from_dlpack(a, copy=True),
            lambda a: plait.tensor(0) + a,
        ):
            assert_array_equal(bring(array).numpy(), want, strict=True)
        for share in (plait.from_numpy, plait.from_dlpack):
            assert share(array).tolist() == want.tolist()
            with pytest.raises(plait.ValueError, match="read-only"):
                share(array).zero_()


def test_bfloat16():
    x = plait.from_numpy(np.array([1.5, -3], ml_dtypes.bfloat16))
    assert x.dtype is plait.bfloat16 and x.tolist() == [1.5, -3]
    assert plait.from_dlpack(x.__dlpack__()).tolist() == [1.5, -3]
    with pytest.raises(plait.TypeError, match="float"):
        x.numpy()


def test_what_cannot_be_shared_is_refused():
    for array in (
        np.ones(2, complex),
        np.array(["a"]),
        np.array([None]),
        np.ones(2, np.longdouble),
        np.ma.ones(2),
        [1],
    ):
        with pytest.raises(plait.TypeError):
            plait.from_numpy(array)
    capsule = np.ones(2).__dlpack__()
    plait.from_dlpack(capsule)
    with pytest.raises(plait.TypeError, match="used"):
        plait.from_dlpack(capsule)
    x = plait.ones(2, requires_grad=True)
    for send in EXPORTS:
        with pytest.raises((plait.AutogradError, BufferError), match="detach"):
            send(x)
    assert x.numpy(force=True).tolist() == [1, 1]


def test_copies_are_made_when_asked_for():
    x = plait.ones(3)
    shared = x.numpy()
    for copy in (np.array(x), np.asarray(x, np.float64), np.from_dlpack(x, copy=True), plait.tensor(shared).numpy()):
        assert not np.shares_memory(copy, shared) and copy.tolist() == [1, 1, 1]
    assert not np.shares_memory(plait.from_dlpack(shared, copy=True).numpy(), shared)
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, np.float64, copy=False)


def test_numpy_operands_on_either_side():
    array = np.array([[1, 2], [3, 4]], np.float32)
    x = plait.tensor(array.T, requires_grad=True)
    for combine in (operator.sub, operator.truediv, operator.lt, operator.ge, operator.eq, operator.matmul):
        assert_array_equal(combine(array, x).numpy(force=True), combine(array, array.T), strict=True)
        assert_array_equal(combine(x, array).numpy(force=True), combine(array.T, array), strict=True)
    assert (np.float64(2) * x).dtype is (x * np.int64(2)).dtype is plait.float32
    assert (np.uint64(2) == plait.tensor([1, 2])).tolist() == [False, True]

    product = array * x
    want = array.tolist()
    array[:] = 0
    product.backward()
    assert x.grad.tolist() == want


def test_numpys_functions_see_an_array():
    x = plait.tensor([0.0, 4.0])
    assert_array_equal(np.sqrt(x), np.array([0, 2], np.float32), strict=True)
    total = same = np.ones(2)
    total += x
    assert total is same and total.tolist() == [1, 5]


def test_any_byte_but_zero_is_a_true_bool():
    mask = np.array([0, 2, 255, 1], np.uint8).view(bool)
    for x in (plait.from_numpy(mask), plait.tensor(mask), plait.from_dlpack(mask), plait.ones(4).bool() & mask):
        assert x.sum().item() == 3
        assert (~x).tolist() == [True, False, False, False]
    with pytest.raises(plait.ValueError, match="read-only"):
        plait.from_numpy(mask).zero_()
    proper = mask[::3]
    assert np.shares_memory(plait.from_numpy(proper).numpy(), proper)


def test_numpys_functions_do_not_call_a_tensors_methods():
    a = np.array([[0.0, 3, 1], [2, 0, 5]])
    x = plait.tensor(a)
    for f in (np.sum, np.mean, np.std, np.max, np.any, np.prod, np.nonzero, np.squeeze, np.sort):
        assert type(f(x)) is type(f(a))
        assert_array_equal(f(x), f(a))
    assert_array_equal(np.average(a, axis=1, weights=x), np.average(a, axis=1, weights=a))
    assert_array_equal(np.stack(collections.deque([x, x])), [a, a])
    assert_array_equal(np.block([[x, a]]), np.hstack([a, a]))
    assert np.shape(x.requires_grad_()) == (2, 3)
    with pytest.raises(plait.AutogradError, match="detach"):
        np.sum(x)


def test_a_duration_or_date_is_not_a_number():
    for value in (np.timedelta64(5, "ns"), np.datetime64(5, "ns")):
        with pytest.raises(TypeError):
            plait.ones(2).add(value)


def test_dlpack_refuses_what_it_cannot_promise():
    with pytest.raises(ValueError, match="need a copy"):
        plait.from_dlpack(np.arange(3, dtype=">f4"), copy=False)
    with pytest.raises(BufferError, match="read-only"):
        plait.from_numpy(np.frombuffer(bytes(8))).__dlpack__(max_version=(0, 8))


def test_a_long_chain_of_loans_is_freed():
    first = np.ones(3)
    x, alive = plait.from_numpy(first), weakref.ref(first)
    for _ in range(50_000):
        x = plait.from_numpy(x.numpy())
    del first, x
    assert alive() is None


def test_numpy_needs_no_detach_where_nothing_is_recorded():
    with plait.no_grad():
        assert plait.ones(2, requires_grad=True).numpy().tolist() == [1, 1]
