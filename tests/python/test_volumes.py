"""Convolutions, pools, norms and dropouts over one to three dimensions, against loops in NumPy."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait
from plait import nn
from plait.nn import functional as F

# The names in nn.functional whose values are checked here, and not in test_functional.py.
FUNCTIONS = [
    *(f"{name}{count}d" for name in ("conv_transpose", "dropout", "lp_pool", "max_unpool") for count in (1, 2, 3)),
    *(
        f"{name}{count}d"
        for name in ("max_pool", "avg_pool", "adaptive_max_pool", "adaptive_avg_pool")
        for count in (1, 2, 3)
    ),
    *(f"{name}{count}d_with_indices" for name in ("max_pool", "adaptive_max_pool") for count in (1, 2, 3)),
    *(f"fractional_max_pool{count}d{form}" for count in (2, 3) for form in ("", "_with_indices")),
    *("conv3d", "conv_tbc", "instance_norm", "local_response_norm", "cross_map_lrn2d"),
    *("alpha_dropout", "feature_alpha_dropout"),
]


def draw(rng, *shape, dtype=np.float64):
    """Small whole numbers, so that sums of their products are exact and maxima tie."""
    return rng.integers(-3, 4, shape).astype(dtype)


def three_maps(x, w, g, stride, padding, dilation, groups):
    """The convolution of `x` by `w`, and the gradients of both given the result's."""
    padded = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)])
    y, for_x, for_w = np.zeros_like(g), np.zeros_like(padded), np.zeros_like(w)
    ins, outs = w.shape[1], w.shape[0] // groups
    for group, tap in itertools.product(range(groups), np.ndindex(w.shape[2:])):
        runs = (
            slice(t * d, t * d + (n - 1) * s + 1, s)
            for t, d, n, s in zip(tap, dilation, g.shape[2:], stride, strict=True)
        )
        read = (slice(None), slice(group * ins, (group + 1) * ins), *runs)
        own = slice(group * outs, (group + 1) * outs)
        weights = w[(own, slice(None), *tap)]
        y[:, own] += np.moveaxis(np.tensordot(weights, padded[read], (1, 1)), 0, 1)
        for_x[read] += np.moveaxis(np.tensordot(weights, g[:, own], (0, 1)), 0, 1)
        for_w[(own, slice(None), *tap)] = np.tensordot(g[:, own], padded[read], [[0, *range(2, x.ndim)]] * 2)
    return y, for_x[(..., *(slice(p, p + n) for p, n in zip(padding, x.shape[2:], strict=True)))], for_w


def check_convolution(rng, x, w, stride, padding, dilation, groups):
    spans = [
        n + 2 * p - d * (k - 1) - 1 for n, p, d, k in zip(x.shape[2:], padding, dilation, w.shape[2:], strict=True)
    ]
    places, extra = zip(*(divmod(span, s) for span, s in zip(spans, stride, strict=True)), strict=True)
    g = draw(rng, len(x), len(w), *(n + 1 for n in places), dtype=x.dtype)
    y, for_x, for_w = three_maps(x, w, g, stride, padding, dilation, groups)
    count, column = len(stride), (-1, *[1] * len(stride))
    b, c = draw(rng, len(w), dtype=x.dtype), draw(rng, x.shape[1], dtype=x.dtype)
    tx, tw, tg, tb, tc = (plait.tensor(a, requires_grad=True) for a in (x, w, g, b, c))

    found = getattr(F, f"conv{count}d")(tx, tw, tb, stride, padding, dilation, groups)
    expected = [y + b.reshape(column), for_x, for_w, g.sum((0, *range(2, g.ndim)))]
    transposed = getattr(F, f"conv_transpose{count}d")(tg, tw, tc, stride, padding, extra, groups, dilation)
    expected += [for_x + c.reshape(column), y, for_w, for_x, for_w]
    results = [
        found,
        *plait.autograd.grad(found, (tx, tw, tb), tg),
        transposed,
        *plait.autograd.grad(transposed, (tg, tw), tx),
    ]
    results += [nn.grad.conv3d_input(x.shape, tw, tg, stride, padding, dilation, groups)]
    results += [nn.grad.conv3d_weight(tx, w.shape, tg, stride, padding, dilation, groups)]
    for result, wanted in zip(results, expected, strict=True):
        assert_array_equal(result.detach().numpy(), wanted)


