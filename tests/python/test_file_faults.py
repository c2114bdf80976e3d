"""Files that are damaged, or that hold what plait cannot load."""

import io
import json
import os
import pickle
import re
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import plait
from file_helpers import (
    SUFFIXES,
    assert_same,
    claiming,
    entry,
    load_under_caps,
    npy_bytes,
    npy_of,
    npy_with,
    safetensors_with,
    sample,
    zip_of,
)


def whole_files():
    arrays = {"a": sample("int16", (2, 3)), "b": sample("float64", (2,))}
    np.savez(stored := io.BytesIO(), **arrays)
    np.savez_compressed(compressed := io.BytesIO(), **arrays)
    return {
        "1.npy": npy_bytes(arrays["a"]),
        "3.npy": npy_bytes(arrays["a"], (3, 0)),
        "stored.npz": stored.getvalue(),
        "compressed.npz": compressed.getvalue(),
        ".safetensors": safetensors.numpy.save(arrays, {"key": "text"}),
    }


@pytest.mark.parametrize("name", whole_files())
def test_a_file_cut_at_any_length(load_bytes, name):
    contents = whole_files()[name]
    for length in range(len(contents)):
        with pytest.raises(plait.FileError, match=f"built{name}.*(cut off|is empty)"):
            load_bytes(name, contents[:length])


@pytest.mark.parametrize("name", whole_files())
def test_any_changed_byte_is_survived_and_gives_no_wrong_number_from_an_archive(load_bytes, name):
    contents = whole_files()[name]
    original = load_bytes(name, contents)
    descriptors = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    refused = 0
    for place in range(len(contents)):
        for bits in 1, 0xFF:
            changed = bytearray(contents)
            changed[place] ^= bits
            try:
                loaded = load_bytes(name, changed)
            except plait.FileError:
                refused += 1
                continue
            if name.endswith(".npz"):
                # No checksum covers the names.
                for got, want in zip(loaded.values(), original.values(), strict=True):
                    assert_same(got, want.cpu().numpy())
    assert refused > len(contents) / 2
    assert len(os.listdir("/proc/self/fd")) == descriptors  # noqa: PTH208


