"""A sanitizer reserves terabytes, holds freed memory back, and ends the process when `new` fails."""

import ctypes

import pytest

IS_SANITIZED = hasattr(ctypes.CDLL(None), "__asan_init")

needs_usual_allocator = pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has an allocator of its own")
