"""The recurrent layers and their cells, as functions of their weights."""

from collections.abc import Sequence
from typing import Any

import plait._core.sequences as native

from . import _core
from ._core import Tensor

__all__ = ["gru", "gru_cell", "lstm", "lstm_cell", "rnn_relu", "rnn_relu_cell", "rnn_tanh", "rnn_tanh_cell"]


def _run(
    mode: str,
    input: Tensor,
    hx: Any,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool = False,
    batch_sizes: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    count, plain = num_layers * (2 if bidirectional else 1), 4 if has_biases else 2
    if count < 1 or len(params) not in (count * plain, count * (plain + (mode == "LSTM"))):
        raise _core.ValueError(f"{mode.lower()}: {len(params)} weights do not suit {count} layers and directions")
    weights: list[Tensor | None] = []
    for first in range(0, len(params), each := len(params) // count):
        own = params[first : first + each]
        weights += [*own[:plain], *[None] * (4 - plain), own[-1] if each > plain else None]
    h, c = hx if mode == "LSTM" else (hx, None)
    settings = (bidirectional, batch_first, dropout if train else 0.0)
    return native.run_stack(mode, weights, *settings, (input, batch_sizes, None, None), h, c)


def _run_either_form(mode: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Tensor, Tensor, Tensor]:
    # Where the plain form has its weights, the packed one has its state, and then its weights.
    if len(args) > 3 and isinstance(args[3], tuple | list):
        args, kwargs = (args[0], *args[2:]), kwargs | {"batch_sizes": args[1]}
    return _run(mode, *args, **{"input" if name == "data" else name: value for name, value in kwargs.items()})


def gru(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """The output and the last state of `nn.GRU`, with `params` in the order of its parameters.

    It takes `input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first`. For a packed
    sequence, `data, batch_sizes` replace `input`, and there is no `batch_first`.
    """
    return _run_either_form("GRU", args, kwargs)[:2]


def lstm(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor, Tensor]:
    """As `gru`, for `nn.LSTM`: `hx` is a pair, and both states follow the output."""
    return _run_either_form("LSTM", args, kwargs)


def rnn_tanh(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """As `gru`, for `nn.RNN`."""
    return _run_either_form("RNN_TANH", args, kwargs)[:2]


def rnn_relu(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    """As `gru`, for `nn.RNN` with `relu`."""
    return _run_either_form("RNN_RELU", args, kwargs)[:2]


def gru_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """The next state of `nn.GRUCell`."""
    return native.run_cell("GRU", [w_ih, w_hh, b_ih, b_hh, None], input, hx, None)[0]


def lstm_cell(
    input: Tensor,
    hx: Sequence[Tensor],
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The next states `(h, c)` of `nn.LSTMCell`."""
    h, c = hx
    return native.run_cell("LSTM", [w_ih, w_hh, b_ih, b_hh, None], input, h, c)


def rnn_tanh_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """The next state of `nn.RNNCell`."""
    return native.run_cell("RNN_TANH", [w_ih, w_hh, b_ih, b_hh, None], input, hx, None)[0]


def rnn_relu_cell(
    input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
) -> Tensor:
    """The next state of `nn.RNNCell` with `relu`."""
    return native.run_cell("RNN_RELU", [w_ih, w_hh, b_ih, b_hh, None], input, hx, None)[0]