@pytest.mark.parametrize("seed", range(60))
def test_convolutions_and_their_transposes(seed):
    rng = np.random.default_rng(seed)
    count, dtype = min(seed % 6 + 1, 3), np.float32 if seed % 4 else np.float64
    kernel, stride, dilation, padding = (
        rng.integers(low, high, count) for low, high in [(1, 4), (1, 5), (1, 4), (0, 4)]
    )
    if seed % 5 == 0:  # Dimensions that are left alone are joined.
        alone = slice(1, None) if seed % 10 else slice(2)
        kernel[alone], stride[alone], padding[alone] = 1, 1, 0
    places = np.maximum(dilation * (kernel - 1) + 1 - 2 * padding, 1) + rng.integers(0, 6, count)
    groups, ins, outs = (int(n) for n in rng.integers(1, 4, 3))
    x, w = draw(rng, 2, groups * ins, *places, dtype=dtype), draw(rng, groups * outs, ins, *kernel, dtype=dtype)
    check_convolution(rng, x, w, stride.tolist(), padding.tolist(), dilation.tolist(), groups)


@pytest.mark.parametrize(("stride", "groups"), [(1, 1), (2, 4)])
def test_a_volume_that_is_convolved_in_slabs(stride, groups):
    rng = np.random.default_rng(0)
    x, w = draw(rng, 1, 4, 50, 96, 96, dtype=np.float32), draw(rng, 4, 4 // groups, 3, 1, 2, dtype=np.float32)
    check_convolution(rng, x, w, [stride, 1, 1], [1, 0, 0], [1, 1, 1], groups)


def test_conv_tbc_has_time_first():
    rng = np.random.default_rng(0)
    x, w, b = draw(rng, 5, 2, 3), draw(rng, 2, 3, 4), draw(rng, 4)
    padded = np.pad(x, [(1, 1), (0, 0), (0, 0)])
    assert_array_equal(F.conv_tbc(x, w, b, 1).numpy(), padded[:-1] @ w[0] + padded[1:] @ w[1] + b)


def test_output_size_chooses_the_output_padding():
    layer, x = nn.ConvTranspose3d(1, 2, 3, 2), plait.ones(1, 1, 2, 2, 2)
    assert layer(x, (5, 6, 5)).shape == layer(x, (1, 2, 5, 6, 5)).shape == (1, 2, 5, 6, 5)
    with pytest.raises(plait.ValueError, match=r"output size 7 is not in \[5, 6\]"):
        layer(x, (5, 7, 5))


def pooled(x, windows):
    """The maxima, their indices, the sums and the counts. `windows` lists the places of each, for each side."""
    numbers = np.arange(math.prod(x.shape[1:])).reshape(x.shape[1:])
    shape = (len(x), *map(len, windows))
    indices, sums, counts = np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape)
    flat = x.reshape(len(x), -1)
    for channel, *at in np.ndindex(shape):
        places = numbers[np.ix_(*(side[i] for side, i in zip(windows, at, strict=True)))].ravel()
        values, here = flat[channel, places], (channel, *at)
        indices[here] = places[np.isnan(values)][-1] if np.isnan(values).any() else places[values.argmax()]
        sums[here], counts[here] = values.sum(), len(values)
    return np.take_along_axis(flat, indices.reshape(len(x), -1), 1).reshape(shape), indices, sums, counts


def check_maxima(pool, x, maxima, indices):
    leaf = plait.tensor(x, requires_grad=True)
    values, found = pool(leaf)
    assert_array_equal(values.detach().numpy(), maxima)
    assert_array_equal(found.numpy(), indices)
    values.backward(plait.ones_like(values))
    assert_array_equal(leaf.grad.flatten(1).numpy(), [np.bincount(i.ravel(), minlength=x[0].size) for i in indices])


