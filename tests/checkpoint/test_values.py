"""What a checkpoint gives back in Python, and what it refuses."""

import collections
import enum
import json
import random

import numpy as np
import pytest
import runs
from exactness import exactly

import plait


@pytest.fixture(params=[".safetensors", ".npz"])
def through_file(request, tmp_path):
    def save_and_load(state):
        plait.save_checkpoint(state, tmp_path / f"a{request.param}")
        return plait.load_checkpoint(tmp_path / f"a{request.param}")

    return save_and_load


def test_built_in_values_come_back_exactly(through_file):
    state = runs.first_values() | {
        "bytes": [b"", b"\0\xff"],
        "counts": collections.Counter("aab"),
        "a\0": plait.ones(1),
    }
    state |= {"size": plait.ones(2, 3).shape, "plait.checkpoint": plait.ones(1), "__metadata__": plait.ones(2)}
    del state["tensors"]
    assert exactly(through_file(state)) == exactly(state)
    for alone in None, 3, "text", plait.ones(2), {}:
        assert exactly(through_file(alone)) == exactly(alone)


def test_numpy_values_come_back_as_they_were(through_file):
    numbers = [np.dtype(code).type(1) for code in "?bhilBHILefd"]
    numbers += [np.float32(0.1), np.float16("inf"), np.uint64(2**64 - 1), np.complex64(1j), np.str_("é")]
    numbers += [np.datetime64("2020-01-02"), np.longdouble(1) / 3]
    grid = np.arange(6.0).reshape(2, 3)
    arrays = [grid, grid.T, grid[::-1, 1], np.array(2), np.zeros((0, 2), np.int8), np.broadcast_to(True, (2,))]
    arrays += [grid * 1j, np.array([["a"], ["bc"]]), np.array([], "U2"), np.array(1j)]
    state = {"numbers": numbers, "arrays": arrays, np.int64(3): "a key"}
    loaded = through_file(state)
    assert exactly(loaded) == exactly(state)
    assert all(array.flags.writeable for array in loaded["arrays"])
    assert through_file(grid.astype(">f4")).tolist() == grid.tolist()
    assert through_file(np.uint8([0, 255]).view(bool)).tolist() == [False, True]


def test_the_states_of_other_generators_are_restored(through_file):
    generator, legacy, own = np.random.default_rng(1), np.random.RandomState(1), random.Random(1)
    saved = through_file([generator.bit_generator.state, legacy.get_state(), own.getstate()])
    want = generator.random(), legacy.random(), own.random()
    generator.bit_generator.state = saved[0]
    legacy.set_state(saved[1])
    own.setstate(saved[2])
    assert (generator.random(), legacy.random(), own.random()) == want


def test_a_modules_state_keeps_the_versions_of_its_layers(through_file):
    state = plait.nn.Sequential(plait.nn.Linear(1, 2)).state_dict()
    loaded = through_file(state)
    assert exactly(loaded) == exactly(state) and loaded._metadata == state._metadata


def test_other_subclasses_come_back_as_their_built_in_types(through_file):
    point = collections.namedtuple("Point", "x y")(1, 2)
    level, colour = enum.IntEnum("Level", "low").low, enum.Enum("Colour", {"red": "r"}, type=str).red
    state = [point, level, colour, collections.defaultdict(int, a=1), plait.ones(2).numel]
    assert exactly(through_file(state)) == exactly([(1, 2), 1, "r", {"a": 1}, 2])


@pytest.mark.parametrize(
    "value", [set(), np.array([None]), np.zeros(1, "i4,f4"), np.ma.array([1], mask=[True]), plait.nn.ReLU(), 1j]
)
def test_what_would_need_pickling_is_refused_by_its_path(value, tmp_path):
    with pytest.raises(TypeError, match=f"'a/1' is of type {type(value).__name__}"):
        plait.save_checkpoint({"a": [0, value]}, tmp_path / "a.safetensors")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "state",
    [
        {"type": "os.system", "value": "true"},
        {"type": "numpy.object_", "value": 1},
        {"type": "numpy.uint8", "value": 256},
        {"type": "numpy.ndarray", "value": 1},
        {"type": "int", "value": "one"},
        {"dict": [[1, 0], [1.0, 0]]},
        {"dict": [[{"tuple": [[]]}, 0]]},
    ],
)
def test_values_that_python_cannot_make_are_a_file_error(state, tmp_path):
    outline = json.dumps({"version": 2, "state": state})
    plait.save({}, tmp_path / "a.safetensors", metadata={"plait.checkpoint": outline})
    with pytest.raises(plait.FileError, match="damaged"):
        plait.load_checkpoint(tmp_path / "a.safetensors")


@pytest.mark.parametrize("dtype", ["O", "V8", "f4,f4"])
def test_raw_bytes_never_become_objects(dtype, tmp_path):
    outline = json.dumps({"version": 2, "state": {"type": ["numpy.raw", dtype, [1]], "value": {"tensor": "w"}}})
    plait.save(
        {"w": plait.ones(8, dtype=plait.uint8)}, tmp_path / "a.safetensors", metadata={"plait.checkpoint": outline}
    )
    with pytest.raises(plait.FileError, match="damaged"):
        plait.load_checkpoint(tmp_path / "a.safetensors")


@pytest.mark.parametrize("tensors", [{}, {"weight": plait.ones(1)}])
def test_a_file_of_tensors_is_no_checkpoint(tensors, tmp_path):
    plait.save(tensors, tmp_path / "a.safetensors")
    with pytest.raises(plait.FileError, match="use load"):
        plait.load_checkpoint(tmp_path / "a.safetensors")
