import io
import struct

import gguf
import ml_dtypes
import numpy as np
import pytest
from gguf import GGUFValueType as Value
from numpy.testing import assert_array_equal

import plait
from gguf_helpers import FORMATS, decoded, random_blocks, random_weight, write
from peaks import peak_of, resident

F = plait.nn.functional


@pytest.mark.parametrize("name", FORMATS)
def test_decoded_weights_have_the_bits_of_the_gguf_package(name, tmp_path):
    blocks = random_blocks(name, 3, 7, 512)
    path = write(tmp_path / "a.gguf", {"w": (blocks, name)})
    for w in (plait.load(path)["w"], plait.load(io.BytesIO(path.read_bytes()))["w"]):
        assert type(w) is plait.QuantizedTensor and (w.shape, w.format, w.dtype) == ((3, 7, 512), name, plait.float32)
        for _ in range(2):  # the product interleaves its rows
            assert_array_equal(w.dequantize().numpy().view("u4"), decoded(blocks, name).view("u4"))
            assert_array_equal(w.blocks().numpy(), blocks)
            F.linear(plait.ones(512), w[1])


def test_plain_tensors_come_in_pytorchs_order_and_are_private(tmp_path):
    x = np.arange(24).reshape(2, 3, 4)
    given = {t: x.astype(t) for t in ("float32", "float16", "float64", "int8", "int16", "int32", "int64")}
    path = write(tmp_path / "a.gguf", given | {"bfloat16": (x.astype(ml_dtypes.bfloat16).view("u1"), "BF16")})
    for _ in range(2):
        loaded = plait.load(path)
        assert list(loaded) == [*given, "bfloat16"]
        for name, got in loaded.items():
            assert type(got) is plait.Tensor and got.dtype == getattr(plait, name) and got.tolist() == x.tolist()
            got.zero_()


def test_metadata_has_its_types(tmp_path):
    numbers = {"UINT8": 255, "INT8": -128, "UINT16": 65535, "INT16": -3, "UINT32": 2**32 - 1, "INT32": -(2**31)}
    numbers |= {"UINT64": 2**64 - 1, "INT64": -(2**63), "FLOAT32": 0.5, "FLOAT64": 0.1, "BOOL": True, "STRING": "é\0🙂"}
    lists = {"words": ["a", ""], "reals": [0.5, 2.0], "nested": [[1, 2], [3]], "flags": [True, False]}

    def prepare(writer):
        for name, value in numbers.items():
            writer.add_key_value(name, value, Value[name])
        for name, value in lists.items():
            writer.add_array(name, value)
        writer.add_array("bytes", [b"\xff"])

    got = plait.load_metadata(write(tmp_path / "a.gguf", {}, prepare))
    want = {"general.architecture": "test", "bytes": ["\udcff"]} | numbers | lists
    assert repr(sorted(got.items())) == repr(sorted(want.items()))
    plait.save({}, tmp_path / "b.gguf", metadata=got)
    assert repr(plait.load_metadata(tmp_path / "b.gguf")) == repr(got)


def test_saved_numbers_have_the_types_that_llama_cpp_expects(tmp_path):
    given = {"count": 3, "eps": np.float32(1e-5), "fine": 0.1, "kinds": np.array([1, 3]), "general.alignment": 64}
    plait.save({"a": plait.ones(3), "b": plait.ones(3)}, tmp_path / "a.gguf", metadata=given)
    reader = gguf.GGUFReader(tmp_path / "a.gguf")
    types = [[Value.UINT32], [Value.FLOAT32], [Value.FLOAT64], [Value.ARRAY, Value.INT32], [Value.UINT32]]
    assert [reader.fields[key].types for key in given] == types
    assert [(t.data_offset % 64, t.data.tolist()) for t in reader.tensors] == [(0, [1, 1, 1])] * 2
    for wrong, words in [([1, "a"], "several kinds"), (None, "NoneType"), (2**64, "64 bits")]:
        with pytest.raises(plait.TypeError, match=words):
            plait.save({}, tmp_path / "a.gguf", metadata={"key": wrong})


