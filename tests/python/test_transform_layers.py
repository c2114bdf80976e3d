"""Softmax, the norms, attention, lookups and losses under the transforms, where they take paths of their own.

vmap is held against a loop, and jvp against finite differences or the transpose of the gradient.
"""

import itertools

import numpy as np
import pytest

import plait
from plait.func import grad, jvp, vjp, vmap

F = plait.nn.functional
attention = F.scaled_dot_product_attention
EXAMPLES = 3
TOLERANCES = {plait.float64: 1e-9, plait.float32: 1e-4, plait.float16: 1e-2, plait.bfloat16: 6e-2}


def normal(*shape, seed=0, dtype=plait.float32):
    return plait.tensor(np.random.default_rng(seed).standard_normal(shape)).to(dtype)


def close(got, expected, tolerance=None):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    a, b = (x.detach().double().numpy() for x in (got, expected))
    tolerance = tolerance or TOLERANCES[got.dtype]
    np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance * np.abs(np.nan_to_num(b)).max(initial=1e-3))


def looped(f, dims):
    def each(*args):
        rows = [f(*(x if d is None else x[i] for x, d in zip(args, dims, strict=True))) for i in range(EXAMPLES)]
        return plait.stack(rows) if plait.is_tensor(rows[0]) else [plait.stack(x) for x in zip(*rows, strict=True)]

    return each


def pulled(f):
    """The gradients of all the arguments of `f`, for the cotangent that comes first."""
    return lambda g, *args: vjp(f, *args)[1](g)


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def bias_of(x):
    return x.masked_fill(x.detach() < -1, -np.inf)


LAYERS = {
    "softmax": (lambda x: x.softmax(-1), [(4, 20)]),
    "softmax of columns": (lambda x: x.softmax(0), [(4, 20)]),
    "softmax of a number": (lambda x: x.softmax(0) * x, [()]),
    "log_softmax": (lambda x: x.log_softmax(1), [(4, 20)]),
    "logsumexp": (lambda x: x.logsumexp(0), [(4, 20)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (4, 5), w, b), [(2, 4, 5), (4, 5), (4, 5)]),
    "layer_norm of one row": (lambda x, b: F.layer_norm(x, (20,), None, b), [(20,), (20,)]),
    "rms_norm": (lambda x, w: F.rms_norm(x, (40,), w, 1e-5), [(2, 40), (40,)]),
    "group_norm": (lambda x, w, b: F.group_norm(x, 2, w, b), [(2, 4, 3, 3), (4,), (4,)]),
    "group_norm, channels last": (lambda x, w: F.group_norm(channels_last(x), 2, w), [(2, 4, 3, 3), (4,)]),
    "batch_norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, True), [(4, 2, 5), (2,), (2,)]),
    "batch_norm in eval": (lambda x, m, v: F.batch_norm(x, m, v * v + 1), [(4, 2, 5), (2,), (2,)]),
    "attention": (lambda *x: attention(*x, is_causal=True), [(5, 4), (6, 4), (6, 3)]),
    "attention, broadcast": (attention, [(5, 4), (2, 6, 4), (3, 1, 6, 3)]),
    "attention, grouped": (lambda *x: attention(*x, enable_gqa=True), [(4, 1, 4), (2, 6, 4), (2, 6, 3)]),
    "attention, masked": (lambda q, k, m: attention(q, k, k, m > -1) + m[0], [(2, 5, 4), (2, 6, 4), (6,)]),
    "attention, biased": (lambda q, k, m: attention(q, k, k, bias_of(m)), [(2, 5, 4), (2, 6, 4), (5, 6)]),
    "embedding": (lambda w, x: F.embedding((x > 0).long() + (x > 1), w) * x[0], [(3, 4), (5,)]),
    "cross_entropy": (
        lambda x, t, w: F.cross_entropy(x, t.argmax(1), w.exp(), ignore_index=1, label_smoothing=0.1) + t[0, 0],
        [(9, 5), (9, 5), (5,)],
    ),
    "cross_entropy of shares": (lambda x, t: F.cross_entropy(x, t.softmax(0)), [(5,), (5,)]),
    "binary loss": (lambda x, t, w: F.binary_cross_entropy_with_logits(x, t, pos_weight=w), [(2, 5), (2, 5), (5,)]),
    "activations": (lambda x: F.gelu(x) + F.silu(x) + F.elu(x) + F.softplus(x), [(7,)]),
    "cosine_similarity": (F.cosine_similarity, [(3, 5), (1, 5)]),
}


