"""Convolution, pooling and resampling beside PyTorch's: results, gradients, and which calls are refused."""

import functools
import itertools
import random

import numpy as np
import pytest
import torch

import plait

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TRIALS = 300
TOLERANCE = {"float64": 1e-12, "float32": 2e-5, "float16": 1e-3, "bfloat16": 8e-3}
HALVES = ("float16", "bfloat16")


def run(xp, call, arrays, dtype, working):
    """The results and the gradients of `call` in `working`, for inputs that are rounded to `dtype`; or its error."""
    leaves = [xp.tensor(a).to(getattr(xp, dtype)).to(getattr(xp, working)).requires_grad_() for a in arrays]
    try:
        results = call(xp, *leaves)
    except (RuntimeError, ValueError, IndexError, NotImplementedError, plait.Error) as error:
        return error
    y, *rest = results if isinstance(results, tuple) else (results,)
    assert y.dtype == leaves[0].dtype
    weights = xp.tensor((np.arange(y.numel()).reshape(y.shape) * 5 % 13 - 6.5) / 4).to(y.dtype)
    return [t.detach().to(xp.float64).numpy() for t in (y, *rest, *xp.autograd.grad([y], leaves, [weights]))]


def compare(call, arrays, dtype, label):
    """Returns whether there was a result. Half precision is held to PyTorch's float32, rounded once."""
    want = run(torch, call, arrays, dtype, "float32" if dtype in HALVES else dtype)
    got = run(plait, call, arrays, dtype, dtype)
    message = f"{label} in {dtype} on {[a.shape for a in arrays]}"
    assert isinstance(got, Exception) == isinstance(want, Exception), f"{message}: {got!r:.200}, not {want!r:.200}"
    if isinstance(want, Exception):
        return False
    for mine, theirs in zip(got, want, strict=True):
        assert mine.shape == theirs.shape, message
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        spread = TOLERANCE["float32" if dtype in HALVES else dtype] * scale
        np.testing.assert_allclose(mine, theirs, rtol=TOLERANCE[dtype], atol=spread, err_msg=message)
    return True


class Draw(random.Random):
    def sizes(self, low, high, count=2):
        """One number, or one for each dimension."""
        if self.random() < 0.3:
            return self.randint(low, high)
        return tuple(self.randint(low, high) for _ in range(count))

    def values(self, *shape):
        return np.random.default_rng(self.getrandbits(32)).normal(size=shape)

    def images(self, channels, count=2):
        batch = self.choice([(), (0,), (1,), (2,), (3,)])
        return self.values(*batch, channels, *(self.randint(1, 14) for _ in range(count)))

    def flag(self):
        return self.random() < 0.5

    def filters(self, count, is_transposed=False):
        groups, inputs, outputs = (self.randint(1, most) for most in (3, 3, 6))
        sizes = (groups * inputs, outputs) if is_transposed else (groups * outputs, inputs)
        weight = self.values(*sizes, *(self.randint(1, 4) for _ in range(count)))
        arrays = [self.images(groups * inputs, count), weight, self.values(groups * outputs)]
        return arrays[: self.choice([2, 3])], {"groups": groups, "dilation": self.sizes(1, 2, count)}


def convolution(draw, count):
    arrays, keywords = draw.filters(count)
    padding = draw.choice(["same", "valid", draw.sizes(0, 3, count), draw.sizes(0, 1, count)])
    return arrays, keywords | {"padding": padding, "stride": draw.choice([1, draw.sizes(1, 3, count)])}


def transposed(draw, count):
    arrays, keywords = draw.filters(count, is_transposed=True)
    # With more places than padding, since PyTorch's backends disagree on a result that has none.
    arrays[0] = draw.values(*arrays[0].shape[:-count], *(draw.randint(5, 9) for _ in range(count)))
    # For an empty batch PyTorch does not check the output's padding.
    extra = draw.choice([0, draw.sizes(0, 2, count)]) if arrays[0].size else 0
    return arrays, keywords | {
        "stride": draw.sizes(1, 3, count),
        "padding": draw.sizes(0, 2, count),
        "output_padding": extra,
    }


