"""The calls that test_transforms_table.py transforms: a row for each operation, and one for each of its other paths.

Each file `transforms_rows_SUBJECT.py` beside this one adds its own `ROWS`, written with the functions here, and may add
an `EXEMPT`.
"""

import ast
import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import plait

FINE_STEP = 1e-6


@dataclass(frozen=True)
class Input:
    shape: tuple[int, ...]
    draw: Callable  # (rng, shape) -> the array of one example
    is_differentiable: bool = False


def normal(*shape):
    return Input(shape, lambda rng, shape: rng.standard_normal(shape), True)


def unit(*shape):
    return Input(shape, lambda rng, shape: rng.uniform(0.2, 0.8, shape), True)


def fixed(*shape):
    return replace(unit(*shape), is_differentiable=False)


def ascending(*shape):
    return Input(shape, lambda rng, shape: np.sort(rng.standard_normal(shape)))


def flags(*shape):
    """Half of them are true, so that a selection has the same shape for every example."""
    return Input(shape, lambda rng, shape: rng.permutation(int(np.prod(shape))).reshape(shape) % 2 == 0)


def places(high, *shape):
    return Input(shape, lambda rng, shape: rng.integers(0, high, shape))


def shuffled(*shape):
    """Each place of the last dimension once."""
    return Input(shape, lambda rng, shape: rng.random(shape).argsort(-1))


USUAL_INPUTS = {
    **dict.fromkeys("xyz", normal(3, 4)),
    **dict.fromkeys("pq", unit(3, 4)),
    **dict.fromkeys("uv", normal(4)),
    **dict.fromkeys("st", normal()),
    **dict.fromkeys("mn", places(5, 3, 4)),
    "cube": normal(2, 3, 4),
    "images": normal(2, 4, 5, 4),
    "mask": flags(3, 4),
    "i": places(3, 5),
    "j": places(4, 3, 2),
    "k": places(3),
}


@dataclass(frozen=True, repr=False)
class Row:
    code: str
    inputs: dict[str, Input]
    writes: tuple[str, ...]
    refuses: tuple[str, ...]
    is_random: bool
    is_constant: bool
    step: float

    def __repr__(self):
        unusual = [f"{name}{list(x.shape)}" for name, x in self.inputs.items() if x is not USUAL_INPUTS.get(name)]
        return " ".join([self.code, *unusual])


def row(code, *, writes="", refuses="", is_random=False, is_constant=False, step=FINE_STEP, **inputs):
    """`code` is statements of which the last gives the results. It sees `plait`, `F` and the inputs.

    Inputs of USUAL_INPUTS need not be given. Those that it `writes` to are views, and their bases count as results.
    vmap `refuses` to batch those whose values decide a shape. A row `is_constant` if it drops derivatives by design.
    `step` is that of its finite differences.
    """
    usual = {name: x for name, x in USUAL_INPUTS.items() if re.search(rf"(?<![.\w'\"]){name}\b(?![='])", code)}
    return Row(code, usual | inputs, tuple(writes.split()), tuple(refuses.split()), is_random, is_constant, step)


def rows(*codes, **options):
    return [row(code, **options) for code in codes]


def each(names, *templates, **options):
    return [row(template.format(name), **options) for name in names.split() for template in templates]


UNARY = """
    abs atan ceil cos cosh erf erfc exp expm1 floor leaky_relu nan_to_num neg negate relu round sigmoid sign sin sinh
    square tanh trunc isfinite isinf isnan logical_not clone contiguous
"""
UNARY_ON_UNIT = "acos asin erfinv lgamma log log10 log1p log2 reciprocal rsqrt sqrt tan"
BINARY = "add atan2 logaddexp maximum minimum mul sub max min"
DIVIDING = "div floor_divide fmod remainder"
COMPARING = "eq ge gt le lt ne isclose logical_and logical_or logical_xor"
BITWISE = "bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor"

