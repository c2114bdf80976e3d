"""The runs of runs.cpp, in Python."""

import math

import plait
from plait import optim
from plait.optim import lr_scheduler

STEPS = 4


class SignDescent(optim.Optimizer):
    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is not None:
                    p -= group["lr"] * self.state[p].setdefault("total", plait.zeros_like(p)).add_(p.grad).sign()


class Harmonic(lr_scheduler.LRScheduler):
    def get_lr(self):
        return [base / (self.last_epoch + 1) for base in self.base_lrs]


def make_run(kind, options, schedule, *arguments):
    model = {
        "layer.weight": plait.rand(2, 3),
        "layer.bias": plait.rand(2, dtype=plait.float64),
        "scale": plait.rand(2, dtype=plait.bfloat16),
        "frozen": plait.rand(1),
    }
    optimizer = kind([model["layer.weight"], model["frozen"]], *options)
    optimizer.add_param_group({"params": [model["layer.bias"], model["scale"]], "lr": 0.03})
    return model, optimizer, schedule(optimizer, *arguments)


def ascending_adam(*arguments):
    return optim.Adam(*arguments, maximize=True)


def make_runs(is_misleading):
    off = 0.5 if is_misleading else 1
    return {
        "sgd": make_run(optim.SGD, (0.1 * off, 0.9 * off, 0, 0.01, not is_misleading), lr_scheduler.StepLR, 3, 0.7),
        "adam": make_run(ascending_adam, (0.1, (0.8 * off, 0.9), 1e-6, 0.1, True), lr_scheduler.ExponentialLR, 0.9),
        "adamw": make_run(optim.AdamW, (0.1 * off,), lr_scheduler.CosineAnnealingLR, 6, 0.001),
        "rmsprop": make_run(
            optim.RMSprop, (0.01, 0.8 * off, 1e-8, 0, 0.5, not is_misleading), lr_scheduler.LinearLR, 0.25, 0.75, 6
        ),
        "plain": make_run(optim.SGD, (0.1 * off,), lr_scheduler.LambdaLR, lambda epoch: 1 / (epoch + 2)),
        "own": make_run(SignDescent, (0.5 * off,), Harmonic),
    }


def train(runs, epoch):
    """Returns the state to save."""
    state = {}
    for name, (model, optimizer, scheduler) in runs.items():
        for _ in range(STEPS):
            for p in list(model.values())[:-1]:
                p.grad = p - plait.rand_like(p)
            optimizer.step()
            scheduler.step()
        state[f"{name}_model"] = model
        state[f"{name}_optimizer"] = optimizer.state_dict()
        state[f"{name}_scheduler"] = scheduler.state_dict()
    return state | {"random": {"state": plait.get_rng_state()}, "progress": {"epoch": epoch + STEPS}}


def start():
    plait.manual_seed(1)
    return make_runs(False)


def resume(saved):
    plait.manual_seed(2)
    runs = make_runs(True)
    for name, (model, optimizer, scheduler) in runs.items():
        for key, p in model.items():
            p.copy_(saved[f"{name}_model"][key])
        optimizer.load_state_dict(saved[f"{name}_optimizer"])
        scheduler.load_state_dict(saved[f"{name}_scheduler"])
    plait.set_rng_state(saved["random"]["state"])
    return train(runs, int(saved["progress"]["epoch"]))


def first_values():
    """Every kind of value that version 1 could hold."""
    names = ["bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
    names += ["float16", "bfloat16", "float32", "float64"]
    return {
        "floats": [0.1, -0.0, 1.0, 5e-324, 1.7976931348623157e308, 1e22, math.inf, -math.inf, math.nan],
        "integers": [0, -(2**63), 2**63 - 1, 2**63, 2**64 - 1, -(2**63) - 1, 2**70, -(10**400)],
        "others": (None, True, False, (), [], {}),
        "texts": [
            "",
            "NaN",
            'a"\\',
            "é\0\n🙂",
            "\\udcff",
            "file\udcff🙂\ud800.png",
            "-Infinity 12345678901234567890123",
        ],
        "keys": {0: plait.ones(2), "0": plait.arange(3), (1, "é"): 2, None: 3, 0.5: 4, True: 5, math.inf: 6, "": 7},
        "tensor": {"tensor": "not one", "dict": [], "type": "bytes", "value": 1},
        "a/b": {"__metadata__": plait.tensor(True)},
        "tensors": [plait.zeros(0, 2), *(plait.arange(2).to(getattr(plait, name)) for name in names)],
    }
