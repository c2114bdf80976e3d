"""Checkpoints, and hooks on saved values."""

import gc
import threading
import weakref
from functools import partial

import numpy as np
import pytest

import plait
import plait.nn.functional as F
from plait import nn
from plait.autograd.graph import save_on_cpu, saved_tensors_hooks
from plait.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential
from test_transforms_table import ROWS, case_of

recomputed = partial(checkpoint, use_reentrant=False)
both_kinds = pytest.mark.parametrize("reentrant", [False, True])


def leaf(*shape):
    return plait.tensor(np.random.default_rng(0).normal(size=shape), requires_grad=True)


def copying_hooks():
    return saved_tensors_hooks(lambda x: x.detach().clone(), lambda x: x)


def with_copying_hooks(f, *args):
    with copying_hooks():
        return f(*args)


def gradients_of(case, args, through):
    plait.manual_seed(0)
    args = [x.detach().clone() if place in case.written else x.detach() for place, x in enumerate(args)]
    leaves = [x.requires_grad_() for place, x in enumerate(args) if place in set(case.differentiable) - case.written]

    def f(*args):
        return case.f(*(x.clone() if place in case.written else x for place, x in enumerate(args)))

    roots = [y for y in through(f, *args) if y.requires_grad]
    starts = [plait.arange(y.numel()).view(y.shape).to(y.dtype).cos() for y in roots]
    return plait.autograd.grad(roots, leaves, starts, materialize_grads=True) if roots else []


@pytest.mark.parametrize("row", ROWS, ids=repr)
def test_each_operation_has_the_same_gradients(row):
    case = case_of(row)
    args = case.example()
    expected = gradients_of(case, args, lambda f, *args: f(*args))
    for through in (recomputed, with_copying_hooks):
        for found, wanted in zip(gradients_of(case, args, through), expected, strict=True):
            np.testing.assert_allclose(found.double().numpy(), wanted.double().numpy(), rtol=1e-6, atol=1e-12)


@both_kinds
@pytest.mark.parametrize("width", [4, 128])
def test_dropout_and_autocast_are_as_in_the_first_run(reentrant, width):
    def run(through):
        plait.manual_seed(1)
        model = nn.Sequential(nn.Linear(width, width), nn.Dropout(0.5), nn.ReLU(True), nn.Linear(width, 2))
        x = plait.randn(width, width, requires_grad=True)
        with plait.autocast("cpu"):
            y = through(model, x)
        between = plait.rand(2)
        y.float().square().sum().backward()
        return [y, between, plait.rand(2), x.grad, *(p.grad for p in model.parameters())]

    found = run(partial(checkpoint, use_reentrant=reentrant))
    assert all(map(plait.equal, found, run(lambda f, x: f(x))))
    assert not plait.is_autocast_enabled("cpu")


def test_without_the_generator_the_second_run_draws_anew():
    plait.manual_seed(0)
    x = plait.ones(64, requires_grad=True)
    y = recomputed(lambda x: x * plait.rand(64), x, preserve_rng_state=False)
    y.sum().backward()
    assert not plait.equal(x.grad, y)


def test_saved_values_are_freed_and_each_pass_runs_the_function_once():
    arrays = []

    def f(x):
        array = np.full(3, 2.0)
        arrays.append(weakref.ref(array))
        return (x * plait.from_numpy(array)).sin().exp()

    x = leaf(3)
    y = recomputed(f, x).sum()
    assert [array() for array in arrays] == [None]
    y.backward(retain_graph=True)
    assert [array() for array in arrays] == [None] * 2
    y.backward()
    assert [array() for array in arrays] == [None] * 3
    twice = 2 * x.detach().numpy()
    np.testing.assert_allclose(x.grad.numpy(), 4 * np.cos(twice) * np.exp(np.sin(twice)))
    with pytest.raises(plait.AutogradError, match="freed"):
        y.backward()


def test_higher_derivatives_nesting_and_passes_within():
    def inner(x, scale):
        (slope,) = plait.autograd.grad(x.sin().sum(), x, create_graph=True)
        return {"y": slope * x.exp() * scale}

    def f(x):
        return recomputed(lambda x: recomputed(inner, x.tanh(), scale=2)["y"].square(), x)

    assert plait.autograd.gradcheck(f, leaf(3))
    assert plait.autograd.gradgradcheck(f, leaf(3))


def test_an_outer_checkpoint_keeps_the_inputs_of_an_inner_one():
    calls = []

    def inner(a, b):
        calls.append(a is b)
        return a * b

    x = leaf(3)
    recomputed(lambda x: recomputed(inner, *[x.exp()] * 2), x).sum().backward()
    assert calls == [True] * 3
    np.testing.assert_allclose(x.grad.numpy(), 2 * np.exp(2 * x.detach().numpy()))


@both_kinds
def test_transforms_go_through(reentrant):
    f, x = partial(checkpoint, plait.sin, use_reentrant=reentrant), leaf(3)
    slope = np.cos(x.detach().numpy())
    np.testing.assert_allclose(plait.vmap(plait.func.grad(f))(x).detach().numpy(), slope)
    np.testing.assert_allclose(plait.func.jvp(f, (x,), (plait.ones_like(x),))[1].detach().numpy(), slope)


def test_a_batched_pass_may_run_dropout_again():
    x = plait.ones(8, requires_grad=True)
    y = recomputed(lambda x: F.dropout(x) * x, x)
    (rows,) = plait.autograd.grad(y, x, plait.eye(8), is_grads_batched=True)
    assert plait.equal(rows, 2 * y.diag())