ONE = npy_of((1,), b"1234")
VAST = npy_of((10**9,), b"1234")
BAD_NPY = [
    ("complex numbers", npy_bytes(np.zeros(1, np.complex64))),
    ("'<U2' .strings", npy_bytes(np.array(["ab"]))),
    ("dates", npy_bytes(np.array(["2020"], "M8[D]"))),
    ("'<f16'", npy_of((), bytes(16), "<f16")),
    ("structured", npy_bytes(np.zeros(1, [("é重", "f4"), ("b", "O")]), (3, 0))),
    ("bfloat16", npy_bytes(np.zeros(1, ml_dtypes.bfloat16))),
    ("pickled", npy_bytes(np.array([{}]))),
    ("pickle", pickle.dumps(np.zeros(1))),
    ("magic string", b"1.0, 2.0, 3.0\n"),
    ("version is 4.0", ONE.replace(b"NUMPY\1", b"NUMPY\4")),
    ("claims 4294967295 bytes", b"\x93NUMPY\2\0\xff\xff\xff\xff{}"),
    ("cut off: 4000000000000000 bytes", npy_of((10**15,))),
    ("too many elements", npy_of((2**32, 2**32))),
    ("too many elements", npy_of((0, 2**62, 2**62))),
    ("fits in 64 bits", npy_of((2**64,))),
    ("negative", npy_of((-1,), b"1234")),
    ("at most 64 dimensions", npy_of((1,) * 65, b"1234")),
    ("malformed", npy_of((1.0,), b"1234")),
    ("malformed", npy_of("(" * 10_000)),
    ("lacks 'shape'", npy_with("{'descr': '<f4', 'fortran_order': False}")),
    ("repeated key, 'shape'", npy_of("(1,), 'shape': (2,)")),
    ("several arrays", ONE + ONE),
    (r"'a\\x00\\néb{195}\.\.\.' .an unknown", npy_of((), descr="a\0\n\xe9" + "b" * 9000)),
]
BAD_NPZ = [
    ("is a .npy file", ONE),
    ("pickle", pickle.dumps({})),
    ("data.pkl.*pickle", zip_of([("model/data.pkl", pickle.dumps({})), ("model/data/0", b"1234")])),
    ("no array.*notes.txt", zip_of([("notes.txt", b"")])),
    ("'a' appears twice", zip_of([("a.npy", ONE), ("b.npy", ONE)]).replace(b"b.npy", b"a.npy")),
    ("'a' appears twice", zip_of([("a.npy", ONE), ("a", ONE)])),
    ("not UTF-8|damaged", zip_of([("重.npy", ONE)]).replace("重".encode(), b"\xed\xa0\x80")),
    ("cut off", zip_of([("a.npy", npy_of((22,), zip_of([]), "|u1")), ("b.npy", ONE)])[:-150]),
    ("CRC", zip_of([("a.npy", ONE)]).replace(b"1234", b"1235")),
    ("method 12", zip_of([("a.npy", ONE)], zipfile.ZIP_BZIP2)),
    ("cannot give", claiming(zip_of([("a.npy", VAST)]), len(VAST) - 4 + 4 * 10**9)),
    ("cannot give", claiming(zip_of([("a.npy", VAST)], zipfile.ZIP_DEFLATED), len(VAST) - 4 + 4 * 10**9)),
    ("claims 4000000000 bytes of the archive", claiming(zip_of([("a.npy", VAST)]), 4 * 10**9, 4 * 10**9)),
    ("more than|damaged", claiming(zip_of([("a.npy", ONE + b"more")], zipfile.ZIP_DEFLATED), len(ONE))),
    *((f"member 'a.npy'.*{cause}", zip_of([("a.npy", contents)])) for cause, contents in BAD_NPY),
]
BAD_SAFETENSORS = [
    ("pickle", pickle.dumps({"a": 1}, 2)),
    ("zip archive", zip_of([("a.npy", ONE)])),
    ("Git LFS", b"version https://git-lfs.github.com/spec/v1\n"),
    ("over the limit", struct.pack("<Q", 2**63) + b"{}"),
    *(
        (cause, safetensors_with(header, b"1234"))
        for cause, header in [
            ("'w'.*'F8_E8M0'", {"w": entry(shape=[4], dtype="F8_E8M0")}),
            ("'w'.*'C64'", {"w": entry(dtype="C64")}),
            ("'b' overlaps", {"a": entry(), "b": entry(2, 4, dtype="F16")}),
            ("gap", {"a": entry(2, 4, dtype="F16")}),
            ("before it begins", {"a": entry(), "b": entry(4, 0)}),
            ("take 2 bytes, but 4", {"a": entry(0, 2, dtype="F16")}),
            ("takes 8 bytes, but its offsets span 4", {"a": entry(shape=[2])}),
            ("cut off", {"a": entry(0, 2**52, [2**50])}),
            ("too many elements", {"a": entry(shape=[2**62 + 1])}),
            ("over 64 numbers", {"a": entry(shape=[1] * 65)}),
            *(("whole numbers", {"a": entry(shape=shape)}) for shape in ([-1], [1.0], [2**64], ["1"], [[1]], 1, None)),
            ("needs a 'dtype'", {"a": {"shape": [1], "data_offsets": [0, 4]}}),
            ("two 'data_offsets'", {"a": entry() | {"data_offsets": [0, 2, 4]}}),
            ("'dtype' of 'a' is not a string", {"a": entry(dtype=["F32"])}),
            ("'epoch' of '__metadata__' is not a string", {"a": entry(), "__metadata__": {"epoch": 3}}),
            ("'a' is not a JSON object", {"a": [entry()]}),
            ("header is not a JSON object", [entry()]),
            ("'a' appears twice", json.dumps({"a": entry(), "b": entry(4, 4, [0])}).replace('"b"', '"a"').encode()),
            ("'shape' twice", b'{"a": {"shape": [1], "shape": [1]}}'),
            ("nested", b'{"a": {"note": ' + b"[" * 100_000),
            ("not valid JSON", b'{"\xff": {}}'),
            ("not valid JSON", b"{} {}"),
            ("not valid JSON", b""),
            ("not valid JSON", json.dumps({"a": entry()}).encode() + b"\0 and more"),
            ("not valid JSON", b'{"\\"\n": {}}'),
            (r"'a\\x00b' is not a JSON object", {"a\0b": 1}),
        ]
    ),
]


@pytest.mark.parametrize(
    ("suffix", "files"), [(".npy", BAD_NPY), (".npz", BAD_NPZ), (".safetensors", BAD_SAFETENSORS)], ids=SUFFIXES
)
def test_bad_files_are_refused_with_their_cause_under_caps(tmp_path, suffix, files):
    paths = [tmp_path / f"{number}{suffix}" for number in range(len(files))]
    for path, (_, contents) in zip(paths, files, strict=True):
        path.write_bytes(contents)
    for path, (cause, _), outcome in zip(paths, files, load_under_caps(paths, megabytes=16), strict=True):
        assert re.match(f"FileError: load: .*{path.name}': .*({cause})", outcome)
