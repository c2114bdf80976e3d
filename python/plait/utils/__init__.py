"""Helpers for training."""

from . import data as data
