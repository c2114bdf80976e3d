"""Autocast's blocks and `GradScaler`. tests/amp has each operation's policy."""

import copy
import math
import os
import pickle
import signal
import threading

import pytest

import plait
from plait import amp, bfloat16, float16, float32, float64, nn


def product_dtype(device="cpu"):
    return (plait.ones(2, 2, device=device) @ plait.ones(2, 2, device=device)).dtype


def settings():
    return plait.is_autocast_enabled("cpu"), plait.get_autocast_dtype("cpu")


def test_blocks_nest_and_are_undone_by_an_error():
    with pytest.raises(KeyError), plait.autocast("cpu", float16) as block:
        with plait.autocast("cpu", enabled=False):
            assert product_dtype() == float32
            with plait.autocast("cpu"), block:
                assert product_dtype() == float16
            with plait.cpu.amp.autocast():
                assert product_dtype() == bfloat16
            assert product_dtype() == float32
        assert settings() == (True, float16) and not plait.is_autocast_enabled()
        raise KeyError
    assert settings() == (False, bfloat16)


def test_an_interrupt_from_the_last_operator_does_not_leave_it_on():
    class Interrupting:
        __neg__ = staticmethod(lambda: os.kill(os.getpid(), signal.SIGINT))

    with pytest.raises(KeyboardInterrupt):
        with plait.autocast("cpu"):
            _ = -Interrupting()
        threading.Event().wait(10)
    assert settings() == (False, bfloat16)


def test_a_decorator_holds_for_its_call_and_its_thread():
    seen = []

    @plait.autocast("cpu", float16)
    def work():
        other = threading.Thread(target=lambda: seen.append((product_dtype(), settings())))
        other.start()
        other.join()
        return product_dtype()

    assert (work(), product_dtype(), seen) == (float16, float32, [(float32, (False, bfloat16))])


@pytest.mark.parametrize("device", plait.devices()[1:], ids=str)
def test_each_type_of_device_has_its_own_settings(device):
    with plait.autocast(device.type):
        assert (product_dtype(device), product_dtype()) == (float16, float32)
        assert (2 / plait.ones(1, dtype=float16, device=device)).dtype == float32
    with plait.autocast("cpu"):
        assert (product_dtype(device), product_dtype()) == (float32, bfloat16)


def test_a_call_with_out_is_left_alone():
    x = plait.full((1, 1), 1 + 2**-10)  # which bfloat16 would round to 1
    with plait.autocast("cpu"):
        assert plait.mm(x, plait.ones(1, 1), out=plait.empty(1, 1)).item() == 1 + 2**-10
        assert plait.mm(x, plait.ones(1, 1), out=None).item() == 1


def test_bad_arguments():
    assert amp.is_autocast_available("opencl") and not amp.is_autocast_available("tpu")
    with pytest.raises(plait.DeviceError):
        plait.autocast("tpu")
    with pytest.raises(ValueError, match="must be a str"):
        plait.autocast(plait.device("cpu"))
    with pytest.raises(TypeError, match="floating"):
        plait.set_autocast_dtype("cpu", plait.int8)
    with pytest.warns(UserWarning, match="disabled"), plait.autocast("cpu", float64):
        assert product_dtype() == float32


@pytest.mark.skipif(plait.cuda.is_available(), reason="there is a CUDA device")
def test_a_program_for_cuda_runs_without_it():
    with pytest.warns(UserWarning, match="CUDA"), plait.cuda.amp.autocast():
        assert not plait.is_autocast_enabled("cuda")
    with pytest.warns(UserWarning, match="CUDA"):
        assert not amp.GradScaler().is_enabled()


def test_an_updated_weight_is_seen():
    layer, x, seen = nn.Linear(4, 1, bias=False), plait.ones(1, 4), []
    nn.init.ones_(layer.weight)
    optimizer = plait.optim.SGD(layer.parameters(), lr=0.25)
    with plait.autocast("cpu"):
        for _ in range(3):
            optimizer.zero_grad()
            y = layer(x)
            y.sum().backward()
            optimizer.step()
            seen.append(y.item())
    assert (y.dtype, layer.weight.grad.dtype, seen) == (bfloat16, float32, [4, 3, 2])


@pytest.mark.parametrize(
    ("forward_decorator", "backward_decorator", "expected"),
    [
        (lambda f: f, lambda f: f, [bfloat16, float16, float32]),
        (amp.custom_fwd(device_type="cpu"), amp.custom_bwd(device_type="cpu"), [bfloat16, float16, float16]),
        (amp.custom_fwd(device_type="cpu", cast_inputs=float32), amp.custom_bwd(device_type="cpu"), [float32] * 3),
    ],
)
def test_a_function_chooses_its_precision(forward_decorator, backward_decorator, expected):
    seen = []

    class Probe(plait.autograd.Function):
        @staticmethod
        @forward_decorator
        def forward(ctx, x, others):
            assert [other.dtype for other in others] == [x.dtype, float64, plait.int64]
            seen.extend([x.dtype, product_dtype()])
            return x * 2

        @staticmethod
        @backward_decorator
        def backward(ctx, g):
            seen.append(product_dtype())
            return g * 2, None

    x = plait.ones(1, dtype=bfloat16, requires_grad=True)
    with plait.autocast("cpu", float16):
        Probe.apply(x, [x.detach(), x.detach().double(), x.long()]).backward()
        assert product_dtype() == float16
    assert seen == expected and x.grad.item() == 2