def pooling(draw, count):
    keywords = {"kernel_size": draw.sizes(1, 5, count), "stride": draw.choice([None, draw.sizes(1, 3, count)])}
    keywords |= {"padding": draw.sizes(0, 1, count), "ceil_mode": draw.flag()}
    return [draw.images(draw.randint(1, 3), count)], keywords


def with_ties(draw, x):
    return np.select([x > 1.5, x < -0.5], [np.nan, -np.inf], x.round()) if draw.flag() else x


def max_pooling(draw, count):
    (x,), keywords = pooling(draw, count)
    # PyTorch's index is out of bounds for a window that holds only padding, as a dilated one can on a single place.
    dilation = draw.sizes(1, 2, count) if min(x.shape[-count:]) > 1 else 1
    return [with_ties(draw, x)], keywords | {"dilation": dilation, "return_indices": draw.flag()}


def average_pooling(draw, count):
    arrays, keywords = pooling(draw, count)
    if count == 3:  # where PyTorch refuses a kernel beyond the input, whatever the padding and ceil_mode
        keywords["kernel_size"] = tuple(np.minimum(keywords["kernel_size"], arrays[0].shape[-3:]).tolist())
    keywords |= {"divisor_override": draw.choice([None, None, 3, 0])} if count > 1 else {}
    return arrays, keywords | {"count_include_pad": draw.flag()}


def power_pooling(draw, count):
    (x,), keywords = average_pooling(draw, count)
    keywords = {name: keywords[name] for name in ("kernel_size", "stride", "ceil_mode")}
    keywords |= {"kernel_size": draw.randint(1, 5)} if count == 1 else {}
    return [np.abs(x) + 0.5], keywords | {"norm_type": draw.choice([1, 2, 2.5])}


def adaptive_pooling(draw, count):
    partly = [(None, 3, 2)[:count], (2, None, 4)[:count]] if count > 1 else []
    return [draw.images(2, count)], {"output_size": draw.choice([1, draw.sizes(1, 9, count), *partly])}


def adaptive_max_pooling(draw, count):
    (x,), keywords = adaptive_pooling(draw, count)
    return [with_ties(draw, x)], keywords | {"return_indices": draw.flag()}


def interpolation(draw):
    ranks = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}
    mode = draw.choice(["nearest", "nearest-exact", "area", *ranks])
    count = ranks.get(mode, draw.randint(1, 3))
    x = draw.values(draw.randint(0, 2), 2, *(draw.randint(1, 9) for _ in range(count)))
    keywords = {"mode": mode, "align_corners": draw.choice([None, None, None, False, True])}
    keywords["antialias"] = mode == "lanczos" or (ranks.get(mode) == 2 and draw.flag())
    # PyTorch's antialiasing is wrong for a result of one column, which has a test of its own.
    if draw.flag():
        return [x], keywords | {"size": draw.sizes(1 + keywords["antialias"], 17, count)}
    choices = [f for f in (0.5, 0.75, 1, 2, 2.5, 3) if not keywords["antialias"] or int(f * x.shape[-1]) != 1]
    factors = tuple(draw.choice(choices) for _ in range(count))
    recompute = draw.choice([None, False, True])
    return [x], keywords | {"scale_factor": draw.choice([factors, factors[0]]), "recompute_scale_factor": recompute}


def grid_sampling(draw):
    count = draw.randint(2, 3)
    x = draw.values(draw.randint(0, 2), draw.choice([1, 3, 20]), *(draw.randint(1, 7) for _ in range(count)))
    grid = draw.values(len(x), *(draw.randint(1, 9) for _ in range(count)), count)
    return [x, grid], {
        "mode": draw.choice(["bilinear", "nearest", "bicubic"][: 5 - count]),
        "padding_mode": draw.choice(["zeros", "border", "reflection"]),
        "align_corners": draw.flag(),
    }


def unfolding(draw):
    keywords = {"kernel_size": draw.sizes(1, 3), "dilation": draw.sizes(1, 2), "stride": draw.sizes(1, 3)}
    return [draw.images(2)], keywords | {"padding": draw.sizes(0, 2)}


def folding(draw):
    _, keywords = unfolding(draw)
    size = (draw.randint(5, 9), draw.randint(5, 9))
    columns = torch.nn.functional.unfold(torch.empty(1, 2, *size), **keywords)
    return [draw.values(*draw.choice([(), (2,)]), *columns.shape[1:])], keywords | {"output_size": size}


