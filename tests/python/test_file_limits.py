"""The memory and time that files take, at and past their limits."""

import copy
import io
import json
import re
import struct
import zipfile
import zlib

import numpy as np
import pytest

import plait
from file_helpers import (
    SUFFIXES,
    claiming,
    entry,
    load_under_caps,
    npy_bytes,
    npy_of,
    peer_load_one,
    run_python,
    safetensors_with,
    sample,
    save_one,
    zip_of,
)
from sanitizer import IS_SANITIZED, needs_usual_allocator


@needs_usual_allocator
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
    saving, loading = map(int, run_python(code, tmp_path / f"a{suffix}").split())
    assert saving < 16 << 20
    assert loading < (64 + 4) << 20


@needs_usual_allocator
def test_big_endian_fortran_order_is_loaded_in_place(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2048, 4096), ">f4").T)
    code = 'before = status("VmRSS"); plait.load(sys.argv[1]); print(status("VmHWM") - before)'
    assert int(run_python(code, tmp_path / "a.npy")) < (32 + 4) << 20


@needs_usual_allocator
def test_running_out_of_memory_is_told_from_a_false_size(tmp_path):
    size = 48 << 20
    true, false = tmp_path / "true.npz", tmp_path / "false.npz"
    np.savez_compressed(true, w=np.zeros(size, np.uint8))
    member = npy_of((size,), sample("uint8", (100_000,)).tobytes(), "|u1")
    false.write_bytes(claiming(zip_of([("w.npy", member)], zipfile.ZIP_DEFLATED), len(member) - 100_000 + size))
    out_of_memory, refusal = load_under_caps([true, false], megabytes=16)
    assert re.match("StorageError: load: .*true.npz': .*out of memory", out_of_memory)
    assert re.match("FileError: .*false.npz.*cut off", refusal)


def outcome_under_caps(path, contents, **caps):
    path.write_bytes(contents)
    [outcome] = load_under_caps([path], **caps)
    return outcome


@needs_usual_allocator
def test_a_deflate_bomb_is_refused_without_being_inflated(tmp_path):
    piece, count = 16 << 20, 2048
    header = npy_of((piece * count,), descr="|u1")
    packer = zlib.compressobj(wbits=-15)
    start, zeros = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (header, bytes(piece)))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("w.npy", start + zeros * count + packer.flush())
        member = archive.getinfo("w.npy")
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, len(header) + piece * count
    outcome = outcome_under_caps(tmp_path / "a.npz", file.getvalue())
    assert re.match("StorageError: .*a.npz.*32.00 GiB", outcome)


def test_members_cannot_share_bytes_to_outgrow_the_file(tmp_path):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("w.npy", npy_bytes(np.zeros(1 << 20, np.uint8)))
        for number in range(1000):
            archive.filelist.append(twin := copy.copy(archive.filelist[0]))
            twin.filename = f"{number}.npy"
    assert re.match(
        "FileError: .*'0.npy' claims .* left for it", outcome_under_caps(tmp_path / "a.npz", file.getvalue())
    )


def test_the_directory_is_read_once_however_many_records_point_to_it(tmp_path):
    contents = zip_of([(f"{number}.npy", npy_of((0,))) for number in range(5000)])
    assert outcome_under_caps(tmp_path / "a.npz", contents + contents[-22:] * 2900) == "loaded"


@pytest.mark.parametrize("filler", [b"\n", b"a"])
def test_a_long_malformed_header_costs_a_few_times_its_size(tmp_path, filler):
    header = (b'{"' if filler == b"a" else b"{") + filler * 10_000_000 + b"\1"
    outcome = outcome_under_caps(tmp_path / "a.safetensors", safetensors_with(header), megabytes=120)
    assert re.match("FileError: .*not valid JSON", outcome)


def npy_with_header_of(length):
    header = "{'descr': '|u1', 'fortran_order': False, 'shape': (0,)}".ljust(length)
    return b"\x93NUMPY\2\0" + struct.pack("<I", length) + header.encode()


def safetensors_nested(depth):
    note = json.loads("[" * (depth - 2) + "]" * (depth - 2))
    return safetensors_with({"w": entry(0, 0, [0]) | {"note": note}})


def safetensors_of(shape):
    return safetensors_with({"w": entry(0, 0, shape)})


@pytest.mark.parametrize(
    ("suffix", "make", "limit", "cause"),
    [
        (".npy", npy_with_header_of, 2**20, "over the limit of 1048576"),
        (".npy", lambda rank: npy_of((0,) * rank), 64, "at most 64 dimensions"),
        (".npy", lambda size: npy_of((0, size)), 2**59, "too many elements"),
        (".safetensors", safetensors_nested, 128, "more than 128 deep"),
        (".safetensors", lambda rank: safetensors_of([0] * rank), 64, "over 64 numbers"),
        (".safetensors", lambda size: safetensors_of([0, size]), 2**59, "too many elements"),
    ],
)
def test_each_limit_is_where_it_is_said_to_be(load_bytes, suffix, make, limit, cause):
    load_bytes(suffix, make(limit))
    with pytest.raises(plait.FileError, match=cause):
        load_bytes(suffix, make(limit + 1))


def test_the_longest_safetensors_header(load_bytes):
    for length, cause in (10**8, "cut off"), (10**8 + 1, "over the limit of 100000000"):
        with pytest.raises(plait.FileError, match=cause):
            load_bytes(".safetensors", struct.pack("<Q", length) + b"{}")


@needs_usual_allocator
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_work_goes_on_after_a_save_or_a_load_runs_out_of_memory(tmp_path, suffix):
    path, large = tmp_path / f"a{suffix}", tmp_path / f"large{suffix}"
    save_one(plait.tensor(1), path)
    save_one(plait.zeros(8 << 20), large)
    code = """
def save(tensor):
    plait.save(tensor if sys.argv[1].endswith("npy") else {"w": tensor}, sys.argv[1])
plait.set_num_threads(1)
old = open(sys.argv[1], "rb").read()
resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + (16 << 20),) * 2)
for work in lambda: save(plait.arange(64 << 20)), lambda: plait.load(sys.argv[2]):
    try:
        work()
    except plait.StorageError:
        print(open(sys.argv[1], "rb").read() == old)
save(plait.tensor(2))
"""
    assert run_python(code, path, large).split() == ["True", "True"]
    assert peer_load_one(path) == 2
    assert sorted(tmp_path.iterdir()) == [path, large]


@pytest.mark.skipif(IS_SANITIZED, reason="UBSan opens a pipe to check a pointer")
def test_an_archive_needs_one_descriptor(tmp_path):
    np.savez(tmp_path / "a.npz", w=7)
    code = """
import os
os.close(lowest := os.dup(1))
resource.setrlimit(resource.RLIMIT_NOFILE, (lowest + 1,) * 2)
print(plait.load(sys.argv[1])["w"].item())
"""
    assert int(run_python(code, tmp_path / "a.npz")) == 7
