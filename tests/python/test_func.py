"""plait.func: trees, options, errors and modules. Expected values are NumPy's, or worked out by hand."""

import collections
import weakref

import numpy as np
import pytest

import plait
from plait import nn, tensor
from plait.func import (
    functional_call,
    grad,
    grad_and_value,
    hessian,
    jacfwd,
    jacrev,
    jvp,
    replace_all_batch_norm_modules_,
    stack_module_state,
    vjp,
    vmap,
)

Point = collections.namedtuple("Point", "x y")
JACOBIANS = [jacrev, jacfwd, *(lambda *a, n=n, **k: jacrev(*a, chunk_size=n, **k) for n in (1, 2))]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def close(got, expected):
    assert tuple(got.shape) == np.shape(expected)
    np.testing.assert_allclose(got.detach().cpu().numpy(), expected, rtol=1e-9, atol=1e-9)


a, v = normal(3, 3), normal(3, seed=1)


def test_a_mapped_function_sees_one_example_whatever_axis_holds_the_batch():
    close(vmap(plait.dot, in_dims=(1, None))(tensor(a), tensor(v)), v @ a)
    close(vmap(plait.matmul, in_dims=(None, -1), out_dims=-1)(tensor(a), tensor(a)), a @ a)
    close(vmap(lambda number: number * tensor(v))(tensor(a[0])), np.outer(a[0], v))
    close(plait.vmap(lambda number: number.sum(0))(tensor(v)), v)


def test_nested_forward_derivatives_keep_their_levels_apart():
    def slope(f, at):
        return jvp(f, (at,), (plait.ones_like(at),))[1]

    close(slope(lambda x: x * slope(lambda y: x * y + y, tensor(5.0)), tensor(3.0)), 7)  # of x * (x + 1)
    # The last is t**3 - t**2 - 2 * t, and the first factor is zero.
    close(slope(lambda t: slope(lambda t: plait.stack([t - 2, t, t + 1]).cumprod(0), t), tensor(2.0)), [0, 2, 10])


def test_vmap_keeps_the_kinds_of_branches_and_passes_other_leaves_on():
    def f(tree, size, *, shift):
        assert type(tree) is collections.OrderedDict
        assert type(size) is plait.Size
        point, (name, nothing) = tree["point"], tree["rest"]
        return [Point(point.x + shift, point.y), collections.defaultdict(list, best=point.x.max(0)), name, nothing]

    tree = collections.OrderedDict(point=Point(tensor(a), tensor(v)), rest=["name", None])
    in_dims = ({"rest": None, "point": (1, None)}, None)
    point, named, name, nothing = vmap(f, in_dims, [(1, None), 0, None, None])(tree, tensor(a).shape, shift=tensor(v))
    close(point.x, a + v[:, None])
    close(point.y, v)
    close(named["best"].values, a.max(0))
    close(named["best"].indices, a.argmax(0))
    assert (named.default_factory, name, nothing) == (list, "name", None)


def test_chunks_bound_the_examples_of_one_call():
    calls = []
    close(vmap(lambda x: calls.append(x) or x * 2, 1, (1,), chunk_size=2)(tensor(a)), a * 2)
    assert len(calls) == 2


@pytest.mark.parametrize(("randomness", "distinct"), [("same", 1), ("different", 5)])
def test_randomness_holds_across_chunks(randomness, distinct):
    drawn = vmap(lambda x: x + plait.rand(()), randomness=randomness, chunk_size=2)(plait.zeros(5))
    assert len(set(drawn.tolist())) == distinct


def test_argnums_choose_trees_in_their_own_order():
    def f(x, scale, named, *, power):
        return (x**power * named["w"]).sum() * scale

    (by_named, by_x), value = grad_and_value(f, (-1, 0))(tensor(v), 2, {"w": tensor(a[0]), "idle": tensor(a)}, power=2)
    close(value, 2 * v**2 @ a[0])
    close(by_x, 4 * v * a[0])
    close(by_named["w"], 2 * v**2)
    close(by_named["idle"], 0 * a)


def test_aux_is_handed_on_with_only_the_history_that_leads_outside():
    def f(x):
        return x.square().sum(), {"double": x * 2, "note": "text"}

    x = tensor(v)
    auxes = [grad(f, has_aux=True)(x)[1], grad_and_value(f, 0, True)(x)[1][1], vjp(f, x, has_aux=True)[2]]
    auxes += [jvp(f, (x,), (x,), has_aux=True)[2], *(jacobian(f, has_aux=True)(x)[1] for jacobian in JACOBIANS)]
    for aux in auxes:
        close(aux["double"], 2 * v)
        assert aux["note"] == "text"
        assert not aux["double"].requires_grad
    close(grad(lambda x: grad(f, has_aux=True)(x)[1]["double"].sum())(x), [2, 2, 2])
    w = tensor(v, requires_grad=True)
    grad(lambda x: (x.sum(), x * w), has_aux=True)(x)[1].sum().backward()
    close(w.grad, v)