ELEMENTWISE = [
    *each(UNARY, "x.{}()"),
    *each(UNARY_ON_UNIT, "p.{}()"),
    *each(BINARY, "x.{}(y)"),
    *each(DIVIDING, "x.{}(p)"),
    *each(COMPARING + " " + BITWISE, "m.{}(n)"),
    *each("addcmul addcdiv lerp", "x.{}(y, p)", "x.{}(s, p)", p=unit(3, 1)),
    *each("clamp clip", "x.{}(y, z)", "x.{}(-0.5, 0.5)"),
    *each("+ - * / // % ** < <= > >= == !=", "p {0} q, 2 {0} p, p {0} 2"),
    *each("& | ^ << >>", "m {0} n, 2 {0} m"),
    *each("+ - * / // % **", "p {}= q; p", writes="p"),
    *each("& | ^ << >>", "m {}= n; m", writes="m"),
    *each("add mul maximum atan2", "x.{}(v)", "x.{}(s)", "s.{}(t)", "plait.{}(v, cube)"),
    *each("bool byte char short int long double cpu", "x.{}()"),
    *each("float half bfloat16", "x.{}()", step=1),
    *rows("x.to(plait.float32)", "x.type_as(y.float())", "x.float() * s", "(x.float() + y).float()", step=0.5),
    *rows("-x, +x, abs(x), ~m", "m.bitwise_not()", "s.exp()", "m * s", "k * x", "m / (n + 1)", "mask * x", "x.gt(y)"),
    *rows("p.pow(y)", "x.pow(3)", "p.pow(0.5)", "p.pow(s)", "p.pow(m)", "m.pow(n)", "x.pow(0)", "x.relu().pow(2)"),
    *rows("x.add(y, alpha=2)", "x.sub(s, alpha=2)", "x.add_scalar(2)", "x.scale(2)", "x.addcmul(y, z, value=2)"),
    *rows("x.div(p, rounding_mode='trunc')", "m.div(n + 1, rounding_mode='floor')", "m.remainder(n + 1)"),
    *rows("x.round(decimals=1)", "x.lerp(y, 0.3)", "x.clamp(min=s)", "x.clamp(max=v)", "x.mul(x)"),
    *rows("plait.where(mask, x, y)", "plait.where(mask, s, 2.0)", "x.where(mask, v)", "plait.where(s > 0, x, t)"),
    *rows("x.masked_fill(mask, 2)", "x.masked_fill(mask, s)", "cube.masked_fill(mask, -1)"),
    *rows("x.zero_()", "x.fill_(2)", "x.fill_(s)", "x.copy_(y)", "x.copy_(v)", "x.copy_(m)", writes="x"),
    *rows("x.detach()", "x.data", "plait.tensor(x)", "y.new_tensor(x)", is_constant=True),
    row("plait.eq(m, n, out=mask)", writes="mask"),
    *rows("x.equal(y)", "x.allclose(y)", refuses="x y"),
    row("x * y", x=normal(3, 1), y=normal(1, 4)),
    row("x * v + s", x=normal(0, 4)),
    row("((x * y).tanh() + v).sum(1)", x=normal(3, 3000), y=normal(3, 3000), v=normal(3000)),
]

CREATING = [
    *each("zeros ones", "plait.{}_like(x)", "x.new_{}(2, 3)", "x + plait.{}(4, device=x.device)"),
    *rows("plait.empty_like(x).copy_(x)", "x.new_empty(4).copy_(x[0])", "plait.full_like(x, 2)", "s.new_full((2,), 3)"),
    *rows("plait.as_tensor(x)", "x.new_tensor([1, 2])", "plait.zeros_like(x, dtype=plait.int32)"),
]

