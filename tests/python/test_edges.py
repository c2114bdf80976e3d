"""Corners in which plait does as PyTorch does. `./dev parity` compares them with PyTorch itself."""

import copy
import errno
import itertools
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait

INF, NAN = math.inf, math.nan


def gradients(function, *operands, dtype=plait.float64):
    leaves = [plait.tensor(values, dtype=dtype, requires_grad=True) for values in operands]
    return [g.tolist() for g in plait.autograd.grad(function(*leaves).sum(), leaves)]


@pytest.mark.parametrize(("dtype", "most"), [(plait.float32, 37), (plait.float64, 307)])
def test_log10_of_a_power_of_ten_is_whole(dtype, most):
    exponents = list(range(-most, most + 2))
    assert plait.tensor([float(f"1e{k}") for k in exponents], dtype=dtype).log10().tolist() == exponents


def test_a_range_of_integers_starts_from_a_whole_number():
    assert plait.arange(-2.25, 2.5, dtype=plait.int64).tolist() == [-2, -1, 0, 1]
    assert plait.arange(-2.25, 2.5, 1.5, dtype=plait.int32).tolist() == [-2, -1, 0, 1]
    assert plait.linspace(0.9, -2.9, 5, dtype=plait.int64).tolist() == [0, 0, -1, -1, -2]
    assert plait.logspace(0.5, 2.5, 3, dtype=plait.int64).tolist() == [1, 10, 100]
    with pytest.raises(ValueError, match=r"step of 0\.5"):
        plait.arange(0, 2, 0.5, dtype=plait.int64)


def test_a_negative_integer_wraps_when_it_is_stored_unsigned():
    x, mask = plait.zeros(2, dtype=plait.uint8), plait.tensor([True, False])
    assert plait.full((1,), -1, dtype=plait.uint32).item() == 2**32 - 1
    assert x.masked_fill(mask, -2).tolist() == plait.where(mask, -2, x).tolist() == [254, 0]
    assert x.scatter(0, plait.tensor([1]), -1).tolist() == [0, 255]
    assert x.fill_(-255).tolist() == [1, 1]
    for number in (-256, -1.5, 256):
        with pytest.raises(ValueError, match="outside the range of uint8"):
            x.fill_(number)


def test_a_whole_factor_scales_integers_exactly():
    x = plait.tensor([2**60 + 1])
    assert x.add(x, alpha=2.0).item() == x.addcmul(x, plait.tensor([1]), value=2.0).item() == 3 * (2**60 + 1)
    for factor in (0.5, INF, NAN):
        with pytest.raises(TypeError, match="must be an integer"):
            x.add(x, alpha=factor)


def test_integers_are_rounded_to_half_precision_before_they_are_divided():
    assert (plait.tensor([257]) % plait.tensor([2.0], dtype=plait.bfloat16)).item() == 0  # 257 rounds to 256


def test_small_dtypes_keep_their_kind():
    bits, truths = plait.tensor([0, 7], dtype=plait.uint8), plait.tensor([False, True])
    results = bits.all(), bits.any(), bits[:0].all()
    assert [(y.dtype, y.item()) for y in results] == [(plait.uint8, n) for n in (0, 1, 1)]
    assert (truths**False).tolist() == truths.clamp(~truths).tolist() == [True, True]
    assert plait.tensor(3).mT.item() == 3


def test_gradients_at_poles_and_infinities():
    assert_array_equal(gradients(plait.lgamma, [-2.0, 0.0, -0.0]), [[NAN, -INF, INF]])
    assert gradients(lambda x: x ** plait.zeros(3), [NAN, 0.0, 5e-324]) == [[0, 0, 0]]
    assert gradients(plait.clamp, [1.0], [INF]) == [[0], [1]]
    assert gradients(plait.lerp, [1.0], [4.0], [INF]) == [[-INF], [INF], [3]]
    assert gradients(plait.addcdiv, [], 1.0, 0.0) == [[], 0, 0]
    assert_allclose(gradients(plait.atan2, [3e-20], [4e-20], dtype=plait.float32), [[1.6e19], [-1.2e19]], rtol=1e-5)
    assert_allclose(gradients(plait.atan2, [1e-30], [1e-30], dtype=plait.float32), 0, atol=1e-29)


