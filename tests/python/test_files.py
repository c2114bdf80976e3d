"""Files, against NumPy and the safetensors package in both directions."""

import errno
import io
import json
import os
import pickle
import resource
import stat
import struct
import subprocess
import sys
import threading
import types
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy

import plait

DTYPES = ["bool", "float16", "float32", "float64", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
SHAPES = [(), (0,), (3, 0, 2), (1,), (5,), (3, 4), (2, 1, 3, 5)]
SUFFIXES = [".npy", ".npz", ".safetensors"]
NAMES = ["z", "poids é", "重み/層.0", "🙂", "a.npy", "", " ", "quote\"'\\", "../up", "._hidden", "a" * 300]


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
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + elements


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


def run_python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True, timeout=60)


@pytest.fixture
def load_bytes(tmp_path):
    def load(suffix, contents):
        path = tmp_path / f"built{suffix}"
        # Some file systems flush a file that is written over.
        path.unlink(missing_ok=True)
        path.write_bytes(contents)
        return plait.load(path)

    return load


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


# Saving by value


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_views_are_saved_by_value_and_loaded_tensors_outlive_their_file(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    a = np.arange(270_000, dtype=np.float32).reshape(600, 450)
    x = plait.tensor(a, requires_grad=True)
    for view, want in [
        (x.T, a.T),
        (x[7:], a[7:]),
        (x[::-1, 3::2], a[::-1, 3::2]),
        (x[3, 4], a[3, 4]),
        (x.expand(5, 600, 450), np.broadcast_to(a, (5, 600, 450))),
        ((x * 2).T[1:], (a * 2).T[1:]),
    ]:
        save_one(view, path)
        assert_same(peer_load_one(path), want)
        loaded = load_one(path, device="cpu")
        path.write_bytes(b"gone")
        assert loaded.is_leaf
        assert not loaded.requires_grad
        loaded += 1
        assert_same(loaded, want + 1)


def test_a_loaded_tensor_in_fortran_order_can_be_trained(load_bytes):
    array = np.arange(6.0).reshape(2, 3).T
    tensor = load_bytes(".npy", npy_bytes(array)).requires_grad_()
    (tensor * tensor).sum().backward()
    assert_same(tensor.grad, 2 * array)


def test_any_mapping_and_numpy_values(tmp_path):
    arrays = {"swapped": sample(">i4")[::-1], "scalar": np.float32(2.5), "fixed": np.broadcast_to(1.5, (2, 2))}
    plait.save(types.MappingProxyType(arrays), tmp_path / "a.npz")
    assert_same(load_npz(tmp_path / "a.npz"), {name: np.asarray(value) for name, value in arrays.items()})


@pytest.mark.parametrize("operation", [plait.load, lambda path: save_one(plait.tensor(1), path), plait.load_metadata])
def test_other_threads_run_meanwhile(tmp_path, operation):
    path = tmp_path / "a.safetensors"
    save_one(plait.tensor(1), path)
    gate = threading.Lock()
    gate.acquire()
    other = threading.Thread(target=gate.acquire)
    interval = sys.getswitchinterval()
    # The other thread can now finish only if this one gives up the GIL.
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        for _ in range(100_000):
            operation(path)
            if gate.locked():
                break
        assert gate.locked()
    finally:
        sys.setswitchinterval(interval)
        other.join()


MEASURED = """
import sys, plait
def status(field):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith(field)) << 10
"""


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_second_copy_is_made(tmp_path, suffix):
    code = """
view = plait.arange(4096.0).expand(4096, 4096)
before = status("VmRSS")
plait.save(view if sys.argv[1].endswith("npy") else {"w": view}, sys.argv[1])
print(status("VmHWM") - before)
plait.empty_cache()
before = status("VmRSS")
loaded = plait.load(sys.argv[1])
print(status("VmHWM") - before)
"""
    saving, loading = map(int, run_python(MEASURED + code, tmp_path / f"a{suffix}").split())
    assert saving < 16 << 20
    assert loading < (64 + 4) << 20


def test_big_endian_fortran_order_is_loaded_in_place(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2048, 4096), ">f4").T)
    code = 'before = status("VmRSS"); plait.load(sys.argv[1]); print(status("VmHWM") - before)'
    assert int(run_python(MEASURED + code, tmp_path / "a.npy")) < (32 + 4) << 20


def test_running_out_of_memory_is_told_from_a_false_size(tmp_path):
    size = 48 << 20
    true, false = tmp_path / "true.npz", tmp_path / "false.npz"
    np.savez_compressed(true, w=np.zeros(size, np.uint8))
    member = npy_of((size,), sample("uint8", (100_000,)).tobytes(), "|u1")
    false.write_bytes(claiming(zip_of([("w.npy", member)], zipfile.ZIP_DEFLATED), len(member) - 100_000 + size))
    code = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + (16 << 20), -1))
for path in sys.argv[1:]:
    try:
        plait.load(path)
    except plait.Error as error:
        print(type(error).__name__)
