"""The top-level functions that are steps of the layers, and the switches of strictness."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait
from plait import nn

A = np.random.default_rng(0).standard_normal((2, 4, 3))


def check_norm(found, sets, axes):
    mean, scale = sets.mean(axes, keepdims=True), (sets.var(axes, keepdims=True) + 0.1) ** -0.5
    for y, expected in zip(found, ((sets - mean) * scale, mean, scale), strict=True):
        assert_allclose(y.flatten(), expected.ravel())


def test_norms_with_their_statistics():
    x = plait.tensor(A)
    check_norm(plait.native_layer_norm(x, (4, 3), None, None, 0.1), A, (1, 2))
    check_norm(plait.native_group_norm(x, None, None, 2, 4, 3, 2, 0.1), A.reshape(2, 2, 6), 2)
    check_norm(plait.native_batch_norm(x, None, None, None, None, True, 0.1, 0.1), A, (0, 2))
    assert_allclose(plait.norm_except_dim(x, 1, 1), np.abs(A).sum((0, 2), keepdims=True))


def test_the_statistics_of_groups_have_tangents():
    x = plait.tensor(A)
    _, (mean, scale) = plait.func.jvp(lambda z: plait.native_group_norm(z, None, None, 2, 4, 3, 2, 0.1)[1:], (x,), (x,))
    sets = A.reshape(2, 2, 6)
    assert_allclose(mean, sets.mean(2))
    assert_allclose(scale, -sets.var(2) * (sets.var(2) + 0.1) ** -1.5)


def test_an_empty_set_has_no_deviation():
    assert plait.native_layer_norm(plait.ones(2, 0), (0,), None, None, 0.1)[2].isnan().tolist() == [[True], [True]]
    assert plait.native_group_norm(plait.ones(1, 2, 0), None, None, 1, 2, 0, 1, 0.1)[2].isnan().item()


def test_dropout_with_its_mask():
    plait.manual_seed(0)
    y, kept = plait.native_dropout(plait.tensor(A), 0.5, True)
    assert 0 < kept.sum() < A.size
    assert_array_equal(y, 2 * A * kept.numpy())


def test_rows_are_looked_up_and_scaled_down():
    table = plait.tensor([[3.0, 4], [6, 8], [0, 1]], requires_grad=True)
    plait.embedding(table, plait.tensor([2, 0]), 0).sum().backward()
    assert_array_equal(table.grad, [[0, 0], [0, 0], [1, 1]])
    plait.embedding_renorm_(table, plait.tensor([1, 2]), 5, 2)
    assert_allclose(table.detach(), [[3, 4], [3, 4], [0, 1]], 1e-6)


@pytest.mark.parametrize("bias", [False, True])
def test_a_recurrent_function_takes_its_layers_parameters(bias):
    layer = nn.LSTM(3, 5, 2, bias, proj_size=2, dtype=plait.float64).requires_grad_(False)
    x, state = plait.tensor(A), (plait.ones(2, 4, 2).double(), plait.ones(2, 4, 5).double())
    settings = (state, list(layer.parameters()), bias, 2, 0.0, False, False)
    expected = layer(x, state)[0]
    assert_array_equal(plait.lstm(x, *settings, batch_first=False)[0], expected)
    assert_allclose(plait.lstm(x.flatten(0, 1), plait.tensor([4, 4]), *settings)[0], expected.flatten(0, 1))
    with pytest.raises(plait.ValueError, match="weights do not suit"):
        plait.lstm(x, state, settings[1][1:], *settings[2:], False)


def test_the_switches_remember_what_was_asked():
    plait.set_deterministic_debug_mode("warn")
    plait.set_float32_matmul_precision("high")
    assert (plait.are_deterministic_algorithms_enabled(), plait.get_float32_matmul_precision()) == (True, "high")
    plait.use_deterministic_algorithms(False)
    plait.set_float32_matmul_precision("highest")
    assert plait.get_deterministic_debug_mode() == 0
    for refusing in (plait.set_deterministic_debug_mode, plait.set_float32_matmul_precision):
        with pytest.raises(plait.ValueError):
            refusing("low")
