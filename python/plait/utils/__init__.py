"""Helpers for training."""

from . import data as data
from . import dlpack as dlpack
