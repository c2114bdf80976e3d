"""A Function's own rules, forward mode by hand, and what plait.autograd does with vmap and forward mode."""

import numpy as np
import pytest

import plait
from plait import tensor
from plait.autograd import Function, forward_ad, functional, gradcheck, gradgradcheck
from plait.func import grad, hessian, jacfwd, jacrev, jvp, vmap

a, v = np.random.default_rng(0).standard_normal((2, 3, 4)), np.array([0.5, -2.0, 3.0, 1.0])
EVERY_CHECK = {"check_forward_ad": True, "check_batched_grad": True, "check_batched_forward_grad": True}


def close(got, expected):
    assert tuple(got.shape) == np.shape(expected)
    np.testing.assert_allclose(got.detach().cpu().numpy(), expected, rtol=1e-9, atol=1e-9)


def leading(info, x, dim):
    return x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)


class Reorder(Function):
    """Along the last dimension, through NumPy."""

    @staticmethod
    def forward(x, order, inverse):
        return tensor(np.take_along_axis(x.numpy(), order.numpy(), -1))

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx, gradient):
        return Reorder.apply(gradient, *reversed(ctx.saved_tensors)), None, None

    @staticmethod
    def jvp(ctx, tangent, *others):
        assert others == (None, None)
        return Reorder.apply(tangent, *ctx.saved_tensors)

    @staticmethod
    def vmap(info, in_dims, *arguments):
        return Reorder.apply(*(leading(info, x, dim) for x, dim in zip(arguments, in_dims, strict=True))), 0


class Sort(Function):
    @staticmethod
    def forward(x, sign):
        order = np.argsort(sign * x.numpy())
        return tensor(np.take_along_axis(x.numpy(), order, -1)), tensor(order), tensor(np.argsort(order)), "sorted"

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.mark_non_differentiable(*output[1:3])
        ctx.save_for_backward(output[2], output[1])
        ctx.save_for_forward(*output[1:3])

    @staticmethod
    def backward(ctx, gradient, *_):
        return Reorder.apply(gradient, *ctx.saved_tensors), None

    @staticmethod
    def jvp(ctx, tangent, _):
        return Reorder.apply(tangent, *ctx.saved_tensors), None, None, None

    @staticmethod
    def vmap(info, in_dims, x, sign):
        assert in_dims[1] is None
        return Sort.apply(leading(info, x, in_dims[0]), sign), (0, 0, 0, None)


def ordered(x):
    return Sort.apply(x, 1)[0]


def score(x):
    return (ordered(x) ** 2 * tensor(v)).sum()


def test_rules_carry_numpy_through_every_transform():
    x, weights = tensor(a), v[a.argsort().argsort()]
    moves = np.eye(4)[a.argsort()]
    close(vmap(vmap(ordered))(x), np.sort(a))
    close(vmap(ordered, 1, 1)(x[0]), np.sort(a[0], 0))
    close(grad(score)(x[0, 0]), 2 * (a * weights)[0, 0])
    close(vmap(vmap(grad(score)))(x), 2 * a * weights)
    close(grad(lambda x: vmap(vmap(score))(x).sum())(x), 2 * a * weights)
    close(jvp(vmap(ordered), (x[0],), (x[1],))[1], np.take_along_axis(a[1], a[0].argsort(), -1))
    for jacobian in (jacrev, jacfwd):
        close(vmap(jacobian(ordered))(x[0]), moves[0])
        close(jacobian(vmap(ordered))(x[0]), np.einsum("ik,ijl->ijkl", np.eye(3), moves[0]))
    close(vmap(hessian(score))(x[0]), 2 * weights[0][:, None] * np.eye(4))
    assert gradcheck(ordered, x[0, 0].clone().requires_grad_(), **EVERY_CHECK)


