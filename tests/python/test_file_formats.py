"""Files, against NumPy and the safetensors package in both directions."""

import io
import json
import os
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import plait
from file_helpers import (
    assert_same,
    entry,
    load_npz,
    load_one,
    npy_bytes,
    npy_of,
    npy_with,
    peer_load_one,
    safetensors_with,
    sample,
    save_one,
    tensors,
    zip_of,
)

DTYPES = ["bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
SHAPES = [(), (0,), (3, 0, 2), (1,), (5,), (3, 4), (2, 1, 3, 5)]
NAMES = ["z", "poids é", "重み/層.0", "🙂", "a.npy", "", " ", "quote\"'\\", "../up", "._hidden", "a" * 300]


# Agreement


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_is_read_in_every_order_and_version(load_bytes, dtype):
    for shape in SHAPES:
        for byte_order in "<>":
            for order in "CF":
                array = sample(dtype, shape).astype(np.dtype(dtype).newbyteorder(byte_order), order=order)
                for version in (1, 0), (2, 0), (3, 0):
                    assert_same(load_bytes(".npy", npy_bytes(array, version)), array)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_is_written_as_numpy_writes_it(tmp_path, dtype):
    for shape in SHAPES:
        for array in sample(dtype, shape), sample(dtype, shape).T:
            plait.save(plait.from_numpy(array), tmp_path / "a.npy")
            assert (tmp_path / "a.npy").read_bytes() == npy_bytes(array)


def every_kind():
    arrays = {f"{dtype} {shape}": sample(dtype, shape) for shape in SHAPES for dtype in DTYPES}
    return arrays | {name: np.array([place]) for place, name in enumerate(NAMES)}


@pytest.mark.parametrize("compress", [False, True])
def test_npz_agrees_with_numpy(tmp_path, compress):
    path = tmp_path / "a.npz"
    arrays = every_kind() | {"fortran": sample("int32").T}
    plait.save(tensors(arrays), path, compress=compress)
    assert_same(load_npz(path), arrays)
    with zipfile.ZipFile(path) as archive:
        assert {member.compress_type for member in archive.infolist()} == {zipfile.ZIP_DEFLATED if compress else 0}
    arrays["big-endian"] = sample(">i8", (200, 400)).T
    (np.savez_compressed if compress else np.savez)(path, **arrays)
    assert_same(plait.load(path), arrays)


def test_safetensors_agrees_with_the_package(tmp_path):
    path = tmp_path / "a.safetensors"
    arrays = every_kind() | {"line\nand\0null": sample("int8")}
    metadata = {"format": "pt", "é\n": '"🙂"', "": ""}
    plait.save(tensors(arrays), path, metadata=metadata)
    assert_same(plait.load(path), arrays)
    with safetensors.safe_open(path, "np") as file:
        assert file.metadata() == metadata
        assert sorted(file.keys()) == sorted(arrays)
        assert_same({name: file.get_tensor(name) for name in arrays}, arrays)

    safetensors.numpy.save_file(arrays, path, metadata)
    assert_same(dict(sorted(plait.load(path).items())), dict(sorted(arrays.items())))
    assert plait.load_metadata(path) == metadata


def test_safetensors_aligns_every_tensor(tmp_path):
    arrays = {dtype: sample(dtype, (3,)) for dtype in DTYPES}
    plait.save(tensors(arrays), tmp_path / "a.safetensors")
    contents = (tmp_path / "a.safetensors").read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:start])
    assert all((start + header[name]["data_offsets"][0]) % array.itemsize == 0 for name, array in arrays.items())
    assert plait.load_metadata(tmp_path / "a.safetensors") == {}


def test_bfloat16_is_for_safetensors_alone(tmp_path):
    path = tmp_path / "a.safetensors"
    array = np.array([1.5, -3e38, 1e-30, np.inf], ml_dtypes.bfloat16)
    safetensors.numpy.save_file({"w": array}, path)
    tensor = load_one(path)
    assert tensor.dtype == plait.bfloat16
    assert_same(tensor.float(), array.astype(np.float32))
    save_one(tensor, path)
    [(_, saved)] = safetensors.deserialize(path.read_bytes())
    assert (saved["dtype"], saved["data"]) == ("BF16", array.tobytes())
    for suffix in ".npy", ".npz":
        with pytest.raises(TypeError, match=r"no bfloat16; use \.safetensors"):
            save_one(tensor, path.with_suffix(suffix))
    assert list(tmp_path.iterdir()) == [path]


def test_empty_dictionaries(tmp_path):
    npz, other = tmp_path / "a.npz", tmp_path / "a.safetensors"
    plait.save({}, npz)
    plait.save({}, other)
    assert load_npz(npz) == safetensors.numpy.load_file(other) == {}
    np.savez(npz)
    safetensors.numpy.save_file({}, other)
    assert plait.load(npz) == plait.load(other) == {}


@pytest.mark.parametrize("dtype", [">i2", ">f4", ">f8", "bool"])
def test_a_file_that_threads_share(load_bytes, dtype):
    for count in 300_001, 2_200_003:
        array = sample(dtype, (count,))
        assert_same(load_bytes(".npy", npy_bytes(array)), array)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip64_records(load_bytes, monkeypatch, method):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    arrays = {"a": sample("int32"), "b": sample("float64")}
    contents = zip_of([(f"{name}.npy", npy_bytes(array)) for name, array in arrays.items()], method)
    assert b"PK\6\6" in contents
    assert_same(load_bytes(".npz", contents), arrays)


