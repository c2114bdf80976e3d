"""What `max` and `min` give along a dimension: PyTorch's pair, which also serves as its values."""

import copy
import operator
import pickle

import numpy as np
import pytest

import plait
from plait import nn
from plait.autograd.functional import hessian, jacobian

ARRAY = np.array([[1, 5, 2], [7, 2, 3]], np.float32)


@pytest.mark.parametrize("name", ["max", "min"])
@pytest.mark.parametrize("dim", [0, 1, -1, np.int64(1)])
def test_it_is_a_pair(name, dim):
    x = plait.tensor(ARRAY)
    expected = [getattr(ARRAY, name)(dim).tolist(), getattr(ARRAY, f"arg{name}")(dim).tolist()]
    for pair in getattr(x, name)(dim), getattr(plait, name)(x, dim=dim), getattr(x, name)(axis=dim):
        values, indices = pair
        assert isinstance(pair, tuple) and not plait.is_tensor(pair) and len(pair) == 2
        assert [part.tolist() for part in pair] == expected
        assert pair[0] is pair[-2] is pair.values is values and pair[1:][0] is pair.indices is indices
    with pytest.raises(IndexError):
        pair[2]
    for twin in copy.copy(pair), copy.deepcopy(pair), pickle.loads(pickle.dumps(pair)):
        assert type(twin) is type(pair) and [part.tolist() for part in twin] == expected
    assert len((*pair, 1)) == len(operator.add(pair, (1,))) == len(operator.add((1,), pair)) == 3
    assert plait.stack(pair).tolist() == expected


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "eq", "ne", "lt", "le", "gt", "ge"]
)
def test_it_is_its_values_in_arithmetic(name):
    function, pair, values = getattr(operator, name), plait.tensor(ARRAY).max(1), ARRAY.max(1)
    for other in 2, np.float32(2), np.float32([2, 4]), plait.tensor([2.0, 4]), plait.tensor(ARRAY).min(1):
        for result, expected in (
            (function(pair, other), function(values, np.asarray(other))),
            (function(other, pair), function(np.asarray(other), values)),
        ):
            assert isinstance(result, plait.Tensor)
            np.testing.assert_allclose(result.numpy(), expected, rtol=1e-6)


def test_it_is_its_values_in_methods_and_as_an_argument():
    x = plait.tensor(ARRAY)
    pair = x.max(1)
    assert (pair.shape, pair.dtype, pair.numpy().tolist(), (-pair).tolist()) == ((2,), x.dtype, [5, 7], [-5, -7])
    assert plait.cat([pair, x.min(1)]).tolist() == [5, 7, 1, 2]
    assert (plait.sum(pair).item(), np.sum(pair), (pair @ pair).item()) == (12, 12, 74)
    for same in plait.tensor(pair), plait.as_tensor(pair), nn.Parameter(pair), plait.max(x[:, 0], pair):
        assert same.tolist() == [5, 7]
    x[:, 0] = pair
    pair += 1
    assert x[:, 0].tolist() == [5, 7] and pair.tolist() == [6, 8]
    one = x[0].max(0)
    assert (float(one), int(one), f"{one:.1f}") == (5, 5, "5.0")


def test_uses_in_which_the_two_readings_clash_are_refused():
    x = plait.tensor([1, 0, 1])
    with pytest.raises(TypeError, match="values"):
        bool(x.max(0))
    with pytest.raises(TypeError, match="values"):
        plait.tensor([x.max(0)])
    with pytest.raises(IndexError, match="values"):
        x[x.max(0)]


def test_other_forms_give_a_tensor_or_a_plain_pair():
    x = plait.tensor(ARRAY)
    for values in x.max(), x.max((0, 1)), x.max(None), x.max(x), x.max(1, return_indices=False):
        assert type(values) is plait.Tensor
    assert type(x.max(1, return_indices=True)) is plait.ValuesAndIndices


def test_out_is_a_pair_or_takes_the_values():
    x, values, indices = plait.tensor(ARRAY), plait.empty(2), plait.empty(2, dtype=plait.int64)
    assert plait.max(x, 1, out=(values, indices)).indices is indices
    assert (values.tolist(), indices.tolist()) == ([5, 7], [1, 0])
    assert plait.min(x, 1, out=values).tolist() == [1, 2]


