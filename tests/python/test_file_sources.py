"""File objects, formats told by content, chosen names, mapped files and shards."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import plait
from file_helpers import assert_same, sample, tensors

ARRAYS = {"a": sample("int64", (300, 200)), "b": sample("float32"), "c": sample("bool"), "d": sample("int8", (0,))}
FORMATS = ["pt", "safetensors", "npz"]


@pytest.mark.parametrize("format", FORMATS)
def test_the_content_tells_the_format_of_a_path_or_a_file_object(tmp_path, format):
    path = tmp_path / "weights"
    plait.save(tensors(ARRAYS), path, format=format)
    assert_same(plait.load(path), ARRAYS)
    (file := io.BytesIO()).write(b"before")
    plait.save(tensors(ARRAYS), file, format=format)
    assert file.getvalue() == b"before" + path.read_bytes()
    file.seek(6)
    assert_same(plait.load(file), ARRAYS)
    assert file.read() == b""
    with gzip.open(io.BytesIO(gzip.compress(path.read_bytes()))) as packed:
        assert_same(plait.load(packed, names=["b"]), {"b": ARRAYS["b"]})
    with pytest.raises(plait.FileError, match="nothing named 'e'"):
        plait.load(path, names=["a", "e"])


def test_a_file_object_is_written_in_the_format_of_its_name(tmp_path):
    with (tmp_path / "a.safetensors").open("wb") as file:
        plait.save(tensors(ARRAYS), file, metadata={"k": "v"})
    assert_same(safetensors.numpy.load_file(file.name)["a"], ARRAYS["a"])
    assert plait.load_metadata(io.BytesIO(Path(file.name).read_bytes())) == {"k": "v"}


def test_file_objects_that_are_slow_fail_or_cannot_seek():
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:999])

        def read(self, size=-1):
            return super().read(min(size, 999))

    class Broken(io.BytesIO):
        def write(self, _):
            raise ConnectionError("gone")

        read = write

    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    for file in Slow(), Pipe():
        plait.save(tensors(ARRAYS), file)
        assert_same(plait.load(Slow(file.getvalue())), ARRAYS)
    for format in FORMATS:
        with pytest.raises(ConnectionError, match="gone"):
            plait.save(tensors(ARRAYS), Broken(), format=format)
    for error, cause, source, options in [
        (ConnectionError, "gone", Broken(b"PK"), {}),
        (plait.FileError, "cannot seek", Pipe(b"PK"), {}),
        (plait.FileError, "is empty", io.BytesIO(), {}),
        (TypeError, "binary", io.StringIO("PK"), {}),
        (ValueError, "mmap", io.BytesIO(b"PK"), {"mmap": True}),
    ]:
        with pytest.raises(error, match=cause):
            plait.load(source, **options)


def test_a_member_of_strings_can_be_left_out(tmp_path):
    np.savez(path := tmp_path / "a.npz", classes=np.array(["cat"]), b=ARRAYS["b"])
    with pytest.raises(plait.FileError, match=r"classes.*names"):
        plait.load(path)
    assert_same(plait.load(path, names=["b"]), {"b": ARRAYS["b"]})


@pytest.mark.parametrize("suffix", ["pt", "safetensors"])
def test_mapped_tensors_are_private_and_outlive_their_file(tmp_path, suffix):
    def is_mapped():
        return str(path) in Path("/proc/self/maps").read_text()

    path = tmp_path / f"a.{suffix}"
    plait.save(tensors(ARRAYS), path)
    first, second = (plait.load(path, "cpu", mmap=True) for _ in range(2))
    before = first["a"] ^ 1
    first["a"].zero_()
    assert_same(before, ARRAYS["a"] ^ 1)
    assert_same(plait.load(path), ARRAYS)
    plait.save(first, path)
    assert not plait.load(path)["a"].any()
    path.unlink()
    assert_same(second, ARRAYS)
    assert is_mapped()
    del first, second, before
    assert not is_mapped()


def write_shards(folder, suffix):
    folder.mkdir()
    shards = {name: f"model-0000{1 + i % 2}-of-00002.{suffix}" for i, name in enumerate(ARRAYS)}
    for shard in set(shards.values()):
        plait.save(tensors({name: a for name, a in ARRAYS.items() if shards[name] == shard}), folder / shard)
    index = folder / f"model.{suffix}.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": shards}))
    return index


@pytest.mark.parametrize("suffix", ["safetensors", "bin"])
def test_shards_by_index_or_folder(tmp_path, suffix):
    index = write_shards(tmp_path / "model", suffix)
    assert_same(plait.load(index), ARRAYS)
    assert_same(plait.load(index.parent, mmap=True), ARRAYS)
    (index.parent / f"model-00002-of-00002.{suffix}").unlink()
    assert_same(plait.load(index, names=["c"]), {"c": ARRAYS["c"]})
    with pytest.raises(FileNotFoundError, match="00002-of"):
        plait.load(index)


def test_a_folder_without_an_index(tmp_path):
    write_shards(folder := tmp_path / "model", "safetensors").unlink()
    assert_same(dict(sorted(plait.load(folder).items())), ARRAYS)
    plait.save(tensors(ARRAYS), folder / "model-00002-of-00002.safetensors")
    with pytest.raises(plait.FileError, match="another shard"):
        plait.load(folder)
    (folder / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(plait.FileError, match="one of 2"):
        plait.load(folder)


def test_a_cache_whose_files_are_all_links(tmp_path):
    blobs = write_shards(tmp_path / "blobs", "safetensors").parent
    (snapshot := tmp_path / "snapshot").mkdir()
    for number, file in enumerate(list(blobs.iterdir())):
        (snapshot / file.name).symlink_to(file.rename(blobs / str(number)))
    assert_same(plait.load(snapshot), ARRAYS)


def test_a_wrong_index(tmp_path):
    index = write_shards(tmp_path / "model", "safetensors")
    plait.save(tensors(ARRAYS), outside := tmp_path / "model.safetensors")
    (index.parent / "link.safetensors").symlink_to(outside)
    for cause, shard in [
        ("outside", "../model.safetensors"),
        ("outside", str(outside)),
        ("outside", "link.safetensors"),
        ("nothing named 'a'", "model-00002-of-00002.safetensors"),
        ("JSON", index.name),
        ("does not give a file", 1),
    ]:
        index.write_text(json.dumps({"weight_map": {"a": shard}}))
        with pytest.raises(plait.FileError, match=cause):
            plait.load(index)
    index.write_text('{"weight_map":' + "[" * 100_000 + "]" * 100_000 + "}")
    with pytest.raises(plait.FileError, match="not an index"):
        plait.load(index)
