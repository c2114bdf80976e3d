"""The layers and losses of neural networks, as functions."""

from .._core import hardshrink as hardshrink
from .._core.functional import *
from ._in_place import *
from ._linear_loss import linear_cross_entropy as linear_cross_entropy
from ._upsampling import upsample as upsample
from ._upsampling import upsample_bilinear as upsample_bilinear
from ._upsampling import upsample_nearest as upsample_nearest

native_channel_shuffle = channel_shuffle  # noqa: F405