def test_the_gguf_package_reads_what_is_saved(tmp_path):
    odd = plait.quantize(plait.randn(3, 70), bits=4)
    state = {name: random_weight(name, 5, 256)[0] for name in FORMATS} | {"odd": odd, "rows": odd[1:]}
    F.linear(plait.ones(70), odd)
    plait.save(state, tmp_path / "a.gguf")
    reader = gguf.GGUFReader(tmp_path / "a.gguf")
    assert reader.fields["plait.row_length.odd"].contents() == 70 and list(reader.tensors[-2].shape) == [96, 3]
    for stored, (name, x) in zip(reader.tensors, state.items(), strict=True):
        values = gguf.quants.dequantize(stored.data, stored.tensor_type)
        assert stored.name == name and not values[:, x.shape[1] :].any()
        assert_array_equal(values[:, : x.shape[1]], x.dequantize().numpy())


@pytest.mark.parametrize("suffix", ["gguf", "safetensors", "pt"])
def test_any_state_comes_back_whole(suffix, tmp_path):
    dtypes = (plait.bool, plait.uint8, plait.uint16, plait.uint64, plait.float8_e4m3fn, plait.bfloat16)
    state = {str(dtype): plait.tensor([[0, 1, 5]]).to(dtype).t() for dtype in dtypes}
    state |= {"number": plait.tensor(7), "empty": plait.ones(2, 0), "deep": plait.ones(1, 2, 1, 2, 1, 2)}
    state |= {str(shape): plait.quantize(plait.randn(shape).half(), 4) for shape in [(5,), (2, 3, 33), (0, 4), (4, 0)]}
    plait.save(state, tmp_path / f"a.{suffix}")
    loaded = plait.load(tmp_path / f"a.{suffix}")
    plait.save(loaded, tmp_path / f"a.{suffix}")  # over the file that may be mapped
    if suffix == "gguf":
        assert len(gguf.GGUFReader(tmp_path / "a.gguf").tensors) == len(state)
    for again in (loaded, plait.load(tmp_path / f"a.{suffix}")):
        assert list(again) == list(state)
        for name, x in state.items():
            assert (type(again[name]), again[name].dtype, again[name].shape) == (type(x), x.dtype, x.shape)
            assert again[name].dequantize().tolist() == x.dequantize().tolist()


def test_numpys_formats_refuse_a_quantised_tensor(tmp_path):
    q = plait.quantize(plait.ones(2, 32))
    for what, name in [(q, "a.npy"), ({"q": q}, "a.npz")]:
        with pytest.raises(plait.TypeError, match=r"use \.gguf"):
            plait.save(what, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_file_in_parts_loads_from_any_of_them(tmp_path):
    given = {f"w{i}": np.full((2, 3), i, "f") for i in range(5)}
    write(tmp_path / "m.gguf", given, lambda writer: writer.add_uint32("answer", 42), split_max_tensors=2)
    parts = sorted(tmp_path.iterdir())
    assert [part.name for part in parts] == [f"m-0000{i}-of-00003.gguf" for i in (1, 2, 3)]
    for part in parts:
        assert {name: x.tolist() for name, x in plait.load(part).items()} == {k: v.tolist() for k, v in given.items()}
        assert list(plait.load(part, names=["w4"])) == ["w4"] and plait.load_metadata(part)["answer"] == 42
    plait.save(plait.load(parts[0]), tmp_path / "whole.gguf", metadata=plait.load_metadata(parts[0]))
    assert len(plait.load(tmp_path / "whole.gguf")) == 5
    with pytest.raises(plait.FileError, match="part 1 of 3"):
        plait.load(io.BytesIO(parts[0].read_bytes()))
    parts[1].write_bytes(parts[2].read_bytes())
    with pytest.raises(plait.FileError, match="not part 2 of 3"):
        plait.load(parts[0])
    parts[1].unlink()
    with pytest.raises(FileNotFoundError, match="00002-of"):
        plait.load(parts[0])


@pytest.mark.parametrize(
    "name",
    sorted(
        {t.name for t in gguf.GGMLQuantizationType if t.name[0] not in "FB"} - {*FORMATS, "I8", "I16", "I32", "I64"}
    ),
)
def test_any_other_type_is_named_unless_it_is_left_out(name, tmp_path):
    path = write(tmp_path / "a.gguf", {"odd": (random_blocks(name, 1, 256), name), "plain": np.ones(2, "f")})
    with pytest.raises(plait.FileError, match=f"'odd'.* {name};"):
        plait.load(path)
    assert plait.load(path, names=["plain"])["plain"].tolist() == [1, 1]


def text(word):
    return struct.pack("<Q", len(word)) + word


def entry(shape, kind=0, offset=0, name=b"w"):
    return text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)


