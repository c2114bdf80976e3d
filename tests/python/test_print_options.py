"""set_printoptions."""

import sys

import pytest

import plait


@pytest.fixture(autouse=True)
def default_afterwards():
    yield
    plait.set_printoptions(profile="default")


def shown(x):
    return repr(x).removeprefix("tensor(").partition(", shape=")[0]


@pytest.mark.parametrize(
    ("options", "values", "expected"),
    [
        ({"precision": 2}, [0.125, 1.006], "[0.12, 1.01]"),
        ({"precision": 0}, [2.75], "[3]"),
        ({"profile": "short", "precision": 3}, [0.5], "[0.500]"),
        ({"sci_mode": True, "precision": 1}, [120.0], "[1.2e+02]"),
        ({"sci_mode": False}, [1e-6, 1.5], "[0.0000, 1.5000]"),
        ({"threshold": 4, "edgeitems": 1}, range(5), "[0, ..., 4]"),
        ({"threshold": 5, "edgeitems": 1}, range(5), "[0, 1, 2, 3, 4]"),
        ({"threshold": 0, "edgeitems": 0}, range(5), "[...]"),
        ({"threshold": 0, "edgeitems": sys.maxsize}, range(3), "[0, 1, 2]"),
        ({"linewidth": 14}, range(4), "[0, 1,\n        2, 3]"),
        ({"profile": "short"}, range(2000), "[   0,    1, ..., 1998, 1999]"),
    ],
)
def test_an_option_changes_the_text(options, values, expected):
    plait.set_printoptions(**options)
    assert shown(plait.tensor(list(values))) == expected


@pytest.mark.parametrize("options", [{"profile": "full"}, {"threshold": plait.inf}, {"threshold": sys.maxsize}])
def test_everything_can_be_shown(options):
    plait.set_printoptions(**options)
    assert shown(plait.arange(2000)).count(",") == 1999


@pytest.mark.parametrize("bad", [{"precision": -1}, {"edgeitems": -1}, {"threshold": plait.nan}, {"profile": "long"}])
def test_a_bad_option_changes_none(bad):
    with pytest.raises(ValueError, match="set_printoptions"):
        plait.set_printoptions(sci_mode=True, **bad)
    assert shown(plait.tensor(0.5)) == "0.5000"