def test_gradients_flow_through_it():
    class Double(plait.autograd.Function):
        forward = staticmethod(lambda _, x: x * 2)
        backward = staticmethod(lambda _, g: g * 2)

    x = plait.tensor(ARRAY, requires_grad=True)
    (Double.apply(x.max(1)) + x.min(1)[0]).sum().backward()
    assert x.grad.tolist() == [[1, 2, 0], [2, 1, 0]]


def test_one_value_serves_as_a_size():
    longest = plait.tensor([1, 3, 2]).max(0)
    assert plait.zeros(longest).shape == plait.ones(1).repeat(longest).shape == (3,)
    assert plait.arange(4).roll(longest).tolist() == [1, 2, 3, 0]


def test_it_is_one_operand_of_einsum():
    assert plait.einsum("i->", plait.tensor(ARRAY).max(1)).item() == 12


def test_modules_keep_its_values():
    x, norm = plait.tensor(ARRAY), nn.BatchNorm1d(2)
    norm.register_buffer("peak", x.max(1))
    norm.running_mean = x.min(1)
    assert type(norm.peak) is type(norm.running_mean) is plait.Tensor
    assert (norm.peak.tolist(), norm.running_mean.tolist()) == ([5, 7], [1, 2])
    assert nn.CrossEntropyLoss(weight=x.max(1)).weight.tolist() == nn.ParameterList([x.max(1)])[0].tolist() == [5, 7]
    layer = nn.Linear(3, 1)
    layer.load_state_dict({"weight": x[:1], "bias": x[:1].max(1)})
    assert layer.bias.tolist() == [5]


@pytest.mark.parametrize("listed", [lambda p: [p], lambda p: [{"params": p}], lambda p: [{"params": [p]}]])
def test_an_optimiser_trains_its_values(listed):
    peak, rate = plait.tensor(ARRAY).max(1), plait.tensor([0.25, 0.5]).max(0)
    peak.requires_grad = True
    optimizer = plait.optim.SGD(listed(peak), lr=rate)
    schedule = plait.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    peak.sum().backward()
    optimizer.step()
    schedule.step()
    assert (peak.tolist(), rate.item()) == ([4.5, 6.5], 0.25)


def test_a_checkpoint_gives_pairs_back(tmp_path):
    x, path = plait.tensor(ARRAY), tmp_path / "pairs.safetensors"
    plait.save_checkpoint([x.max(1), x.topk(1)], path)
    peak, top = plait.load_checkpoint(path)
    assert ((peak + 1).tolist(), peak.indices.tolist(), top.values.tolist()) == ([6, 8], [1, 0], [[5], [7]])


def test_it_keeps_its_gradient_among_a_functions_outputs():
    class Peak(plait.autograd.Function):
        forward = staticmethod(lambda _, x: (x.max(1), x * 1))
        backward = staticmethod(lambda _, of_peak, of_copy: of_peak[:, None] + of_copy)

    x = plait.tensor(ARRAY, requires_grad=True)
    peak, same = Peak.apply(x)
    ((peak * 2).sum() + same.sum()).backward()
    assert peak.indices.tolist() == [1, 0] and x.grad.tolist() == [[3, 3, 3]] * 2


def test_gradcheck_does_not_pass_over_it():
    class Wrong(plait.autograd.Function):
        forward = staticmethod(lambda _, x: x * 1)
        backward = staticmethod(lambda _, g: g * 2)

    x, check = plait.tensor(ARRAY).double().requires_grad_(), plait.autograd.gradcheck
    assert check(lambda a: (a.max(1), a * 2), x)
    assert not check(lambda a: (Wrong.apply(a).max(1), a * 2), x, raise_exception=False)
    assert not check(
        lambda a, b: Wrong.apply(a).sum() * b, (x.max(1), x.detach().requires_grad_()), raise_exception=False
    )


def test_whole_derivatives_take_it():
    x = plait.tensor(ARRAY)
    assert jacobian(lambda a: a * a, x.max(1)).tolist() == [[10, 0], [0, 14]]
    assert jacobian(lambda a, b: a * b, (x.max(1), x.min(1)))[0].tolist() == [[1, 0], [0, 2]]
    assert jacobian(lambda a: (a.max(0), a), x[0])[0].tolist() == [0, 1, 0]
    assert hessian(lambda a: (a * a).max(0), x.max(1)).tolist() == [[0, 0], [0, 2]]