@pytest.mark.parametrize("dtype", [plait.float32, plait.float16])
@pytest.mark.parametrize("name", LAYERS)
def test_any_operands_may_be_mapped(name, dtype):
    f, shapes = LAYERS[name]
    stacks = [normal(EXAMPLES, *shape, seed=i, dtype=dtype) for i, shape in enumerate(shapes)]
    cotangents = normal(EXAMPLES, *f(*(x[0] for x in stacks)).shape, seed=9, dtype=dtype)
    for dims in itertools.product([0, None], repeat=len(shapes)):
        args = [x[0] if d is None else x for x, d in zip(stacks, dims, strict=True)]
        inside = [transform(pulled(f), (0, *dims))(cotangents, *args) for transform in (vmap, looped)]
        for got, expected in zip(*inside, strict=True):
            close(got, expected)
        if 0 not in dims:
            continue
        close(vmap(f, dims)(*args), looped(f, dims)(*args))
        outside = [pulled(transform(f, dims))(cotangents, *args) for transform in (vmap, looped)]
        for got, expected in zip(*outside, strict=True):
            close(got, expected)


@pytest.mark.parametrize("name", LAYERS)
def test_vmaps_nest_with_an_operand_each(name):
    f, shapes = LAYERS[name]
    args = [normal(EXAMPLES, *shape, seed=i) for i, shape in enumerate(shapes)]
    cotangents = normal(EXAMPLES, *f(*(x[0] for x in args)).shape, seed=9)
    first, rest = (None, 0) + (None,) * (len(args) - 1), (0, None) + (0,) * (len(args) - 1)
    for inner, outer in [(first, rest), (rest, first)]:
        both = [transform(transform(pulled(f), inner), outer)(cotangents, *args) for transform in (vmap, looped)]
        for got, expected in zip(*both, strict=True):
            close(got, expected)


@pytest.mark.parametrize("name", LAYERS)
def test_tangents_of_the_first_and_second_order_are_finite_differences(name):
    f, shapes = LAYERS[name]
    args, steps = (tuple(normal(*s, seed=i + j, dtype=plait.float64) for i, s in enumerate(shapes)) for j in (0, 5))

    def slope(f):
        return lambda *x: jvp(f, x, steps)[1]

    def reverse_slope(f):
        return lambda *x: sum((g * t).sum() for g, t in zip(pulled(f)(f(*args).cos(), *x), steps, strict=True))

    def difference(f):
        ahead, behind = (f(*(x + h * t for x, t in zip(args, steps, strict=True))) for h in (1e-6, -1e-6))
        return (ahead - behind) / 2e-6

    for inner in (f, slope(f), reverse_slope(f)):
        expected = difference(inner)
        close(slope(inner)(*args), expected, 1e-5)
        close(reverse_slope(inner)(*args), (expected * inner(*args).cos()).sum(), 1e-4)


@pytest.mark.parametrize("dtype", [plait.float32, plait.bfloat16])
@pytest.mark.parametrize("name", LAYERS)
def test_mapped_tangents_are_those_of_float64(name, dtype):
    f, shapes = LAYERS[name]
    args = [normal(*shape, seed=i, dtype=dtype) for i, shape in enumerate(shapes)]
    steps = [normal(EXAMPLES, *shape, seed=i + 5, dtype=dtype) for i, shape in enumerate(shapes)]
    wide = looped(lambda *t: jvp(f, tuple(x.double() for x in args), t)[1], [0] * len(args))
    close(vmap(lambda *t: jvp(f, tuple(args), t)[1])(*steps), wide(*(t.double() for t in steps)).to(dtype))


LARGE = {
    "cross_entropy": lambda x: F.cross_entropy(x, plait.arange(len(x)) % 7, reduction="none"),
    "summed cross_entropy": lambda x: F.cross_entropy(x, plait.arange(len(x)) % 7),
    "normalize": F.normalize,
}


@pytest.mark.parametrize("name", LARGE)
def test_slabs_of_half_precision_take_examples_and_tangents(name):
    f, x = LARGE[name], normal(2, 1100, 1000, dtype=plait.bfloat16)
    y, gradients = vmap(lambda x: (f(x), grad(lambda x: f(x).square().sum())(x)))(x)
    close(y[1], f(x[1].float()).bfloat16())
    close(gradients[1], grad(lambda x: f(x).square().sum())(x[1].float()).bfloat16())
    tangents = vmap(lambda t: jvp(f, (x[0],), (t,))[1])(x)
    close(tangents[0], jvp(f, (x[0].float(),), (x[0].float(),))[1].bfloat16())