RANDOM = [
    *each(
        "rand randn he_normal xavier_uniform", "s + plait.{}((4, 5), dtype=s.dtype, device=s.device)", is_random=True
    ),
    *rows("s + plait.randint(9, (20,)).to(s)", "s + plait.randperm(20).to(s)", is_random=True),
    row("s + plait.normal(0, 1, (20,)).to(s)", is_random=True),
    *each("rand_like randn_like", "plait.{}(x)", is_random=True),
    *rows("x.normal_()", "x.uniform_()", "x.bernoulli_(0.5)", writes="x", is_random=True),
    *rows("plait.bernoulli(p)", "p.multinomial(3)", "p[0].multinomial(9, True)", "F.dropout(x)", is_random=True),
    *rows("plait.normal(x, p)", "plait.normal(x, 2.0)", is_random=True, is_constant=True),
    row("x.bernoulli_(p)", writes="x", is_random=True),
    row("F.dropout(x, 0.5, inplace=True)", writes="x", is_random=True),
    row("F.scaled_dot_product_attention(x, y, z, dropout_p=0.5)", is_random=True),
]

REDUCING = [
    *each("sum mean amax amin prod std var count_nonzero norm", "x.{}()", "x.{}(dim=0)"),
    *each("max min median argmax argmin", "x.{}()", "x.{}(0)", "cube.{}(-1, True)", "s.{}(0)"),
    *each("sum mean amax var logsumexp norm", "cube.{}(dim=(0, -1), keepdim=True)"),
    *each("sum mean amax prod logsumexp norm", "s.{}(dim=-1)"),
    *each("all any", "m.{}()", "m.{}(1)", "k.{}(0)"),
    *each("1 3 0 plait.inf -plait.inf", "x.norm({}, 1)"),
    *each("sum prod", "x.{}(0)", x=normal(0, 3)),
    *rows("x.logsumexp(1)", "m.sum(0)", "m.sum(dtype=plait.float64)", "x.trace()", "(x * mask).prod(1)"),
    *rows("x.quantile(0.3)", "x.quantile(0.3, 0, True)", "x.quantile(0.4, 1, interpolation='nearest')"),
    *rows("v.expand(3, 4).sum(0)", "v.expand(3, 4).amax(0)", "x.var(1, correction=0)"),
    row("x.quantile(q, 1)", q=unit(2)),
    row("x.quantile(q)", q=unit()),
]

ORDERING = [
    *each("sort argsort cumsum cumprod", "x.{}(0)", "cube.{}(-1)", "s.{}(0)"),
    *rows("m.sort(dim=1, descending=True, stable=True)", "(x * mask).cumprod(1)", "m.cumsum(1)"),
    *rows("x.topk(2)", "x.topk(2, 0, largest=False)", "s.topk(1)", "x.diff()", "x.diff(2, 0, prepend=y, append=z)"),
    *rows("x.histc(4, -1, 1)", "x.histc(3)", "s.histc(3)", "(p * plait.finfo(p.dtype).max).histc(3)"),
    *rows("x.unique()", "x.unique(dim=0, return_inverse=True)", refuses="x"),
    *rows("i.bincount(minlength=3)", refuses="i"),
    row("i.bincount(w, 3)", w=fixed(5), refuses="i"),
    *rows("plait.searchsorted(e, x)", "plait.searchsorted(e, s, right=True)", "plait.bucketize(x, e)", e=ascending(5)),
    row("plait.searchsorted(e, x)", e=ascending(3, 5)),
    row("plait.searchsorted(y, x, sorter=y.argsort())"),
]