def test_more_members_than_plain_zip_counts(tmp_path):
    names = [str(i) for i in range(2**16 + 1)]
    plait.save(dict.fromkeys(names, plait.tensor(7)), tmp_path / "a.npz")
    assert b"PK\6\6" in (tmp_path / "a.npz").read_bytes()[-200:]
    with np.load(tmp_path / "a.npz") as archive:
        assert archive.files == names
        assert archive[names[-1]] == 7


def test_an_archive_written_to_a_stream(load_bytes):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    np.savez_compressed(pipe := Pipe(), a=sample("int16"))
    assert b"PK\7\x08" in pipe.getvalue()
    assert_same(load_bytes(".npz", pipe.getvalue()), {"a": sample("int16")})


@pytest.mark.parametrize("suffix", [".NPY", ".Npz", ".SafeTensors"])
def test_paths(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    array = sample("float32")
    path = tmp_path / f"données 重み.v1.0{suffix}"
    save_one(plait.from_numpy(array), path)
    assert_same(peer_load_one(path), array)
    longest = "x" * (255 - len(suffix)) + suffix
    for name in str(path), path.name, os.fsencode(path), os.fsdecode(b"\xff") + suffix, longest:
        plait.save(plait.load(path), name)
        assert repr(plait.load(name)) == repr(plait.load(path))


# What other writers and users produce


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }\n",
        '{"shape":(1,2,),"fortran_order":False,"descr":"=i2"}',
        "  { u'descr' : u'i2' ,\n\t'shape' : ( 1 , 2 ) , 'fortran_order' : True }  \r\n",
        "{'descr': '|i2', 'fortran_order': False, 'shape': (1, 2)}",
        "{'descr': '>h', 'fortran_order': False, 'shape': (1, 2)}",
        "{'descr': 'int16', 'fortran_order': False, 'shape': (1, 2)}",
    ],
)
@pytest.mark.filterwarnings("ignore:.*Python 2")
def test_header_spellings(load_bytes, header):
    contents = npy_with(header, b"\1\2\3\4")
    assert_same(load_bytes(".npy", contents), np.load(io.BytesIO(contents)))


def test_any_byte_but_zero_is_true(load_bytes):
    elements = bytes([0, 1, 2, 128, 255])
    npy = npy_of((5,), elements, "|b1")
    for tensor in (
        load_bytes(".npy", npy),
        load_bytes(".npz", zip_of([("w.npy", npy)]))["w"],
        load_bytes(".safetensors", safetensors_with({"w": entry(0, 5, [5], "BOOL")}, elements))["w"],
    ):
        assert_same(tensor, np.array([False, True, True, True, True]))


def test_an_archive_that_was_zipped_again(load_bytes):
    array = sample("int32")
    members = [
        ("run/", b""),
        ("run/a.npy", npy_bytes(array)),
        ("run/.DS_Store", b"\0\0\0\1Bud1"),
        ("__MACOSX/run/._a.npy", b"\0\5\x16\7\0\2\0\0Mac OS X"),
        ("README.txt", b"Weights"),
        ("bare", npy_bytes(array)),
    ]
    assert_same(load_bytes(".npz", zip_of(members, zipfile.ZIP_DEFLATED)), {"run/a": array, "bare": array})


def test_names_that_differ_by_the_suffix(tmp_path):
    arrays = {"a": np.array(1), "a.npy": np.array(2), "A": np.array(3)}
    np.savez(tmp_path / "a.npz", **arrays)
    assert_same(plait.load(tmp_path / "a.npz"), arrays)
    plait.save(tensors(arrays), tmp_path / "a.npz")
    assert_same(plait.load(tmp_path / "a.npz"), arrays)


@pytest.mark.parametrize("zip64_from", [10, zipfile.ZIP64_LIMIT])
def test_elements_that_look_like_the_end_of_an_archive(tmp_path, monkeypatch, zip64_from):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    inner = zip_of([("inner.npy", npy_bytes(sample("int8")))])
    arrays = {"archives": np.frombuffer(inner + zip_of([]) * 100, np.uint8), "signatures": np.full(100, 0x06054B50)}
    np.savez(tmp_path / "a.npz", **arrays)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.comment = b"a comment"
    assert_same(plait.load(tmp_path / "a.npz"), arrays)
    plait.save(tensors(arrays), tmp_path / "a.npz")
    assert_same(plait.load(tmp_path / "a.npz"), arrays)


def test_names_in_an_archive_are_read_as_numpy_reads_them(load_bytes):
    contents = zip_of([("a\1b.npy", npy_of((0,))), ("caf~.npy", npy_of((0,)))]).replace(b"caf~", b"caf\x82")
    assert list(load_bytes(".npz", contents)) == np.load(io.BytesIO(contents)).files == ["a\1b", "café"]


def test_a_loose_safetensors_header(load_bytes):
    header = {
        "late": entry(1, 9, [], "F64") | {"note": {"dtype": [1.5, None, {"shape": "x"}]}},
        "__metadata__": None,
        "none": entry(1, 1, [0, 9]),
        "early": entry(0, 1, [1], "U8"),
    }
    contents = safetensors_with(json.dumps(header, indent=1).encode() + b"  ", b"\7" + struct.pack("<d", 2.5))
    theirs = safetensors.numpy.load(contents)
    assert_same(load_bytes(".safetensors", contents), {name: theirs[name] for name in ("late", "none", "early")})
