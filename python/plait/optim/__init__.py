"""Optimisers, and schedules for their learning rates."""

from . import lr_scheduler
from .optimizer import Optimizer
from .standard import SGD, Adam, AdamW, RMSprop

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "RMSprop", "lr_scheduler"]