VIEWING = [
    *rows("x.t()", "x.T", "cube.mT", "cube.transpose(0, -1)", "cube.permute(2, 0, 1)", "cube.movedim(0, -1)", "s.t()"),
    *rows("x.unsqueeze(-1)", "s.unsqueeze(0)", "x[:1].squeeze()", "x[:, :1].squeeze(1)", "s.squeeze(0)"),
    *rows("x.select(1, -1)", "x.narrow(1, 1, 2)", "cube.diagonal(1, 0, 2)", "x.unfold(1, 2, 1)", "s.unfold(0, 1, 1)"),
    *rows("v.expand(3, -1)", "s.expand_as(x)", "v.broadcast_to((2, 3, 4))", "plait.meshgrid(u, v, indexing='xy')"),
    *rows("x.reshape(2, -1)", "x.t().reshape(-1)", "x.reshape_as(y.t())", "cube.flatten(1)", "s.flatten()"),
    *rows("x.contiguous().view(6, 2)", "x.contiguous().view_as(y.t())", "x.unflatten(1, (2, 2))", "s.view(1, 1)"),
    *rows("x.chunk(2, 1)", "x.split([1, 2])", "x.unbind(1)", "list(x)", "list(reversed(x))", "x.split(3, 1)[1]"),
    row("x.contiguous().clone().as_strided((2, 3), (2, 1), 1)"),
    row("x.contiguous().clone()[1:].as_strided((2, 2), (1, 4))"),
    *rows("x[1]", "x[1, -1]", "x[::2, 1:]", "cube[..., None, 1]", "s[None]", "s[...]", "x[:0]", "x[True]"),
]

REARRANGING = [
    *each("cat concat concatenate stack hstack vstack", "plait.{}([x, y])"),
    *rows("plait.cat([x, y[:, :1], x], -1)", "plait.stack([s, t])", "plait.stack([x, y], -1)", "plait.cat([x, m])"),
    *rows("x.flip(0)", "cube.flip(0, -1)", "s.flip(0)", "x.roll(1)", "x.roll((1, -2), (0, 1))", "x.t().contiguous()"),
    *rows("x.repeat(2, 1, 2)", "s.repeat(3)", "x.tile((2,))", "x.repeat_interleave(2)", "x.repeat_interleave(2, 0)"),
    *rows("x.tril()", "cube.triu(1)", "x.diag(1)", "v.diag(-1)"),
    *rows("x.repeat_interleave(r, 1)", "plait.repeat_interleave(r)", r=shuffled(4), refuses="r"),
]

SELECTING = [
    *rows("x[i]", "x[:, j]", "x[k]", "x[k, 1:]", "x[i, i]", "cube[:, k, j]", "cube[i % 2, :, i]", "x[[0, 2]]"),
    *rows("x[i - 3]", "x[i.int(), None]", "x[i[:0]]", "x.select(0, 1)[k]"),
    *rows("x.index_select(0, i)", "cube.index_select(-1, i)", "x.index_select(1, k)", "s.index_select(0, k * 0)"),
    *rows("x.gather(1, j)", "x.gather(0, j[:2] % 3)", "v.gather(0, k)", "s.gather(0, k * 0)"),
    *rows("x.take_along_dim(j, 1)", "x.take_along_dim(j[:1], 1)", "x.take_along_dim(i)"),
    *each("scatter scatter_add", "x.{}(1, j, y)", "x.{}(0, j[:2] % 3, y)", "s.{}(0, k * 0, t)"),
    *rows("x.scatter(1, j, 2.0)", "x.scatter(1, j, y, reduce='add')"),
    row("x.scatter(1, j, y, reduce='multiply')", x=fixed(3, 4), y=fixed(3, 4)),
    *rows("x.index_add(0, i, w, alpha=2)", "x.index_put((i,), w)", "x.index_put((i,), w, True)", w=normal(5, 4)),
    *rows("x.index_add(1, k, y[:, :1])", "x.index_put((i, i), s, True)", "x.index_put((k,), v)"),
    row("x.index_put((mask,), s)"),
    *rows("x[mask]", "cube[:, mask]", "x.masked_select(mask)", "mask.nonzero()", "plait.where(mask)", refuses="mask"),
    *each("x[1] x[::2,1:] x[i] x[:,j] x[k] x[k,i] x[mask] x[...]", "{} = s; x", "{} = 2; x", writes="x"),
    *rows("x[1] = v; x", "x[i] = v; x", "x[:, j[0]] = y[:, :2]; x", "x[k] *= v; x", "x[i] += 1; x", writes="x"),
    *rows("x[1:] = x[:-1].clone(); x", "x.t()[k] = v[:3]; x", "x[0] = v[None]; x", "x[0] = x[1] + x[2]; x", writes="x"),
    *rows("x[mask] = w; x", "x[mask] *= w; x", w=normal(6), writes="x", refuses="mask"),
    *rows("cube[:, mask] = s; cube", "cube[1, mask[:, 0], ::2] = 2; cube", "cube[s > 0] = t; cube", writes="cube"),
    row("x[r] = v; x", r=flags(3), writes="x", refuses="r"),
    row("s[...] = t; s", writes="s"),
]

