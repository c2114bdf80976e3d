"""The float8 dtypes, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import plait

pytestmark = pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"])


def every_element(name):
    """Each of the 256, and their values."""
    bits = np.arange(256, dtype="u1")
    return plait.tensor(bits).view(getattr(plait, name)), bits.view(getattr(ml_dtypes, name)).astype("f4")


def floats(x):
    return x.float().cpu().numpy()


def test_values_and_limits(name):
    x, values = every_element(name)
    np.testing.assert_array_equal(floats(x), values)
    np.testing.assert_array_equal(x.tolist(), values)
    ours, theirs = plait.finfo(x.dtype), ml_dtypes.finfo(getattr(ml_dtypes, name))
    assert (ours.eps, ours.max, ours.tiny) == (float(theirs.eps), float(theirs.max), float(theirs.tiny))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_rounding_at_and_beside_every_tie(name):
    upper = np.arange(2**16, dtype="u4") << 16
    numbers = np.concatenate([upper, upper + 1, upper - 1]).view("f4")
    # Where ml_dtypes overflows to NaN, PyTorch saturates.
    bounded = numbers.clip(-448, 448) if name == "float8_e4m3fn" else numbers
    want = bounded.astype(getattr(ml_dtypes, name))
    got = plait.tensor(numbers).to(getattr(plait, name))
    np.testing.assert_array_equal(floats(got), want.astype("f4"))
    is_number = ~np.isnan(want.astype("f4"))
    np.testing.assert_array_equal(got.view(plait.uint8).cpu().numpy()[is_number], want.view("u1")[is_number])


def test_operations_know_which_values_are_special(name):
    x, values = every_element(name)
    for test in "isnan", "isinf", "isfinite":
        np.testing.assert_array_equal(getattr(plait, test)(x).cpu().numpy(), getattr(np, test)(values))
    np.testing.assert_array_equal(floats(x.sort().values), np.sort(values))
    np.testing.assert_array_equal(floats(x.clamp(min=1)), values.clip(1))
    np.testing.assert_array_equal(floats(plait.cat([x, x])[[3, 300]]), values[[3, 44]])
    assert x[:100].amax().item() == values[99]


def test_files_and_dlpack(name, tmp_path):
    x, values = every_element(name)
    for suffix in "safetensors", "pt":
        plait.save({"x": x}, tmp_path / f"a.{suffix}")
        again = plait.load(tmp_path / f"a.{suffix}")["x"]
        assert again.dtype is x.dtype
        np.testing.assert_array_equal(floats(again), values)
    assert plait.from_dlpack(x.cpu().__dlpack__()).dtype is x.dtype
    with pytest.raises(TypeError, match=name):
        plait.save(x, tmp_path / "a.npy")