def file(entries=(), keys=(), version=3, counts=None):
    header = (
        b"GGUF" + struct.pack("<IQQ", version, *(counts or (len(entries), len(keys)))) + b"".join([*keys, *entries])
    )
    return header + bytes(-len(header) % 32 + 64)


def key(name, kind, value):
    return text(name) + struct.pack("<I", kind) + value


FAULTS = {
    "does not start": b"GGML" + bytes(40),
    "Git LFS": b"version https://git-lfs",
    "version 1": file(version=1),
    "big-endian": file(version=3 << 24),
    "tensors, over the limit": file(counts=(2**60, 0)),
    "over 4194304 values": file(keys=[key(b"k", 9, struct.pack("<IQ", 0, 2**62))]),
    "over 8 deep": file(keys=[key(b"k", 9, struct.pack("<IQ", 9, 1) * 100)]),
    "unknown type 13": file(keys=[key(b"k", 13, b"")]),
    "header are due": file(keys=[key(b"k", 8, struct.pack("<Q", 2**63))]),
    "key 'k' appears twice": file(keys=[key(b"k", 7, b"\1")] * 2),
    "power of two": file(keys=[key(b"general.alignment", 4, struct.pack("<I", 0))]),
    "not UTF-8": file([entry([1], name=b"\xff")]),
    "name 'w' appears twice": file([entry([1]), entry([1], offset=32)]),
    "overlaps": file([entry([16]), entry([1], offset=32, name=b"v")]),
    "not a multiple of 32": file([entry([1], offset=4)]),
    "elements are due": file([entry([17])]),
    "cut off": file([entry([1], offset=2**63)]),
    "header is wrong": file([entry([2**40, 2**40], kind=2)]),
    "not whole blocks": file([entry([33], kind=8)]),
    "unknown number 99": file([entry([1], kind=99)]),
    "not rows of 65": file([entry([32], kind=8)], [key(b"plait.row_length.w", 4, struct.pack("<I", 65))]),
    "cannot stand for int8": file([entry([1])], [key(b"plait.dtype.w", 8, text(b"int8"))]),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_damaged_file_is_refused_with_its_cause(words, load_bytes):
    with pytest.raises(plait.FileError, match=words):
        load_bytes(".gguf", FAULTS[words])


def test_a_file_is_known_without_its_suffix_and_refused_wherever_it_is_cut(tmp_path, load_bytes):
    whole = write(tmp_path / "a.gguf", {"w": (random_blocks("Q8_0", 16, 32), "Q8_0")}).read_bytes()
    assert load_bytes("", whole)["w"].shape == (16, 32)
    for length in range(1, len(whole), 7):
        with pytest.raises(plait.FileError):
            load_bytes(".gguf", whole[:length])


def test_a_weight_is_mapped_and_its_panels_take_its_place(tmp_path, measurable):
    blocks = random_blocks("Q8_0", 12_000, 4096)
    path = write(tmp_path / "a.gguf", {"w": (blocks, "Q8_0")})
    start, (peak, (w,)) = resident("VmRSS"), peak_of(lambda: list(plait.load(path).values()))
    assert peak < blocks.nbytes / 10
    peak, _ = peak_of(lambda w=w: [F.linear(plait.ones(4096), w)])
    assert peak < 1.25 * blocks.nbytes
    del w
    assert resident("VmRSS") - start < blocks.nbytes / 5
