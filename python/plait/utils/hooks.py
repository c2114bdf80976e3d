"""The handle that registering a hook on a module or an optimiser returns."""

from ..nn._hooks import RemovableHandle

__all__ = ["RemovableHandle"]
