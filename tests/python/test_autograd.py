import gc
import weakref

import pytest

import plait
from plait.autograd import Function, grad


def leaf(*values):
    return plait.tensor(values, dtype=plait.float64, requires_grad=True)


def test_the_ways_to_write_a_descent_step():
    def under_no_grad(w):
        with plait.no_grad():
            w -= 0.25 * w.grad
        w.grad.zero_()

    def through_data(w):
        w.data -= 0.25 * w.grad
        w.grad = None

    def by_new_data(w):
        w.data = w.data - 0.25 * w.grad
        w.zero_grad()

    for step in (under_no_grad, through_data, by_new_data):
        w = leaf(8, -16)
        for _ in range(3):
            (w * w).sum().backward()
            step(w)
        assert w.tolist() == [1, -2] and w.is_leaf and w.requires_grad


def test_grad_and_backward_take_pytorchs_arguments():
    x, unused = leaf(2), leaf(1)
    y = x**4
    derivatives = []
    for _ in range(4):
        (y,) = grad(y, x, create_graph=True)
        derivatives.append(y.item())
    assert derivatives == [32, 48, 48, 24]
    assert grad([x * 3], [x, unused], [leaf(2)], allow_unused=True)[1] is None
    assert grad(x * 3, unused, materialize_grads=True)[0].tolist() == [0]
    (x * unused).backward(plait.tensor([5.0]), inputs=unused)
    assert x.grad is None and unused.grad.tolist() == [10]
    plait.autograd.backward([x * 2, x * 3], [None, plait.tensor([10.0])])
    assert x.grad.tolist() == [32]


def test_the_graph_can_be_walked():
    x = leaf(1)
    node = (x.exp() * 2).grad_fn
    assert x.grad_fn is None and node.name() == "mul" and "mul" in repr(node)
    assert [made and made.name() for made, _ in node.next_functions] == ["exp", None]


def test_modes_nest_and_are_restored_after_an_error():
    x = leaf(1)
    for off in (plait.no_grad, plait.inference_mode, lambda: plait.set_grad_enabled(False)):
        with pytest.raises(KeyError), off():
            with plait.enable_grad():
                assert (x * 2).requires_grad
            assert not (x * 2).requires_grad
            raise KeyError
        assert plait.is_grad_enabled()
    plait.set_grad_enabled(False)
    assert not plait.is_grad_enabled()
    plait.set_grad_enabled(True)


@pytest.mark.parametrize(
    "off",
    [
        plait.no_grad,
        plait.no_grad(),
        plait.inference_mode,
        plait.inference_mode(),
        lambda function: plait.set_grad_enabled(False)(function),
    ],
)
def test_modes_decorate_functions_and_generators(off):
    @off
    def modes(count):
        for _ in range(count):
            yield plait.is_grad_enabled()

    assert off(plait.is_grad_enabled)() is False
    assert [(inside, plait.is_grad_enabled()) for inside in modes(2)] == [(False, True)] * 2


def test_hooks():
    x = leaf(1, 2)
    y = x * 3
    y.retain_grad()
    seen = []
    y.register_hook(lambda g: g * 10)
    x.register_hook(seen.append)
    x.register_hook(lambda g: g * 0).remove()
    y.backward(retain_graph=True)
    y.backward(retain_graph=True)
    assert (x.grad.tolist(), y.grad.tolist(), seen[0].tolist()) == ([60, 60], [20, 20], [30, 30])
    for hook, error in [(lambda g: 1 / 0, ZeroDivisionError), (lambda g: 1, plait.TypeError)]:
        handle = y.register_hook(hook)
        with pytest.raises(error):
            y.backward(retain_graph=True)
        handle.remove()
        assert plait.is_grad_enabled()


@pytest.mark.parametrize("make", [lambda: leaf(1), lambda: leaf(1) * 2])
def test_a_hook_that_refers_to_its_tensor_is_collected_once_nothing_can_call_it(make):
    class Layer:
        calls = 0

        def __init__(self):
            self.weight = make()
            self.weight.register_hook(self.count)

        def count(self, gradient):
            Layer.calls += 1

    layer = Layer()
    gone = weakref.ref(layer)
    y = layer.weight + 1
    del layer
    gc.collect()
    y.backward()
    assert Layer.calls == 1
    del y
    gc.collect()
    assert gone() is None


class Power(Function):
    @staticmethod
    def forward(ctx, x, exponent, shift=None):
        assert not plait.is_grad_enabled()
        ctx.save_for_backward(x, None)
        ctx.exponent = exponent
        return x**exponent

    @staticmethod
    def backward(ctx, gradient):
        x, nothing = ctx.saved_tensors
        assert nothing is None and ctx.needs_input_grad == (True, False)
        return gradient * ctx.exponent * x ** (ctx.exponent - 1), None, None


@pytest.mark.parametrize("size", [1, 20_000])
def test_a_function_has_first_and_second_derivatives(size):
    x = plait.full((size,), 2.0, requires_grad=True)
    y = Power.apply(x, 3)
    (slope,) = grad(y.sum(), x, create_graph=True)
    assert y.grad_fn.name() == "Power"
    assert (y[0].item(), slope[0].item(), grad(slope.sum(), x)[0][0].item()) == (8, 12, 12)


def test_a_function_with_several_outputs_and_a_separate_context():
    class Parts(Function):
        @staticmethod
        def forward(x):
            return x.exp(), "label", x.floor()

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(output[0])
            ctx.mark_non_differentiable(output[2])

        @staticmethod
        def backward(ctx, gradient, of_label, of_floor):
            assert of_label is None and of_floor.tolist() == [0]
            return gradient * ctx.saved_tensors[0]

    x = leaf(0)
    y, label, floor = Parts.apply(x)
    assert label == "label" and not floor.requires_grad
    assert grad(grad(y, x, create_graph=True), x)[0].tolist() == [1]


