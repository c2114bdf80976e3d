"""The layers and losses of neural networks, as functions."""

from .._core.functional import *
from ._in_place import *
