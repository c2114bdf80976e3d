"""Convolution, pooling, resizing and padding under the transforms, against loops and finite differences."""

import itertools

import numpy as np
import pytest

import plait
from plait.func import jvp, vjp, vmap

F = plait.nn.functional


def normal(*shape, seed=0, dtype=plait.float32):
    return plait.tensor(np.random.default_rng(seed).standard_normal(shape)).to(dtype)


def close(got, expected, tolerance=1e-5):
    assert got.shape == expected.shape and got.dtype == expected.dtype
    got, expected = (x.detach().to(plait.float64).numpy() for x in (got, expected))
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0))


def looped(f, in_dims):
    def each(*args):
        count = next(len(x) for x, dim in zip(args, in_dims, strict=True) if dim == 0)
        return plait.stack(
            [f(*(x[i] if dim == 0 else x for x, dim in zip(args, in_dims, strict=True))) for i in range(count)]
        )

    return each


def operands(shapes, in_dims, count=3, dtype=plait.float32):
    return [
        normal(*([count] if dim == 0 else []), *shape, seed=seed, dtype=dtype)
        for seed, (shape, dim) in enumerate(zip(shapes, in_dims, strict=True))
    ]


def pulled_back(f, which):
    """The gradient of one operand, as a function of the cotangent and all the operands."""
    return lambda g, *args: vjp(f, *args)[1](g)[which]


def gradients(loss):
    """Of all the operands, end to end."""

    def of(*args):
        value, pull_back = vjp(loss, *args)
        return plait.cat([g.flatten() for g in pull_back(plait.ones_like(value))])

    return of


def some_mapped(count):
    return [dims for dims in itertools.product([0, None], repeat=count) if 0 in dims]