def affine_maps(draw):
    count = draw.randint(2, 3)
    size = (2, 1, *(draw.randint(1, 6) for _ in range(count)))
    return [draw.values(2, count, count + 1)], {"size": size, "align_corners": draw.flag()}


BY_RANK = {
    "conv": convolution,
    "conv_transpose": transposed,
    "max_pool": max_pooling,
    "avg_pool": average_pooling,
    "lp_pool": power_pooling,
    "adaptive_avg_pool": adaptive_pooling,
    "adaptive_max_pool": adaptive_max_pooling,
}
CASES = {
    **{
        f"{name}{count}d": functools.partial(make, count=count) for name, make in BY_RANK.items() for count in (1, 2, 3)
    },
    "fold": folding,
    "affine_grid": affine_maps,
    "interpolate": interpolation,
    "grid_sample": grid_sampling,
    "unfold": unfolding,
}


def call_of(name, keywords):
    return lambda xp, *tensors: getattr(xp.nn.functional, name)(*tensors, **keywords)


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_pytorch(name):
    draw, results = Draw(name), 0
    for dtype in itertools.islice(itertools.cycle([*TOLERANCE, "float32"]), TRIALS):
        arrays, keywords = CASES[name](draw)
        results += compare(call_of(name, keywords), arrays, dtype, keywords)
    assert results > TRIALS / 2


@pytest.mark.parametrize(
    ("inputs", "outputs", "size", "kernel", "stride", "groups"),
    [
        (3, 64, 61, 7, 2, 1),
        (64, 64, 28, 3, 1, 1),
        (256, 320, 7, 3, 1, 1),
        (64, 128, 28, 3, 2, 1),
        (96, 96, 28, 5, 2, 96),
    ],
)
def test_large_layers_agree(inputs, outputs, size, kernel, stride, groups):
    draw = Draw(0)
    arrays = [draw.values(3, inputs, size, size), draw.values(outputs, inputs // groups, kernel, kernel)]
    keywords = {"stride": stride, "padding": kernel // 2, "groups": groups}
    assert compare(call_of("conv2d", keywords), [*arrays, draw.values(outputs)], "float32", keywords)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos"])
def test_bytes_are_resized_to_the_same_bytes(mode):
    draw, rng = Draw(mode), np.random.default_rng(0)
    for _ in range(100):
        x = rng.integers(0, 256, (2, draw.randint(1, 5), draw.randint(1, 60), draw.randint(1, 60)), np.uint8)
        keywords = {
            "size": (draw.randint(1, 70), draw.randint(2, 70)),
            "mode": mode,
            "antialias": mode == "lanczos" or draw.flag(),
        }
        keywords["align_corners"] = mode != "lanczos" and draw.flag()
        ours, theirs = (xp.nn.functional.interpolate(xp.tensor(x), **keywords).numpy() for xp in (plait, torch))
        np.testing.assert_array_equal(ours, theirs, str(keywords), strict=True)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic", "lanczos"])
def test_a_column_is_antialiased_as_pytorch_does_a_row(mode):
    x = Draw(0).values(2, 2, 7, 3)
    ours = plait.nn.functional.interpolate(plait.tensor(x), (5, 1), mode=mode, antialias=True)
    theirs = torch.nn.functional.interpolate(torch.tensor(x).mT, (1, 5), mode=mode, antialias=True)
    np.testing.assert_allclose(ours.numpy(), theirs.mT.numpy(), atol=1e-14)


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("padding", ["same", (2, 1)])
def test_padding_mode_is_that_of_pytorchs_layer(mode, padding):
    def call(xp, x, weight):
        if xp is plait:
            return plait.nn.functional.conv2d(x, weight, padding=padding, padding_mode=mode)
        layer = torch.nn.Conv2d(2, 3, (4, 3), padding=padding, padding_mode=mode, bias=False)
        return torch.func.functional_call(layer, {"weight": weight}, x)

    draw = Draw(0)
    assert compare(call, [draw.values(2, 2, 5, 6), draw.values(3, 2, 4, 3)], "float32", mode)
