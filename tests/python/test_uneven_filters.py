"""3x3 convolutions of many channels are as accurate as a direct sum, whatever the weights."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import plait
import plait.nn.functional as F

CHANNELS = 32
EYE = np.eye(CHANNELS)[:, :, None, None]
TAP = np.arange(9).reshape(3, 3)


def windows(x):
    return sliding_window_view(np.pad(np.float64(x), [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))


def convolved(x, w):
    return np.einsum("ncijkl,ockl->noij", windows(x), np.float64(w), optimize=True)


def correlated(x, g):
    return np.einsum("ncijkl,noij->ockl", windows(x), np.float64(g), optimize=True)


def assert_as_a_direct_sum(got, product, a, b):
    """Each error is a few roundings of the magnitudes of that result's own terms."""
    assert (np.abs(got.numpy() - product(a, b)) <= 2e-6 * product(np.abs(a), np.abs(b))).all()


def spikes(rng):
    shape = (2, CHANNELS, 12, 12)
    return np.float32(10 ** rng.uniform(-6, 12, shape) * (rng.random(shape) < 0.02))


def hide(w, where, factor=0):
    w[where] *= factor
    return w


WEIGHTS = {
    "shifts": lambda w, rng: EYE * (rng.integers(0, 9, (CHANNELS, 1, 1, 1)) == TAP),
    "nearly an identity": lambda w, rng: EYE * (TAP == 4) + w * 1e-4,
    "pruned": lambda w, rng: w * (np.abs(w) > 0.3),
    "one masked filter": lambda w, rng: hide(w, np.s_[5, :, 2]),
    "masked channels": lambda w, rng: hide(w, np.s_[:, 5::8, 2]),
    "one faint tap": lambda w, rng: hide(w, np.s_[:, :, 0, 1], 1e-5),
    "blurs": lambda w, rng: np.abs(w) ** 3,
    "taps of any size": lambda w, rng: w * 10 ** rng.uniform(-8, 0, w.shape),
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_a_result_and_the_inputs_gradient(kind):
    rng = np.random.default_rng(1)
    w, x = np.float32(WEIGHTS[kind](rng.normal(size=(CHANNELS, CHANNELS, 3, 3)), rng)), spikes(rng)
    assert_as_a_direct_sum(F.conv2d(plait.tensor(x), plait.tensor(w), padding=1), convolved, x, w)
    mirrored = plait.tensor(w.transpose(1, 0, 2, 3)[:, :, ::-1, ::-1].copy())
    assert_as_a_direct_sum(F.conv_transpose2d(plait.tensor(x), mirrored, padding=1), convolved, x, w)
    leaf = plait.zeros(x.shape, requires_grad=True)
    F.conv2d(leaf, mirrored, padding=1).backward(plait.tensor(x))
    assert_as_a_direct_sum(leaf.grad, convolved, x, w)


def test_a_faint_tap_of_one_channel_among_dense_weights():
    rng = np.random.default_rng(5)
    w = np.float32(hide(rng.normal(size=(CHANNELS, CHANNELS, 3, 3)), np.s_[:, 5, 2, 0], 1e-4))
    x = spikes(rng) * (np.arange(CHANNELS) == 5)[:, None, None]
    assert_as_a_direct_sum(F.conv2d(plait.tensor(x), plait.tensor(w), padding=1), convolved, x, w)


def test_a_single_zero_among_dense_weights_hides_its_input():
    w = np.random.default_rng(2).normal(size=(CHANNELS, CHANNELS, 3, 3)).astype("f")
    w[7, 3, 1, 1] = 0
    x = plait.zeros(1, CHANNELS, 8, 8)
    x[0, 3, 4, 4] = 1.2345e20
    y = F.conv2d(x, plait.tensor(w), padding=1)
    np.testing.assert_array_equal(y[0, 7, 3:6, 3:6].numpy(), w[7, 3, ::-1, ::-1] * np.float32(1.2345e20))


def test_whole_numbers_are_summed_exactly():
    rng = np.random.default_rng(3)
    w = np.float32(rng.choice([-1, 1], (CHANNELS, CHANNELS, 3, 3)))
    x = np.zeros((1, CHANNELS, 8, 8), "f")
    x[:, 0] = rng.integers(2**20, 2**24 // 9, (8, 8))
    np.testing.assert_array_equal(F.conv2d(plait.tensor(x), plait.tensor(w), padding=1).numpy(), convolved(x, w))


def checkered(values):
    return values * (np.indices(values.shape[-2:]).sum(0) % 2)


OPERANDS = {
    "spikes": lambda x, g, rng: (spikes(rng), spikes(rng)),
    "taps that meet only zeros": lambda x, g, rng: (checkered(x), checkered(g)),
    "one such filter": lambda x, g, rng: (hide(x, np.s_[:, 3, ::2]), hide(g, np.s_[:, 9, ::2])),
    "a wide range of one sign": lambda x, g, rng: (np.exp(8 * x), np.exp(8 * g)),
}


@pytest.mark.parametrize("kind", OPERANDS)
def test_the_weights_gradient(kind):
    rng = np.random.default_rng(4)
    x, g = map(np.float32, OPERANDS[kind](*rng.normal(size=(2, 2, CHANNELS, 12, 12)), rng))
    w = plait.zeros(CHANNELS, CHANNELS, 3, 3, requires_grad=True)
    F.conv2d(plait.tensor(x), w, padding=1).backward(plait.tensor(g))
    assert_as_a_direct_sum(w.grad, correlated, x, g)
