"""Every case and every module under CPU autocast, with float32, half-precision and mixed inputs."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

import plait
import test_modules
from harness import CASES, ROUNDS, Call, Report, run, shared_forms, substitute, summary
from inputs import EPSILON, FLOATS, Data, begin_trial, chance, one_of, rounded, trial
from test_parity import NAMES

HALVES = ("bfloat16", "float16")
# The autocast dtype, and those of the floating operands. None stands for the autocast dtype.
SETTINGS = list(itertools.product(HALVES, [("float32",), (None,), ("float32", None), FLOATS]))

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def retyped(arguments, choices):
    def retype(x):
        name = one_of(*choices)
        return replace(x, values=rounded(x.values, name), dtype=name) if x.dtype in FLOATS else x

    return substitute(arguments, retype, lambda own: own)


def calls(name):
    paths = shared_forms(name)
    for place, (match, draw) in enumerate(CASES[name]):
        for number, (half, dtypes) in enumerate(SETTINGS * 2 * ROUNDS):
            begin_trial(f"autocast {name} {place}", number)
            trial.dtype, trial.size, trial.flavour = "float32", "small", "plain"
            positional, keywords = retyped(draw(), [dtype or half for dtype in dtypes])
            for path in paths:
                if not path.startswith("Tensor.") or (positional and isinstance(positional[0], Data)):
                    yield match, Call(name, path, positional, keywords, chance(0.7), autocast=half)


def differences_of(call, match):
    report = Report()
    report.add(call, match, run(plait, call), run(torch, call))
    return report.differences


@pytest.mark.parametrize("name", [name for name in NAMES if CASES[name]])
def test_an_operation_has_pytorchs_policy(name):
    found = []
    for match, call in calls(name):
        for difference in differences_of(call, match):
            # Neither a further mixture of dtypes that plait takes, nor what differs without autocast, is a policy.
            usual = [(other.label, other.kind) for other in differences_of(replace(call, autocast=""), match)]
            if difference.kind != "accepts" and (difference.label, difference.kind) not in usual:
                found.append(difference)
    if found:
        pytest.fail(summary(found), pytrace=False)


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize(("name", "inputs", "args", "kwargs", "call"), test_modules.CASES)
def test_a_module_has_pytorchs_policy(name, inputs, args, kwargs, call, half):
    def made(xp, value, dtype="float32"):
        if not isinstance(value, np.ndarray):
            return value
        return xp.tensor(value).to(getattr(xp, dtype)) if value.dtype.kind == "f" else xp.tensor(value)

    def outputs(xp, dtype):
        with xp.autocast("cpu", getattr(xp, half)):
            result = modules[xp](*(made(xp, x, dtype) for x in inputs), **{k: made(xp, v) for k, v in call.items()})
        return [y for y in (result if isinstance(result, tuple) else [result]) if y is not None]

    torch.manual_seed(0)
    modules = {xp: getattr(xp.nn, name)(*args, **{k: made(xp, v) for k, v in kwargs.items()}) for xp in (torch, plait)}
    modules[plait].load_state_dict({key: plait.tensor(x.numpy()) for key, x in modules[torch].state_dict().items()})
    for dtype in ("float32", half):
        for got, want in zip(outputs(plait, dtype), outputs(torch, dtype), strict=True):
            assert f"torch.{got.dtype}" == str(want.dtype)
            error = 4 * EPSILON[half] if want.dtype != torch.float32 else 1e-5
            got, want = (y.detach().double().numpy() for y in (got, want))
            np.testing.assert_allclose(got, want, rtol=error, atol=error * max(abs(want).max(), 1))


@pytest.mark.parametrize("equation", ["ij,jk,k->ik", "k,ij,jk->ik", "ij,ij->ij", "ij,ij->", "ij->i", "i,j->ij"])
def test_einsum_lowers_only_its_matrix_products(equation):
    def dtype_in(xp):
        operands = [xp.ones((2,) * len(term)) for term in equation.partition("->")[0].split(",")]
        with xp.autocast("cpu"):
            return str(xp.einsum(equation, *operands).dtype).removeprefix("torch.")

    with torch.backends.opt_einsum.flags(enabled=False):
        assert dtype_in(plait) == dtype_in(torch)


def test_the_scaler_takes_pytorchs_steps():
    def history(xp):
        w = xp.ones(3, requires_grad=True)
        optimizer = xp.optim.SGD([w], lr=0.25)
        scaler = xp.amp.GradScaler("cpu", init_scale=1000.1, growth_factor=3.3, backoff_factor=0.7, growth_interval=2)
        for slope in [1, 1, 1, np.inf, 1, np.nan, 1, 1, 1e38, 1]:
            optimizer.zero_grad()
            scaler.scale((w * slope).sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            yield scaler.state_dict(), w.tolist()

    assert list(history(plait)) == list(history(torch))
