"""Files built by hand or by other libraries, for the tests of saving and loading."""

import io
import json
import struct
import subprocess
import sys
import zipfile

import numpy as np
import safetensors
import safetensors.numpy

import plait
from sanitizer import IS_SANITIZED

SUFFIXES = [".npy", ".npz", ".safetensors"]


def sample(dtype, shape=(3, 4)):
    """Random bits, so that NaNs with payloads and subnormals are among them."""
    generator = np.random.default_rng(0)
    if dtype == "bool":
        return generator.integers(0, 2, size=shape).astype(bool)
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(generator.bytes(size), dtype).reshape(shape).copy()


def assert_same(got, want):
    if isinstance(want, dict):
        assert list(got) == list(want)
        for name in want:
            assert_same(got[name], want[name])
        return
    got = got.cpu().numpy() if isinstance(got, plait.Tensor) else got
    want = want.astype(want.dtype.newbyteorder("="))
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert got.tobytes() == want.tobytes()


def tensors(arrays):
    return {name: plait.from_numpy(array) for name, array in arrays.items()}


def save_one(tensor, path, **options):
    plait.save(tensor if path.suffix.lower() == ".npy" else {"w": tensor}, path, **options)


def load_one(path, **options):
    loaded = plait.load(path, **options)
    return loaded if path.suffix.lower() == ".npy" else loaded["w"]


def peer_load_one(path):
    if path.suffix.lower() == ".npy":
        return np.load(path)
    return (load_npz if path.suffix.lower() == ".npz" else safetensors.numpy.load_file)(path)["w"]


def load_npz(path):
    with np.load(path) as archive:
        return dict(archive)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version=version)
    return file.getvalue()


def npy_with(header, elements=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header.encode())) + header.encode() + elements


def npy_of(shape, elements=b"", descr="<f4"):
    return npy_with(f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}", elements)


def zip_of(members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, contents in members:
            archive.writestr(name, contents)
    return file.getvalue()


def safetensors_with(header, elements=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + elements


def entry(begin=0, end=4, shape=(1,), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


PRELUDE = """
import resource, sys, plait
def status(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field)) << 10
"""


def run_python(code, *arguments):
    command = [sys.executable, "-X", "utf8", "-c", PRELUDE + code, *map(str, arguments)]
    return subprocess.check_output(command, encoding="utf-8", timeout=120)


def load_under_caps(paths, megabytes=64):
    """For each path, "loaded" or the error, from a process with that much memory to spare and 10 s of CPU time."""
    code = f"""
plait.set_num_threads(1)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
if not {IS_SANITIZED}:
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + ({megabytes} << 20),) * 2)
for path in sys.argv[1:]:
    try:
        plait.load(path)
        print("loaded")
    except plait.Error as error:
        print(type(error).__name__ + ":", error)
"""
    return run_python(code, *paths).splitlines()


def claiming(archive, size, compressed_size=None):
    """`archive`, whose directory gives other sizes for its last member."""
    changed = bytearray(archive)
    record = archive.rindex(b"PK\1\2")
    struct.pack_into("<I", changed, record + 24, size)
    if compressed_size is not None:
        struct.pack_into("<I", changed, record + 20, compressed_size)
    return bytes(changed)
