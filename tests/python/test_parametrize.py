"""Tensors that a module computes: parametrisations, the norms of weights, and pruning."""

import copy
import pickle

import numpy as np
import pytest

import plait
from plait import nn
from plait.nn.utils import parametrizations, parametrize, prune


@pytest.fixture(autouse=True)
def _seeded():
    plait.manual_seed(0)


def array(x):
    return x.detach().numpy().copy()


class Symmetric(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x.triu() + x.triu(1).T

    def right_inverse(self, value):
        return value.triu()


def symmetric_layer():
    return parametrize.register_parametrization(nn.Linear(3, 3), "weight", Symmetric())


def test_the_original_stays_the_same_parameter():
    layer = nn.Linear(3, 3)
    original, upper = layer.weight, np.triu(array(layer.weight))
    parametrize.register_parametrization(layer, "weight", Symmetric())
    parametrize.register_parametrization(layer, "weight", nn.Tanh())
    assert list(layer.state_dict()) == ["bias", "parametrizations.weight.original"]
    assert layer.parametrizations.weight.original is original
    expected = np.tanh(upper + np.triu(upper, 1).T)
    np.testing.assert_allclose(array(layer.weight), expected, rtol=1e-6)
    with pytest.raises(RuntimeError, match="Tanh has no right_inverse"):
        layer.weight = plait.eye(3)
    parametrize.remove_parametrizations(layer, "weight")
    assert (type(layer), layer.weight is original, parametrize.is_parametrized(layer)) == (nn.Linear, True, False)
    np.testing.assert_allclose(array(layer.weight), expected, rtol=1e-6)


def test_assigning_caching_and_going_back():
    layer = symmetric_layer()
    layer.weight = plait.ones(3, 3)
    calls = layer.parametrizations.weight[0].calls
    with parametrize.cached(), parametrize.cached():
        assert layer.weight is layer.weight
    assert layer.weight is not layer.weight
    assert layer.parametrizations.weight[0].calls == calls + 3
    parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    assert plait.equal(layer.weight, plait.ones(3, 3).triu())


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_independent(copied):
    layer = parametrizations.weight_norm(symmetric_layer(), "bias", None)
    twin = copied(layer)
    assert plait.equal(twin.weight, layer.weight)
    parametrize.remove_parametrizations(twin, "weight")
    assert parametrize.type_before_parametrizations(twin) is nn.Linear
    assert plait.equal(twin(plait.ones(3)), layer(plait.ones(3)))


def test_a_refused_parametrisation_changes_nothing():
    class Narrowing(Symmetric):
        def forward(self, x):
            return x[1:]

    layer = nn.Linear(3, 3, bias=False)
    before = array(layer.weight)
    for name in ("weight", "bias", "other"):
        with pytest.raises(ValueError, match=r"keep the shape|has no parameter"):
            parametrize.register_parametrization(layer, name, Narrowing())
    assert (type(layer), list(layer.state_dict())) == (nn.Linear, ["weight"])
    np.testing.assert_array_equal(array(layer.weight), before)


def test_an_item_of_a_list_keeps_its_place():
    items = nn.ParameterList([plait.full((2, 2), float(value)) for value in range(3)])
    parametrize.register_parametrization(items, "2", Symmetric())
    prune.identity(items, "0")
    assert [x[1, 0].item() for x in items] == [0, 1, 2]


@pytest.mark.parametrize("form", [nn.utils, parametrizations])
@pytest.mark.parametrize(("dim", "axes"), [(0, (1, 2)), (2, (0, 1)), (-2, (0, 2)), (-1, None), (None, None)])
def test_weight_norm(form, dim, axes):
    layer, x = nn.Conv1d(2, 3, 2, bias=False).double(), plait.randn(2, 4).double()
    before = array(layer.weight)
    form.weight_norm(layer, dim=dim)
    (names, (lengths, directions)) = zip(*layer.named_parameters(), strict=True)
    np.testing.assert_allclose(array(lengths), np.sqrt((before**2).sum(axes, keepdims=axes is not None)))
    lengths.detach().mul_(2), directions.detach().mul_(7)
    layer(x)
    np.testing.assert_allclose(array(layer.weight), 2 * before)
    call = lambda *tensors: plait.func.functional_call(layer, dict(zip(names, tensors, strict=True)), x)  # noqa: E731
    assert plait.autograd.gradcheck(call, (lengths, directions), check_forward_ad=True)
    assert "tensor" not in repr(layer)


def test_the_newer_weight_norm_loads_the_older_and_both_can_be_removed():
    older, x = nn.utils.weight_norm(nn.GRU(2, 3), "weight_hh_l0"), plait.randn(4, 2)
    newer = parametrizations.weight_norm(nn.GRU(2, 3), "weight_hh_l0")
    newer.load_state_dict(older.state_dict())
    expected = older(x)[0]
    assert plait.equal(newer(x)[0], expected)
    for layer in (
        nn.utils.remove_weight_norm(older, "weight_hh_l0"),
        parametrize.remove_parametrizations(newer, "weight_hh_l0"),
    ):
        assert isinstance(layer.weight_hh_l0, nn.Parameter)
        assert plait.equal(layer(x)[0], expected)
    with pytest.raises(ValueError, match="no such norm"):
        nn.utils.remove_weight_norm(older, "weight_hh_l0")


@pytest.mark.parametrize("form", [nn.utils, parametrizations])
@pytest.mark.parametrize(("kind", "dim"), [(nn.Conv1d, 0), (nn.ConvTranspose1d, 1)])
def test_spectral_norm(form, kind, dim):
    layer, x = kind(2, 3, 2, bias=False).double(), plait.randn(2, 4).double()
    before = array(layer.weight)
    form.spectral_norm(layer, n_power_iterations=100)
    (layer(x) - layer(2 * x)).sum().backward()
    np.testing.assert_allclose(
        array(layer.weight), before / np.linalg.norm(np.moveaxis(before, dim, 0).reshape(3, -1), 2)
    )
    layer.eval()
    vectors = [array(vector) for vector in layer.buffers()]
    [(name, original)] = layer.named_parameters()
    assert plait.autograd.gradcheck(lambda w: plait.func.functional_call(layer, {name: w}, x), original)
    assert all(map(np.array_equal, vectors, map(array, layer.buffers())))
    with pytest.raises(ValueError, match="at least 1"):
        form.spectral_norm(kind(2, 3, 2), n_power_iterations=0)


def counting_layer():
    layer = nn.Linear(4, 3)
    layer.weight.data = plait.arange(1.0, 13).view(3, 4) * plait.tensor([1, -1, 1, -1])
    return layer


def test_prunings_add_up_and_hold_through_training():
    layer = counting_layer()
    original = layer.weight
    prune.l1_unstructured(layer, "weight", 2)
    prune.l1_unstructured(layer, "weight", 0.1)
    prune.ln_structured(layer, "weight", 1, 1, dim=-1)
    mask = [[0, 0, 0, 1], [0, 1, 1, 1], [0, 1, 1, 1]]
    layer(plait.ones(4)).sum().backward()
    assert layer.weight_mask.tolist() == original.grad.tolist() == mask
    assert prune.is_pruned(nn.Sequential(layer))
    prune.remove(layer, "weight")
    assert (layer.weight is original, prune.is_pruned(layer), (original != 0).tolist()) == (True, False, mask)


def test_random_and_global_pruning():
    first, second = counting_layer(), counting_layer()
    prune.global_unstructured([(first, "weight"), (second, "weight")], prune.L1Unstructured, amount=0.25)
    assert first.weight_mask.flatten().tolist() == second.weight_mask.flatten().tolist() == [0] * 3 + [1] * 9
    assert prune.random_unstructured(first, "weight", 4).weight_mask.sum() == 5
    assert sorted(prune.random_structured(counting_layer(), "weight", 2, 0).weight_mask.sum(1).tolist()) == [0, 0, 4]


@pytest.mark.parametrize("amount", [-1, 1.5, 13, "all"])
def test_a_bad_amount_changes_nothing(amount):
    for layer in (counting_layer(), prune.identity(counting_layer(), "weight")):
        names, was_pruned = list(layer.state_dict()), prune.is_pruned(layer)
        with pytest.raises((TypeError, ValueError), match="prune"):
            prune.l1_unstructured(layer, "weight", amount)
        assert (list(layer.state_dict()), prune.is_pruned(layer)) == (names, was_pruned)
