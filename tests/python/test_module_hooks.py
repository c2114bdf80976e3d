"""Backward hooks, hooks for all modules, and hooks after a gradient has been added."""

import copy

import pytest

import plait
from plait import nn
from plait.nn.modules import module as everywhere


class Product(nn.Module):
    def forward(self, a, factor, b):
        return a * b * factor, "text", a + b


def numbers(gradients):
    return [x if x is None else x.item() for x in gradients]


def one(value=1.0):
    return plait.tensor(value, requires_grad=True)


def test_hooks_see_and_replace_the_gradients_of_a_call():
    module, a, b, seen = Product(), one(2.0), plait.tensor(3.0), []
    module.register_full_backward_pre_hook(lambda _, output: (output[0] * 10, *output[1:]))
    module.register_full_backward_hook(lambda _, given, output: seen.append((numbers(given), numbers(output))))
    module.register_full_backward_hook(lambda _, given, output: (-given[0], None, None), prepend=True)
    y, text, _ = module(a, 5, b)
    (y + a).backward()
    assert (text, seen, a.grad.item()) == ("text", [([-150, None, None], [10, None, None])], -149)


def test_a_hook_runs_though_no_argument_requires_a_gradient():
    layer, seen = nn.Linear(1, 1), []
    with layer.register_full_backward_hook(lambda _, given, output: seen.append((given, numbers(output)))):
        layer(plait.ones(1)).backward()
    layer(plait.ones(1)).backward()
    assert seen == [((None,), [1])]
    layer.register_full_backward_hook(lambda _, given, output: output)
    with pytest.raises(plait.AutogradError, match="none of the module's arguments"):
        layer(plait.ones(1)).backward()


@pytest.mark.parametrize("result", [(), plait.ones(1), (plait.ones(2, 2),), ("text",)])
def test_a_bad_replacement_is_an_error(result):
    layer = nn.Tanh()
    layer.register_full_backward_hook(lambda *_: result)
    with pytest.raises((plait.AutogradError, TypeError), match="hook"):
        layer(one([1.0, 2.0])).sum().backward()


def test_hooks_leave_derivatives_transforms_and_writes_right():
    layer, x = nn.Sequential(nn.Tanh(), nn.Softplus(), nn.ELU(inplace=True)), one([0.5, -1.0]).double()
    for each in layer.modules():
        each.register_full_backward_hook(lambda *_: None)
    layer = copy.deepcopy(layer)
    assert plait.autograd.gradcheck(layer, x, check_forward_ad=True)
    assert plait.autograd.gradgradcheck(layer, x)
    assert plait.allclose(plait.vmap(plait.func.grad(layer))(x), plait.autograd.grad(layer(x).sum(), x)[0])


def test_the_older_hook_sees_only_the_gradient_of_the_result():
    layer, seen = nn.Tanh(), []
    with layer.register_backward_hook(lambda _, given, output: seen.append(numbers(output))):
        (3 * layer(one())).backward()
    assert seen == [[3]]
    for hook in (lambda _, given, output: given[0], lambda _, given, output: output):
        with layer.register_backward_hook(hook), pytest.raises(plait.AutogradError, match="full_backward_hook"):
            layer(one()).backward()


def test_hooks_for_all_modules_come_first():
    layer, events = nn.Tanh(), []
    kinds = ["forward_pre", "forward", "full_backward_pre", "full_backward"]
    handles = []
    for kind in kinds:
        getattr(layer, f"register_{kind}_hook")(lambda *_, kind=kind: events.append(kind))
        handles.append(getattr(everywhere, f"register_module_{kind}_hook")(lambda *_: events.append("all")))
    try:
        layer(one()).backward()
    finally:
        for handle in handles:
            handle.remove()
    layer(one()).backward()
    assert events == [event for kind in kinds for event in ("all", kind)] + kinds


def test_hooks_on_registering_may_replace_a_member():
    with (
        everywhere.register_module_parameter_registration_hook(lambda _, name, x: nn.Parameter(x.to("meta"))),
        everywhere.register_module_buffer_registration_hook(lambda _, name, x: x + 1),
        everywhere.register_module_module_registration_hook(lambda _, name, x: nn.Tanh() if name == "1" else None),
    ):
        norm, other = nn.Sequential(nn.BatchNorm1d(1), nn.ReLU())
    assert (norm.weight.is_meta, norm.running_var.item(), type(other)) == (True, 2, nn.Tanh)
    assert nn.Linear(1, 1).weight.is_cpu


@pytest.mark.parametrize("size", [1, 2**21])
def test_a_hook_after_accumulation_may_step_its_leaf(size):
    def step(x):
        x.detach().sub_(x.grad)
        x.grad = None

    a, b = plait.full((size,), 2.0, requires_grad=True), plait.full((size,), 5.0, requires_grad=True)
    with a.register_post_accumulate_grad_hook(step), b.register_post_accumulate_grad_hook(step):
        (a * a * b + a).sum().backward()
        plait.autograd.grad((a * b).sum(), a)
    assert (a[0].item(), b[0].item(), a.grad, b.grad) == (-19, 1, None, None)
    a.sum().backward()
    assert a.grad is not None
    with pytest.raises(plait.AutogradError, match="only a leaf"):
        (a * 2).register_post_accumulate_grad_hook(step)