def test_float16_training_recovers_from_overflow():
    plait.manual_seed(0)
    x = plait.randn(64, 4)
    labels = (x[:, 0] > x[:, 1]).long()
    model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 2))
    optimizer = plait.optim.Adam(model.parameters(), lr=0.05)
    scaler = amp.GradScaler("cpu", init_scale=2.0**26, growth_interval=1000)
    skipped = 0
    for _ in range(50):
        before, scale = model[0].weight.detach().clone(), scaler.get_scale()
        optimizer.zero_grad()
        with plait.autocast("cpu", float16):
            loss = nn.functional.cross_entropy(model(x), labels)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        scaler.step(optimizer)
        scaler.update()
        is_skipped = plait.equal(model[0].weight, before)
        assert scaler.get_scale() == (scale / 2 if is_skipped else scale)
        skipped += is_skipped
    assert 5 <= skipped <= 15 and loss.dtype == float32 and loss.item() < 0.05


class Reporting(plait.optim.Optimizer):
    def __init__(self, params):
        super().__init__(params, {})

    def step(self, closure=None, *, offset=0):
        return self.param_groups[0]["params"][0].grad.item() + offset


def test_each_optimizer_is_judged_by_its_own_gradients():
    a, b = (plait.ones(1, requires_grad=True) for _ in range(2))
    first, second, scaler = Reporting([a]), Reporting([b]), amp.GradScaler("cpu", init_scale=8)
    plait.autograd.backward(scaler.scale([3 * a, math.nan * b]))
    assert a.grad.item() == 24
    assert (scaler.step(first, offset=1), scaler.step(second)) == (4, None)
    scaler.update()
    assert scaler.get_scale() == 4
    scaler.update(plait.tensor([32.0]))
    assert scaler.get_scale() == 32


def test_scale_keeps_the_structure_and_widens_a_loss():
    scaler, one = amp.GradScaler("cpu"), plait.ones((), dtype=float16)
    loss, (inner,) = scaled = scaler.scale((one, [one]))
    assert (type(scaled), type(scaled[1]), loss.dtype, inner.item()) == (tuple, list, float32, 65536)
    assert [y.item() for y in scaler.scale(iter([one]))] == [65536]
    for bad in (1.0, "loss"):
        with pytest.raises(ValueError, match="tensor or an iterable"):
            scaler.scale(bad)


def test_misuse():
    w, scaler = plait.ones(1, requires_grad=True), amp.GradScaler("cpu")
    optimizer = Reporting([w])
    scaler.scale(w).backward()
    with pytest.raises(RuntimeError, match="closure"):
        scaler.step(optimizer, closure=lambda: 0)
    scaler.unscale_(optimizer)
    with pytest.raises(RuntimeError, match="already been called"):
        scaler.unscale_(optimizer)
    assert scaler.step(optimizer) == 1
    with pytest.raises(TypeError, match="scale must be a number"):
        scaler.load_state_dict({"scale": "large"})


def test_a_disabled_scaler_only_passes_calls_on():
    w, scaler = plait.ones(1, requires_grad=True), amp.GradScaler(enabled=False)
    assert scaler.scale(w) is w
    (w * math.inf).backward()
    scaler.unscale_(Reporting([w]))
    assert scaler.step(Reporting([w]), closure=None) == math.inf
    scaler.update()
    assert (scaler.get_scale(), scaler.state_dict(), copy.copy(scaler).is_enabled()) == (1, {}, False)


def test_the_state_survives_a_checkpoint_and_a_pickle(tmp_path):
    state = {"scale": 8.0, "growth_factor": 3.0, "backoff_factor": 0.25, "growth_interval": 5, "_growth_tracker": 4}
    plait.save_checkpoint({"scaler": state}, tmp_path / "run.safetensors")
    scaler = plait.cpu.amp.GradScaler()
    scaler.load_state_dict(plait.load_checkpoint(tmp_path / "run.safetensors")["scaler"])
    assert repr(scaler.state_dict()) == repr(pickle.loads(pickle.dumps(scaler)).state_dict()) == repr(state)
    assert (scaler.get_growth_factor(), scaler.get_backoff_factor(), scaler.get_growth_interval()) == (3, 0.25, 5)