PRODUCTS = [
    *rows("x @ y.t()", "x @ v", "v @ x.t()", "u @ v", "cube @ x.t()", "x @ cube.mT", "cube @ v", "v @ cube.mT"),
    *rows("x.mm(y.t())", "x.mv(v)", "u.dot(v)", "u.outer(v)", "x.matmul(x.t())", "m @ n.t()", "x[:, :0] @ y.t()[:0]"),
    *rows(
        "cube.bmm(w)", "cube[:, None] @ w", "cube[:1] @ w", "plait.einsum('bij,bjk->kib', cube, w)", w=normal(2, 4, 2)
    ),
    *rows(
        "x.addmm(a, w, beta=2, alpha=3)", "plait.addmm(v, a, w)", "plait.addmm(s, a, w)", a=normal(3, 2), w=normal(2, 4)
    ),
    *rows("F.linear(x, w, b)", "F.linear(v, w, b)", "F.linear(cube, w, b)", w=normal(2, 4), b=normal(2)),
    *rows("F.linear(x, y)", "F.linear(x, v)", "F.linear(x, y, s)"),
    *rows("plait.einsum('ij,ij->i', x, y)", "plait.einsum('ij,kj,kl', x, y, z)", "plait.einsum('ii', x[:, :3])"),
    *rows("plait.einsum('...j,j', cube, v)", "plait.einsum(',', s, t)", "plait.tensordot(cube, x)"),
    *rows("x.cross(y)", "x.cross(y[:, :1], 0)"),
    *each("1 2 3 0.5 plait.inf", "plait.cdist(x, y, {})"),
    row("plait.cdist(cube, y)"),
    row("(x @ w).tanh()", x=normal(70, 3), w=normal(3, 130)),
]

ACTIVATIONS = [
    *each("elu gelu leaky_relu logsigmoid relu sigmoid silu softplus tanh normalize", "F.{}(x)"),
    *each("elu leaky_relu relu silu", "F.{}(x, inplace=True)", writes="x"),
    *each(
        "softmax log_softmax",
        "F.{}(x, -1)",
        "cube.{}(0)",
        "s.{}(0)",
        "F.{}(x.masked_fill(x < x.mean(1, True), -plait.inf), 1).exp()",
    ),
    *rows("F.gelu(x, 'tanh')", "F.softplus(x, 2, 1)", "F.normalize(x, 1, 0)", "F.dropout(x, training=False)"),
]

NORMS = [
    *each("layer_norm rms_norm", "F.{}(cube, (3, 4))", "F.{}(x, (4,), v)", "F.{}(v, (4,), u)"),
    *rows("F.layer_norm(cube, (4,), u, v)", "F.layer_norm(x, (4,), None, v)"),
    *rows("F.group_norm(images, 2)", "F.group_norm(images, 2, u, v)", "F.group_norm(x, 1, u)"),
    *rows("F.batch_norm(images, None, None, u, v, True)", "F.batch_norm(x, None, None, training=True)"),
    row("F.batch_norm(images, a, b, u, v)", a=fixed(4), b=fixed(4)),
    row("F.batch_norm(w, a, b, training=True)", w=fixed(3, 4), a=fixed(4), b=fixed(4), writes="a b"),
]

