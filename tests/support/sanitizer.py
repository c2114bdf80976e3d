"""A sanitizer reserves terabytes and holds freed memory back, so under one no memory is capped or measured."""

import ctypes

import pytest

IS_SANITIZED = hasattr(ctypes.CDLL(None), "__asan_init")

measures_memory = pytest.mark.skipif(IS_SANITIZED, reason="a sanitizer has an allocator of its own")
