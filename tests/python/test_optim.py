"""Optimisers, schedulers and clipping."""

import contextlib
import copy
import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import plait
from plait import optim
from plait.optim import lr_scheduler
from sanitizer import needs_usual_allocator


def leaf(*shape, dtype=plait.float32):
    return plait.linspace(-1, 2, math.prod(shape), dtype=dtype).reshape(shape).clone().requires_grad_()


def descend(optimizer, steps=1):
    for _ in range(steps):
        optimizer.zero_grad()
        sum(p.sin().sum() for group in optimizer.param_groups for p in group["params"]).backward()
        optimizer.step()


def sgd(p, g, t, s, lr, momentum=0, dampening=0, nesterov=False):
    s["b"] = g if t == 1 else momentum * s["b"] + (1 - dampening) * g
    return p - lr * (g + momentum * s["b"] if nesterov else s["b"])


def adam(p, g, t, s, lr, betas=(0.9, 0.999), eps=1e-8, amsgrad=False):
    s["m"] = betas[0] * s.get("m", 0) + (1 - betas[0]) * g
    s["v"] = betas[1] * s.get("v", 0) + (1 - betas[1]) * g**2
    s["top"] = np.maximum(s.get("top", 0), s["v"]) if amsgrad else s["v"]
    return p - lr * s["m"] / (1 - betas[0] ** t) / (np.sqrt(s["top"] / (1 - betas[1] ** t)) + eps)


def rmsprop(p, g, t, s, lr, alpha=0.99, eps=1e-8, momentum=0, centered=False):
    s["v"] = alpha * s.get("v", 0) + (1 - alpha) * g**2
    s["m"] = alpha * s.get("m", 0) + (1 - alpha) * g if centered else 0
    s["b"] = momentum * s.get("b", 0) + g / (np.sqrt(s["v"] - s["m"] ** 2) + eps)
    return p - lr * s["b"]


@pytest.mark.parametrize("shared", [{"weight_decay": 0}, {"weight_decay": 0.2, "maximize": True}])
@pytest.mark.parametrize(
    ("kind", "rule", "options"),
    [
        (optim.SGD, sgd, {}),
        (optim.SGD, sgd, {"momentum": 0.9, "dampening": 0.2}),
        (optim.SGD, sgd, {"momentum": 0.9, "nesterov": True}),
        (optim.Adam, adam, {}),
        (optim.AdamW, adam, {"betas": (0.5, 0.6), "eps": 0.01, "amsgrad": True}),
        (optim.RMSprop, rmsprop, {}),
        (optim.RMSprop, rmsprop, {"alpha": 0.8, "eps": 0.01, "momentum": 0.5, "centered": True}),
    ],
)
def test_each_optimiser_follows_numpy(kind, rule, options, shared):
    p = leaf(90, 101, dtype=plait.float64)
    want, kept = p.detach().numpy().copy(), {}
    optimizer = kind([p], **options, **shared)
    for t in range(1, 9):
        optimizer.param_groups[0]["lr"] = lr = 0.05 / t
        descend(optimizer)
        g = np.cos(want) * (-1 if shared.get("maximize") else 1)
        if kind is optim.AdamW:
            want = want * (1 - lr * shared["weight_decay"])
        else:
            g = g + shared["weight_decay"] * want
        want = rule(want, g, t, kept, lr, **options)
    np.testing.assert_allclose(p.detach().numpy(), want, rtol=0, atol=1e-8)


def test_groups_closures_and_zero_grad():
    a, b, unused = (plait.ones(1, requires_grad=True) for _ in range(3))
    optimizer = optim.SGD([{"params": iter([a, unused])}], lr=0.5, momentum=0.5, fused=True)
    optimizer.add_param_group({"params": b, "lr": 0.25, "note": "mine"})

    def closure():
        loss = a + b
        loss.backward()
        return loss

    with plait.no_grad():
        assert optimizer.step(closure).item() == 2
    assert [p.item() for p in (a, b, unused)] == [0.5, 0.75, 1]
    assert set(optimizer.state) == {a, b}
    assert optimizer.state[b]["momentum_buffer"].item() == 1
    assert "note: mine" in repr(optimizer)
    optimizer.zero_grad(set_to_none=False)
    assert a.grad.item() == 0
    optimizer.zero_grad()
    assert a.grad is None


def test_the_state_follows_a_change_of_dtype():
    p = leaf(3, dtype=plait.bfloat16)
    optimizer = optim.Adam([("weight", p)])
    descend(optimizer)
    assert optimizer.state[p]["exp_avg"].dtype == plait.float32
    p.data = p.data.double()
    descend(optimizer)
    assert optimizer.state[p]["exp_avg"].dtype == plait.float64
    assert optimizer.state[p]["step"].item() == 2
    assert optimizer.state_dict()["param_groups"][0]["param_names"] == ["weight"]


