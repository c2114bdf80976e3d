"""Reads and changes DLPack 1.0's struct inside a capsule."""

import ctypes

CPU, CUDA, CUDA_HOST, ROCM, CUDA_MANAGED = 1, 2, 3, 10, 13
READ_ONLY, IS_COPIED = 1, 2


class Header(ctypes.Structure):
    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
    ]


def header(capsule):
    """Valid while the capsule, or the tensor that was made of it, lives."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return Header.from_address(signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned"))


class Producer:
    """Offers a NumPy array as memory of some kind of device, and keeps what it was asked for."""

    def __init__(self, array, device_type=CPU):
        self.array, self.device_type, self.requests = array, device_type, []

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, *, max_version, **options):
        self.requests.append(options)
        capsule = self.array.__dlpack__(max_version=max_version, copy=options.get("copy"))
        header(capsule).device_type = options.get("dl_device", self.__dlpack_device__())[0]
        self.address = header(capsule).data
        return capsule
