"""Functions that fill a tensor in place, record nothing, and return it."""

from .._core.init import *
