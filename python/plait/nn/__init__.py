"""Neural networks."""

from . import functional as functional