def test_a_function_gets_what_it_saved_though_that_was_overwritten():
    class Square(plait.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, gradient):
            return 2 * ctx.saved_tensors[0] * gradient

    x = leaf(3)
    y, middle = recomputed(lambda x: (Square.apply(middle := x + 1), middle), x)
    middle.detach().zero_()
    y.sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), 2 * x.detach().numpy() + 2)


def test_changes_between_the_runs_are_errors():
    x, weight, steps = leaf(3) * 1, leaf(3), iter([plait.sin, plait.cos, plait.sin, lambda x: x.sin().sin()])
    for match in ("when run again cos", "1 tensors were saved, and when run again 2"):
        with pytest.raises(CheckpointError, match=match):
            recomputed(lambda x: next(steps)(x), weight).sum().backward()
    for overwritten in (x, weight):
        y = recomputed(lambda x: (x + 1) * weight, x)
        overwritten.detach().add_(1)
        with pytest.raises(CheckpointError, match="overwritten"):
            y.sum().backward()


@both_kinds
def test_an_error_in_either_run_leaves_the_thread_as_it_was(reentrant):
    outcomes = iter([0, 1, 0])

    def f(x):
        return x.sin() * plait.rand(()) * (1 / next(outcomes))

    with pytest.raises(ZeroDivisionError):
        checkpoint(f, leaf(3), use_reentrant=reentrant)
    with plait.autocast("cpu"):
        y = checkpoint(f, leaf(3), use_reentrant=reentrant)
    state = plait.get_rng_state()
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()
    assert plait.equal(state, plait.get_rng_state())
    assert plait.is_grad_enabled()
    assert not plait.is_autocast_enabled("cpu")


def test_the_limits_of_the_reentrant_kind():
    x, layer = leaf(3), nn.Linear(3, 3)
    with pytest.raises(plait.AutogradError, match="use_reentrant=False"):
        plait.autograd.grad(checkpoint(plait.sin, x).sum(), x)
    with pytest.raises(ValueError, match="use_reentrant=False"):
        checkpoint(plait.sum, x, dim=0)
    with pytest.warns(UserWarning, match="no argument requires a gradient"):
        assert not checkpoint(layer, plait.ones(3)).requires_grad
    y, text, places = checkpoint(lambda n, x: (x * n, "text", x.argsort()), 3, x)
    y.sum().backward()
    assert (text, places.requires_grad, x.grad.tolist()) == ("text", False, [3] * 3)


@both_kinds
def test_all_segments_but_the_last_run_twice(reentrant):
    calls, x = [], leaf(2)
    functions = [lambda x, place=place: calls.append(place) or x * x.new_tensor(2) for place in range(7)]
    checkpoint_sequential(functions, 3, x, reentrant).sum().backward()
    assert (calls, x.grad.tolist()) == ([*range(7), 2, 3, 0, 1], [128] * 2)
    for segments in (0, 8):
        with pytest.raises(ValueError, match="segments"):
            checkpoint_sequential(functions, segments, x, reentrant)
    with pytest.raises(ValueError, match="twice"):
        checkpoint_sequential(nn.Sequential(nn.Tanh()) * 2, 2, x, reentrant)


def test_another_thread_may_run_the_pass_and_a_long_chain_is_freed():
    x = y = plait.ones(1, requires_grad=True)
    for _ in range(3000):
        y = recomputed(plait.abs, y)
    thread = threading.Thread(target=partial(y.backward, retain_graph=True))
    thread.start()
    thread.join()
    del y
    assert x.grad.item() == 1


def test_the_innermost_hooks_keep_any_object():
    events, x = [], leaf(3)
    outer = saved_tensors_hooks(lambda x: events.append("outer") or x, lambda x: x)
    with outer, saved_tensors_hooks(lambda x: x.tolist(), lambda kept: events.append(kept) or plait.tensor(kept)):
        y = x.sin()
    y.sum().backward()
    assert events == [x.tolist()]
    np.testing.assert_allclose(x.grad.numpy(), np.cos(x.detach().numpy()), rtol=1e-6)


def test_hooks_allow_higher_derivatives():
    assert plait.autograd.gradgradcheck(partial(with_copying_hooks, lambda x: (x * x).exp()), leaf(3))


@pytest.mark.parametrize("size", [3, 2**14])
def test_overwriting_is_an_error_only_if_the_hook_kept_no_copy(size):
    x = leaf(size)
    with save_on_cpu():
        shared = x.exp()
    with copying_hooks():
        copied = x.exp()
    with pytest.raises(plait.AutogradError, match="overwritten"):
        shared.add_(1).sum().backward()
    copied.add_(1).sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), np.exp(x.detach().numpy()))


@pytest.mark.parametrize(("unpack", "error"), [(lambda x: x[1:], plait.AutogradError), (lambda x: None, TypeError)])
def test_a_bad_unpack_hook_is_an_error(unpack, error):
    with saved_tensors_hooks(lambda x: x, unpack), pytest.raises(error, match="unpack hook"):
        leaf(3).sin().sum().backward()


def test_a_result_that_a_hook_keeps_is_freed_with_its_graph():
    kept = []
    with saved_tensors_hooks(lambda x: kept.append(weakref.ref(x)) or x, lambda x: x):
        leaf(3).exp()
    gc.collect()
    assert [x() for x in kept] == [None]


def test_blocks_that_end_out_of_order_do_no_harm():
    hooks, x = copying_hooks(), leaf(3)
    recomputed(lambda x: hooks.__enter__() or x.sin(), x)
    hooks.__exit__()
    x.sin().sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), np.cos(x.detach().numpy()))
