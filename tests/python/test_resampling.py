"""Filters, grids and patches, against their definitions in NumPy."""

import itertools

import numpy as np
import pytest

import plait
import plait.nn.functional as F

# The names in nn.functional whose values are checked here, and not in test_functional.py.
FUNCTIONS = """
    affine_grid channel_shuffle fold grid_sample native_channel_shuffle pixel_shuffle pixel_unshuffle unfold
    upsample upsample_bilinear upsample_nearest
"""


def noise(*shape, dtype=np.float64):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def cubic(gap, a):
    gap = np.abs(gap)
    far = np.where(gap < 2, a * (gap**3 - 5 * gap**2 + 8 * gap - 4), 0)
    return np.where(gap < 1, (a + 2) * gap**3 - (a + 3) * gap**2 + 1, far)


def tent(gap):
    return np.maximum(1 - np.abs(gap), 0)


def resizing_matrix(old, new, mode, antialias):
    centres, step = (np.arange(new)[:, None] + 0.5) * old / new - 0.5, max(old / new, 1)
    if mode == "area":
        edges = np.arange(new + 1)[:, None] * old / new
        weights = (np.arange(old) >= np.floor(edges[:-1] + 1e-9)) & (np.arange(old) < np.ceil(edges[1:] - 1e-9))
    elif antialias:
        gap = (np.arange(old) - centres) / step
        lanczos = np.sinc(gap) * np.sinc(gap / 3) * (abs(gap) < 3)
        weights = {"bilinear": tent(gap), "bicubic": cubic(gap, -0.5), "lanczos": lanczos}[mode]
    else:
        places = np.arange(-3, old + 3)
        weights = cubic(places - centres, -0.75) if mode == "bicubic" else tent(places - centres)
        weights = weights @ np.eye(old)[places.clip(0, old - 1)]
    return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("mode", "antialias", "old", "new"),
    [
        *((mode, True, (41, 70), (9, 83)) for mode in ("bilinear", "bicubic", "lanczos")),
        ("bicubic", False, (41, 1), (50, 3)),
        ("bicubic", False, (19, 70), (19, 11)),
        ("trilinear", False, (5, 6, 21), (8, 3, 30)),
        ("area", False, (7, 30, 5), (3, 11, 8)),
        ("bicubic", False, (500, 400), (700, 600)),
    ],
)
def test_a_filter_is_a_matrix_along_each_dimension_and_its_gradient_the_transpose(
    mode, antialias, old, new, channels_last
):
    a, g = noise(2, 3, *old), noise(2, 3, *new)
    x = plait.tensor(a)
    x = (x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x).requires_grad_()
    y = F.interpolate(x, new, mode=mode, antialias=antialias)
    y.backward(plait.tensor(g))
    for dim, sizes in enumerate(zip(old, new, strict=True), 2):
        matrix = resizing_matrix(*sizes, mode, antialias)
        a, g = (np.moveaxis(np.tensordot(one, m, (dim, 1)), -1, dim) for one, m in ((a, matrix), (g, matrix.T)))
    np.testing.assert_allclose(y.detach().numpy(), a, atol=1e-11)
    np.testing.assert_allclose(x.grad.numpy(), g, atol=1e-11)
    assert (y.stride(1) == 1) == channels_last
    single = F.interpolate(x.detach().float(), new, mode=mode, antialias=antialias)
    np.testing.assert_allclose(single.numpy(), a, atol=1e-3)


def test_an_infinity_reaches_only_the_places_that_read_it():
    x = plait.zeros(1, 1, 3, 40)
    x[0, 0, 0, 0] = plait.inf
    assert F.interpolate(x, (3, 10), mode="bilinear", antialias=True)[0, 0].isfinite().sum().item() == 29
    outside = plait.tensor([[[[-3.0, -3.0], [-1.0, 1.0]]]])
    assert F.grid_sample(x, outside).tolist() == [[[[0, 0]]]]


