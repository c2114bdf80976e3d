"""The part of `torch.cpu` that mixed-precision programs call."""

from . import amp as amp
