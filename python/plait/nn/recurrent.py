"""Recurrent layers."""

import math
import warnings
from typing import Any

import plait._core.sequences as native

from .. import _core
from .._core import Tensor
from . import init
from ._layer import Device, DType, _Weighted
from .parameter import Parameter
from .utils.rnn import PackedSequence

_State = Tensor | None


def _pair_of_states(layer: str, hx: object) -> tuple[_State, _State]:
    if hx is None:
        return None, None
    # As in PyTorch, a tensor that has the two states stacked serves too.
    if not isinstance(hx, tuple | list | Tensor) or len(hx) != 2:
        raise _core.TypeError(f"{layer}: the state must be a pair (h, c)")
    return hx[0], hx[1]


class _Recurrent(_Weighted):
    hidden_size: int

    def reset_parameters(self) -> None:
        """Draws the starting values again, uniform within `1 / sqrt(hidden_size)` of 0."""
        bound = 1 / math.sqrt(self.hidden_size)
        for weight in self.parameters():
            init.uniform_(weight, -bound, bound)


class RNNBase(_Recurrent):
    """What RNN, GRU and LSTM share.

    An input is `[steps, batch, features]`, with `batch_first` `[batch, steps, features]`, `[steps, features]` or a
    `PackedSequence`. A state is `[layers * directions, batch, size]`, lacks the batch if the input does, and is zeros
    if it is left out. `dropout` is applied between the layers. The parameters have names such as `weight_ih_l0`,
    `weight_hh_l0`, `bias_ih_l0`, `bias_hh_l0` and `weight_hr_l1_reverse`.
    """

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size
        sizes = (input_size, hidden_size, num_layers)
        drawn = native.draw_weights(
            mode, *sizes, bool(bias), self.dropout, bool(bidirectional), proj_size, device, dtype
        )
        if dropout > 0 and num_layers == 1:
            warnings.warn(f"{self._get_name()}: dropout acts between layers, and there is only one", stacklevel=2)
        tensors = {name: x for name, x in drawn if x is not None}
        self._parameter_names = tuple(tensors)
        self._places = [name if name in tensors else None for name, _ in drawn]
        self._start_with(tensors)

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters of each layer in each direction."""
        weights = [getattr(self, name) for name in self._parameter_names]
        each = len(weights) // (self.num_layers * (2 if self.bidirectional else 1))
        return [weights[first : first + each] for first in range(0, len(weights), each)]

    def flatten_parameters(self) -> None:
        """Does nothing: no kernel needs the parameters to lie together."""

    def _run(self, input: Tensor | PackedSequence, h: _State, c: _State) -> tuple[Any, Tensor, Tensor]:
        # They are looked up at each call, since a hook may have replaced one.
        weights = [None if name is None else getattr(self, name) for name in self._places]
        settings = (bool(self.bidirectional), bool(self.batch_first), self.dropout if self.training else 0.0)
        if not isinstance(input, PackedSequence):
            return native.run_stack(self.mode, weights, *settings, (input, None, None, None), h, c)
        output, last_h, last_c = native.run_stack(self.mode, weights, *settings, input, h, c)
        return PackedSequence(output, *input[1:]), last_h, last_c


class RNN(RNNBase):
    """Elman's network: `h = tanh(weight_ih @ x + bias_ih + weight_hh @ h + bias_hh)`, or the same with `relu`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        self.nonlinearity = nonlinearity
        settings = (num_layers, bias, batch_first, dropout, bidirectional)
        super().__init__(native.rnn_mode(nonlinearity), input_size, hidden_size, *settings, 0, device, dtype)

    def forward(self, input: Tensor | PackedSequence, hx: Tensor | None = None) -> tuple[Any, Tensor]:
        """The last layer's `h` at each step, in the form of the input, and the last state."""
        return self._run(input, hx, None)[:2]


class GRU(RNNBase):
    """Gated recurrent units, whose gates are the reset, the update and the new state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        settings = (num_layers, bias, batch_first, dropout, bidirectional)
        super().__init__("GRU", input_size, hidden_size, *settings, 0, device, dtype)

    def forward(self, input: Tensor | PackedSequence, hx: Tensor | None = None) -> tuple[Any, Tensor]:
        """The last layer's `h` at each step, in the form of the input, and the last state."""
        return self._run(input, hx, None)[:2]


class LSTM(RNNBase):
    """Long short-term memory, whose gates are the input, the forgetting, the new cell state and the output.

    With a `proj_size`, `h` is projected down to that.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        settings = (num_layers, bias, batch_first, dropout, bidirectional, proj_size)
        super().__init__("LSTM", input_size, hidden_size, *settings, device, dtype)

    def forward(
        self, input: Tensor | PackedSequence, hx: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Any, tuple[Tensor, Tensor]]:
        """The last layer's `h` at each step, in the form of the input, and the last states `(h, c)`."""
        output, h, c = self._run(input, *_pair_of_states("LSTM", hx))
        return output, (h, c)