class Scale(Function):
    """`(x * w, w * 2)`. The second does not depend on the example."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x, w):
        return x * w, w * 2

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, first, second):
        x, w = ctx.saved_tensors
        return first * w, first * x + second * 2

    @staticmethod
    def jvp(ctx, dx, dw):
        x, w = ctx.saved_tensors
        return dx * w + x * dw, dw * 2


class ScaleByRule(Scale):
    generate_vmap_rule = False

    @staticmethod
    def vmap(info, in_dims, x, w):
        assert (info.batch_size, info.randomness, in_dims) == (3, "error", (0, None))
        plait.rand(1)  # allowed, since the rule is outside the vmap
        return (tensor((x.numpy() * w.numpy()).T), w * 2), (1, None)


class ScaleByDifferentiableRule(ScaleByRule):
    vmap = staticmethod(lambda info, in_dims, x, w: (((x * w).T, w * 2), (1, None)))


@pytest.mark.parametrize("scale", [Scale, ScaleByRule, ScaleByDifferentiableRule])
def test_a_shared_weight_has_a_gradient_for_each_example_and_their_sum(scale):
    def loss(w, x):
        return sum(scale.apply(x, w)).sum()

    close(vmap(grad(loss), (None, 0))(tensor(v), tensor(a[0])), a[0] + 2)
    if scale is ScaleByRule:
        with pytest.raises(plait.Error, match="detach"):
            grad(lambda w: vmap(loss, (None, 0))(w, tensor(a[0])).sum())(tensor(v))
        return
    close(grad(lambda w: vmap(loss, (None, 0))(w, tensor(a[0])).sum())(tensor(v)), (a[0] + 2).sum(0))
    close(jacfwd(vmap(loss, (None, 0)), randomness="same")(tensor(v), tensor(a[0])), a[0] + 2)


class Disagreeing(Function):
    """`x * x`, whose `backward` and `jvp` give 3 and 5 times the derivative."""

    forward = staticmethod(lambda x: x * x)
    setup_context = staticmethod(lambda ctx, inputs, output: ctx.save_for_backward(*inputs))
    backward = staticmethod(lambda ctx, gradient: 6 * gradient * ctx.saved_tensors[0])
    jvp = staticmethod(lambda ctx, tangent: 10 * tangent * ctx.saved_tensors[0])
    vmap = staticmethod(lambda info, in_dims, x: (x * x, in_dims[0]))


@pytest.mark.parametrize("outer", [jacrev, jacfwd])
@pytest.mark.parametrize(("inner", "factor"), [(jacrev, 3), (jacfwd, 5)])
def test_derivatives_outside_vmap_are_the_rules_and_those_inside_the_functions(outer, inner, factor):
    f = Disagreeing.apply
    close(outer(vmap(f))(tensor(v)), np.diag(2 * v))
    close(vmap(inner(f))(tensor(v)), factor * 2 * v)
    # The inner derivative is factor * 2x * cos(x * x).
    both = outer(vmap(inner(lambda x: f(x).sin())))
    close(both(tensor(v)), np.diag(factor * 2 * (np.cos(v * v) - 2 * v * v * np.sin(v * v))))


def test_a_backward_that_reads_elements_serves_a_pass_from_outside_vmap():
    class Square(Disagreeing):
        backward = staticmethod(lambda ctx, g: tensor(2 * g.numpy() * ctx.saved_tensors[0].detach().numpy()))
        vmap = staticmethod(lambda info, in_dims, x: (Square.apply(x), in_dims[0]))

    x = tensor(a, requires_grad=True)
    vmap(vmap(Square.apply))(x).sum().backward()
    close(x.grad, 2 * a)
    close(vmap(lambda x: plait.autograd.grad(Disagreeing.apply(x).sum(), x)[0])(x), 6 * a)


def test_a_vmap_rule_may_write_to_a_dirty_argument():
    class Double(Function):
        forward = staticmethod(lambda x: x.mul_(2))
        setup_context = staticmethod(lambda ctx, inputs, output: ctx.mark_dirty(*inputs))
        backward = jvp = staticmethod(lambda ctx, derivative: derivative * 2)
        vmap = staticmethod(lambda info, in_dims, x: (Double.apply(x), in_dims[0]))

    def doubled(x, apply=Double.apply):
        y = x + 0
        apply(y)
        return y

    for jacobian in (jacrev, jacfwd):
        close(jacobian(lambda x: doubled(x, vmap(Double.apply)))(tensor(v)), 2 * np.eye(4))
        close(vmap(jacobian(doubled))(tensor(v)), [2] * 4)


@pytest.mark.parametrize(("result", "words"), [(lambda x: x, "pair"), (lambda x: (x[:1], 0), "1 examples")])
def test_a_bad_vmap_rule_is_explained(result, words):
    class Bad(Scale):
        vmap = staticmethod(lambda info, in_dims, x, w: result(x))

    with pytest.raises(plait.Error, match=words):
        vmap(Bad.apply)(tensor(a), tensor(a))


class Exp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0]

    jvp = backward


class ExpInPlace(Exp):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x.exp_())
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def jvp(ctx, tangent):
        return tangent.mul_(ctx.saved_tensors[0])


def through_a_view(x):
    y = x + 0
    ExpInPlace.apply(y[:])
    return y


@pytest.mark.parametrize("f", [Exp.apply, lambda x: ExpInPlace.apply(x + 0), through_a_view])
@pytest.mark.parametrize("outer", [jacrev, jacfwd])
@pytest.mark.parametrize("inner", [jacrev, jacfwd])
def test_saved_and_dirty_outputs_keep_their_batches_and_tangents(f, outer, inner):
    got = vmap(outer(inner(lambda x: (f(x) * x).sum())))(tensor(a[0]))
    close(got, (np.exp(a[0]) * (a[0] + 2))[:, None] * np.eye(4))


@pytest.mark.parametrize("materializes", [True, False])
def test_a_missing_tangent_is_zeros_or_none(materializes):
    class Add(Function):
        @staticmethod
        def forward(ctx, x, y, number):
            ctx.set_materialize_grads(materializes)
            return x + y

        @staticmethod
        def jvp(ctx, dx, dy, nothing):
            assert nothing is None
            assert dy.tolist() == [0] * 4 if materializes else dy is None
            return dx

    close(jvp(lambda x: Add.apply(x, tensor(v), 1), (tensor(v),), (tensor(a[0, 0]),))[1], a[0, 0])


def test_forward_mode_needs_a_tangent_for_each_output():
    for rule, words in [(None, "define jvp"), (staticmethod(lambda ctx, t: (t, t)), "2 tangents for 1")]:
        with pytest.raises(plait.AutogradError, match=words):
            jvp(type("Bad", (Exp,), {"jvp": rule}).apply, (tensor(v),), (tensor(v),))


def test_gradcheck_finds_the_rule_that_is_wrong():
    class WrongJvp(Exp):
        jvp = staticmethod(lambda ctx, tangent: tangent)

    class WrongBackward(Exp):
        backward = staticmethod(lambda ctx, gradient: gradient)

    class WrongVmap(Reorder):
        vmap = staticmethod(lambda info, in_dims, x, *_: (x, in_dims[0]))

    class Reverse(Function):
        forward = staticmethod(lambda ctx, x: x.flip(0))
        backward = jvp = staticmethod(lambda ctx, x: WrongVmap.apply(x, *[tensor([3, 2, 1, 0])] * 2))

    x = tensor(v, requires_grad=True)
    assert gradcheck(Scale.apply, (x, x), **EVERY_CHECK)
    assert gradcheck(WrongJvp.apply, x)
    assert gradcheck(WrongBackward.apply, x, check_forward_ad=True, check_backward_ad=False)
    assert gradcheck(Reverse.apply, x, check_forward_ad=True)
    assert gradgradcheck(Exp.apply, x, check_fwd_over_rev=True, check_batched_grad=True)
    assert gradgradcheck(WrongJvp.apply, x)
    for check, f, options, method in [
        (gradcheck, WrongJvp, {"check_forward_ad": True}, "forward mode"),
        (gradcheck, Reverse, {"check_batched_grad": True}, "the backward pass under vmap"),
        (gradcheck, Reverse, EVERY_CHECK | {"check_batched_grad": False}, "forward mode under vmap"),
        (gradgradcheck, WrongJvp, {"check_fwd_over_rev": True, "check_rev_over_rev": False}, "forward mode"),
    ]:
        with pytest.raises(plait.AutogradError, match=f"by {method}, but"):
            check(f.apply, x, **options)
    for options in ({"check_backward_ad": False}, {"check_batched_forward_grad": True}):
        with pytest.raises(plait.ValueError, match="checked"):
            gradcheck(Exp.apply, x, **options)


def test_one_pass_serves_a_batch_of_gradients():
    x, idle = tensor(v, requires_grad=True), tensor(v, requires_grad=True)
    found, nothing = plait.autograd.grad(x**3, (x, idle), tensor(a[0]), None, True, True, True, is_grads_batched=True)
    close(found, 3 * v**2 * a[0])
    assert nothing is None
    close(plait.autograd.grad(found.sum(), x)[0], 6 * v * a[0].sum(0))
    with pytest.raises(plait.ValueError, match="needs grad_outputs"):
        plait.autograd.grad(x.sum(), x, is_grads_batched=True)


@pytest.mark.parametrize("vectorize", [False, True])
@pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
def test_every_strategy_gives_the_same_derivatives(vectorize, strategy):
    x, m = tensor(v, requires_grad=True), a[0]
    inputs, options = (x, tensor(m)), (False, vectorize, strategy)
    (by_x, by_m), (sum_by_x, sum_by_m) = functional.jacobian(lambda x, m: (m @ x, x.sum()), inputs, False, *options)
    for got, expected in [(by_x, m), (by_m, np.eye(3)[..., None] * v), (sum_by_x, v**0), (sum_by_m, 0 * m)]:
        close(got, expected)
        assert not got.requires_grad
    second = functional.hessian(lambda x: (x**4).sum(), x, True, *options)
    close(second, np.diag(12 * v**2))
    close(plait.autograd.grad(second.sum(), x)[0], 24 * v)


def test_products_with_a_jacobian_and_a_hessian():
    x, m, u = tensor(v, requires_grad=True), a[0], a[1, 0]
    close(functional.vjp(lambda x: tensor(m) @ x, x, tensor(u[:3]))[1], u[:3] @ m)
    close(functional.vjp(lambda x: x @ x, x)[1], 2 * v)
    outputs, products = functional.jvp(lambda x: (tensor(m) @ x, tensor(u)), x, tensor(u))
    close(outputs[0], m @ v)
    close(products[0], m @ u)
    close(products[1], 0 * u)
    for product in (functional.vhp, functional.hvp):
        value, found = product(lambda x: (x**3).sum(), x, tensor(u), create_graph=True)
        close(value, (v**3).sum())
        close(found, 6 * v * u)
        close(plait.autograd.grad(found.sum(), x)[0], 6 * u)
        with pytest.raises(plait.AutogradError, match="without strict"):
            product(plait.sum, x, tensor(u), strict=True)
    with pytest.raises(plait.ValueError, match="left out only for a single element"):
        functional.jvp(plait.sin, x)
    with pytest.raises(plait.ValueError, match="strategy"):
        functional.jacobian(plait.sin, x, strategy="sideways")


def test_tangents_by_hand_last_as_long_as_their_level():
    x, direction = tensor(v, requires_grad=True), tensor(a[0, 0])
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, direction)
        y = dual.sin()
        primal, tangent = forward_ad.unpack_dual(y)
        assert forward_ad.unpack_dual(primal).tangent is forward_ad.unpack_dual(x).tangent is None
        forward_ad.unpack_dual(dual + 1).tangent.detach().zero_()
        close(forward_ad.unpack_dual(dual).tangent, a[0, 0])
        with pytest.raises(plait.AutogradError, match="already"):
            forward_ad.make_dual(dual, direction)
    close(primal, np.sin(v))
    close(tangent, np.cos(v) * a[0, 0])
    close(plait.autograd.grad((primal + tangent).sum(), x)[0], np.cos(v) - np.sin(v) * a[0, 0])
    assert forward_ad.unpack_dual(y).tangent is None
    with pytest.raises(plait.AutogradError, match="dual level"):
        forward_ad.make_dual(x, direction)
