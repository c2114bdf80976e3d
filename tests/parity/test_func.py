"""Each program uses the transforms of one library, and both must give the same tree of the same tensors."""

import collections
import inspect

import numpy as np
import pytest
import torch

import plait

Point = collections.namedtuple("Point", "x y")
PROGRAMS = []

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def program(f):
    PROGRAMS.append(f)
    return f


def normal(xp, *shape, seed=0):
    return xp.tensor(np.random.default_rng([seed, *shape]).standard_normal(shape))


def network(xp, seed):
    nn = xp.nn
    layers = nn.Conv1d(2, 3, 2), nn.GroupNorm(1, 3), nn.GELU(), nn.Flatten(), nn.Linear(9, 4), nn.LayerNorm(4)
    model = nn.Sequential(*layers).double()
    model.load_state_dict({name: normal(xp, *x.shape, seed=seed) for name, x in model.state_dict().items()})
    return model


@program
def mapped_trees(xp):
    def f(point, named, *, scale):
        return {"sum": point.x @ point.y * scale, "rest": [named["k"].max(0), (point.y, named["n"])]}

    arguments = Point(normal(xp, 3, 5), normal(xp, 3)), {"k": normal(xp, 2, 5, 4), "n": 7}
    in_dims, out_dims = (Point(-1, None), {"k": 1, "n": None}), {"sum": 0, "rest": [-1, (0, None)]}
    whole = xp.func.vmap(f, in_dims, out_dims)(*arguments, scale=2)
    return whole, xp.vmap(lambda x: x.sort(), 1, chunk_size=2)(arguments[0].x)


@program
def derivatives_of_trees(xp):
    def f(named, number, pair):
        y = (named["w"] @ pair[0]).tanh() * pair[1] * number
        return {"y": y, "norm": y.norm()}, [y.argmax(), y * 2]

    def loss(*arguments):
        outputs, aux = f(*arguments)
        return outputs["norm"], aux

    arguments = {"w": normal(xp, 2, 3)}, 3, [normal(xp, 3), normal(xp)]
    found = [xp.func.hessian(lambda *arguments: loss(*arguments)[0], (0, 2))(*arguments)]
    for argnums in (0, -1, (2,), (2, 0)):
        found += [transform(loss, argnums, True)(*arguments) for transform in (xp.func.grad, xp.func.grad_and_value)]
        found.append(xp.func.jacrev(f, argnums, has_aux=True)(*arguments))
        # PyTorch's jacfwd gives zeros for a negative number.
        found.append(xp.func.jacfwd(f, 2 if xp is torch and argnums == -1 else argnums, True)(*arguments))
        found.append(xp.func.jacrev(f, argnums, has_aux=True, chunk_size=2)(*arguments))
    primals = arguments[::2]
    outputs, pull, aux = xp.func.vjp(lambda named, pair: f(named, 3, pair), *primals, has_aux=True)
    return found, pull(outputs), aux, xp.func.jvp(lambda named, pair: f(named, 3, pair), primals, primals, has_aux=True)


@program
def mixed_dtypes(xp):
    x = normal(xp, 3).float()
    return [transform(lambda x: x.double() * 2)(x) for transform in (xp.func.jacrev, xp.func.jacfwd)]


@program
def history_that_leads_outside(xp):
    x, w = normal(xp, 3), normal(xp, 3, seed=1).requires_grad_()
    found = [xp.func.grad(lambda x: (x * w).sin().sum())(x), xp.func.jacrev(xp.sin)(w), xp.func.jacfwd(xp.sin)(w)]
    with xp.no_grad():
        unrecorded = xp.func.grad_and_value(lambda x: (x * w).sin().sum())(w)
    return found, unrecorded, xp.autograd.grad(sum(each.sum() for each in found), w)


@program
def gradients_for_each_example(xp):
    model = network(xp, 0)

    def loss(parameters, x, target):
        return xp.nn.functional.cross_entropy(xp.func.functional_call(model, parameters, x[None]), target[None])

    parameters = {name: x.detach() for name, x in model.named_parameters()}
    return xp.vmap(xp.func.grad(loss), (None, 0, 0))(parameters, normal(xp, 3, 2, 4), xp.tensor([1, 0, 3]))


@program
def an_ensemble(xp):
    models = [network(xp, seed) for seed in range(3)]
    state = xp.func.stack_module_state(models)
    outputs = xp.vmap(lambda *state: xp.func.functional_call(models[0], state, normal(xp, 5, 2, 4)))(*state)
    return state, outputs, xp.autograd.grad(outputs.sin().sum(), list(state[0].values()))


@program
def whole_derivatives(xp):
    whole, inputs = xp.autograd.functional, (normal(xp, 3).requires_grad_(), normal(xp, 2, 3))

    def f(x, m):
        return (m @ x).sin(), x.prod()

    def loss(x, m):
        return (m @ x).sin().sum() * x.prod()

    found = []
    for records in (False, True):
        found += [whole.vjp(f, inputs, f(*inputs), records), whole.jvp(f, inputs, inputs, records)]
        found += [whole.vhp(loss, inputs, inputs, records), whole.hvp(loss, inputs, inputs, records)]
        found += [whole.jacobian(f, inputs, records, vectorize=True), whole.hessian(loss, inputs, records, False, True)]
    constants = inputs[0].detach(), inputs[1]
    found += map(tuple, whole.jacobian(f, constants, vectorize=True, strategy="forward-mode"))
    return found, xp.autograd.grad(f(*inputs)[0], inputs[0], normal(xp, 4, 2), is_grads_batched=True)


@program
def tangents_by_hand(xp):
    forward_ad = xp.autograd.forward_ad
    with forward_ad.dual_level():
        x = forward_ad.make_dual(normal(xp, 4), normal(xp, 4, seed=1))
        x[1:].mul_(x[0].clone())
        return [tuple(forward_ad.unpack_dual(y)) for y in (x, x.softmax(0), x.detach(), x > 0)]


def assert_same(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        assert (tuple(ours.shape), ours.requires_grad) == (tuple(theirs.shape), theirs.requires_grad)
        np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), rtol=1e-9, atol=1e-10, strict=True)
    elif isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, tuple | list):
        assert isinstance(ours, list if isinstance(theirs, list) else tuple)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert ours == theirs


@pytest.mark.parametrize("run", PROGRAMS)
def test_a_program_gives_the_same_results(run):
    assert_same(run(plait), run(torch))


@pytest.mark.parametrize(
    "path",
    [
        *(f"func.{name}" for name in dir(plait.func) if name[0] != "_"),
        *(f"autograd.functional.{name}" for name in ("jacobian", "hessian", "vjp", "jvp", "vhp", "hvp")),
        *(f"autograd.forward_ad.{name}" for name in ("make_dual", "unpack_dual", "exit_dual_level")),
    ],
)
def test_the_parameters_are_the_same(path):
    def parameters(xp):
        found = inspect.signature(eval(f"xp.{path}", {"xp": xp})).parameters.values()
        return [(each.name, each.kind, each.default) for each in found if each.name[0] != "_"]

    assert parameters(plait) == parameters(torch)
