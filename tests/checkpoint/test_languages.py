"""Runs pass between Python and C++, and from version 1, with the bits of runs that never stopped."""

import os
import subprocess
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import runs
from exactness import exactly

import plait
from sanitizer import IS_SANITIZED

VERSION_1 = Path(__file__).parent / "version1"


def in_cpp(*paths):
    # Under a sanitizer, the program has a runtime of its own.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD" or not IS_SANITIZED}
    subprocess.run([Path(os.environ["PLAIT_BIN"], "checkpoint_runs"), *paths], check=True, env=environment)
    return paths[-1]


def assert_same_runs(got, want):
    for name, part in want.items():
        if name.endswith("_optimizer"):
            assert got[name]["param_groups"] == part["param_groups"]
            assert got[name]["state"].keys() == part["state"].keys()
            for number, kept in part["state"].items():
                assert exactly(sorted(got[name]["state"][number].items())) == exactly(sorted(kept.items()))
        elif name.endswith("_scheduler"):
            shared = part.keys() & got[name].keys() - {"_kind"}
            assert {key: got[name][key] for key in shared} == {key: part[key] for key in shared}
            assert shared >= {"last_epoch", "base_lrs", "_last_lr"}
        elif name == "progress":
            assert int(got[name]["epoch"]) == part["epoch"]
        else:
            assert exactly(got[name]) == exactly(part)


@pytest.fixture(scope="module")
def unbroken():
    going = runs.start()
    runs.train(going, 0)
    return runs.train(going, runs.STEPS)


def saved_by_python(folder):
    plait.save_checkpoint(runs.train(runs.start(), 0), folder / "half.safetensors")
    return folder / "half.safetensors"


@pytest.mark.parametrize("resumer", ["Python", "C++"])
@pytest.mark.parametrize(
    "save",
    [
        pytest.param(saved_by_python, id="Python"),
        pytest.param(lambda folder: in_cpp(folder / "half.safetensors"), id="C++"),
        pytest.param(lambda _: VERSION_1 / "python.safetensors", id="Python 1"),
        pytest.param(lambda _: VERSION_1 / "cpp.safetensors", id="C++ 1"),
    ],
)
def test_a_run_resumes_with_the_same_bits(save, resumer, unbroken, tmp_path):
    half = save(tmp_path)
    assert_same_runs(plait.load_checkpoint(half), runs.train(runs.start(), 0))
    if resumer == "Python":
        assert_same_runs(runs.resume(plait.load_checkpoint(half)), unbroken)
    else:
        assert_same_runs(plait.load_checkpoint(in_cpp(half, tmp_path / "whole.safetensors")), unbroken)


def test_every_value_of_version_1_loads_in_both_languages(tmp_path):
    old = VERSION_1 / "python.safetensors"
    for path in old, in_cpp(old, tmp_path / "passed.safetensors"):
        assert exactly(plait.load_checkpoint(path)["values"]) == exactly(runs.first_values())


def test_an_archive_of_version_1_loads_in_python():
    saved = plait.load_checkpoint(VERSION_1 / "cpp.npz")
    optimizer = plait.optim.AdamW([saved["model"]["weight"]])
    optimizer.load_state_dict(saved["optimizer"])
    assert optimizer.param_groups[0]["lr"] == 0.25 and saved["model"]["a/b"].tolist() == [0, 1, 2]


def test_what_only_python_knows_passes_through_cpp(tmp_path):
    state = runs.train(runs.start(), 0)
    state["sgd_optimizer"]["param_groups"][0] |= {"name": "body", "lr_scale": 0.5, "foreach": None}
    state["sgd_optimizer"]["param_groups"][1]["lr"] = plait.tensor(0.5)
    state["values"] = OrderedDict(best=np.float32(0.1), names=np.array(["a", "bc"]), raw=b"\xff", vast=2**70)
    plait.save_checkpoint(state, tmp_path / "a.safetensors")
    passed = plait.load_checkpoint(in_cpp(tmp_path / "a.safetensors", tmp_path / "b.safetensors"))
    assert exactly(passed["values"]) == exactly(state["values"])
    first, second = passed["sgd_optimizer"]["param_groups"]
    assert (first["name"], first["lr_scale"], second["lr"]) == ("body", 0.5, 0.5 * 0.7)
