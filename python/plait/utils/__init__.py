"""Helpers for training."""

from . import checkpoint as checkpoint
from . import data as data
from . import hooks as hooks