def test_an_inner_transform_leaves_no_history_in_the_results_of_an_outer_one():
    found, value = grad_and_value(lambda x: vjp(lambda y: x * y, tensor(v))[0].square().sum())(tensor(a[0]))
    close(found, 2 * a[0] * v**2)
    assert not found.requires_grad
    assert not value.requires_grad


def test_a_pullback_can_be_kept_freed_and_recorded():
    x = tensor(v, requires_grad=True)
    _, pull = vjp(lambda x: {"sin": x.sin(), "sum": x.sum()}, x)
    cotangents = {"sum": tensor(a[0, 0]), "sin": tensor(a[1])}
    close(pull(cotangents)[0], np.cos(v) * a[1] + a[0, 0])
    assert not pull(cotangents, create_graph=False)[0].requires_grad
    with plait.no_grad():
        (recorded,) = pull(cotangents, create_graph=True)
    close(plait.autograd.grad(recorded.sum(), x)[0], -np.sin(v) * a[1])

    _, pull = vjp(plait.sin, tensor(v))
    close(pull(tensor(v), retain_graph=False)[0], np.cos(v) * v)
    with pytest.raises(plait.AutogradError, match="retain_graph"):
        pull(tensor(v))


def test_jvp_gives_zeros_for_a_constant_unless_strict():
    def f(x):
        return x.exp(), tensor(a)

    _, (varying, constant) = jvp(f, (tensor(v),), (tensor(a[0]),))
    close(varying, np.exp(v) * a[0])
    close(constant, 0 * a)
    with pytest.raises(plait.AutogradError, match="output 1 does not depend"):
        jvp(f, (tensor(v),), (tensor(v),), strict=True)


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_a_jacobian_has_a_block_for_each_output_and_input(jacobian):
    m, s = a[:2], v[0]
    blocks = jacobian(lambda m, x, s: {"y": m @ x * s, "s": s * s, "m": m.t()}, (0, 1, 2))(*map(tensor, (m, v, s)))
    expected = {
        "y": (np.einsum("ij,k->ijk", np.eye(2), v) * s, m * s, m @ v),
        "s": (0 * m, 0 * v, 2 * s),
        "m": (np.einsum("il,jk->ijkl", np.eye(3), np.eye(2)), np.zeros((3, 2, 3)), np.zeros((3, 2))),
    }
    for name, row in expected.items():
        for got, block in zip(blocks[name], row, strict=True):
            close(got, block)


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_a_jacobian_may_be_empty(jacobian):
    close(jacobian(lambda x: x[:0])(tensor(v)), np.zeros((0, 3)))
    close(jacobian(lambda x: x.sum() + tensor(v))(tensor(v[:0])), np.zeros((3, 0)))


@pytest.mark.parametrize("outer", JACOBIANS)
@pytest.mark.parametrize("inner", JACOBIANS)
def test_jacobians_nest_into_hessians_for_each_example(outer, inner):
    got = vmap(outer(inner(lambda x: (x @ tensor(a) @ x) + x.sin().sum())))(tensor(a))
    close(got, [a + a.T - np.diag(np.sin(x)) for x in a])


def test_a_hessian_has_a_block_for_each_pair_of_arguments():
    (xx, xy), (yx, yy) = hessian(lambda x, y: (x * x).sum() * y, (0, 1))(tensor(v), tensor(a[0, 0]))
    for got, expected in [(xx, 2 * a[0, 0] * np.eye(3)), (xy, 2 * v), (yx, 2 * v), (yy, 0)]:
        close(got, expected)


def test_jacfwd_calls_the_function_once_with_its_randomness():
    def f(x):
        return x * plait.rand(()) + x.sum() * 0

    assert len(set(jacfwd(f, randomness="same")(tensor(v)).diagonal().tolist())) == 1
    with pytest.raises(plait.ValueError, match="randomness"):
        jacfwd(f)(tensor(v))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: vmap(plait.add, (0,))(x, x), "in_dims has a sequence of 1 where a sequence of 2"),
        (lambda x: vmap(plait.add)(x, 2), "in_dims has 0 for a int"),
        (lambda x: vmap(plait.add)(x, x[:2]), "sizes 3 and 2"),
        (lambda x: vmap(plait.sin, 1)(x), "in_dims has 1"),
        (lambda x: vmap(plait.sin, None)(x), "at least one tensor"),
        (lambda x: vmap(plait.sin, out_dims=None)(x), "must not depend on the example"),
        (lambda x: vmap(lambda y: (y, 1))(x), "out_dims has 0 for a int"),
        (lambda x: vmap(plait.sin, chunk_size=0)(x), "chunk_size"),
        (lambda x: vmap(plait.sin, randomness="some")(x), "randomness"),
        (lambda x: grad(plait.sin)(x), "no dimensions"),
        (lambda x: grad(lambda y: (y.sum(), y))(x), "has_aux"),
        (lambda x: grad(plait.sum, has_aux=True)(x), "output, aux"),
        (lambda x: grad(plait.sum, 1)(x), "argnums has 1"),
        (lambda x: grad(plait.dot, (0, -2))(x, x), "each once"),
        (lambda x: grad(plait.sum, [0])(x), "argnums must be"),
        (lambda x: grad(plait.sum)(2.0), "only tensors"),
        (lambda x: grad(plait.sum)(x.long()), "floating"),
        (lambda x: vjp(plait.sin, x)[1]((x, x)), "cotangents has a sequence"),
        (lambda x: vjp(plait.sin, x)[1](x[:1]), "shape"),
        (lambda x: vjp(lambda _: (), x), "no tensor"),
        (lambda x: jvp(plait.sin, x, x), "must be a tuple"),
        (lambda x: jvp(plait.sin, (x,), x), "tangents has a single value"),
        (lambda x: jvp(plait.sin, (x,), (x[:1],)), "shape"),
        (lambda x: jacrev(plait.sin, chunk_size=0), "chunk_size"),
        (lambda x: jacfwd(lambda _: None)(x), "only tensors"),
    ],
)
def test_bad_calls_are_explained(call, words):
    with pytest.raises(plait.Error, match=words):
        call(tensor(v))


