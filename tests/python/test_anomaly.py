"""autograd.detect_anomaly."""

import sys
import threading

import pytest

import plait
import plait.nn.functional as F
from plait import nn
from plait.autograd import Function, detect_anomaly, set_detect_anomaly

SIZES = pytest.mark.parametrize("size", [3, 20_000], ids=["small", "deferred"])


@pytest.fixture(autouse=True)
def anomaly_mode():
    with detect_anomaly():
        yield


def here():
    return f"{__file__}:{sys._getframe(1).f_lineno} "


def error_of(loss):
    with pytest.raises(RuntimeError) as caught:
        loss.backward()
    return str(caught.value)


@SIZES
def test_names_the_gradient_that_made_a_nan(size):
    x = plait.zeros(size, requires_grad=True)
    y, place = (x * 2).sqrt(), here()
    error = error_of((y * 0).sum())
    assert error.startswith(f"backward: sqrt_backward returned nan values for its input 0, of shape [{size}].")
    assert f"It belongs to sqrt, called at {place}" in error
    assert "y, place = (x * 2).sqrt(), here()" in error
    assert "forward pass" not in error
    assert x.grad is None


def divide_in_place(x):
    y = x * 0
    y /= 0
    return y


def assign(x):
    y = x.clone()
    y[0] = plait.nan
    return y


@SIZES
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("log", lambda x: x.log()),
        ("div", lambda x: (x + 1) / 0),
        ("pow", lambda x: x**0.5),
        ("sqrt_", lambda x: x.clone().sqrt_()),
        ("div_", divide_in_place),
        ("index_put_", assign),
        ("softmax", lambda x: (x * plait.inf).softmax(0)),
        ("std", lambda x: x[:1].std()),
        ("acos", lambda x: x * plait.acos(x.detach() * 2)),
    ],
)
def test_names_the_operation_that_made_the_first_nan(name, spoil, size):
    y = spoil(plait.full((size,), -1.0, requires_grad=True))
    later = plait.cat([y.view(-1, 1).t(), y.view(1, -1) + 1]).tanh().sum()
    assert f"In the forward pass, the first NaN was made by {name}, called at {__file__}:" in error_of(later)


def test_says_that_an_argument_had_the_nan():
    with set_detect_anomaly(False):
        data = plait.tensor([[1.0, plait.nan]])
    y, place = nn.Linear(2, 2)(data), here()
    error = error_of(y.tanh().sum())
    assert f"there already was a NaN in tensor 0 of the arguments of linear, called at {place}" in error


@pytest.mark.parametrize("length", [2, 200])
def test_finds_the_caller_of_a_layer_that_runs_without_the_gil(length):
    x = plait.full((length, 2, 64), 1e30)
    (y, _), place = nn.MultiheadAttention(64, 2)(x, x, x), here()
    error = error_of(y.sum())
    assert "the first NaN was made by" in error
    assert error.count("called at ") == error.count(f"called at {place}") == 2


def test_forgets_a_nan_that_was_overwritten():
    x = plait.full((2,), -1.0).log()
    x.fill_(-4).sqrt_()
    assert "made by sqrt_," in error_of((x * plait.ones(2, requires_grad=True)).exp().sum())


def test_a_storage_with_a_nan_can_still_grow():
    assert plait.full((2,), plait.nan).resize_(5).shape == (5,)


@SIZES
def test_a_nan_that_reaches_no_gradient_is_no_error(size):
    x = plait.ones(size, requires_grad=True)
    ((-x).detach().log().nan_to_num(2.0) * x).sum().backward()
    assert x.grad.eq(2).all()


def test_a_nan_that_a_later_gradient_drops_is_an_error():
    x = plait.tensor([-1.0], requires_grad=True)
    assert "sqrt_backward" in error_of((x.relu().sqrt() * 0).sum())


def test_a_function_is_one_operation():
    class Spoil(Function):
        @staticmethod
        def forward(ctx, x, raises):
            ctx.raises = raises
            return x * 2

        @staticmethod
        def backward(ctx, gradient):
            if ctx.raises:
                raise KeyError("own")
            return gradient * plait.nan, None

    x = plait.ones(2, requires_grad=True)
    y, place = Spoil.apply(x + 1, False), here()
    assert f"It belongs to Spoil, called at {place}" in error_of(y.sum())
    y, place = Spoil.apply(x, True), here()
    with pytest.raises(KeyError) as caught:
        y.sum().backward()
    assert place in caught.value.__notes__[0]


@pytest.mark.parametrize("check_nan", [False, True])
def test_says_where_an_overwritten_value_was_saved(check_nan):
    with detect_anomaly(check_nan):
        y, place = plait.ones(2, requires_grad=True).exp(), here()
        for _ in range(5):
            y.register_hook(lambda gradient: gradient).remove()
        y += 1
        error = error_of(y.sum())
    assert "has been overwritten" in error
    assert f"It belongs to exp, called at {place}" in error


def test_a_second_derivative_leads_back_to_the_forward_call():
    x = plait.zeros(1, requires_grad=True)
    y, place = x**1.5, here()
    (slope,) = plait.autograd.grad(y.sum(), x, create_graph=True)
    assert f"That belongs to pow, called at {place}" in error_of((slope * 0).sum())


def test_a_graph_from_outside_the_mode_is_checked_too():
    with set_detect_anomaly(False):
        loss = (plait.zeros(1, requires_grad=True).sqrt() * 0).sum()
    assert "ran outside anomaly mode" in error_of(loss)


def test_sees_every_example_of_a_vmap():
    slopes = plait.vmap(plait.func.grad(lambda x: x.sqrt() * 0))
    assert slopes(plait.ones(3)).tolist() == [0, 0, 0]
    with pytest.raises(RuntimeError, match="sqrt_backward"):
        slopes(plait.tensor([1.0, 1.0, 0.0]))


def test_holds_on_other_threads():
    errors = []
    loss = lambda: (plait.zeros(20_000, requires_grad=True).sqrt() * 0).sum()  # noqa: E731
    threads = [threading.Thread(target=lambda: errors.append(error_of(loss()))) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert ["It belongs to sqrt" in error for error in errors] == [True] * 3


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_changes_no_result(device):
    def train():
        plait.manual_seed(0)
        model = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, device=device)
        optimizer = plait.optim.AdamW(model.parameters())
        mask = nn.Transformer.generate_square_subsequent_mask(24, device=device)
        for _ in range(2):
            y = model(plait.randn(32, 24, 16, device=device), mask)
            F.cross_entropy(y[:, 0], plait.arange(32, device=device) % 16).backward()
            optimizer.step()
        return model.state_dict()

    watched = train()
    with set_detect_anomaly(False):
        plait.testing.assert_close(watched, train(), rtol=0, atol=0)


def test_modes_nest_and_can_be_set_for_good():
    with detect_anomaly(check_nan=False):
        assert plait.is_anomaly_enabled()
        assert not plait.is_anomaly_check_nan_enabled()
        (plait.zeros(1, requires_grad=True).sqrt() * 0).sum().backward()
    assert plait.is_anomaly_check_nan_enabled()
    set_detect_anomaly(False)
    assert not plait.is_anomaly_enabled()
