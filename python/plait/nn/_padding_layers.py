"""The padding layers. `stateless` offers them."""

from .._core import Tensor
from . import functional as F
from ._layer import Sizes, _Configured, _spread


class _Pad(_Configured):
    """`padding` is one width, or a pair for each of the last dimensions as in `pad`."""

    _places: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = _spread(padding, 2 * self._places)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad1d(_ConstantPad):
    """Pads the last dimension with `value`. `padding` is one width, or (left, right)."""

    _places = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two dimensions with `value`. `padding` is one width, or (left, right, top, bottom)."""

    _places = 2


class ConstantPad3d(_ConstantPad):
    """Pads the last three dimensions with `value`. `padding` is one width, or a pair for each."""

    _places = 3


class ZeroPad1d(ConstantPad1d):
    """Pads the last dimension with zeros. `padding` is one width, or (left, right)."""

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ZeroPad2d(ConstantPad2d):
    """Pads the last two dimensions with zeros. `padding` is one width, or (left, right, top, bottom)."""

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ZeroPad3d(ConstantPad3d):
    """Pads the last three dimensions with zeros. `padding` is one width, or a pair for each."""

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ReflectionPad1d(_Pad):
    """Pads the last dimension by mirroring it. `padding` is one width, or (left, right)."""

    _places, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pads the last two dimensions by mirroring them. `padding` is one width, or (left, right, top, bottom)."""

    _places, _mode = 2, "reflect"


class ReflectionPad3d(_Pad):
    """Pads the last three dimensions by mirroring them. `padding` is one width, or a pair for each."""

    _places, _mode = 3, "reflect"


class ReplicationPad1d(_Pad):
    """Pads the last dimension by repeating the edge. `padding` is one width, or (left, right)."""

    _places, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pads the last two dimensions by repeating the edge. `padding` is one width, or (left, right, top, bottom)."""

    _places, _mode = 2, "replicate"


class ReplicationPad3d(_Pad):
    """Pads the last three dimensions by repeating the edge. `padding` is one width, or a pair for each."""

    _places, _mode = 3, "replicate"


class CircularPad1d(_Pad):
    """Pads the last dimension by wrapping round. `padding` is one width, or (left, right)."""

    _places, _mode = 1, "circular"


class CircularPad2d(_Pad):
    """Pads the last two dimensions by wrapping round. `padding` is one width, or (left, right, top, bottom)."""

    _places, _mode = 2, "circular"


class CircularPad3d(_Pad):
    """Pads the last three dimensions by wrapping round. `padding` is one width, or a pair for each."""

    _places, _mode = 3, "circular"