def test_a_transformed_function_keeps_nothing_of_its_call():
    for transform in (grad, jacrev, jacfwd, vmap):
        f, x = transform(plait.sum), tensor(v)
        f(x)
        held, x = weakref.ref(x), None
        assert held() is None


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = self.second = nn.Parameter(tensor(2.0))
        self.register_buffer("count", tensor(0.0))
        self.plain = tensor(0.0)

    def forward(self, x=1, *, fails=False):
        self.count = self.count + 1
        if fails:
            raise KeyError
        return self.first * x + 10 * self.second + self.plain


def test_functional_call_follows_ties_and_restores_the_module():
    model, three = Tied(), tensor(3.0)
    own = model.first
    close(functional_call(model, {"first": three}), 33)
    close(functional_call(model, {"first": three}, 2, tie_weights=False), 26)
    close(functional_call(model, ({"second": three}, {"plain": three}), kwargs={"x": 0}), 33)
    state = {"first": three, "count": tensor(7.0)}
    with pytest.raises(KeyError):
        functional_call(model, state, (), {"fails": True}, strict=True)
    assert (state["count"].item(), model.count.item(), model.plain.item()) == (8, 3, 0)
    assert model.first is model.second is own is dict(model.named_parameters())["first"]
    for tensors, options, words in [
        ({"first": three, "second": own}, {}, "tied"),
        ({"first": three}, {"strict": True}, r"\['count'\] are missing"),
        ({"first": three, "count": three, "other": three}, {"strict": True}, r"\['other'\] are unexpected"),
        (({"count": three}, {"count": three}), {}, "more than one"),
        ({"first": three, "count": 1}, {}, "tensor or None"),
        ({"forward": three}, {}, "not a tensor"),
    ]:
        with pytest.raises(plait.Error, match=words):
            functional_call(model, tensors, **options)
        assert model.first is own


def test_functional_call_restores_a_layer_that_is_used_twice():
    layer = nn.Linear(3, 3, bias=False, dtype=plait.float64)
    own = layer.weight
    close(functional_call(nn.Sequential(layer, layer), {"0.weight": tensor(a)}, tensor(v)), a @ a @ v)
    assert layer.weight is own


def test_each_example_has_its_gradient_and_each_model_its_output():
    models = [nn.Sequential(nn.Linear(3, 2), nn.Tanh()).double() for _ in range(4)]
    parameters, buffers = stack_module_state(models)
    assert all(p.is_leaf and p.requires_grad for p in parameters.values())
    w, b = (parameters[name].detach().numpy() for name in ("0.weight", "0.bias"))
    outputs = vmap(lambda *state: functional_call(models[0], state, tensor(v)))(parameters, buffers)
    close(outputs, np.tanh(w @ v + b))
    outputs.sum().backward()
    close(parameters["0.bias"].grad, 1 - np.tanh(w @ v + b) ** 2)

    own = {name: p.detach() for name, p in models[1].named_parameters()}
    found = vmap(grad(lambda p, x: functional_call(models[0], p, x).sum()), (None, 0))(own, tensor(a))
    close(found["0.weight"], (1 - np.tanh(a @ w[1].T + b[1]) ** 2)[:, :, None] * a[:, None])
    assert all(p.grad is None for model in models for p in model.parameters())

    for others in ([], [models[0], models[1].eval()], [models[0], models[2].requires_grad_(False)]):
        with pytest.raises(plait.ValueError, match="stack_module_state"):
            stack_module_state(others)


def test_batch_norms_can_be_made_to_keep_no_statistics():
    model = replace_all_batch_norm_modules_(nn.Sequential(nn.BatchNorm1d(3, dtype=plait.float64)))
    x = normal(2, 4, 3)
    close(vmap(model)(tensor(x)), (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5))
    assert not list(model.buffers())