class SignDescent(optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @plait.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                state["count"] = state.get("count", 0) + 1
                p -= group["lr"] / state["count"] * state.setdefault("total", plait.zeros_like(p)).add_(p.grad).sign()


class Harmonic(lr_scheduler.LRScheduler):
    def get_lr(self):
        return [base / (self.last_epoch + 1) for base in self.base_lrs]


def through_state_dicts(scheduler):
    optimizer = scheduler.optimizer
    other = Harmonic(type(optimizer)(copy.deepcopy(optimizer.param_groups[0]["params"]), lr=9))
    other.optimizer.load_state_dict(optimizer.state_dict())
    other.load_state_dict(scheduler.state_dict())
    return other


@pytest.mark.parametrize("kind", [optim.AdamW, SignDescent])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), through_state_dicts])
def test_a_copy_goes_on_alone_and_alike(kind, duplicate):
    first = Harmonic(kind([leaf(5)], lr=0.6))
    descend(first.optimizer, 2)
    first.step()
    ends = []
    for scheduler in (first, duplicate(first)):
        scheduler.step()
        descend(scheduler.optimizer, 2)
        assert scheduler.get_last_lr() == [0.6 / 3]
        ends.append(scheduler.optimizer.param_groups[0]["params"][0].tolist())
    assert ends[0] == ends[1] != leaf(5).tolist()


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "one tensor", lambda p: optim.SGD(p)),
        (TypeError, "set", lambda p: optim.SGD({p})),
        (TypeError, "not int", lambda p: optim.SGD([1])),
        (TypeError, "lr must be a number", lambda p: optim.SGD([p], lr="0.1")),
        (TypeError, "two numbers", lambda p: optim.Adam([p], betas=0.9)),
        (TypeError, "needs an Optimizer", lambda p: lr_scheduler.LambdaLR([p], abs)),
        (ValueError, "no parameters", lambda p: optim.SGD([])),
        (ValueError, "twice", lambda p: optim.SGD([{"params": p}, {"params": p}])),
        (ValueError, "not a leaf", lambda p: optim.SGD([p * 2])),
        (ValueError, "AdamW: lr .* -1", lambda p: optim.AdamW([{"params": p, "lr": -1}])),
        (ValueError, "alpha", lambda p: optim.RMSprop([p], alpha=2)),
        (ValueError, "step_size", lambda p: lr_scheduler.StepLR(optim.SGD([p]), 0)),
        (ValueError, "2 functions for 1", lambda p: lr_scheduler.LambdaLR(optim.SGD([p]), [abs, abs])),
        (KeyError, "initial_lr", lambda p: lr_scheduler.StepLR(optim.SGD([p]), 1, last_epoch=3)),
    ],
)
def test_bad_arguments_are_refused(error, words, call):
    with pytest.raises(error, match=words):
        call(leaf(2))


def test_a_state_that_does_not_fit_changes_nothing():
    source = optim.Adam([leaf(3)], lr=0.5)
    descend(source)
    for target, words in [
        (optim.Adam([leaf(4)], lr=0.25), r"\[4\].*exp_avg.*\[3\]"),
        (optim.Adam([leaf(3), leaf(3)], lr=0.25), r"\[2\] parameters.*\[1\]"),
        (optim.SGD([leaf(3)], lr=0.25), "no 'momentum'"),
    ]:
        with pytest.raises(ValueError, match=words):
            target.load_state_dict(source.state_dict())
        assert target.param_groups[0]["lr"] == 0.25
        assert not target.state
    with pytest.raises(ValueError, match="another kind of optimiser, Adam"):
        SignDescent([leaf(3)], 0.25).load_state_dict(source.state_dict())
    with pytest.raises(ValueError, match=r"no \['gain'\] but has \['decay'\]"):
        optim.Optimizer([leaf(3)], {"gain": 1}).load_state_dict(optim.Optimizer([leaf(3)], {"decay": 1}).state_dict())


class Quadratic(lr_scheduler.LRScheduler):
    def get_lr(self):
        return [base / (self.last_epoch + 1) ** 2 for base in self.base_lrs]


STANDARD_SCHEDULERS = [
    lambda o: lr_scheduler.StepLR(o, 2),
    lambda o: lr_scheduler.ExponentialLR(o, 0.5),
    lambda o: lr_scheduler.LinearLR(o),
    lambda o: lr_scheduler.CosineAnnealingLR(o, 5),
    lambda o: lr_scheduler.LambdaLR(o, lambda epoch: 0.5**epoch),
]