def test_bytes_are_rounded_and_clamped():
    a = np.random.default_rng(0).integers(0, 2, (1, 3, 1, 50), np.uint8) * 255
    y = F.interpolate(plait.tensor(a), (1, 77), mode="bicubic")
    assert y.dtype == plait.uint8
    assert abs(y.numpy() - (a @ resizing_matrix(50, 77, "bicubic", False).T).clip(0, 255)).max() < 0.55


def sampled(a, grid, mode, padding, aligns):
    """By the weight of every place of an endless padded image."""
    weights = []
    for size, coordinate in zip(a.shape[2:], np.moveaxis(grid, -1, 0)[::-1], strict=True):
        place = ((coordinate + 1) * (size - aligns) - (not aligns))[..., None] / 2
        places, margin = np.arange(-60, size + 60), ((60, 60), (0, 0))
        mirror = "reflect" if aligns else "symmetric"
        padded = np.pad(np.eye(size), margin, {"zeros": "constant", "border": "edge", "reflection": mirror}[padding])
        gap = places - place
        weights.append({"bilinear": tent(gap), "bicubic": cubic(gap, -0.75), "nearest": abs(gap) < 0.5}[mode] @ padded)
    if len(weights) == 2:
        return np.einsum("ncyx,nijy,nijx->ncij", a, *weights, optimize=True)
    return np.einsum("nczyx,nijkz,nijky,nijkx->ncijk", a, *weights, optimize=True)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("shape", "points"),
    [((2, 3, 5, 7), (9, 11)), ((1, 21, 6, 1), (70, 3)), ((3, 2, 9, 8), (1, 2)), ((2, 5, 3, 4, 5), (2, 7, 5))],
)
def test_grid_sample_reads_a_padded_image(mode, padding, shape, points):
    a, grid = noise(*shape), noise(shape[0], *points, len(points))
    for aligns, (dtype, tolerance) in itertools.product([False, True], [(plait.float64, 1e-12), (plait.float32, 1e-4)]):
        x = plait.tensor(a, dtype=dtype, requires_grad=True)
        y = F.grid_sample(x, plait.tensor(grid, dtype=dtype), mode, padding, aligns)
        want, g = sampled(a, grid, mode, padding, aligns), noise(*y.shape)
        np.testing.assert_allclose(y.detach().numpy(), want, atol=tolerance)
        y.backward(plait.tensor(g, dtype=dtype))
        np.testing.assert_allclose((x.grad.numpy() * a).sum((0, 2, 3)).sum(), (want * g).sum(), atol=100 * tolerance)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample_has_two_derivatives(mode):
    x, grid = (plait.tensor(a, requires_grad=True) for a in (noise(1, 2, 3, 4), noise(1, 2, 3, 2)))

    def f(x, grid):
        return F.grid_sample(x, grid, mode, "reflection")

    assert plait.autograd.gradcheck(f, (x, grid))
    assert plait.autograd.gradgradcheck(f, (x, grid))


def test_many_channels_of_a_large_image_go_in_groups():
    a, grid = noise(1, 37, 96, 100), noise(1, 60, 50, 2) / 2
    results = []
    for dtype in plait.float32, plait.float64:
        x, points = (plait.tensor(one, dtype=dtype, requires_grad=True) for one in (a, grid.astype(np.float32)))
        y = F.grid_sample(x, points, "bicubic")
        results.append([one.detach().numpy() for one in (y, *plait.autograd.grad(y.square().sum(), (x, points)))])
    for single, double in zip(*results, strict=True):
        np.testing.assert_allclose(single, double, atol=1e-4 * abs(double).max())


