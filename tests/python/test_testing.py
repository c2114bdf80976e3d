"""plait.testing."""

import numpy as np
import pytest

import plait
from plait import inf, nan, tensor
from plait.testing import assert_close, make_tensor

REALS = [plait.float16, plait.bfloat16, plait.float32, plait.float64]
WHOLE = [plait.bool, plait.uint8, plait.int8, plait.int32, plait.int64, plait.uint64]


def is_close(actual, expected, **options):
    try:
        assert_close(actual, expected, **options)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize(("dtype", "rtol"), list(zip(REALS, [1e-3, 1.6e-2, 1.3e-6, 1e-7], strict=True)))
def test_the_default_tolerance_follows_the_dtype(dtype, rtol):
    expected = tensor(1024.0, dtype=plait.float64)
    assert is_close((expected * (1 + rtol / 2)).to(dtype), expected, check_dtype=False)
    assert not is_close((expected * (1 + rtol * 2)).to(dtype), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("actual", "expected", "cure"),
    [
        (tensor([nan]), tensor([nan]), {"equal_nan": True}),
        (tensor([2**62]), tensor([2**62 + 1]), {"rtol": 0, "atol": 1}),
        (tensor([1]), tensor([1.0]), {"check_dtype": False}),
        (tensor([1], dtype=plait.uint64), tensor([1]), {"check_dtype": False}),
        (tensor([1.0]).to(plait.float8_e5m2), tensor([1.0]), {"check_dtype": False}),
        (tensor([1.0]), tensor([2.0], device="meta"), {"check_device": False}),
        (tensor([1.0]), tensor([2.0]), {"rtol": 0.5, "atol": 0}),
        (np.array([1.0]), np.array([1.5]), {"rtol": 0, "atol": 0.5}),
        (1, 1.0, {"check_dtype": False}),
        (2**80, 2**80 + 1, {"rtol": 0, "atol": 1}),
        (np.float32(nan), nan, {"equal_nan": True}),
        ([None, {"a": (1.0,)}], (None, {"a": [1.25]}), {"rtol": 0.2, "atol": 0}),
    ],
)
def test_an_option_allows_a_difference(actual, expected, cure):
    assert not is_close(actual, expected)
    assert is_close(actual, expected, **cure)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (tensor([inf]), tensor([-inf])),
        (tensor([1.0]), tensor([inf])),
        (1.0, inf),
        (True, False),
        (tensor([1.0]), tensor(1.0)),
        (tensor([1.0]), None),
        ([1], [1, 1]),
        ({"a": 1}, {"b": 1}),
    ],
)
def test_no_tolerance_allows_these(actual, expected):
    assert not is_close(actual, expected, rtol=9, atol=9, equal_nan=True)


def test_strides_and_subclasses_count_if_asked():
    x = plait.eye(2)
    assert is_close(x.t(), plait.nn.Parameter(x))
    assert is_close(x[:0], x[:0])
    assert not is_close(x.t(), x, check_stride=True)
    with pytest.raises(TypeError):
        assert_close(x, plait.nn.Parameter(x), allow_subclasses=False)


def test_the_message_points_to_the_worst_elements():
    actual, expected = {"w": [tensor([[1, 2], [3, 104]])]}, {"w": [tensor([[1, 1], [3, 100]])]}
    with pytest.raises(AssertionError) as caught:
        assert_close(actual, expected, msg=lambda text: f"Mine. {text}")
    assert str(caught.value).splitlines() == [
        "Mine. The tensors are not equal: 2 of 4 elements differ (50.0%).",
        "Greatest absolute difference: 4 at [1, 1], 104 where 100 was expected (0 is allowed)",
        "Greatest relative difference: 1 at [0, 1], 2 where 1 was expected (0 is allowed)",
        "This is item ['w'][0].",
    ]
    with pytest.raises(AssertionError, match=r"^Mine$"):
        assert_close(actual, expected, msg="Mine")


def test_bad_arguments_are_not_failed_assertions():
    x = plait.ones(1)
    for actual, expected in (x, 1.0), (x, x.numpy()), (x, [1.0]), ("a", "a"):
        with pytest.raises(TypeError):
            assert_close(actual, expected)
    for options in {"rtol": 1}, {"rtol": -1, "atol": 0}, {"rtol": nan, "atol": 0}:
        with pytest.raises(ValueError, match="rtol"):
            assert_close(x, x, **options)


@pytest.mark.parametrize("dtype", WHOLE)
def test_made_integers_fill_their_interval(dtype):
    plait.manual_seed(0)
    least, end = (0, 2) if dtype == plait.bool else (-9 if dtype.is_signed else 0, 10)
    x = make_tensor(20, 50, dtype=dtype, device="cpu")
    assert (x.shape, x.dtype) == ((20, 50), dtype)
    assert set(x.flatten().tolist()) == set(range(least, end))
    assert make_tensor([99], dtype=dtype, device="cpu", low=-0.5, high=1.5, exclude_zero=True).eq(1).all()
    assert make_tensor([99], dtype=dtype, device="cpu", low=-inf, high=inf).ne(0).any()


@pytest.mark.parametrize("dtype", REALS)
def test_made_reals_stay_in_their_interval(dtype):
    plait.manual_seed(0)
    x = make_tensor(9999, dtype=dtype, device="cpu", low=1.001, high=1.5).double()
    assert 1.001 <= x.min() < 1.01
    assert 1.49 < x.max() < 1.5
    assert make_tensor(99, dtype=dtype, device="cpu", low=-inf, high=inf).isfinite().all()
    assert make_tensor((), dtype=dtype, device="cpu", low=0, high=0, exclude_zero=True) == plait.finfo(dtype).tiny


def test_a_made_tensor_has_the_layout_that_is_asked_for():
    options = {"dtype": plait.float32, "device": "cpu", "requires_grad": True}
    x = make_tensor(2, 3, noncontiguous=True, **options)
    assert (x.stride(), x.is_leaf, x.requires_grad) == ((6, 2), True, True)
    assert make_tensor(2, 3, 4, 5, memory_format=plait.channels_last, **options).stride() == (60, 1, 15, 3)
    assert make_tensor(2, dtype=plait.float8_e4m3fn, device="meta").is_meta


@pytest.mark.parametrize(
    "options",
    [
        {"low": 2, "high": 1},
        {"low": nan},
        {"high": nan},
        {"dtype": plait.uint8, "low": 300, "high": 400},
        {"dtype": plait.int8, "low": 1, "high": 1},
        {"dtype": plait.int8, "requires_grad": True},
        {"noncontiguous": True, "memory_format": plait.contiguous_format},
    ],
)
def test_make_tensor_refuses(options):
    with pytest.raises(ValueError, match="make_tensor"):
        make_tensor(2, **{"dtype": plait.float32, "device": "cpu"} | options)
