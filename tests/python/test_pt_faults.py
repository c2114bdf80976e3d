"""Damaged and hostile .pt files, and states that cannot be saved."""

import io
import pickle
import re
import struct
import zipfile

import numpy as np
import pytest

import plait
from file_helpers import assert_same, load_under_caps
from pt_helpers import HOOKS, archive, call, dictionary, old_file, plain, storage, vector, view

FLOATS = np.arange(6, dtype="f4")
BYTES = FLOATS.tobytes()


def nested(depth):
    return b"]" * depth + b"a" * (depth - 1)


def doubled(times):
    return b")q\0" + b"h\0\x86q\0" * times


def repeated(argument, instructions, times):
    return argument + b"q\1" + b"0](" + instructions * times + b"e"


BAD = [
    (r"posix\.system", archive(call("posix.system", plain("false")))),
    (r"builtins\.eval", archive(b"\x8c\x08builtins\x8c\4eval\x93")),
    (r"posix\.system", archive(b"(iposix\nsystem\n")),
    (r"torch\.load", old_file(call("torch.load", b""))),
    ("ComplexFloatStorage", archive(vector(3, kind="ComplexFloat"), BYTES)),
    ("class or function 'torch.Tensor'", archive(b"ctorch\nTensor\n")),
    ("not one that torch.save wrote", pickle.dumps({"a": 1})),
    ("nested more than 64", archive(nested(65))),
    ("nested more than 64", archive(nested(20_000))),
    ("contains itself", archive(b"]q\0(h\0h\0e")),
    ("contains itself", archive(HOOKS + b"q\1}" + plain("a") + b"h\1sb")),
    ("entries", archive(doubled(60))),
    ("entries", archive(b"}" + doubled(60) + b"Ns")),
    ("keys take", archive(repeated(plain("a" * 200_000), b"}h\1Ns", 30_000))),
    ("copied", archive(repeated(plain([0] * 20_000), call("builtins.set", b"h\1"), 1000))),
    ("copied", archive(repeated(plain(b"a" * 50_000), call("builtins.bytearray", b"h\1"), 1000))),
    ("over 100 times", archive(b"]" * 10**7, method=zipfile.ZIP_DEFLATED)),
    ("memo has a wide gap", archive(b"Nr\xff\xff\xff\xff")),
    ("memo is missing", archive(b"h\7")),
    ("operand is missing", archive(b"N(\x85")),
    ("cut off", archive(b"\x8e" + struct.pack("<Q", 2**64 - 1))),
    ("cannot be a key", archive(b"}]\x85Ns")),
    ("cannot take", archive(b")Na")),
    ("attribute", archive(HOOKS + plain({1: 2}) + b"b")),
    ("not in utf-8", archive(b"X\1\0\0\0\xff")),
    ("should take 4000000000000 bytes", archive(vector(10**12), BYTES)),
    ("cut off|two sizes", old_file(view(storage(10**12, more=b"N"), 0, (), ()), FLOATS)),
    ("two sizes", archive(dictionary(a=vector(6), b=vector(7)), BYTES)),
    ("missing", archive(vector(6))),
    ("missing", old_file(vector(6))),
    ("outside", archive(view(storage(6), 1, (6,), (1,)), BYTES)),
    ("outside", archive(view(storage(6), 2**63 - 1, (1,), (1,)), BYTES)),
    ("outside", archive(view(storage(6), 0, (5,), (2**62,)), BYTES)),
    ("too many elements", archive(view(storage(6), 0, (2**40, 2**40), (0, 0)), BYTES)),
    ("differ in length", archive(view(storage(6), 0, (2, 3), (1,)), BYTES)),
    ("wrong arguments", archive(view(storage(6), 5, (2,), (-1,)), BYTES)),
    ("gradient", archive(view(storage(3, kind="Long"), 0, (), (), True), BYTES)),
    ("negated", archive(view(storage(6), 0, (), (), more=plain({"neg": True})), BYTES)),
    ("both as", archive(dictionary(a=vector(6), b=vector(24, kind="Bool")), BYTES)),
    ("byte order", archive(b"N", byteorder="middle")),
    ("CRC", archive(vector(6), BYTES).replace(BYTES, bytes(24))),
    ("Git LFS", b"version https://git-lfs.github.com/spec/v1\n"),
]


def test_bad_files_are_refused_with_their_cause_under_caps(tmp_path):
    paths = [tmp_path / f"{number}.pt" for number in range(len(BAD))]
    for path, (_, contents) in zip(paths, BAD, strict=True):
        path.write_bytes(contents)
    for path, (cause, _), outcome in zip(paths, BAD, load_under_caps(paths, megabytes=32), strict=True):
        assert re.match(f"FileError: load: .*{path.name}': .*({cause})", outcome)


def test_the_limit_on_depth_is_the_same_both_ways():
    deepest = plait.load(io.BytesIO(archive(nested(64))))
    plait.save(deepest, io.BytesIO())
    with pytest.raises(ValueError, match="64 deep"):
        plait.save([deepest], io.BytesIO())


def test_a_checkpoint_refuses_to_copy_what_is_shared_too_often():
    contents = archive(doubled(20))
    value = plait.load(io.BytesIO(contents))
    assert value[0] is value[1]
    with pytest.raises(plait.FileError, match="copies"):
        plait.load_checkpoint(io.BytesIO(contents))


def test_cut_or_changed_files_give_an_error_or_no_wrong_number():
    plait.save({"w": plait.from_numpy(FLOATS)}, file := io.BytesIO())
    for contents in file.getvalue(), old_file(dictionary(w=vector(6)), FLOATS):
        for length in range(len(contents)):
            with pytest.raises(plait.FileError):
                plait.load(io.BytesIO(contents[:length]))
    for place in range(len(file.getvalue())):
        changed = bytearray(file.getvalue())
        changed[place] ^= 0x11
        try:
            again = plait.load(io.BytesIO(changed))
        except plait.FileError:
            continue
        assert_same(again, {"w": FLOATS})


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    loop, wide = [], ()
    loop += [loop, loop]
    for _ in range(40):
        wide = wide, wide
    for error, cause, value in [
        (TypeError, r"obj\['run'\]\[1\] is of type .*Linear", {"run": [0, plait.nn.Linear(1, 1)]}),
        (ValueError, "contains itself", loop),
        (ValueError, "entries", wide),
        (ValueError, "255 bytes", 2**2040),
    ]:
        with pytest.raises(error, match=cause):
            plait.save(value, tmp_path / "a.pt")
    with pytest.raises(TypeError, match="numpy"):
        plait.save_checkpoint(FLOATS, tmp_path / "a.pt")
    assert not list(tmp_path.iterdir())
