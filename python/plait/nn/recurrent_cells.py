"""Single steps of the recurrent layers."""

import plait._core.sequences as native

from .. import _core
from .._core import Tensor
from ._layer import Device, DType
from .recurrent import _pair_of_states, _Recurrent, _State

_MODE_BY_GATES = {1: "RNN_TANH", 3: "GRU", 4: "LSTM"}


class RNNCellBase(_Recurrent):
    """What the cells share: the parameters of `num_chunks` gates.

    An input is `[batch, features]` or `[features]`, and a state that is left out is zeros.
    """

    _parameter_names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool, num_chunks: int, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__()
        if num_chunks not in _MODE_BY_GATES:
            raise _core.ValueError(f"RNNCellBase: a cell has 1, 3 or 4 gates, not {num_chunks}")
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        mode = _MODE_BY_GATES[num_chunks]
        drawn = native.draw_weights(mode, input_size, hidden_size, 1, bool(bias), 0.0, False, 0, device, dtype)
        self._start_with({name.removesuffix("_l0"): x for name, x in drawn if x is not None})

    def _step(self, mode: str, input: Tensor, h: _State, c: _State) -> tuple[Tensor, Tensor]:
        return native.run_cell(mode, [self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh, None], input, h, c)


class RNNCell(RNNCellBase):
    """One step of an RNN."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """The next state."""
        return self._step(native.rnn_mode(self.nonlinearity), input, hx, None)[0]


class GRUCell(RNNCellBase):
    """One step of a GRU."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """The next state."""
        return self._step("GRU", input, hx, None)[0]


class LSTMCell(RNNCellBase):
    """One step of an LSTM."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """The next states `(h, c)`."""
        return self._step("LSTM", input, *_pair_of_states("LSTMCell", hx))