@pytest.mark.parametrize(("randomness", "length"), [("same", 6), ("different", 6), ("different", 4100)])
def test_attention_drops_the_same_weights_for_each_derivative(randomness, length):
    """The result is linear in the values, so it is its own tangent, and tells what the gradient must be."""
    q, v, g = normal(length, 1), normal(length, 1, seed=1), normal(2, length, 1, seed=2)

    def attend(v):
        return attention(q, q, v, dropout_p=0.5)

    def inside(g):
        y, pull = vjp(attend, v)
        return y, vmap(pull)(g[None])[0][0]

    def outside(v):
        return vmap(lambda _: attend(v), randomness=randomness)(g)

    plait.manual_seed(0)
    y, gradients = vmap(inside, randomness=randomness)(g)
    assert plait.equal(y[0], y[1]) == (randomness == "same")
    close((gradients * v).sum((1, 2)), (g * y).sum((1, 2)), 1e-3)
    plait.manual_seed(0)
    close(pulled(outside)(g, v)[0], gradients.sum(0))
    plait.manual_seed(0)
    close(jvp(outside, (v,), (v,))[1], y)


def test_dropout_inside_vmap_needs_a_randomness():
    x = normal(2, 3, 4)
    with pytest.raises(ValueError, match=r"^dropout: .*randomness"):
        vmap(F.dropout)(x)
    with pytest.raises(ValueError, match=r"^scaled_dot_product_attention: .*randomness"):
        vmap(lambda x: attention(x, x, x, dropout_p=0.1))(x)


def test_a_nan_in_attention_stays_with_its_example_and_the_queries_that_see_it():
    q, v = normal(EXAMPLES, 5, 4), normal(EXAMPLES, 5, 4, seed=1)
    v[1, 3, 0] = np.nan

    def f(q, v):
        return attention(q, q, v, is_causal=True)

    y = vmap(f)(q, v)
    assert y.isnan().nonzero().tolist() == [[1, 3, 0], [1, 4, 0]]
    close(y, looped(f, (0, 0))(q, v))
    for got, expected in zip(*(t(pulled(f), (0, 0, 0))(q, q, v) for t in (vmap, looped)), strict=True):
        close(got[::2], expected[::2])


def test_batch_norm_updates_running_statistics_only_if_each_example_has_its_own():
    x, mean, var = normal(EXAMPLES, 6, 2), plait.zeros(EXAMPLES, 2), plait.ones(EXAMPLES, 2)

    def train(x, mean, var, weight=None):
        return F.batch_norm(x, mean, var, weight, training=True, momentum=1.0)

    with pytest.raises(ValueError, match=r"batch_norm: inside vmap.*running statistics"):
        vmap(train, (0, 0, None))(x, mean, var[0])
    assert not mean.any()
    vmap(train)(x, mean, var)
    close(mean, x.mean(1))
    close(var, x.var(1))
    vmap(lambda weight: train(x[2], mean[0], var[0], weight))(normal(4, 2))
    close(mean[0], x[2].mean(0))


def test_embedding_limits_the_rows_of_all_examples_and_spares_the_padding_row():
    indices, table = plait.tensor([[0, 1], [1, 1], [2, 0]]), plait.full((4, 1), 3.0)
    close(vmap(lambda i: F.embedding(i, table, max_norm=1.0))(indices), plait.ones(3, 2, 1))
    close(table[:, 0], plait.tensor([1.0, 1, 1, 3]))
    tables = plait.full((3, 4, 1), 3.0)
    vmap(lambda i, table: F.embedding(i, table, max_norm=1.0))(indices, tables)
    close(tables[..., 0], plait.tensor([[1.0, 1, 3, 3], [3, 1, 3, 3], [1, 3, 1, 3]]))

    def total(table, i):
        return F.embedding(i, table, padding_idx=0).sum()

    assert vmap(grad(total), (None, 0))(table, indices)[..., 0].tolist() == [[0, 1, 0, 0], [0, 2, 0, 0], [0, 0, 1, 0]]
    assert grad(lambda table: vmap(total, (None, 0))(table, indices).sum())(table)[:, 0].tolist() == [0, 3, 1, 0]
    # As in PyTorch, the padding row has a tangent.
    assert jvp(lambda table: total(table, indices), (table,), (plait.ones(4, 1),))[1].item() == 6


def test_one_hot_inside_vmap_needs_the_number_of_classes():
    classes = plait.tensor([2, 0])
    assert vmap(lambda x: F.one_hot(x, 3))(classes).tolist() == [[0, 0, 1], [1, 0, 0]]
    with pytest.raises(ValueError, match=r"one_hot: inside vmap.*num_classes"):
        vmap(F.one_hot)(classes)


def test_class_weights_promote_the_loss_of_probabilities():
    x, weight = plait.zeros(1, 2), plait.tensor([1.0, 3.0], dtype=plait.float64)
    close(F.cross_entropy(x, x + 0.5, weight), plait.tensor(2 * np.log(2), dtype=plait.float64), 1e-6)