"""
    assert run_python(MEASURED + code, true, false).split() == ["StorageError", "FileError"]


# Replacing a file


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("count", [300, 300_000])
def test_a_failed_save_loses_nothing(tmp_path, suffix, count):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"old")
    tensor = plait.zeros(count)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(plait.FileError, match="too large") as caught:
            save_one(tensor, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_readers_never_see_half_a_file(tmp_path):
    path = tmp_path / "a.safetensors"
    save_one(plait.zeros(50_000), path)

    def write(value):
        for _ in range(10):
            save_one(plait.full((50_000,), value), path)

    writers = [threading.Thread(target=write, args=(value,)) for value in (1.0, 2.0)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert np.ptp(load_one(path).cpu().numpy()) == 0
    assert load_one(path)[0].item() in (1, 2)
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_permissions_are_kept(tmp_path):
    (tmp_path / "store").mkdir()
    link, target, plain = tmp_path / "link.npy", tmp_path / "store" / "blob", tmp_path / "plain"
    link.symlink_to("store/blob")
    plait.save(plait.tensor(1), link)
    plain.touch()
    assert target.stat().st_mode == plain.stat().st_mode
    target.chmod(0o660)
    plait.save(plait.tensor(2), link)
    assert link.is_symlink()
    assert np.load(target) == 2
    assert stat.S_IMODE(target.stat().st_mode) == 0o660


def test_a_read_only_file_is_not_replaced(tmp_path):
    np.save(tmp_path / "a.npy", 1)
    (tmp_path / "a.npy").chmod(0o444)
    tmp_path.chmod(0o777)
    code = """
import os, sys, plait
os.chdir(sys.argv[1])
if os.geteuid() == 0:
    os.seteuid(65534)  # Permissions do not bind root.
plait.save(plait.tensor(2), "b.npy")
try:
    plait.save(plait.tensor(2), "a.npy")
except plait.FileError as error:
    print(error.errno)
"""
    assert int(run_python(code, tmp_path)) == errno.EACCES
    assert np.load(tmp_path / "a.npy") == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_paths_that_are_not_files(tmp_path, suffix):
    folder, pipe, loop = (tmp_path / f"{name}{suffix}" for name in ("folder", "pipe", "loop"))
    folder.mkdir()
    os.mkfifo(pipe)
    loop.symlink_to(loop)
    missing = tmp_path / os.fsdecode(b"missing\xff") / f"a{suffix}"
    for operation in plait.load, lambda path: save_one(plait.zeros(1), path):
        for path, cause in (folder, "directory"), (pipe, "not a regular file"), (loop, "symbolic links"):
            with pytest.raises(plait.FileError, match=cause):
                operation(path)
        with pytest.raises(FileNotFoundError, match="missing") as caught:
            operation(missing)
        assert isinstance(caught.value, plait.FileError)
        assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)
    assert sorted(tmp_path.iterdir()) == [folder, loop, pipe]


# Wrong uses


def test_wrong_uses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = plait.zeros(1)
    for error, cause, call in [
        (ValueError, "holds one tensor", lambda: plait.save({"x": x}, "a.npy")),
        (ValueError, "holds a dictionary", lambda: plait.save(x, "a.safetensors")),
        (ValueError, "cannot hold metadata", lambda: plait.save({"x": x}, "a.npz", metadata={"a": "b"})),
        (ValueError, "cannot hold metadata", lambda: plait.load_metadata("a.npy")),
        (ValueError, "cannot be compressed", lambda: plait.save(x, "a.npy", compress=True)),
        (ValueError, "__metadata__", lambda: plait.save({"__metadata__": x}, "a.safetensors")),
        (ValueError, "control character", lambda: plait.save({"a\0b": x}, "a.npz")),
        (ValueError, "too long", lambda: plait.save({"a" * 65_532: x}, "a.npz")),
        (ValueError, "null", lambda: plait.save(x, "a\0.npy")),
        (ValueError, "surrogates", lambda: plait.save({"\udcff": x}, "a.npz")),
        (TypeError, "'epoch'.* int", lambda: plait.save({"x": x, "epoch": 3}, "a.npz")),
        (TypeError, "'model'.* dict", lambda: plait.save({"model": {"x": x}}, "a.npz")),
        (TypeError, "str.* int", lambda: plait.save({0: x}, "a.npz")),
        (TypeError, "str.* int", lambda: plait.save({"x": x}, "a.safetensors", metadata={"epoch": 3})),
        (TypeError, "list", lambda: plait.save([x], "a.npz")),
        (TypeError, "path", lambda: plait.save("a.npy", x)),
        (TypeError, "mmap", lambda: plait.load("a.npy", mmap=True)),
        (plait.FileError, "suffix must be", lambda: plait.save(x, "a.pt")),
        (plait.FileError, "suffix must be", lambda: plait.load("a")),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert not list(tmp_path.iterdir())


# Bad files


def claiming(archive, size, compressed_size=None):
    """`archive`, whose directory gives other sizes for its last member."""
    changed = bytearray(archive)
    record = archive.rindex(b"PK\1\2")
    struct.pack_into("<I", changed, record + 24, size)
    if compressed_size is not None:
        struct.pack_into("<I", changed, record + 20, compressed_size)
    return bytes(changed)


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
]
BAD_NPZ = [
    ("is a .npy file", ONE),
    ("pickle", pickle.dumps({})),
    ("data.pkl.*pickle", zip_of([("model/data.pkl", pickle.dumps({})), ("model/data/0", b"1234")])),
    ("no array.*notes.txt", zip_of([("notes.txt", b"")])),
    ("'a' appears twice", zip_of([("a.npy", ONE), ("b.npy", ONE)]).replace(b"b.npy", b"a.npy")),
    ("'a' appears twice", zip_of([("a.npy", ONE), ("a", ONE)])),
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
            ("'w'.*'F8_E4M3'", {"w": entry(shape=[4], dtype="F8_E4M3")}),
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
        ]
    ),
]
BAD_FILES = [
    pytest.param(suffix, cause, contents, id=f"{suffix} {cause}")
    for suffix, files in zip(SUFFIXES, (BAD_NPY, BAD_NPZ, BAD_SAFETENSORS), strict=True)
    for cause, contents in files
]


@pytest.mark.parametrize(("suffix", "cause", "contents"), BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(load_bytes, suffix, cause, contents):
    with pytest.raises(plait.FileError, match=f"built{suffix}': .*({cause})"):
        load_bytes(suffix, contents)
