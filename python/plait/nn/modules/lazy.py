"""The base of a module that takes sizes from its first input."""

from ..lazy import LazyModuleMixin

__all__ = ["LazyModuleMixin"]
