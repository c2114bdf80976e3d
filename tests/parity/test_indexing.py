"""A key that both NumPy and PyTorch take gives PyTorch's result, or is refused if the two disagree."""

import itertools

import numpy as np
import pytest
import torch

import plait

ARRAY = np.arange(3 * 4 * 5 * 6).reshape(3, 4, 5, 6)
ENTRIES = [1, np.s_[:], None, ..., [0, 2], np.array(2), True, np.array([[0], [1], [2], [1], [0], [0], [2]])]
LISTS = [[[0, 1], [1, 0]], [[0, 1]], [np.array(0), np.array(1)], [[0]] * 5, [[0]] * 32, [(0, 1)], [0, np.array(1)]]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def outcome(x, key):
    """The result, and whether a write to it reaches `x`."""
    try:
        result = x[key]
    except (IndexError, TypeError, RuntimeError):
        return None
    before = result.tolist()
    x += 1
    return before, result.tolist() != before


def test_every_short_key():
    keys = [key for n in range(1, 5) for key in itertools.product(ENTRIES, repeat=n)]
    refused = 0
    for key in keys + LISTS:
        numpys, pytorchs, ours = (outcome(make(ARRAY), key) for make in (np.array, torch.tensor, plait.tensor))
        if pytorchs is None or numpys is None:
            continue
        if ours is None:
            refused += 1
            # Dimensions of one element can hide that they are in another order.
            assert numpys[0] != pytorchs[0] or np.shape(numpys[0]).count(1) > 1, key
        else:
            assert ours == pytorchs and ours[0] == numpys[0], key
    assert refused > 0