@pytest.mark.parametrize("aligns", [False, True])
def test_an_affine_grid_flips_and_transposes(aligns):
    a = noise(1, 2, 4, 5)
    grid = F.affine_grid(plait.tensor([[[0, -1, 0], [1, 0, 0]]], dtype=plait.float64), (1, 2, 5, 4), aligns)
    y = F.grid_sample(plait.tensor(a), grid, align_corners=aligns)
    np.testing.assert_allclose(y.numpy(), np.rot90(a, 1, (2, 3)), atol=1e-12)


def test_unfold_copies_windows_and_fold_is_its_adjoint():
    a = noise(2, 3, 7, 8)
    padded = np.pad(a, ((0, 0), (0, 0), (1, 1), (2, 2)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::3, ::2]
    want = windows.transpose(0, 1, 4, 5, 2, 3).reshape(2, 18, -1)
    options = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": (1, 2), "stride": (2, 3)}
    np.testing.assert_array_equal(plait.nn.Unfold(**options)(plait.tensor(a)).numpy(), want)
    g = noise(*want.shape)
    assert (plait.nn.Fold((7, 8), **options)(plait.tensor(g)).numpy() * a).sum() == pytest.approx((want * g).sum())


def test_results_never_share_their_input():
    x = plait.ones(1, 4, 2, 2)
    calls = [F.unfold, F.pixel_shuffle, F.pixel_unshuffle, F.channel_shuffle]
    calls += [lambda x, k: F.fold(x.view(4, 4), 2, k)]
    calls += [lambda x, k: F.interpolate(x, scale_factor=k, mode="bicubic")]
    for call in calls:
        call(x, 1).zero_()
        assert x.sum().item() == 16


@pytest.mark.parametrize("channels_last", [False, True])
def test_shuffles(channels_last):
    a = noise(2, 12, 3, 5)
    x = plait.tensor(a).movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else plait.tensor(a)
    y, z = plait.nn.PixelShuffle(2)(x), plait.nn.ChannelShuffle(3)(x)
    for i, j in np.ndindex(2, 2):
        np.testing.assert_array_equal(y[:, :, i::2, j::2].numpy(), a[:, 2 * i + j :: 4])
    np.testing.assert_array_equal(plait.nn.PixelUnshuffle(2)(y).numpy(), a)
    np.testing.assert_array_equal(z.numpy(), a[:, [0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11]])
    np.testing.assert_array_equal(F.native_channel_shuffle(x, 3).numpy(), z.numpy())
    assert (y.stride(1) == 1) == (z.stride(1) == 1) == channels_last


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_the_older_names_of_interpolate():
    x = plait.tensor([[[[0.0, 3]]]])
    assert F.upsample_nearest(x, (1, 4)).flatten().tolist() == [0, 0, 3, 3]
    assert F.upsample_bilinear(x, (1, 4)).flatten().tolist() == pytest.approx([0, 1, 2, 3])
    assert F.upsample(x, (1, 4), mode="bilinear").flatten().tolist() == pytest.approx([0, 0.75, 2.25, 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.interpolate(x, 2, mode="nearest", antialias=True), "antialias"),
        (lambda x: F.interpolate(x, 2, mode="lanczos"), "antialias"),
        (lambda x: F.interpolate(x, 2, mode="trilinear"), "rank 3"),
        (lambda x: F.interpolate(x.long(), 2, mode="bicubic"), "int64"),
        (lambda x: F.grid_sample(x, x), "needs a grid"),
        (lambda x: F.grid_sample(x, x[..., :2], padding_mode="wrap"), "wrap"),
        (lambda x: F.affine_grid(x[0], (1, 1, 2, 2)), "needs theta"),
        (lambda x: F.unfold(x, 4), "does not fit"),
        (lambda x: F.fold(x[0], 4, 2), "4 taps"),
        (lambda x: F.pixel_shuffle(x, 3), "multiple"),
        (lambda x: F.pixel_unshuffle(x, 0), "between 1"),
        (lambda x: F.channel_shuffle(x, 3), "3 groups"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(plait.Error, match=message):
        call(plait.ones(1, 2, 3, 3))