LOSSES = [
    *each("mse_loss l1_loss smooth_l1_loss", "F.{}(x, y)", "F.{}(x, y, reduction='none')", "F.{}(s, t)"),
    *each("mse_loss l1_loss", "F.{}(x, y, weight=p)"),
    *each(
        "cross_entropy nll_loss",
        "F.{}(x, j[:, 0])",
        "F.{}(x, j[:, 0], reduction='none', ignore_index=1)",
        "F.{}(v, k)",
        "F.{}(cube, m[:2] % 3, reduction='sum')",
    ),
    *each("cross_entropy nll_loss", "F.{}(x, c, w, ignore_index=1)", c=shuffled(3), w=fixed(4)),
    *rows("F.cross_entropy(x, j[:, 0], w, label_smoothing=0.1)", "F.cross_entropy(x, p, w)", w=fixed(4)),
    *rows("F.cross_entropy(x, p)", "F.binary_cross_entropy_with_logits(x, p)", "F.cosine_similarity(x, y)"),
    row("F.binary_cross_entropy_with_logits(x, p, a, pos_weight=b)", a=fixed(4), b=fixed(4)),
    *rows("F.kl_div(x, p, reduction='batchmean')", "F.kl_div(x, y, reduction='none', log_target=True)"),
]

EMBEDDINGS = [
    *rows("F.embedding(i, x)", "F.embedding(k, x)", "F.embedding(j, x.t())", "F.one_hot(j, 4)", "F.one_hot(k, 3)"),
    row("F.one_hot(r)", r=shuffled(4), refuses="r"),
    row("F.embedding(i, w.clone(), max_norm=1.0)", w=fixed(3, 4)),
    # These two change the gradient on purpose, so it is not that of the values.
    row("F.embedding(i, x, padding_idx=1)", step=None),
    row("F.embedding(i, x, scale_grad_by_freq=True)", step=None),
]

WINDOWS = [
    *each("max_pool2d avg_pool2d", "F.{}(images, 2)", "F.{}(cube, 3, 2, 1, ceil_mode=True)"),
    *rows("F.max_pool2d(images, 2, 1, dilation=2, return_indices=True)", "F.avg_pool2d(images, 3, 1, 1, False, False)"),
    *rows("F.adaptive_avg_pool2d(images, (3, 2))", "F.adaptive_avg_pool2d(cube, 1)"),
    *rows("F.conv1d(cube, w, b, 2, 1)", "F.conv1d(x, w, padding='same')", w=normal(2, 3, 2), b=normal(2)),
    *rows("F.conv2d(images, w, b, padding=1)", "F.conv2d(images[0], w, b, 2)", w=normal(3, 4, 3, 3), b=normal(3)),
    row("F.conv2d(images, w, v, dilation=2, groups=2)", w=normal(4, 2, 2, 2)),
    row("F.conv2d(images, w, padding=1, groups=4, padding_mode='reflect')", w=normal(4, 1, 3, 3)),
    row("F.conv2d(images, w)", w=normal(2, 4, 1, 1)),
    row("F.conv_transpose2d(images, w, b, 2, 1, 1)", w=normal(4, 2, 3, 3), b=normal(2)),
    row("F.conv_transpose2d(images[0], w, groups=2)", w=normal(4, 1, 2, 2)),
]

RESIZING = [
    *rows("F.pad(x, (1, 2), value=3)", "F.pad(cube, (-1, 1, 1, 0))"),
    *each("reflect replicate circular", "F.pad(images, (1, 2, 2, 0), '{}')", "F.pad(x, (2, 1), '{}')"),
    *each("nearest bilinear", "F.interpolate(images, (3, 7), mode='{}')"),
    *rows("F.interpolate(cube, 7, mode='linear', align_corners=True)", "F.interpolate(images[None], scale_factor=2)"),
]

