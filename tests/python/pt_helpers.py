"""PyTorch's files, built by hand and read by Python's own pickle and zipfile."""

import collections
import io
import pickle
import struct
import zipfile

import numpy as np

from file_helpers import zip_of

HOOKS = b"ccollections\nOrderedDict\n)R"
STORAGE_DTYPES = {"Float": "f4", "Double": "f8", "Half": "f2", "Long": "i8", "Bool": "?", "Untyped": "u1"}


def plain(*values):
    """The instructions that push these."""
    return b"".join(pickle.dumps(value, 2)[2:-1] for value in values)


def call(function, arguments):
    module, _, name = function.rpartition(".")
    return f"c{module}\n{name}\n(".encode() + arguments + b"tR"


def storage(count, key="0", kind="Float", location="cpu", more=b""):
    return b"(" + plain("storage") + f"ctorch\n{kind}Storage\n".encode() + plain(key, location, count) + more + b"tQ"


def view(of, offset, shape, strides, requires_grad=False, more=b"", version="_v2"):
    arguments = of + plain(offset, shape, strides, requires_grad) + HOOKS + more
    return call(f"torch._utils._rebuild_tensor{version}", arguments)


def vector(count, **options):
    return view(storage(count, **options), 0, (count,), (1,))


def dictionary(**items):
    return b"}(" + b"".join(plain(name) + value for name, value in items.items()) + b"u"


def archive(value, *storages, method=zipfile.ZIP_STORED, **members):
    members = {"data.pkl": b"\x80\2" + value + b".", **members, **{f"data/{i}": s for i, s in enumerate(storages)}}
    return zip_of([(f"model/{name}", contents) for name, contents in members.items()], method)


def old_file(value, *arrays):
    start = b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}))
    keys = pickle.dumps([str(i) for i in range(len(arrays))], 2)
    return start + value + b"." + keys + b"".join(struct.pack("<Q", a.size) + a.tobytes() for a in arrays)


class PeerUnpickler(pickle.Unpickler):
    """Gives tensors as NumPy's arrays."""

    def __init__(self, contents):
        self.archive = zipfile.ZipFile(io.BytesIO(contents))
        self.storages = {}
        super().__init__(self.archive.open("archive/data.pkl"))

    def persistent_load(self, named):
        _, dtype, key, _, count = named
        elements = self.storages.setdefault(key, np.frombuffer(self.archive.read(f"archive/data/{key}"), dtype))
        assert elements.size == count
        return elements

    def find_class(self, module, name):
        def rebuild(elements, offset, shape, strides, *_):
            return np.lib.stride_tricks.as_strided(elements[offset:], shape, [elements.itemsize * s for s in strides])

        if name.endswith("Storage"):
            return STORAGE_DTYPES[name.removesuffix("Storage")]
        known = {"_rebuild_tensor_v2": rebuild, "OrderedDict": collections.OrderedDict}
        return known.get(name) or super().find_class(module, name)
