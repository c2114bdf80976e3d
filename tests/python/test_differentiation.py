import pytest

import plait
from plait.autograd import gradcheck, gradgradcheck
from plait.autograd.functional import hessian, jacobian


def variable(*values):
    return plait.tensor(values, dtype=plait.float64, requires_grad=True)


class Square(plait.autograd.Function):
    @staticmethod
    def forward(ctx, x, rule):
        ctx.save_for_backward(x)
        ctx.rule = rule
        return x * x

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.rule(*ctx.saved_tensors), None


@pytest.mark.parametrize("check", [gradcheck, gradgradcheck])
def test_a_check_takes_any_arguments_and_results(check):
    assert check(plait.exp, variable(1, 2))
    assert check(lambda name, x, n: (name, x**n, x.argmax()), ["power", variable(1, 2), 3])
    assert check(Square.apply, (variable(1, 2), lambda x: 2 * x))


def test_a_failure_names_the_place():
    inputs = (None, variable(0, 2))

    def wrong(_, x):
        return Square.apply(x, lambda x: 3 * x)

    with pytest.raises(RuntimeError, match=r"output 0 at \[1\] by input 1 at \[1\] is 6 .* but 4"):
        gradcheck(wrong, inputs)
    assert gradcheck(wrong, inputs, raise_exception=False) is False
    assert gradcheck(wrong, inputs, atol=2.1)
    assert not gradcheck(wrong, inputs, rtol=0.4, raise_exception=False)
    assert gradcheck(wrong, inputs, rtol=0.6)
    assert not gradcheck(plait.exp, variable(1), eps=1, raise_exception=False)

    once = (variable(1, 2), lambda x: 2 * x.detach())
    assert gradcheck(Square.apply, once)
    assert gradgradcheck(Square.apply, once, raise_exception=False) is False
    assert gradgradcheck(Square.apply, once, plait.zeros(2, dtype=plait.float64))


def test_an_error_in_the_function_passes_through_and_the_input_is_restored():
    x = variable(1)
    with pytest.raises(KeyError):
        gradcheck(lambda x: x * {1.0: 2}[x.item()], x)
    assert x.item() == 1


def test_the_function_may_give_up_the_gil():
    assert gradcheck(lambda x: (x * plait.ones(300_000, dtype=plait.float64)).mean(), variable(1))


def nested(blocks):
    return tuple(map(nested, blocks)) if isinstance(blocks, tuple) else blocks.tolist()


def test_results_are_nested_as_the_outputs_and_inputs_are():
    x, y = plait.tensor([1.0, 2.0]), plait.tensor(3.0)
    assert nested(jacobian(plait.square, x)) == [[2, 0], [0, 4]]
    assert nested(jacobian(plait.square, (y,))) == (6,)
    assert nested(jacobian(lambda x: (x.sum(), x.prod()), x)) == ([1, 1], [2, 1])
    assert nested(jacobian(lambda x, y: (x.sum() * y, y), (x, y))) == (([3, 3], 3), ([0, 0], 1))
    assert nested(hessian(plait.prod, x)) == [[0, 1], [1, 0]]
    assert nested(hessian(lambda x, y: x.prod() * y, (x, y))) == (([[0, 3], [3, 0]], [2, 1]), ([2, 1], 0))


def test_create_graph_and_strict():
    x = variable(2)
    assert not jacobian(plait.exp, x).requires_grad
    hessian(lambda x: x**4, x, create_graph=True).backward()
    assert x.grad.item() == 48
    with pytest.raises(RuntimeError, match="output 0 does not depend on input 1"):
        jacobian(lambda x, y: x, (x, x), strict=True)
    with pytest.raises(RuntimeError, match="hessian"):
        hessian(plait.sum, x, False, True)


def test_only_tensors_have_derivatives():
    x = variable(2)
    with pytest.raises(TypeError, match=r"jacobian: inputs .* not float"):
        jacobian(plait.mul, (x, 2.0))
    with pytest.raises(TypeError, match=r"result .* not NoneType"):
        jacobian(lambda x: None, x)
    with pytest.raises(TypeError, match=r"hessian: .* not tuple"):
        hessian(lambda x: (x, x), x)
