"""How vmap, forward mode and reverse mode meet each other, views and writes. Expected values are worked out by hand."""

import gc
import itertools

import numpy as np
import pytest

import plait
from plait.func import grad, jvp, vjp, vmap

F = plait.nn.functional


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def close(got, expected):
    assert tuple(got.shape) == np.shape(expected)
    np.testing.assert_allclose(got.detach().numpy(), expected, rtol=1e-9, atol=1e-9)


def slope(f):
    return lambda x: jvp(f, (x,), (plait.ones_like(x),))[1]


def summed_grad(f):
    return grad(lambda x: f(x).sum())


def mapped(f):
    return lambda x: vmap(f)(plait.stack([x, x]))[1]


@pytest.mark.parametrize("transforms", list(itertools.product([slope, summed_grad, mapped], repeat=3)))
def test_they_nest_in_any_order(transforms):
    a = normal(3)

    def f(x):
        y = x.clone()
        y[1:] *= 1
        return y.exp() * x

    for transform in transforms:
        f = transform(f)
    order = sum(transform is not mapped for transform in transforms)
    close(f(plait.tensor(a)), np.exp(a) * (a + order))


@pytest.mark.parametrize("outer", [slope, grad])
@pytest.mark.parametrize("inner", [slope, grad])
def test_an_inner_derivative_holds_what_it_closes_over_constant(outer, inner):
    x = plait.tensor(3.0, dtype=plait.float64)
    close(outer(lambda x: x * inner(lambda y: x * y * y)(x))(x), 54)  # of 2 x**3


def test_a_shared_weight_has_a_gradient_for_each_example_inside_vmap_and_their_sum_outside():
    a, w, rows = normal(5, 3), normal(2, 3, seed=1), np.array([0, 1, 1, 0, 1])
    x, index = plait.tensor(a), plait.tensor(rows)

    def loss(w, x, i):
        return F.linear(x, w).square().sum() + (x @ w.T).sum() + (w @ x).sum() + (w[i] * x).sum() + w.sum()

    each = (2 * (a @ w.T) + 2 + np.eye(2)[rows])[:, :, None] * a[:, None] + 1
    close(vmap(grad(loss), in_dims=(None, 0, 0))(plait.tensor(w), x, index), each)
    weight = plait.tensor(w, requires_grad=True)
    vmap(loss, in_dims=(None, 0, 0))(weight, x, index).sum().backward()
    close(weight.grad, each.sum(0))


def test_gradients_for_each_example_can_be_differentiated():
    a, w = normal(4, 3), plait.tensor(normal(3, seed=1), requires_grad=True)
    each = vmap(grad(lambda x: (x * w).square().sum()))(plait.tensor(a))
    each.sum().backward()
    close(w.grad, 4 * a.sum(0) * w.detach().numpy())


def test_a_write_to_an_argument_reaches_the_callers_tensor_and_its_history():
    a = normal(2, 3)
    leaf = plait.tensor(a, requires_grad=True)
    x = leaf * 1
    first = vmap(lambda column: column[0].mul_(3), in_dims=1)(x)
    first.mul_(2)
    close(x, a * [[6], [1]])
    x.sum().backward()
    close(leaf.grad, np.ones((2, 3)) * [[6], [1]])
    with pytest.raises(plait.AutogradError, match="leaf"):
        vmap(lambda row: row.zero_())(leaf)
    close(leaf, a)


def doubled_plus(a, b):
    return a.mul_(2) + b


@pytest.mark.parametrize("derivative", [slope, summed_grad])
@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda y: vmap(doubled_plus)(y, y), 4),
        (lambda y: vmap(doubled_plus, (0, 1))(y, y), 4),
        (lambda y: vmap(vmap(doubled_plus))(y, y.T), 4),
        (lambda y: vmap(lambda a: (y.mul_(2), a[:] + 0)[1])(y), 2),
        (lambda y: vmap(lambda a, b: (a.mul_(2), b + 0)[1])(y[:, :1], y), [2, 1]),
        (lambda y: jvp(doubled_plus, (y, y), (plait.ones_like(y),) * 2)[0], 4),
    ],
)
def test_a_write_reaches_the_derivatives_of_every_argument_on_that_storage(derivative, f, expected):
    close(derivative(lambda x: f(x * 1))(plait.tensor(normal(2, 2))), np.ones((2, 2)) * expected)


def test_a_derivative_inside_vmap_survives_a_write_to_another_part_of_the_callers_tensor():
    a = normal(3, 4)
    for derivative in (grad, lambda f: lambda w, *rest: slope(lambda w: f(w, *rest))(w)):
        y = plait.tensor(a)
        each = vmap(derivative(lambda w, left, right: (left.mul_(w) * right).sum()), (None, 0, 0))
        close(each(plait.tensor(2.0, dtype=y.dtype), y[:, :2], y[:, 2:]), (a[:, :2] * a[:, 2:]).sum(1))


def test_a_write_to_a_dual_gives_no_tangent_to_its_primal():
    a = normal(3)
    x = plait.tensor(a)
    close(slope(lambda dual: dual.mul_(2) * x)(x), 4 * a)


