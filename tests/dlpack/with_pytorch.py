"""Shares CUDA memory with PyTorch. The folder that `./dev bundle` makes runs it, given libdlpack_bridge.so."""

import ctypes
import sys
import unittest
from ctypes import c_char_p, c_void_p, py_object

import torch


def function(library, name, result, *arguments):
    found = getattr(library, name)
    found.restype, found.argtypes = result, arguments
    return found


bridge = ctypes.PyDLL(sys.argv.pop(1))
slow_affine = function(bridge, "slow_affine", c_void_p, c_void_p, c_void_p)
add_in_place = function(bridge, "add_in_place", None, c_void_p, c_void_p)
new_capsule = function(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = function(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = function(ctypes.pythonapi, "PyCapsule_SetName", ctypes.c_int, py_object, c_char_p)
# A capsule keeps only a pointer to its name.
FRESH, USED = b"dltensor", b"used_dltensor"


def lend(tensor):
    capsule = tensor.__dlpack__(stream=1)
    pointer = capsule_pointer(capsule, FRESH)
    rename_capsule(capsule, USED)
    return pointer


def borrow(pointer):
    return torch.from_dlpack(new_capsule(pointer, FRESH, None))


class Sharing(unittest.TestCase):
    def test_each_side_waits_for_the_other_on_any_stream(self):
        busy = torch.ones(4096, 4096, device="cuda")
        for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
            for value in range(5):
                with torch.cuda.stream(stream):
                    x = torch.empty(1 << 20, device="cuda")
                    for _ in range(20):
                        busy @ busy
                    x.fill_(value)
                    y = borrow(slow_affine(lend(x), stream.cuda_stream))
                    self.assertEqual((y != 2 * value + 1).sum().item(), 0)

    def test_a_write_reaches_views_of_every_dtype(self):
        for dtype in (torch.bool, torch.uint8, torch.int16, torch.int64, torch.half, torch.bfloat16, torch.double):
            x, other = torch.randint(0, 2, (2, 40, 61), device="cuda").to(dtype)
            expected = x.clone()
            expected[1:, 3::2] += other[1:, 3::2]
            add_in_place(lend(x[1:, 3::2].T), lend(other[1:, 3::2].T))
            self.assertTrue(torch.equal(x, expected), dtype)

    def test_two_loans_of_one_memory_may_overlap(self):
        x = torch.randn(1 << 24, device="cuda")
        expected = x[1:] + x[:-1]
        add_in_place(lend(x[1:]), lend(x[:-1]))
        self.assertTrue(torch.equal(x[1:], expected))


if __name__ == "__main__":
    unittest.main()
