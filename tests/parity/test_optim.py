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
    "Adagrad": [{"lr_decay": 0.1, "eps": 1e-3}, {"initial_accumulator_value": 0.5}],
    "Adadelta": [{"rho": 0.6, "eps": 1e-3}],
    "Adamax": [{"betas": (0.4, 0.7), "eps": 1e-3}],
    "NAdam": [{"betas": (0.4, 0.7), "momentum_decay": 0.1}, {"decoupled_weight_decay": True}],
    "RAdam": [{"betas": (0.4, 0.9), "eps": 1e-3}, {"decoupled_weight_decay": True}],
    "ASGD": [{"lambd": 0.1, "alpha": 0.5}, {"t0": 4}],
    "Rprop": [{"etas": (0.3, 1.7)}, {"step_sizes": (0.004, 0.03)}],
    "Adafactor": [{"beta2_decay": -0.5, "d": 1.2}, {"eps": (0.9, 2.0)}, {"lr": 0.4}],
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
    ("MultiplicativeLR", {"lr_lambda": lambda epoch: 0.9 + epoch / 100}),
    ("MultiStepLR", {"milestones": [0, 7, 7, 11], "gamma": 0.5}),
    ("ConstantLR", {"total_iters": 8}),
    ("PolynomialLR", {"total_iters": 14, "power": 1.5}),
    ("CosineAnnealingWarmRestarts", {"T_0": 3, "T_mult": 2, "eta_min": 0.001}),
]
# These keep entries of their own in the groups, or are made of others.
WHOLE_SCHEDULES = {
    "triangular": lambda s, o: s.CyclicLR(o, 0.01, [0.1, 0.2], 3, 4),
    "triangular2": lambda s, o: s.CyclicLR(o, [0.01, 0.02], 0.1, 3, mode="triangular2", cycle_momentum=False),
    "exp_range": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 4, mode="exp_range", gamma=0.9),
    "scale_fn": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, scale_fn=lambda x: 1 / x),
    "one cycle": lambda s, o: s.OneCycleLR(o, [0.1, 0.3], STEPS),
    "three phases": lambda s, o: s.OneCycleLR(o, 0.1, None, 4, 5, 0.25, "linear", three_phase=True),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 3, 2),
    "sequence": lambda s, o: s.SequentialLR(o, [s.LinearLR(o), s.MultiStepLR(o, [2]), s.PolynomialLR(o, 9)], [4, 12]),
    "chain": lambda s, o: s.ChainedScheduler([s.ConstantLR(o, 0.5, 13), s.ExponentialLR(o, 0.9)]),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, factor=0.5, patience=1, cooldown=2, min_lr=[0.03, 0]),
    "plateau of a score": lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 2, 0.3, "abs", eps=0.004),
    "swa": lambda s, o: (plait if "plait" in s.__name__ else torch).optim.swa_utils.SWALR(o, [0.05, 0.01], 13),
}


@pytest.fixture(autouse=True)
def exact_numbers_in_the_state():
    """PyTorch keeps the single numbers of NAdam and ASGD in its default dtype."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def option_sets():
    for name, own in SWITCHES.items():
        shared = [{"maximize": True}] if name == "Rprop" else [{"weight_decay": 0.1}, {"maximize": True}]
        for chosen in itertools.product(*(({}, one) for one in own + shared)):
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


def in_library(library, state):
    """A copy of a state, with that library's tensors."""
    if isinstance(state, torch.Tensor | plait.Tensor):
        return library.tensor(state.detach().numpy())
    if isinstance(state, dict):
        return type(state)({key: in_library(library, value) for key, value in state.items()})
    return type(state)(in_library(library, value) for value in state) if isinstance(state, list | tuple) else state


BOTH_WAYS = pytest.mark.parametrize("libraries", [(torch, plait), (plait, torch)], ids=["to plait", "to torch"])


@BOTH_WAYS
@pytest.mark.parametrize("name", SWITCHES)
def test_a_state_moves(name, libraries):
    (first_params, first), (params, second) = make(libraries[0], name, SWITCHES[name][0]), make(libraries[1], name, {})
    for step in range(STEPS):
        if step == STEPS // 2:
            second.load_state_dict(in_library(libraries[1], first.state_dict()))
            for p, source in zip(params, first_params, strict=True):
                p.data = in_library(libraries[1], source)
        for library, own, optimizer in zip(libraries, [first_params, params], [first, second], strict=True):
            give_gradients(library, own, step)
            optimizer.step()
    assert_close(params, first_params)


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
@pytest.mark.parametrize("options", [{}, {"nesterov": False, "ns_steps": 2}, {"adjust_lr_fn": "match_rms_adamw"}])
def test_muon(shape, options):
    def run(library):
        p = library.zeros(shape, dtype=library.float32, requires_grad=True)
        optimizer = library.optim.Muon([p], 0.1, **options)
        for step in range(1, 6):
            give_gradients(library, [p], step)
            optimizer.step()
        return p, optimizer.state[p]["momentum_buffer"]

    ours, theirs = run(plait), run(torch)
    assert_close(ours[1:], theirs[1:], 1e-6)
    # The products round to bfloat16.
    assert np.linalg.norm(numbers(ours[0]) - numbers(theirs[0])) < 0.03 * np.linalg.norm(numbers(theirs[0]))


