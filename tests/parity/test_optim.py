"""Twenty steps of each optimiser, scheduler and kind of clipping, beside PyTorch's."""

import inspect
import itertools
import math

import numpy as np
import pytest
import torch

import plait

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

STEPS = 20
SHAPES = [(), (7, 3), (101, 90)]
SWITCHES = {
    "SGD": [{"momentum": 0.9}, {"dampening": 0.3}, {"nesterov": True, "momentum": 0.8, "dampening": 0}],
    "Adam": [{"betas": (0.4, 0.7), "eps": 1e-3}, {"amsgrad": True}, {"decoupled_weight_decay": True}],
    "AdamW": [{"betas": (0.0, 0.7), "eps": 1e-3}, {"amsgrad": True}],
    "RMSprop": [{"alpha": 0.8, "eps": 1e-3}, {"momentum": 0.5}, {"centered": True}],
}
SCHEDULERS = [
    ("LambdaLR", {"lr_lambda": lambda epoch: 1 / (epoch + 2)}),
    ("LambdaLR", {"lr_lambda": [math.sqrt, lambda epoch: 1 - epoch / 15]}),
    ("StepLR", {"step_size": 3}),
    ("ExponentialLR", {"gamma": 0.9}),
    ("LinearLR", {}),
    ("LinearLR", {"start_factor": 1, "end_factor": 0, "total_iters": 12}),
    ("CosineAnnealingLR", {"T_max": 6}),
    ("CosineAnnealingLR", {"T_max": 30, "eta_min": 0.003}),
]


def option_sets():
    for name, own in SWITCHES.items():
        for chosen in itertools.product(*(({}, one) for one in [*own, {"weight_decay": 0.1}, {"maximize": True}])):
            options = {key: value for one in chosen for key, value in one.items()}
            yield pytest.param(name, options, id=f"{name}{options}")


def make(library, name, options, dtype="float64"):
    random = np.random.default_rng(0)
    params = [library.tensor(random.normal(size=shape).astype(dtype), requires_grad=True) for shape in SHAPES]
    return params, getattr(library.optim, name)([{"params": params[:2]}, {"params": params[2:], "lr": 0.02}], **options)


def give_gradients(library, params, step):
    random = np.random.default_rng(step + 1)
    for i, p in enumerate(params):
        values = library.tensor(random.normal(size=tuple(p.shape))).to(p.dtype)
        p.grad = None if (step + i) % 7 == 0 else values


def numbers(x):
    return np.array(x.tolist())


def assert_close(got, want, tolerance=1e-11):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_allclose(numbers(a), numbers(b), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-11), ("float32", 2e-5)])
@pytest.mark.parametrize(("name", "options"), list(option_sets()))
def test_optimiser(name, options, dtype, tolerance):
    def run(library):
        params, optimizer = make(library, name, options, dtype)
        for step in range(STEPS):
            give_gradients(library, params, step)
            optimizer.step()
        return params, optimizer.state_dict()

    (ours, our_state), (theirs, their_state) = run(plait), run(torch)
    assert_close(ours, theirs, tolerance)
    assert our_state["state"].keys() == their_state["state"].keys()
    for number, kept in their_state["state"].items():
        assert our_state["state"][number].keys() == kept.keys()
        assert_close([our_state["state"][number][key] for key in kept], kept.values(), tolerance)
    for our_group, their_group in zip(our_state["param_groups"], their_state["param_groups"], strict=True):
        assert our_group.items() <= their_group.items()


@pytest.mark.parametrize("name", SWITCHES)
def test_pytorchs_state_loads(name):
    their_params, theirs = make(torch, name, SWITCHES[name][0])
    our_params, ours = make(plait, name, {})
    for step in range(STEPS):
        if step == STEPS // 2:
            saved = theirs.state_dict()
            state = {n: {key: plait.tensor(x.numpy()) for key, x in kept.items()} for n, kept in saved["state"].items()}
            ours.load_state_dict(saved | {"state": state})
            for ours_p, theirs_p in zip(our_params, their_params, strict=True):
                ours_p.data = plait.tensor(theirs_p.detach().numpy())
        for library, params, optimizer in [(plait, our_params, ours), (torch, their_params, theirs)]:
            give_gradients(library, params, step)
            optimizer.step()
    assert_close(our_params, their_params)


@pytest.mark.parametrize("last_epoch", [-1, 5])
@pytest.mark.parametrize("chain", [[one] for one in SCHEDULERS] + list(itertools.permutations(SCHEDULERS[::2], 2)))
def test_schedulers(chain, last_epoch):
    def run(library):
        params, optimizer = make(library, "SGD", {"lr": 0.1})
        if last_epoch != -1:
            for group in optimizer.param_groups:
                group["initial_lr"] = 0.3
        schedulers = [
            getattr(library.optim.lr_scheduler, name)(optimizer, **options, last_epoch=last_epoch)
            for name, options in chain
        ]
        rates = []
        for step in range(STEPS):
            give_gradients(library, params, step)
            optimizer.step()
            for scheduler in schedulers:
                rates += scheduler.get_last_lr()
                scheduler.step()
        return [library.tensor(rates, dtype=library.float64), *params]

    assert_close(run(plait), run(torch))


@pytest.mark.parametrize(("name", "options"), SCHEDULERS)
@pytest.mark.parametrize("kind", SWITCHES)
def test_a_rate_that_is_a_tensor_and_a_schedule_that_is_wound_back(kind, name, options):
    def run(library):
        rate = library.tensor(0.1, dtype=library.float64)
        params, optimizer = make(library, kind, {"lr": rate})
        scheduler = getattr(library.optim.lr_scheduler, name)(optimizer, **options)
        seen = []
        for step in range(STEPS):
            give_gradients(library, params, step)
            optimizer.step()
            if step == 4:
                scheduler.last_epoch = -1
            if step == 15:
                scheduler._step_count = 0
            scheduler.step()
            seen += [rate.clone(), scheduler.get_last_lr()[0], optimizer.param_groups[0]["initial_lr"]]
        return [*seen, *params]

    assert_close(run(plait), run(torch))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("clip_grad_norm_", (limit, p)) for limit in (0.5, 1e6) for p in (2, 1, 3.5, "inf")]
    + [("clip_grad_value_", (0.3,))],
)
def test_clipping(name, arguments):
    def run(library):
        params, _ = make(library, "SGD", {})
        give_gradients(library, params, 1)
        norm = getattr(library.nn.utils, name)(params, *arguments)
        return [p.grad for p in params] + ([] if norm is None else [norm])

    assert_close(run(plait), run(torch))


@pytest.mark.parametrize(
    "path",
    [f"optim.{name}" for name in SWITCHES]
    + sorted({f"optim.lr_scheduler.{name}" for name, _ in SCHEDULERS})
    + ["nn.utils.clip_grad_norm_", "nn.utils.clip_grad_value_"],
)
def test_signature(path):
    def parameters(library):
        for name in path.split("."):
            library = getattr(library, name)
        every = inspect.signature(library).parameters.values()
        return [(p.name, p.default) for p in every if p.name not in ("capturable", "differentiable")]

    assert parameters(plait) == parameters(torch)
