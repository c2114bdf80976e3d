"""Short programs that use autograd."""

from harness import scenario


def leaves(xp):
    return [xp.tensor(values, dtype=xp.float64, requires_grad=True) for values in ([0.5, -1.0, 2.0], [3.0, 0.25, -2.0])]


def raises(action):
    try:
        action()
    except RuntimeError:
        return True
    return False


@scenario("backward")
def gradients_accumulate(xp, backward):
    a, b = leaves(xp)
    y = a.exp() * b
    backward(y, gradient=b.detach(), retain_graph=True)
    backward(y.sum(), inputs=[a], create_graph=True)
    first = a.grad.clone(), b.grad.clone()
    backward(a.grad.sum())
    second = a.grad.detach().clone(), b.grad.clone()
    return first, second, raises(lambda: backward(y.sum())), raises(lambda: backward(xp.ones(())))


@scenario("autograd.grad")
def gradients_of_any_order(xp, grad):
    a, b = leaves(xp)
    y, orders = (a**4 * b.sin()).sum(), []
    for _ in range(4):
        orders.append(grad(outputs=y, inputs=[a, b], create_graph=True))
        y = orders[-1][0].sum()
    z = a * a
    unused = grad(z, (a, b), grad_outputs=b.detach(), retain_graph=True, allow_unused=True)
    zeros = grad([z.sum()], (a, b), retain_graph=True, only_inputs=True, materialize_grads=True)
    refused = raises(lambda: grad(z.sum(), b, retain_graph=True))
    return (
        orders,
        unused,
        [g.detach() for g in zeros],
        refused,
        grad(z, a, xp.stack([a, b]).detach(), retain_graph=True, is_grads_batched=True),
        grad(z.sum(), a),
        raises(lambda: grad(z.sum(), a)),
        a.grad,
    )


@scenario("grad")
def a_gradient_is_writable(xp, _):
    a, b = leaves(xp)
    before = a.grad
    a.grad = xp.ones_like(a)
    (a * b).sum().backward()
    b.grad.mul_(2)
    kept, a.grad = a.grad, None
    return before, kept, a.grad, b.grad, raises(lambda: setattr(a, "grad", xp.ones(2, dtype=xp.float64)))


@scenario("requires_grad_")
def only_floating_leaves_change(xp, requires_grad_):
    x = xp.ones(2)
    states = requires_grad_(x) is x, x.requires_grad, requires_grad_(x, requires_grad=False).requires_grad
    return (
        states,
        raises(lambda: requires_grad_(xp.arange(2))),
        raises(lambda: requires_grad_(leaves(xp)[0] * 2, False)),
    )


@scenario("retain_grad grad_fn")
def an_inner_gradient_is_kept(xp, _):
    a, b = leaves(xp)
    inner, other = a * b, a + b
    inner.retain_grad()
    (inner * other).sum().backward()
    return (
        inner.grad,
        other.grad,
        [x.grad_fn is None for x in (a, inner, inner.detach())],
        raises(xp.ones(2).retain_grad),
    )


@scenario("register_hook")
def hooks_see_and_replace_gradients(xp, register_hook):
    (a, b), seen = leaves(xp), []
    inner = a * b
    register_hook(inner, hook=lambda g: g * 2)
    register_hook(inner, seen.append)
    register_hook(a, lambda g: g * 100).remove()
    register_hook(b, lambda g: g + 1)
    inner.square().sum().backward()
    return seen, a.grad, b.grad, raises(lambda: register_hook(xp.ones(2), print))


@scenario("no_grad enable_grad inference_mode")
def modes_nest_and_decorate(xp, mode):
    a, _ = leaves(xp)
    with mode():
        inside = a * 2, xp.is_grad_enabled()
    with xp.no_grad(), mode():
        nested = a * 2
    return inside, nested, mode()(lambda: a * 2)(), mode(lambda: a * 2)(), a * 2


@scenario("set_grad_enabled inference_mode")
def a_mode_is_chosen(xp, mode):
    results = []
    for choice in (True, False):
        with mode(mode=choice):
            results.append(leaves(xp)[0] * 2)
    return results, xp.is_grad_enabled()


@scenario("set_grad_enabled")
def a_plain_call_sets_the_mode(xp, set_grad_enabled):
    set_grad_enabled(False)
    y = leaves(xp)[0] * 2
    set_grad_enabled(True)
    return y


def scaled_product(xp, error=0):
    class ScaledProduct(xp.autograd.Function):
        @staticmethod
        def forward(ctx, a, b, factor):
            ctx.save_for_backward(a, b)
            ctx.factor = factor + error
            return a * b * factor, a + b

        @staticmethod
        def backward(ctx, g, h):
            a, b = ctx.saved_tensors
            return g * b * ctx.factor + h, g * a * ctx.factor + h if ctx.needs_input_grad[1] else None, None

    return lambda a, b: ScaledProduct.apply(a, b, 3)


@scenario("autograd.Function")
def a_function_has_its_own_gradient(xp, _):
    a, b = leaves(xp)
    product, total = scaled_product(xp)(a, b)
    first = xp.autograd.grad((product * total).sum(), [a, b], create_graph=True)
    alone = xp.autograd.grad(scaled_product(xp)(a, b.detach())[0].sum(), a)
    return product, total, first, xp.autograd.grad(first[0].sum(), [a, b]), alone


@scenario("autograd.gradcheck")
def a_wrong_gradient_is_found(xp, gradcheck):
    inputs, right, wrong = tuple(leaves(xp)), scaled_product(xp), scaled_product(xp, 0.01)
    limits = [{}, {"atol": 0.1}, {"rtol": 0.1}, {"nondet_tol": 0.1}]
    verdicts = [gradcheck(wrong, inputs, raise_exception=False, **limit) for limit in limits]
    forward = {"check_forward_ad": True, "check_batched_forward_grad": True, "check_backward_ad": False}
    verdicts += [gradcheck(xp.mul, inputs, **forward), gradcheck(xp.mul, inputs, check_batched_grad=True)]
    coarse = gradcheck(xp.exp, inputs[0], eps=0.5, raise_exception=False)
    return gradcheck(func=right, inputs=inputs), verdicts, coarse, raises(lambda: gradcheck(wrong, inputs))


@scenario("autograd.functional.jacobian")
def jacobians(xp, jacobian):
    a, b = leaves(xp)
    several = jacobian(func=lambda a, b: (a.exp() * b, a.sum()), inputs=(a, b))
    kept = jacobian(lambda a: a[:, None] * a.sin(), a, create_graph=True)
    refused = raises(lambda: jacobian(lambda a, b: a * 2, (a, b), strict=True))
    forward = jacobian(xp.sin, a.detach(), vectorize=True, strategy="forward-mode")
    return several, kept, xp.autograd.grad(kept.sum(), a), refused, forward


@scenario("autograd.functional.hessian")
def hessians(xp, hessian):
    a, b = leaves(xp)
    several = hessian(func=lambda a, b: (a.exp() * b).sum(), inputs=(a, b))
    kept = hessian(lambda a: a.prod() ** 2, a, create_graph=True)
    refused = raises(lambda: hessian(lambda a, b: (a**3).sum(), (a, b), strict=True))
    forward = hessian(xp.prod, a, vectorize=True, outer_jacobian_strategy="forward-mode").detach()
    return several, kept, forward, xp.autograd.grad(kept.sum(), a), refused, raises(lambda: hessian(xp.exp, a))