@pytest.mark.parametrize("has_kind", [True, False])
def test_a_scheduler_takes_only_its_own_kinds_state(has_kind):
    makers = STANDARD_SCHEDULERS + [Harmonic, Quadratic] * has_kind
    for save, load in itertools.product(makers, makers):
        source, target = (make(optim.SGD([leaf(1)])) for make in (save, load))
        source.step()
        saved = source.state_dict()
        if not has_kind:
            del saved["_kind"]
        with contextlib.nullcontext() if save is load else pytest.raises(ValueError, match="another"):
            target.load_state_dict(saved)
        assert target.last_epoch == (save is load)


def test_a_subclass_that_keeps_the_schedule_keeps_the_kind():
    class Noisy(lr_scheduler.StepLR):
        pass

    target = Noisy(optim.SGD([leaf(1)]), 9)
    target.load_state_dict(lr_scheduler.StepLR(optim.SGD([leaf(1)]), 2).state_dict())
    assert target.step_size == 2


def test_a_scheduler_that_has_none_of_the_usual_attributes_takes_its_own_state():
    class Patient(lr_scheduler.LRScheduler):
        def __init__(self, optimizer, best):
            self.optimizer, self.best = optimizer, best

    target = Patient(optim.SGD([leaf(1)]), 9)
    target.load_state_dict(Patient(target.optimizer, 2).state_dict())
    assert target.best == 2


def test_a_state_that_is_saved_just_after_a_group_is_added_loads():
    scheduler = lr_scheduler.ExponentialLR(optim.SGD([leaf(1)], lr=2), 0.5)
    scheduler.optimizer.add_param_group({"params": leaf(1), "lr": 4})
    scheduler.load_state_dict(scheduler.state_dict())
    scheduler.step()
    assert scheduler.get_last_lr() == [1, 2]
    with pytest.raises(ValueError, match="2 saved rates for 1 groups"):
        lr_scheduler.ExponentialLR(optim.SGD([leaf(1)]), 0.5).load_state_dict(scheduler.state_dict())


@pytest.mark.parametrize("shape", [(), (1,)])
@pytest.mark.parametrize("make", [*STANDARD_SCHEDULERS, Harmonic])
def test_a_rate_that_is_a_tensor_changes_in_place(make, shape):
    rate = plait.full(shape, 0.5, dtype=plait.float64)
    by_tensor, by_number = (make(optim.Adam([leaf(3)], lr=lr)) for lr in (rate, 0.5))
    history = []
    for _ in range(4):
        for scheduler in (by_tensor, by_number):
            descend(scheduler.optimizer)
            scheduler.step()
        history.append((by_tensor.get_last_lr()[0], by_number.get_last_lr()[0]))
    group, other = (scheduler.optimizer.param_groups[0] for scheduler in (by_tensor, by_number))
    assert group["lr"] is rate and rate.item() == other["lr"] != 0.5
    assert all(tensor.shape == shape and tensor.item() == number for tensor, number in history)
    assert group["initial_lr"].item() == by_tensor.base_lrs[0].item() == 0.5
    assert group["params"][0].tolist() == other["params"][0].tolist()


def test_options_that_are_tensors_are_read_at_each_step_and_stay_shared():
    p, q = leaf(1), leaf(1)
    rate, beta = plait.tensor(0.0), plait.tensor(0.5)
    optimizer = optim.Adam([{"params": p}, {"params": q}], lr=rate, betas=(beta, plait.tensor(0.5)))
    rate.fill_(0.25)
    beta.fill_(0.75)
    p.grad = plait.ones(1)
    optimizer.step()
    assert p.item() == -1.25 and optimizer.state[p]["exp_avg"].item() == 0.25
    optimizer.load_state_dict(optimizer.state_dict())
    assert optimizer.param_groups[0]["lr"] is optimizer.param_groups[1]["lr"] is not rate


def test_a_write_into_a_state_dict_reaches_the_optimiser():
    optimizer = optim.SGD([p := leaf(2)], momentum=0.5)
    descend(optimizer)
    optimizer.state_dict()["state"][0]["momentum_buffer"] = fresh = plait.zeros(2)
    assert optimizer.state[p]["momentum_buffer"] is fresh


@pytest.mark.parametrize(
    ("kind", "name", "saved", "own", "want"),
    [
        (optim.Adam, "exp_avg", plait.float64, plait.float32, plait.float32),
        (optim.Adam, "exp_avg", plait.float32, plait.float64, plait.float64),
        (optim.Adam, "exp_avg", plait.float32, plait.float16, plait.float32),
        (SignDescent, "total", plait.float32, plait.float64, plait.float64),
        (SignDescent, "total", plait.float32, plait.bfloat16, plait.float32),
    ],
)
def test_a_loaded_state_suits_its_parameter(kind, name, saved, own, want):
    source, target = kind([leaf(2, dtype=saved)], lr=1), kind([p := leaf(2, dtype=own)], lr=1)
    descend(source)
    target.load_state_dict(source.state_dict())
    assert target.state[p][name].dtype == want


