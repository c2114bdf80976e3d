"""What a save takes, and how it replaces a file."""

import errno
import os
import pickle
import resource
import stat
import sys
import threading
import types

import numpy as np
import pytest

import plait
from file_helpers import (
    SUFFIXES,
    assert_same,
    load_npz,
    load_one,
    npy_bytes,
    peer_load_one,
    run_python,
    sample,
    save_one,
)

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
        (ValueError, "another format", lambda: plait.save(x, "a.npy", format="pt")),
        (ValueError, "cannot be compressed", lambda: plait.save(x, "a.pt", compress=True)),
        (FileNotFoundError, "'a'", lambda: plait.load("a")),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert not list(tmp_path.iterdir())