@BOTH_WAYS
@pytest.mark.parametrize(
    "options",
    [{"lr": 0.1}, {"line_search_fn": "strong_wolfe"}, {"line_search_fn": "strong_wolfe", "lr": 30, "max_eval": 20}],
)
def test_lbfgs(options, libraries):
    def run(stages):
        values, saved, losses = [[-1.2, 1.0, 0.5], 0.3], None, []
        for library in stages:
            x, y = (library.tensor(value, dtype=library.float64, requires_grad=True) for value in values)
            optimizer = library.optim.LBFGS([x, y], max_iter=4, history_size=3, **options)
            if saved:
                optimizer.load_state_dict(in_library(library, saved))

            def closure(x=x, y=y, optimizer=optimizer):
                optimizer.zero_grad()
                loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum() + (y - x[0]) ** 4
                loss.backward()
                losses.append(loss.item())
                return loss

            losses.append(optimizer.step(closure).item())
            values, saved = [x.tolist(), y.tolist()], optimizer.state_dict()
        return [*losses, *values[0], saved["state"][0]["func_evals"], saved["state"][0]["n_iter"]]

    np.testing.assert_allclose(run(libraries * 2), run([torch] * 4), rtol=1e-7)


@BOTH_WAYS
@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("name", WHOLE_SCHEDULES)
def test_a_whole_schedule_that_moves_half_way(name, kind, libraries):
    def run(stages):
        metrics, seen, saved = iter(np.random.default_rng(0).normal(3, size=STEPS)), [], None
        for library in stages:
            _, optimizer = make(library, kind, {"lr": 0.1})
            scheduler = WHOLE_SCHEDULES[name](library.optim.lr_scheduler, optimizer)
            if saved:
                optimizer.load_state_dict(saved[0])
                scheduler.load_state_dict(saved[1])
            for _ in range(STEPS // 2):
                group = optimizer.param_groups[1]
                seen += [*scheduler.get_last_lr(), group["betas"][0] if kind == "Adam" else group["momentum"]]
                scheduler.step(*[next(metrics)] * ("plateau" in name))
            saved = optimizer.state_dict(), scheduler.state_dict()
        return seen

    np.testing.assert_allclose(run(libraries), run([torch, torch]), rtol=1e-11)


@pytest.mark.parametrize(("name", "options"), SCHEDULERS)
def test_a_scheduler_is_told_the_epoch(name, options):
    def run(library):
        scheduler = getattr(library.optim.lr_scheduler, name)(make(library, "SGD", {"lr": 0.1})[1], **options)
        epochs = [9, None, 2, 13, 3.5 if "Restarts" in name else 0, None]
        return [scheduler.step(epoch) or scheduler.get_last_lr() for epoch in epochs]

    np.testing.assert_allclose(run(plait), run(torch), rtol=1e-11, atol=1e-17)


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("function", [None, "swa_avg_fn", "ema_avg_fn", "swa_multi_avg_fn", "ema_multi_avg_fn"])
def test_averaged_model(function, use_buffers):
    if use_buffers and function == "swa_multi_avg_fn":
        pytest.skip("PyTorch cannot average the count of batches in this way")

    def run(library):
        swa, random = library.optim.swa_utils, np.random.default_rng(0)
        model = library.nn.BatchNorm1d(3).double()
        options = {function[4:]: getattr(swa, f"get_{function}")()} if function else {}
        averaged = swa.AveragedModel(model, use_buffers=use_buffers, **options)
        for _ in range(4):
            for x in (model.weight, model.running_mean):
                x.data = library.tensor(random.normal(size=3))
            averaged.update_parameters(model)
        before = [x.clone() for x in averaged.state_dict().values()]
        swa.update_bn([[library.tensor(random.normal(size=(5, 3)))] for _ in range(3)], averaged)
        return [*before, *averaged.state_dict().values()]

    assert_close(run(plait), run(torch))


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
    [f"optim.{name}" for name in [*SWITCHES, "Muon", "LBFGS", "swa_utils.SWALR", "swa_utils.AveragedModel"]]
    + [f"optim.lr_scheduler.{name}" for name in plait.optim.lr_scheduler.__all__]
    + [f"utils.data.{name}" for name in plait.utils.data.__all__ if name != "random_split"]
    + ["nn.utils.clip_grad_norm_", "nn.utils.clip_grad_value_"],
)
def test_signature(path):
    def parameters(library):
        for name in path.split("."):
            library = getattr(library, name)
        every = inspect.signature(library).parameters.values()
        return [(p.name, p.default) for p in every]

    assert parameters(plait) == parameters(torch)