def test_a_parameter_is_not_taken_twice_among_many_groups():
    parameters = [plait.ones(1) for _ in range(150)]
    optimizer = optim.SGD([{"params": p} for p in parameters])
    for each in (optimizer, copy.deepcopy(optimizer)):
        with pytest.raises(ValueError, match="twice"):
            each.add_param_group({"params": each.param_groups[3]["params"]})
    optimizer.param_groups[3]["params"].clear()
    optimizer.add_param_group({"params": parameters[3]})
    assert len(optimizer.param_groups) == 151


def test_an_override_that_a_step_would_pass_by_is_refused():
    class Preparing(optim.Adam):
        def _init_group(self, *arguments):
            pass

    with pytest.raises(NotImplementedError, match="_init_group"):
        Preparing([leaf(1)]).step()


def test_a_schedule_can_be_wound_back():
    scheduler = lr_scheduler.ExponentialLR(optim.SGD([leaf(1)], lr=8), 0.5)
    scheduler.last_epoch = -1
    scheduler.step()
    assert scheduler.get_last_lr() == [4]


@pytest.mark.parametrize(
    ("make", "factor"),
    [
        (lambda o: [lr_scheduler.StepLR(o, 3, 0.5)], lambda e: 0.5 ** (e // 3)),
        (lambda o: [lr_scheduler.CosineAnnealingLR(o, 6)], lambda e: (1 + math.cos(math.pi * e / 6)) / 2),
        (lambda o: [lr_scheduler.LambdaLR(o, lambda e: 1 / (e + 2))], lambda e: 1 / (e + 2)),
        (
            lambda o: [lr_scheduler.LinearLR(o, 0.25, 0.75, 4), lr_scheduler.ExponentialLR(o, 0.9)],
            lambda e: (0.25 + min(e, 4) / 8) * 0.9**e,
        ),
    ],
)
def test_schedulers_follow_their_closed_forms(make, factor):
    optimizer = optim.SGD([{"params": leaf(1)}, {"params": leaf(1), "lr": 3}], lr=2)
    schedulers = make(optimizer)
    for epoch in range(20):
        rates = [group["lr"] for group in optimizer.param_groups]
        assert rates == schedulers[-1].get_last_lr() == pytest.approx([2 * factor(epoch), 3 * factor(epoch)])
        for scheduler in schedulers:
            scheduler.step()


def test_clipping():
    a, b = leaf(2), leaf(1, dtype=plait.float64)
    a.grad, b.grad = plait.tensor([30.0, -40.0]), plait.tensor([120.0]).double()
    assert plait.nn.utils.clip_grad_norm_(iter([a, b, leaf(1)]), 13).item() == pytest.approx(130)
    assert a.grad.tolist() + b.grad.tolist() == pytest.approx([3, -4, 12])
    assert plait.nn.utils.clip_grad_norm_(a, math.inf, "inf").item() == pytest.approx(4)
    plait.nn.utils.clip_grad_value_([a, b], 2)
    assert a.grad.tolist() == [2, -2]


TRAINING = """
import sys
import plait

def resident_pages():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1])

model = {"hidden": plait.randn(96, 100, requires_grad=True), "out": plait.randn(100, 1, requires_grad=True)}
optimizer = plait.optim.AdamW(model.values(), lr=0.01)
scheduler = plait.optim.lr_scheduler.CosineAnnealingLR(optimizer, 7)

def train(steps):
    for _ in range(steps):
        optimizer.zero_grad()
        hidden = plait.nn.functional.dropout((plait.randn(4, 96) @ model["hidden"]).tanh())
        (hidden @ model["out"]).square().mean().backward()
        plait.nn.utils.clip_grad_norm_(model.values(), 1)
        optimizer.step()
        scheduler.step()
"""


def run_training(code, *arguments):
    command = [sys.executable, "-B", "-c", TRAINING + code, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_training_that_is_resumed_in_a_new_process_has_the_same_bits(tmp_path):
    save = """
train(5)
states = {"optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict(), "random": plait.get_rng_state()}
plait.save_checkpoint({"model": model, **states}, sys.argv[1])
"""
    load = """
saved = plait.load_checkpoint(sys.argv[1])
for name, weight in model.items():
    weight.data = saved["model"][name]
optimizer.load_state_dict(saved["optimizer"])
scheduler.load_state_dict(saved["scheduler"])
plait.set_rng_state(saved["random"])
"""
    finish = "train(6); print([weight.tolist() for weight in model.values()])"
    whole, resumed = (run_training(start + finish, tmp_path / "run.safetensors") for start in (save, load))
    assert "nan" not in whole
    assert whole.split() == resumed.split()


@needs_usual_allocator
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_over_ten_thousand_steps():
    assert (
        int(run_training("train(500); start = resident_pages(); train(10_000); print(resident_pages() - start)")) < 64
    )