def test_a_mapped_index_picks_a_copy_and_a_shared_table_has_the_rows_of_all_limited():
    a, indices = normal(3, 4), plait.tensor([0, 2, 2])
    x = plait.tensor(a)
    close(vmap(lambda row, i: row[i].add_(1))(x, indices), a[[0, 1, 2], [0, 2, 2]] + 1)
    close(x, a)
    limited = a * (0.1 / (np.linalg.norm(a, axis=1, keepdims=True) + 1e-7))
    close(vmap(lambda i: F.embedding(i, x, max_norm=0.1))(indices), limited[[0, 2, 2]])
    close(x, [limited[0], a[1], limited[2]])


def test_a_hook_belongs_to_the_transform_that_differentiates_its_tensor():
    def hooked(x):
        x.register_hook(lambda gradient: gradient * 2)
        return x

    a = normal(3)
    inner = summed_grad(lambda x: hooked(x * 1) ** 3)
    close(summed_grad(inner)(plait.tensor(a)), 12 * a)
    x = plait.tensor(a, requires_grad=True)
    inner(x).sum().backward()
    close(x.grad, 12 * a)
    # This one is the outer transform's, although it is registered inside the inner.
    close(summed_grad(lambda w: summed_grad(lambda x: x * x * hooked(w * 1))(plait.tensor(a)))(x), 4 * a)


def test_inference_mode_stops_tangents_but_not_a_transform_inside_it():
    a = normal(3)
    square = plait.inference_mode(plait.square)
    close(slope(lambda x: square(x) * x)(plait.tensor(a)), a * a)
    with plait.inference_mode():
        close(slope(plait.square)(plait.tensor(a)), 2 * a)


def test_grad_refuses_a_write_to_the_original_of_its_argument():
    original = plait.ones(2, requires_grad=True) * 1

    def f(x):
        original.mul_(2)
        return (x * x).sum()

    with pytest.raises(plait.AutogradError, match="also its argument"):
        grad(f)(original)


def test_tangents_follow_writes_through_older_views_and_under_no_grad():
    a = normal(2, 2)

    def f(x):
        out = plait.zeros(2, 2, dtype=x.dtype)
        column = out[:, 0]
        with plait.no_grad():
            out[0] = x[1].exp()
        out[1].add_(x[0]).exp_().mul_(2)
        return column

    close(slope(f)(plait.tensor(a)), [np.exp(a[1, 0]), 2 * np.exp(a[0, 0])])


def test_results_have_no_history_unless_something_outside_requires_a_gradient():
    x, w = plait.ones(2), plait.ones(2, requires_grad=True)
    assert not grad(lambda x: (x * x).sum())(x).requires_grad
    assert not slope(summed_grad(plait.exp))(x).requires_grad
    assert not vjp(plait.exp, x)[0].requires_grad
    assert grad(lambda x: (x * x * w).sum())(x).requires_grad
    with plait.no_grad():
        assert not grad(lambda x: (x * x * w).sum())(x).requires_grad


def test_a_tangent_can_be_differentiated_through_an_inner_gradient():
    a = normal(3)
    x = plait.tensor(a)
    close(grad(lambda v: jvp(summed_grad(plait.exp), (x,), (v,))[1].sum())(plait.ones_like(x)), np.exp(a))


def test_a_tensor_with_a_tangent_does_not_stand_for_a_number():
    with pytest.raises(TypeError):
        slope(lambda s: F.leaky_relu(-plait.ones(2), s))(plait.tensor(0.5))


def test_forward_mode_over_a_recorded_graph_frees_it():
    w = plait.ones(2, requires_grad=True)

    class Witness:
        alive = True

        def __call__(self, gradient):
            return gradient

        def __del__(self):
            Witness.alive = False

    def f(x):
        y = (x * w).exp()
        y.register_hook(Witness())
        return y

    jvp(f, (plait.ones(2),), (plait.ones(2),))
    gc.collect()
    assert not Witness.alive


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * x[0].item(),
        lambda x: x if x[0] > 0 else -x,
        lambda x: plait.tensor(x.numpy()),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x.unique(),
        lambda x: plait.zeros(3).copy_(x),
        lambda x: plait.zeros(3).index_put_((x.argmax(keepdim=True),), plait.ones(1)),
        lambda x: x + plait.rand(3),
    ],
)
def test_what_cannot_be_batched_raises(f):
    with pytest.raises(plait.ValueError, match="vmap"):
        vmap(f)(plait.arange(6.0).view(2, 3))


def test_each_example_of_a_result_can_be_viewed_as_an_unbatched_one_can():
    a = normal(2, 4, 3)
    close(vmap(lambda x: (x * 2).view(-1), in_dims=1)(plait.tensor(a)), 2 * a.swapaxes(0, 1).reshape(4, 6))


@pytest.mark.parametrize("chunk_size", [None, 2])
@pytest.mark.parametrize(("randomness", "distinct"), [("same", 1), ("different", 5)])
def test_randomness(randomness, distinct, chunk_size):
    drawn = vmap(lambda x: x + plait.rand(4), randomness=randomness, chunk_size=chunk_size)(plait.zeros(5, 4))
    assert len(np.unique(drawn.numpy(), axis=0)) == distinct