def with_a_few_nans(rng, *shape, dtype):
    return np.where(rng.random(shape) < 0.03, np.nan, draw(rng, *shape)).astype(dtype)


@pytest.mark.parametrize("seed", range(24))
def test_pools(seed):
    rng = np.random.default_rng(seed)
    count, dtype = min(seed % 4 + 1, 3), np.float32 if seed % 3 else np.float64
    kernel, stride = rng.integers(1, 4, (2, count)).tolist()
    padding = [int(rng.integers(0, k // 2 + 1)) for k in kernel]
    x = with_a_few_nans(rng, 2, *rng.integers(3, 7, count), dtype=dtype)
    sides = zip(x.shape[1:], kernel, stride, padding, strict=True)
    windows = [[range(max(i, 0), min(i + k, n)) for i in range(-p, n + p - k + 1, s)] for n, k, s, p in sides]
    maxima, indices, sums, counts = pooled(x, windows)
    check_maxima(getattr(nn, f"MaxPool{count}d")(kernel, stride, padding, return_indices=True), x, maxima, indices)
    assert_array_equal(getattr(F, f"max_pool{count}d_with_indices")(x, kernel, stride, padding)[1].numpy(), indices)
    average = getattr(F, f"avg_pool{count}d")
    assert_allclose(average(x, kernel, stride, padding).numpy(), sums / math.prod(kernel), 1e-6)
    assert_allclose(average(x, kernel, stride, padding, count_include_pad=False).numpy(), sums / counts, 1e-6)

    unpooled = getattr(F, f"max_unpool{count}d")(maxima, indices, kernel, stride, padding, x.shape[1:])
    is_chosen = np.array([np.isin(np.arange(x[0].size), i) for i in indices]).reshape(x.shape)
    assert_array_equal(unpooled.numpy(), np.where(is_chosen, x, 0))


@pytest.mark.parametrize("seed", range(18))
def test_adaptive_pools(seed):
    rng = np.random.default_rng(seed)
    count, dtype = seed % 3 + 1, np.float32 if seed % 2 else np.float64
    x, size = with_a_few_nans(rng, 2, *rng.integers(1, 9, count), dtype=dtype), rng.integers(1, 5, count).tolist()
    windows = [
        [range(i * n // m, -(-(i + 1) * n // m)) for i in range(m)] for n, m in zip(x.shape[1:], size, strict=True)
    ]
    maxima, indices, sums, counts = pooled(x, windows)
    check_maxima(getattr(nn, f"AdaptiveMaxPool{count}d")(size, True), x, maxima, indices)
    assert_array_equal(getattr(F, f"adaptive_max_pool{count}d_with_indices")(x, size)[1].numpy(), indices)
    assert_allclose(getattr(nn, f"AdaptiveAvgPool{count}d")(size)(plait.tensor(x)).numpy(), sums / counts, atol=1e-6)


@pytest.mark.parametrize(("count", "samples"), [(2, [0.05, 0.25]), (3, [0.7, 0.25, 0.05])])
def test_fractional_windows_follow_their_samples(count, samples):
    x, samples = draw(np.random.default_rng(0), 1, *(7, 9, 12)[-count:]), plait.tensor([[samples]]).double()
    # The strides are 5 / 3, 7 / 3 and 10 / 3. An image's first sample is for its columns.
    windows = [[range(i, i + 2) for i in firsts] for firsts in ([0, 1, 3, 5], [0, 2, 5, 7], [0, 3, 6, 10])[-count:]]
    maxima, indices, _, _ = pooled(x, windows)
    check_maxima(getattr(nn, f"FractionalMaxPool{count}d")(2, 4, None, True, samples), x, maxima, indices)
    _, found = getattr(F, f"fractional_max_pool{count}d_with_indices")(x, 2, 4, _random_samples=samples)
    assert_array_equal(found.numpy(), indices)


def test_each_channel_draws_its_own_fractional_windows():
    plait.manual_seed(0)
    x = plait.arange(400.0).view(20, 20).expand(16, 20, 20)
    y = F.fractional_max_pool2d(x, 2, output_ratio=0.6)
    assert y.shape == (16, 12, 12)
    assert len(np.unique(y.numpy(), axis=0)) > 8


def test_windows_that_share_a_maximum_each_get_its_gradient_from_an_unpool():
    x = plait.tensor([[7.0, 7.0]], requires_grad=True)
    y = F.max_unpool1d(x, plait.tensor([[1, 1]]), 2, 1)
    y.backward(plait.tensor([[1.0, 2.0, 3.0]]))
    assert y.tolist() == [[0, 7, 0]]
    assert x.grad.tolist() == [[2, 2]]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_lp_pools(count):
    x = np.random.default_rng(0).random((2, *[4] * count))
    sums = pooled(x**3, [[range(3), range(1, 4)]] * count)[2]
    assert_allclose(getattr(nn, f"LPPool{count}d")(3, 3, 1)(plait.tensor(x)).numpy(), np.cbrt(sums))


def test_lp_pool_has_no_gradient_in_a_window_of_zeros():
    x = plait.tensor([[3.0, -4.0, 0.0, 0.0]], requires_grad=True)
    y = F.lp_pool1d(x, 2, 2)
    y.sum().backward()
    assert y.tolist() == [[5, 0]]
    assert_allclose(x.grad.numpy(), [[0.6, -0.8, 0, 0]], 1e-6)
    assert F.lp_pool1d(x, math.inf, 2).tolist() == [[4, 0]]


def test_integer_means_of_volumes_are_rounded_towards_zero():
    x = np.random.default_rng(0).integers(-99, 99, (3, 2, 3, 2))
    assert_array_equal(F.avg_pool3d(x, (2, 3, 2)).numpy().ravel(), np.trunc(x.mean((1, 2, 3))))


def test_instance_norm_tracks_the_mean_statistics_of_its_samples():
    x = np.random.default_rng(0).standard_normal((3, 2, 4, 5))
    layer = nn.InstanceNorm2d(2, momentum=0.25, track_running_stats=True, dtype=plait.float64)
    expected = (x - x.mean((2, 3), keepdims=True)) / np.sqrt(x.var((2, 3), keepdims=True) + 1e-5)
    assert_allclose(layer(plait.tensor(x)).numpy(), expected)
    mean, variance = x.mean((0, 2, 3)) / 4, 0.75 + x.var((2, 3), ddof=1).mean(0) / 4
    assert_allclose(layer.running_mean.numpy(), mean)
    assert_allclose(layer.running_var.numpy(), variance)
    assert_allclose(layer.eval()(plait.tensor(x[0])).numpy(), ((x[0].T - mean) / np.sqrt(variance + 1e-5)).T)


def test_a_converted_batch_norm_keeps_its_tensors_and_works_alone():
    norm, x = nn.BatchNorm1d(2, bias=False), plait.tensor([[1.0, 0.0], [3.0, 8.0]])
    model = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.Sequential(norm)))
    assert type(model[0][0]) is nn.SyncBatchNorm
    assert model[0][0].weight is norm.weight
    assert model[0][0].bias is None
    assert_allclose(model(x).detach().numpy(), [[-1, -1], [1, 1]], 1e-4)
    assert_allclose(norm.running_mean.numpy(), [0.2, 0.4], 1e-6)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 11])
def test_response_norms(size):
    x = np.random.default_rng(0).standard_normal((2, 5, 3, 2))

    def expected(neighbours):
        sums = np.stack([(x[:, [i for i in range(5) if neighbours(c, i)]] ** 2).sum(1) for c in range(5)], 1)
        return x / (2 + 0.5 * sums / size) ** 0.75

    local = expected(lambda c, i: c - size // 2 <= i <= c + (size - 1) // 2)
    assert_allclose(nn.LocalResponseNorm(size, 0.5, k=2)(plait.tensor(x)).numpy(), local)
    cross = expected(lambda c, i: i == 0 or abs(c - i) <= (size - 1) // 2)
    assert_allclose(nn.CrossMapLRN2d(size, 0.5, k=2)(plait.tensor(x)).numpy(), cross)


@pytest.mark.parametrize(
    ("layer", "shape", "channels"),
    [
        (nn.Dropout1d, (20, 20, 3), 400),
        (nn.Dropout1d, (400, 3), 400),
        (nn.Dropout2d, (20, 20, 2, 3), 400),
        (nn.Dropout3d, (20, 20, 2, 1, 3), 400),
        (nn.Dropout3d, (400, 2, 1, 3), 400),
    ],
)
def test_whole_channels_are_dropped(layer, shape, channels):
    plait.manual_seed(0)
    x = plait.ones(shape)
    y = layer(0.75)(x).numpy().reshape(channels, -1)
    assert (y == y[:, :1]).all()
    assert set(y[:, 0]) == {0, 4}
    assert 60 < np.count_nonzero(y[:, 0]) < 140
    assert layer(0.75).eval()(x) is x


@pytest.mark.parametrize("layer", [nn.AlphaDropout, nn.FeatureAlphaDropout])
def test_alpha_dropout_keeps_the_moments(layer):
    plait.manual_seed(0)
    y = layer(0.3)(plait.randn(200, 200, 2)).numpy()
    assert_allclose([y.mean(), y.var()], [0, 1], atol=0.03)
    is_dropped = y == np.median(y[y < -1])
    assert abs(is_dropped.mean() - 0.3) < 0.02
    assert (is_dropped[..., 0] == is_dropped[..., 1]).all() == (layer is nn.FeatureAlphaDropout)


@pytest.mark.parametrize(
    ("layer", "mode"),
    [
        (nn.ZeroPad3d, "constant"),
        (nn.ReflectionPad3d, "reflect"),
        (nn.ReplicationPad3d, "edge"),
        (nn.CircularPad3d, "wrap"),
    ],
)
def test_padding_of_volumes(layer, mode):
    x = np.arange(24.0).reshape(1, 2, 3, 4)
    assert_array_equal(
        layer((2, 1, 0, 2, 1, 0))(plait.tensor(x)).numpy(), np.pad(x, [(0, 0), (1, 0), (0, 2), (2, 1)], mode)
    )


VOLUME = np.ones((1, 2, 3, 3, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.conv3d(VOLUME, plait.ones(1, 2, 4, 1, 1)), "conv3d: the kernel"),
        (lambda: F.max_pool3d(VOLUME[0, 0], 2), "max_pool3d: input .* depth"),
        (lambda: nn.grad.conv3d_input(VOLUME.shape, plait.ones(2, 2, 2, 2, 2), VOLUME), "grad_output must have shape"),
        (lambda: F.max_unpool1d(plait.ones(1, 2), plait.tensor([[0, 4]]), 2), "must be a place of the result, not 4"),
        (lambda: F.max_unpool1d(plait.ones(1, 2), plait.tensor([[0, -1]]), 2), "must be a place of the result, not -1"),
        (lambda: F.fractional_max_pool3d(VOLUME, 2, 3), "too few places"),
        (lambda: F.fractional_max_pool3d(VOLUME, 2), "give output_size"),
        (lambda: F.fractional_max_pool3d(VOLUME, 2, 2, _random_samples=plait.full((1, 2, 3), np.nan)), "random sample"),
        (lambda: F.instance_norm(plait.ones(4, 2, 1)), "more than 1 place"),
        (lambda: F.local_response_norm(VOLUME, 0), "size must be"),
        (lambda: F.lp_pool3d(VOLUME, 0, 2), "norm_type"),
        (lambda: F.dropout2d(plait.ones(3)), "no dimension of channels"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(plait.Error, match=message):
        call()


def test_the_powers_of_a_half_precision_pool_do_not_overflow():
    assert F.lp_pool1d(plait.tensor([[300, 400]], dtype=plait.float16), 2, 2).item() == 500
