"""The optimisers beyond SGD, Adam and RMSprop, the schedulers beyond the first five, hooks and averaging."""

import copy
import math

import numpy as np
import pytest

import plait
from plait import optim
from plait.optim import lr_scheduler, swa_utils

NAMES = ["Adagrad", "Adadelta", "Adamax", "NAdam", "RAdam", "ASGD", "Rprop", "Adafactor", "Muon", "LBFGS"]


def parameter(values):
    return plait.tensor(values, dtype=plait.float64, requires_grad=True)


def descend(optimizer, p, steps):
    def closure():
        optimizer.zero_grad()
        loss = ((p - 1) ** 4).sum()
        loss.backward()
        return loss

    return [optimizer.step(closure).item() for _ in range(steps)]


@pytest.mark.parametrize(
    ("name", "options", "moved"),
    [
        ("Adagrad", {"initial_accumulator_value": 9, "eps": 0}, 4 / 5),
        ("Adadelta", {"rho": 0.5, "eps": 1}, 4 / 3),
        ("Adamax", {"eps": 1}, 4 / 5),
        ("NAdam", {"betas": (0.5, 0.9), "momentum_decay": 0, "eps": 0}, 1 + 0.5 * 0.25 / (1 - 0.25**2)),
        ("RAdam", {}, 4),
        ("ASGD", {"lambd": 0.5}, 4 + 2 * 0.5),
        ("Rprop", {}, 1),
        ("Adafactor", {}, 2),
    ],
)
def test_the_first_step(name, options, moved):
    p = parameter([2.0])
    descend(getattr(optim, name)([p], lr=0.1, **options), p, 1)
    assert p.item() == pytest.approx(2 - 0.1 * moved, rel=1e-12)


def test_muon_steps_along_an_almost_orthogonal_matrix():
    p = parameter(np.zeros((4, 9)))
    p.grad = plait.tensor(np.random.default_rng(0).normal(size=(4, 9)) * [[1], [3], [9], [27]])
    optim.Muon([p], lr=1).step()
    assert np.allclose(np.linalg.svd(p.detach().numpy(), compute_uv=False), 1, atol=0.35)
    with pytest.raises(ValueError, match="matrix"):
        optim.Muon([parameter([1.0])])


def test_lbfgs_finds_the_floor_of_rosenbrocks_valley():
    p = parameter([-1.2, 1.0])
    optimizer = optim.LBFGS([p], max_iter=100, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = 100 * (p[1] - p[0] ** 2) ** 2 + (1 - p[0]) ** 2
        loss.backward()
        return loss

    assert optimizer.step(closure).item() == pytest.approx(24.2)
    assert p.tolist() == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_training_resumes_exactly(name, tmp_path):
    def make(values):
        p = parameter(values)
        return p, getattr(optim, name)([p], **({"max_iter": 2} if name == "LBFGS" else {}))

    p, optimizer = make([[2.0, -1.0, 0.5], [3.0, 0.0, 1.5]])
    first = descend(optimizer, p, 3)
    plait.save_checkpoint(optimizer.state_dict(), tmp_path / "state.safetensors")
    q, resumed = make(p.tolist())
    resumed.load_state_dict(plait.load_checkpoint(tmp_path / "state.safetensors"))
    later = descend(optimizer, p, 5)
    assert later == descend(resumed, q, 5) and later[-1] < first[0]


@pytest.mark.parametrize(
    ("make", "rates"),
    [
        (lambda o: lr_scheduler.MultiStepLR(o, [1, 3, 3], 0.5), [1, 0.5, 0.5, 0.125]),
        (lambda o: lr_scheduler.MultiplicativeLR(o, lambda epoch: epoch + 1), [1, 2, 6, 24]),
        (lambda o: lr_scheduler.ConstantLR(o, 0.25, 2), [0.25, 0.25, 1, 1]),
        (lambda o: lr_scheduler.PolynomialLR(o, 2, 2), [1, 0.25, 0, 0]),
        (lambda o: lr_scheduler.CosineAnnealingWarmRestarts(o, 1, 2), [1, 1, 0.5, 1, (2 + math.sqrt(2)) / 4]),
        (lambda o: lr_scheduler.CyclicLR(o, 1, 5, 2, 1, "triangular2"), [1, 3, 5, 1, 2, 3]),
        (lambda o: lr_scheduler.OneCycleLR(o, 4, 6, pct_start=0.5, div_factor=2, final_div_factor=2), [2, 3, 4, 3.25]),
        (
            lambda o: lr_scheduler.SequentialLR(o, [lr_scheduler.ConstantLR(o, 0.1), lr_scheduler.StepLR(o, 1)], [2]),
            [0.1, 0.1, 1, 0.1],
        ),
        (lambda o: lr_scheduler.ChainedScheduler([lr_scheduler.ExponentialLR(o, g) for g in (2, 3)]), [1, 6, 36]),
        (lambda o: swa_utils.SWALR(o, 3, 2, "linear"), [1, 2, 3, 3]),
    ],
)
def test_schedules_with_a_checkpoint_at_each_step(make, rates, tmp_path):
    saved = None
    for rate in rates:
        optimizer = optim.SGD([parameter([0.0])], lr=1)
        scheduler = make(optimizer)
        if saved:
            optimizer.load_state_dict(saved[0])
            scheduler.load_state_dict(saved[1])
        assert scheduler.get_last_lr() == [optimizer.param_groups[0]["lr"]] == pytest.approx([rate])
        scheduler.step()
        plait.save_checkpoint([optimizer.state_dict(), scheduler.state_dict()], tmp_path / "state.npz")
        saved = plait.load_checkpoint(tmp_path / "state.npz")


def test_a_plateau():
    optimizer = optim.SGD([parameter([0.0])], lr=1)
    scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1, cooldown=1, min_lr=0.3)
    rates = [scheduler.step(plait.tensor(loss)) or scheduler.get_last_lr()[0] for loss in [5, 4, 4, 4, 4, 4, 4]]
    assert rates == [1, 1, 1, 0.5, 0.5, 0.5, 0.3]


def test_hooks_run_once_and_in_order():
    class Own(optim.SGD):
        def step(self, word=None):
            seen.append(word)
            super().step()

    seen, optimizer = [], Own([parameter([0.0])])
    optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"word": "step"}))
    with (
        optimizer.register_step_post_hook(lambda *_: seen.append("after")),
        optim.optimizer.register_optimizer_step_pre_hook(lambda *_: seen.append("all")),
    ):
        optimizer.step()
    optimizer.step()
    copy.deepcopy(optimizer).step()
    assert seen == ["all", "step", "after", "step", None]

    optimizer.register_state_dict_post_hook(lambda _, saved: {"inner": saved})
    optimizer.register_load_state_dict_pre_hook(lambda _, saved: saved["inner"])
    optimizer.register_load_state_dict_post_hook(seen.append)
    optimizer.load_state_dict(optimizer.state_dict())
    assert seen[-1] is optimizer


@pytest.mark.parametrize(("options", "mean"), [({}, 3), ({"avg_fn": swa_utils.get_ema_avg_fn(0.5)}, 3.75)])
def test_averaging(options, mean):
    model = plait.nn.BatchNorm1d(1)
    averaged = swa_utils.AveragedModel(model, **options)
    for value in (1, 2, 6):
        model.weight.data.fill_(value)
        averaged.update_parameters(model)
    swa_utils.update_bn([plait.tensor([[0.0], [2.0]]), plait.tensor([[4.0], [6.0]])], averaged)
    assert (averaged.module.weight.item(), averaged.module.running_mean.item()) == pytest.approx((mean, 3))