def test_a_function_frees_what_it_saved_and_notices_a_write():
    x = leaf(2) * 1
    argument = weakref.ref(x)
    y = Power.apply(x, 3)
    x.add_(1)
    del x
    assert argument() is None
    with pytest.raises(plait.AutogradError, match="Power"):
        y.backward()


@pytest.mark.parametrize(
    ("returned", "words"), [((), "0 gradients"), (1.0, "tensors or None"), (plait.ones(3), "shape")]
)
def test_a_wrong_backward_is_named(returned, words):
    class Wrong(Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, gradient: returned)

    with pytest.raises(plait.Error, match=words):
        Wrong.apply(leaf(1, 2)).backward()


def doubling(returned=lambda x: x, dirty=lambda x: x, is_constant=False):
    class Double(Function):
        @staticmethod
        def forward(ctx, x, other=None):
            x.detach().numpy()[...] *= 2
            ctx.mark_dirty(dirty(x))
            if is_constant:
                ctx.mark_non_differentiable(x)
            return returned(x)

        @staticmethod
        def backward(ctx, *gradients):
            return 2 * sum(gradients), None

    return Double.apply


def test_a_function_may_write_to_an_argument_that_it_marks_dirty():
    w = leaf(1, 2)
    x = w * 3
    earlier = x * x
    first, second = doubling(lambda x: (x, x))(x)
    assert first is x and x.grad_fn.name() == "Double"
    assert (x.tolist(), grad(x + 10 * second, w, plait.ones_like(x), True)[0].tolist()) == ([6, 12], [66, 66])
    with pytest.raises(plait.AutogradError, match="overwritten"):
        earlier.sum().backward()
    statistic = plait.ones(1)
    assert doubling(is_constant=True)(statistic, w) is statistic and not statistic.requires_grad


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"returned": plait.clone}, "returned"),
        ({"dirty": plait.clone}, "an argument"),
        ({"dirty": lambda x: None}, "an argument"),
        ({"dirty": lambda x: 1}, "tensors or None"),
        ({"is_constant": True}, "non-differentiable"),
    ],
)
def test_a_wrong_mark_is_named(mistake, words):
    with pytest.raises(plait.Error, match=words):
        doubling(**mistake)(leaf(1) * 1)


@pytest.mark.parametrize(("materializes", "expected"), [(True, [0]), (False, None)])
def test_an_unused_output_has_zeros_or_none_for_a_gradient(materializes, expected):
    class Twice(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.set_materialize_grads(materializes)
            ctx.save_for_backward(x)
            return x * 2, x * x

        @staticmethod
        def backward(ctx, unused, gradient):
            assert (None if unused is None else unused.tolist()) == expected
            return gradient * 2 * ctx.saved_tensors[0]

    x = leaf(3)
    assert grad(Twice.apply(x)[1], x)[0].tolist() == [6]


def test_inputs_may_be_any_iterable():
    named = {"a": leaf(2.0), "b": leaf(5.0)}
    for inputs in (named.values(), (x for x in named.values())):
        assert [g.item() for g in grad(named["a"] * named["b"], inputs)] == [5, 2]
    (named["a"] * named["b"]).backward(inputs=iter([named["b"]]))
    assert (named["a"].grad, named["b"].grad.item()) == (None, 2)
    del named["b"].grad
    assert named["b"].grad is None


def test_a_result_takes_other_data_and_keeps_its_history():
    w = leaf(0.3, 0.9)
    y = w * 2
    y.data = y.data.round()
    y.data += 1
    (y * y).sum().backward()
    assert (y.tolist(), w.grad.tolist()) == ([2, 3], [8, 12])
    with pytest.raises(plait.AutogradError, match="only a leaf"):
        y.data = y.data.float()


def test_a_write_through_data_keeps_a_view_on_its_base():
    base, w = plait.zeros(3, dtype=plait.float64), leaf(1.0, 2.0, 3.0)
    view = base[:2]
    view.data += 1
    base += w
    view.sum().backward()
    assert w.grad.tolist() == [1, 1, 0]


@pytest.mark.parametrize("names_inputs", [False, True])
def test_a_gradient_never_has_the_shape_of_earlier_data(names_inputs):
    w = leaf(1.0, 2.0)
    inputs = [w] if names_inputs else None
    earlier = w + 1
    w.sum().backward()
    w.data = w.data[:1]
    with pytest.raises(plait.AutogradError, match="zero_grad"):
        w.sum().backward(inputs=inputs)
    w.zero_grad()
    with pytest.raises(plait.AutogradError, match="another shape"):
        earlier.backward(inputs=inputs)


def test_a_hook_can_last_for_a_with_block():
    w = leaf(1.0)
    with w.register_hook(lambda gradient: gradient * 10):
        w.backward()
    w.backward()
    assert w.grad.item() == 11


def test_a_pass_to_chosen_inputs_fills_each_retained_gradient_once():
    w = plait.ones(2, requires_grad=True)
    y = w * 2
    z = y * 3
    y.retain_grad()
    z.retain_grad()
    plait.autograd.grad(z.sum(), w, retain_graph=True)
    assert y.grad is None
    z.sum().backward(inputs=[w, y])
    assert (w.grad.tolist(), y.grad.tolist(), z.grad.tolist()) == ([6, 6], [3, 3], [1, 1])