def test_a_half_precision_slope_does_not_overflow_on_the_way():
    assert gradients(lambda x: 2 / x / 8, [2.0**-8], dtype=plait.float16) == [[-(2**14)]]


def test_the_mean_loss_over_no_classes_is_nan():
    assert math.isnan(plait.nn.functional.cross_entropy(plait.ones(0), plait.ones(0)).item())


def test_draws_have_a_gradient_of_zero():
    assert gradients(plait.normal, [1.0], [2.0]) == [[0], [0]]
    assert gradients(plait.bernoulli, [0.5]) == [[0]]


def test_bernoulli_in_place():
    plait.manual_seed(0)
    x = plait.empty(2, 10_000, dtype=plait.int32)
    assert x.bernoulli_(plait.tensor([[0.0], [1.0]])) is x
    assert x.sum(1).tolist() == [0, 10_000]
    assert abs(x.bernoulli_(0.2).float().mean().item() - 0.2) < 5 * math.sqrt(0.2 * 0.8 / x.numel())
    with pytest.raises(ValueError, match="within"):
        x[:0].bernoulli_(2)


def test_scans_in_place():
    x = plait.tensor([100, 100], dtype=plait.int8)
    assert x.cumsum_(0) is x and x.tolist() == [100, -56]
    assert gradients(lambda x: x.clone().cumprod_(0), [2.0, 3.0]) == [[4, 2]]
    with pytest.raises(TypeError, match=r"cumprod_.*int8, not int64"):
        x.cumprod_(0, dtype=plait.int64)


def test_other_spellings():
    x = plait.tensor([1.0, -2.0])
    assert plait.neg_(x) is x and x.tolist() == [-1, 2]
    assert plait.zero_(x).tolist() == [0, 0]
    assert x.copy_(other=plait.ones(2)).tolist() == [1, 1]
    assert x.to(tensor=plait.arange(1)).dtype == plait.int64
    assert plait.ones(2, 3).size(axis=-1) == 3
    assert plait.full((2,), 3.0, out=x, requires_grad=True) is x
    assert x.is_leaf and x.requires_grad
    assert_array_equal(x.detach(), np.full(2, 3))


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("dim", range(4))
def test_reducing_a_large_permuted_tensor_that_has_a_dimension_of_one(place, dim):
    array = np.expand_dims(np.arange(24_000.0).reshape(20, 30, 40).transpose(2, 0, 1), place)
    assert_array_equal(plait.from_numpy(array).sum(dim), array.sum(dim))


@pytest.mark.parametrize("shape", [(1, 200, 1, 50), (20, 1, 30, 40), (1, 1, 9000, 2)])
@pytest.mark.parametrize("name", ["sum", "amax"])
def test_reducing_any_dimensions_of_a_large_tensor_in_any_order(shape, name):
    whole = np.random.default_rng(0).integers(-99, 99, shape).astype(np.float32)
    for order in itertools.permutations(range(4)):
        array = whole.transpose(order)
        for dims in itertools.chain(*(itertools.combinations(range(4), count) for count in (1, 2, 3))):
            assert_array_equal(getattr(plait, name)(plait.from_numpy(array), dims), getattr(np, name)(array, dims))


@pytest.mark.parametrize("path", ["absent.npy", "folder.npy", "text.txt"])
def test_a_file_error_is_pickled_whole(path, tmp_path):
    (tmp_path / "folder.npy").mkdir()
    with pytest.raises(plait.FileError) as caught:
        plait.load(tmp_path / path)
    sent = caught.value
    sent.add_note("while resuming")
    for received in pickle.loads(pickle.dumps(sent)), copy.deepcopy(sent):
        assert (type(received), str(received), received.errno) == (type(sent), str(sent), sent.errno)
        assert received.__notes__ == ["while resuming"]
    assert path != "absent.npy" or sent.errno == errno.ENOENT