CONVOLUTIONS = {
    "plain": (lambda x, w, b: F.conv2d(x, w, b, padding=1), [(2, 3, 6, 5), (4, 3, 3, 3), (4,)]),
    "one image": (F.conv2d, [(3, 6, 5), (4, 3, 3, 2), (4,)]),
    "groups": (lambda x, w, b: F.conv2d(x, w, b, stride=2, groups=2), [(2, 4, 7, 6), (6, 2, 3, 3), (6,)]),
    "depthwise": (lambda x, w, b: F.conv2d(x, w, b, dilation=2, groups=3), [(1, 3, 7, 6), (6, 1, 2, 3), (6,)]),
    "whole image": (F.conv2d, [(2, 3, 2, 2), (4, 3, 2, 2), (4,)]),
    "winograd": (lambda x, w, b: F.conv2d(x, w, b, padding=1), [(1, 16, 12, 12), (32, 16, 3, 3), (32,)]),
    "1-d": (lambda x, w, b: F.conv1d(x, w, b, padding=2), [(2, 3, 9), (4, 3, 3), (4,)]),
    "transposed": (lambda x, w, b: F.conv_transpose2d(x, w, b, stride=2), [(2, 3, 4, 3), (3, 4, 3, 2), (4,)]),
    "transposed groups": (lambda x, w, b: F.conv_transpose2d(x, w, b, groups=2), [(2, 4, 4, 3), (4, 3, 2, 2), (6,)]),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.parametrize("dtype", [plait.float32, plait.float64])
def test_a_convolution_maps_over_any_of_its_operands(name, dtype):
    f, shapes = CONVOLUTIONS[name]
    for in_dims in some_mapped(3):
        args = [x.requires_grad_() for x in operands(shapes, in_dims, dtype=dtype)]
        got, expected = vmap(f, in_dims)(*args), looped(f, in_dims)(*args)
        close(got, expected)
        assert got.is_contiguous()
        g = normal(*got.shape, dtype=dtype)
        for own, other in zip(plait.autograd.grad(got, args, g), plait.autograd.grad(expected, args, g), strict=True):
            close(own, other)


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_the_gradients_of_a_convolution_map_over_any_of_their_operands(name):
    f, shapes = CONVOLUTIONS[name]
    result = f(*operands(shapes, [None] * 3)).shape
    for dims, which in itertools.product(some_mapped(3), range(3)):
        in_dims = (*dims, None)
        args = operands([result, *shapes], in_dims)
        close(vmap(pulled_back(f, which), in_dims)(*args), looped(pulled_back(f, which), in_dims)(*args))


@pytest.mark.parametrize("name", ["groups", "transposed groups"])
def test_nested_maps_may_each_take_other_operands(name):
    f, shapes = CONVOLUTIONS[name]
    for outer, inner in itertools.product(some_mapped(3), repeat=2):
        args = operands([x.shape for x in operands(shapes, inner, 2)], outer)
        for x in args:
            x.requires_grad_()
        got, expected = vmap(vmap(f, inner), outer)(*args), looped(looped(f, inner), outer)(*args)
        close(got, expected)
        close(*(plait.autograd.grad(y.square().sum(), args[1])[0] for y in (got, expected)))


@pytest.mark.parametrize("name", ["groups", "transposed"])
@pytest.mark.parametrize("in_dims", some_mapped(3))
def test_a_mapped_convolution_rounds_half_precision_once(name, in_dims):
    f, shapes = CONVOLUTIONS[name]
    # These sums are exact in float32, and too long for bfloat16.
    args = [(x * 20).round() for x in operands(shapes, in_dims)]
    close(vmap(f, in_dims)(*(x.to(plait.bfloat16) for x in args)), looped(f, in_dims)(*args).to(plait.bfloat16), 0)


@pytest.mark.parametrize("name", ["groups", "transposed groups"])
@pytest.mark.parametrize("in_dims", some_mapped(3))
def test_a_convolution_may_have_no_examples_or_no_images(name, in_dims):
    f, shapes = CONVOLUTIONS[name]
    result = f(*operands(shapes, [None] * 3)).shape
    for count, images in (0, 2), (3, 0):
        own = [(images, *shapes[0][1:]), *shapes[1:]]
        args = operands(own, in_dims, count)
        assert vmap(f, in_dims)(*args).shape == (count, images, *result[1:])
        each = vmap(gradients(lambda *args: f(*args).square().sum()), in_dims)(*args)
        close(each, plait.zeros(count, sum(x.numel() for x in operands(own, [None] * 3))))


IMAGE_MAPS = {
    "max": lambda x: F.max_pool2d(x, 2),
    "max, overlapping": lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "max, dilated": lambda x: F.max_pool2d(x, 2, 1, 1, 2, return_indices=True)[0],
    "average": lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    "adaptive": lambda x: F.adaptive_avg_pool2d(x, (4, 7)),
    "repetition": lambda x: F.interpolate(x, scale_factor=2),
    "nearest": lambda x: F.interpolate(x, size=(4, 8)),
    "bilinear": lambda x: F.interpolate(x, size=(9, 4), mode="bilinear"),
    "constant": lambda x: F.pad(x, (1, -2, 0, 2, 1, 0, 0, 1), value=3),
    "reflect": lambda x: F.pad(x, (2, -1, 1, 3), mode="reflect"),
    "replicate": lambda x: F.pad(x, (2, 0, 1, 3), mode="replicate"),
    "circular": lambda x: F.pad(x, (2, 1, -1, 3), mode="circular"),
}


@pytest.mark.parametrize("name", IMAGE_MAPS)
@pytest.mark.parametrize("dtype", [plait.float32, plait.float64, plait.float16])
@pytest.mark.parametrize("channels_last", [False, True])
def test_an_operation_on_images_and_its_gradient_map(name, dtype, channels_last):
    f, tolerance = IMAGE_MAPS[name], 1e-3 if dtype == plait.float16 else 1e-5
    x = normal(3, 2, 7, 5, 16, dtype=dtype).movedim(4, 2)
    x = x if channels_last else x.contiguous()
    y = vmap(f)(x)
    close(y, looped(f, [0])(x), tolerance)
    assert y[0].stride() == f(x[0]).stride()
    close(vmap(vmap(f))(x.unsqueeze(2)), looped(looped(f, [0]), [0])(x.unsqueeze(2)), tolerance)
    assert vmap(f)(x[:0]).shape == (0, *y.shape[1:])
    g = normal(*y.shape, seed=1, dtype=dtype)
    for in_dims in some_mapped(2):
        args = [each if dim == 0 else each[0] for each, dim in zip((g, x), in_dims, strict=True)]
        close(vmap(pulled_back(f, 0), in_dims)(*args), looped(pulled_back(f, 0), in_dims)(*args), tolerance)


def test_the_indices_of_maxima_are_places_within_one_example():
    x = normal(3, 2, 4, 6)
    values, indices = vmap(lambda x: F.max_pool2d(x, 2, return_indices=True))(x)
    close(x.flatten(2).gather(2, indices.flatten(2)), values.flatten(2), 0)


def test_a_window_of_padding_alone_has_no_tangent():
    x = plait.ones(1, 1, 1)
    value, tangent = jvp(lambda x: F.max_pool2d(x, 2, 1, 1, 2), (x,), (x,))
    assert (value.item(), tangent.item()) == (-np.inf, 0)


@pytest.mark.parametrize("name", [*CONVOLUTIONS, *IMAGE_MAPS, "long adaptive"])
def test_first_and_second_derivatives_agree_with_finite_differences(name):
    f, shapes = CONVOLUTIONS.get(name) or (IMAGE_MAPS.get(name), [(2, 3, 7, 5)])
    if name == "long adaptive":
        f, shapes = lambda x: F.adaptive_avg_pool2d(x, 2), [(2, 3, 601)]
    args = tuple(operands(shapes, [None] * len(shapes), dtype=plait.float64))
    steps = tuple(normal(*x.shape, seed=9, dtype=plait.float64) for x in args)

    def loss(*args):
        return (f(*args) / 8).sin().sum()

    def slope(f):
        return lambda *args: jvp(f, args, steps)[1]

    def difference(f):
        ahead, behind = (f(*(x + h * t for x, t in zip(args, steps, strict=True))) for h in (1e-6, -1e-6))
        return (ahead - behind) / 2e-6

    def along_steps(*args):
        return gradients(loss)(*args) @ plait.cat([t.flatten() for t in steps])

    close(slope(f)(*args), difference(f))
    close(along_steps(*args), difference(loss))
    close(slope(slope(loss))(*args), difference(slope(loss)))
    for second in slope(gradients(loss)), gradients(slope(loss)), gradients(along_steps):
        close(second(*args), difference(gradients(loss)))


@pytest.mark.parametrize("in_dims", some_mapped(2))
def test_examples_that_are_large_together_are_worked_in_slabs(in_dims):
    def loss(x, w):
        y = F.max_pool2d(F.conv2d(x, w, padding=1), 2, 1)
        return F.adaptive_avg_pool2d(F.avg_pool2d(y, 2, 1), (50, 70)).sum()

    args = [x.round().to(plait.bfloat16) for x in operands([(1, 2, 400, 400), (3, 2, 3, 3)], in_dims, 4)]
    got, expected = vmap(gradients(loss), in_dims)(*args), looped(gradients(loss), in_dims)(*args)
    for part in slice(-54), slice(-54, None):  # of the images and of the weight
        close(got[:, part], expected[:, part], 1e-2)