HEADS = {"q": normal(2, 4, 3, 4), "k": normal(2, 4, 5, 4), "v": normal(2, 4, 5, 2)}
ATTENTION = [
    *rows("F.scaled_dot_product_attention(x, y, z)", "F.scaled_dot_product_attention(cube, x, x, scale=0.3)"),
    row("F.scaled_dot_product_attention(q, k, v, is_causal=True)", **HEADS),
    row("F.scaled_dot_product_attention(q, k[:, :2], v[:, :2], enable_gqa=True)", **HEADS),
    *(row("F.scaled_dot_product_attention(q, k, v, w)", **HEADS, w=w) for w in (flags(3, 5), normal(2, 1, 3, 5))),
]


# In place these change a layout or a history, which a transform refuses for its arguments. They have rows of their own.
REFUSED_IN_PLACE = {"detach", "squeeze", "swapaxes", "swapdims", "t", "transpose", "unsqueeze"}


def in_place_form(of):
    """For a row `x.name(...)`, the row `x.name_(...)`, if there is such a method. Else None."""
    call = ast.parse(of.code).body[-1].value
    match call:
        case ast.Call(ast.Attribute(ast.Name(target), name)) if target in of.inputs:
            if hasattr(plait.Tensor, name + "_") and not of.writes and name not in REFUSED_IN_PLACE:
                return replace(of, code=of.code.replace(f".{name}(", f".{name}_(", 1), writes=(target,))
    return None


ROWS = [
    *(ELEMENTWISE + CREATING + RANDOM + REDUCING + ORDERING + VIEWING + REARRANGING + SELECTING + PRODUCTS),
    *(ACTIVATIONS + NORMS + LOSSES + EMBEDDINGS + WINDOWS + RESIZING + ATTENTION),
]

EXEMPT = {
    "takes no tensor and draws no random number": """
        arange empty eye from_fn from_numpy full linspace logspace
    """,
    "hands values to the host or takes them from it, which vmap refuses": """
        from_dlpack get item load load_checkpoint load_metadata numpy save save_checkpoint set storage summary tolist
    """,
    "describes a tensor": """
        device dim dtype element_size is_contiguous is_cpu is_cuda is_floating_point is_leaf is_tensor itemsize nbytes
        ndim numel offset rank shape size storage_offset stride strides
    """,
    "belongs to autograd's own interface": """
        backward grad grad_fn register_hook register_post_accumulate_grad_hook requires_grad requires_grad_ retain_grad
        zero_grad
    """,
    "is a setting, or computes nothing": """
        device_name devices empty_cache eval get_autocast_dtype get_default_device get_default_dtype get_num_threads
        get_rng_state inference_mode initial_seed is_autocast_enabled is_grad_enabled manual_seed promote_types
        set_autocast_dtype set_autocast_enabled set_default_device set_default_dtype set_num_threads set_rng_state
        synchronize
    """,
    "reports on the library, or sets how it reports": """
        is_anomaly_check_nan_enabled is_anomaly_enabled max_memory_allocated max_memory_reserved memory_allocated
        memory_reserved memory_stats memory_summary reset_accumulated_memory_stats reset_peak_memory_stats
        set_anomaly_enabled set_printoptions
    """,
    "is `to` with a device that may be absent": "cuda",
}


def subjects():
    return [importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("transforms_rows_*.py"))]


def all_rows():
    """Those of every file, and then their in-place forms."""
    written = ROWS + [r for subject in subjects() for r in subject.ROWS]
    return [*written, *filter(None, map(in_place_form, written))]


def exempt_names(unless=None):
    """Without those whose reason has the text `unless`."""
    tables = [EXEMPT, *(getattr(subject, "EXEMPT", {}) for subject in subjects())]
    lists = [names for table in tables for reason, names in table.items() if not (unless and unless in reason)]
    return set(" ".join(lists).split())
