"""PyTorch's format. tests/parity/test_files.py has PyTorch itself on the other side."""

import io
import pickle
import zipfile
from collections import Counter, OrderedDict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plait
from file_helpers import assert_same, sample
from pt_helpers import PeerUnpickler, archive, call, dictionary, old_file, plain, storage, vector, view

KEYS = st.none() | st.booleans() | st.integers(-(2**2039) + 1, 2**2039 - 1) | st.floats(allow_nan=False)
KEYS |= st.integers(-(2**65), 2**65) | st.text(st.characters()) | st.binary() | st.tuples(st.integers(), st.text())
VALUES = st.recursive(
    KEYS | st.binary().map(bytearray),
    lambda values: st.one_of(
        st.lists(values),
        st.lists(values).map(tuple),
        st.sets(KEYS, max_size=1),
        st.dictionaries(KEYS, values).flatmap(lambda d: st.sampled_from([d, OrderedDict(d)])),
        st.lists(KEYS).map(Counter),
    ),
    max_leaves=8,
)
FLOATS = np.arange(6, dtype="f4")


def saved(value):
    plait.save(value, file := io.BytesIO())
    return file.getvalue()


def loaded(contents, **options):
    return plait.load(io.BytesIO(contents), **options)


@given(VALUES, st.integers(2, 5))
def test_plain_values_are_those_of_pickle(value, protocol):
    assert repr(PeerUnpickler(saved(value)).load()) == repr(value)
    assert repr(loaded(archive(pickle.dumps(value, protocol)[:-1]))) == repr(value)


def test_views_are_written_on_one_aligned_storage():
    x = plait.arange(24.0, device="cpu").view(2, 3, 4)
    views = {"all": x, "part": x[1, :, 1:].t(), "expanded": x[0, 0].expand(2, 4), "one": x[1, 1, 1], "none": x[:0]}
    contents = saved(views | {"reversed": x[::-1]})
    peer = PeerUnpickler(contents)
    assert_same(peer.load(), {name: v.numpy() for name, v in views.items()} | {"reversed": x.numpy()[::-1]})
    assert contents.index(x.numpy().tobytes()) % 64 == 0
    assert peer.archive.testzip() is None
    again = loaded(contents)
    for name, v in views.items():
        assert (again[name].stride(), again[name].storage_offset()) == (v.stride(), v.storage_offset())
        assert again[name].storage() == again["all"].storage()


def test_every_dtype_keeps_its_bits():
    for dtype in {d for d in vars(plait).values() if isinstance(d, plait.dtype)} - {plait.bool}:
        bits = plait.from_numpy(sample("uint8", (16,)))
        again = loaded(saved([bits.view(dtype), bits[3:], dtype]))
        assert again[0].dtype is again[2] is dtype
        assert again[0].view(plait.uint8).tolist() == bits.tolist()
        assert again[1].tolist() == bits.tolist()[3:]


def test_types_attributes_and_identities_are_kept(tmp_path):
    model = plait.nn.BatchNorm1d(2)
    model.weight.note = {"decay": False}
    marked = plait.ones(2, requires_grad=True) * 2
    marked.step = 3
    state = {"model": model.state_dict(), "weight": model.weight, "marked": marked, "size": marked.shape}
    state |= {"device": plait.device("cuda:1"), "tied": model.weight, "twice": [shared := [1], shared], "set": {1}}
    path = tmp_path / "run.tar"
    plait.save(state, path)
    plait.save_checkpoint(plait.load_checkpoint(path)["model"], tmp_path / "model.pt")
    for again in plait.load_checkpoint(path), plait.load(path):
        assert type(again["model"]) is OrderedDict
        assert again["model"]._metadata == state["model"]._metadata == plait.load(tmp_path / "model.pt")._metadata
        assert type(again["weight"]) is plait.nn.Parameter
        assert (again["weight"].requires_grad, again["weight"].note) == (True, {"decay": False})
        assert (again["marked"].is_leaf, again["marked"].requires_grad, again["marked"].step) == (True, True, 3)
        assert (type(again["size"]), again["size"]) == (plait.Size, (2,))
        assert (again["device"], again["set"]) == (state["device"], {1})
    assert again["tied"] is again["weight"]
    assert again["twice"][0] is again["twice"][1]


def test_numpy_numbers_become_plain_ones_and_arrays_are_refused():
    assert repr(loaded(saved([np.float32(0.5), np.bool_(True), np.int8(-3)]))) == "[0.5, True, -3]"
    with pytest.raises(plait.TypeError, match=r"obj\[0\] is of type .*ndarray"):
        saved([FLOATS])


def test_objects_cannot_follow_each_other_as_in_the_old_format():
    stream = io.BytesIO()
    plait.save(1, stream, _use_new_zipfile_serialization=False)
    with pytest.raises(plait.ValueError, match="one list"):
        plait.save(2, stream, _use_new_zipfile_serialization=False)
    assert loaded(stream.getvalue()) == 1


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("order", ["little", "big"])
def test_byte_orders_bools_and_archives_that_were_zipped_again(tmp_path, order, method, mmap):
    mark = "<" if order == "little" else ">"
    wide = view(storage(4, "2", "Byte"), 0, (2,), (1,), more=b"ctorch\nuint16\n", version="_v3")
    value = dictionary(a=vector(6), b=vector(3, key="1", kind="Bool"), c=wide)
    elements = FLOATS.astype(mark + "f4").tobytes(), b"\0\1\xff", np.array([1, 258], mark + "u2").tobytes()
    (tmp_path / "a").write_bytes(archive(value, *elements, method=method, byteorder=order))
    want = {"a": FLOATS, "b": np.array([False, True, True]), "c": np.array([1, 258], "u2")}
    assert_same(plait.load(tmp_path / "a", mmap=mmap), want)


def test_the_old_format_with_its_oldest_tensors():
    whole, part = storage(6, more=b"N"), storage(6, more=plain(("view", 2, 4)))
    value = dictionary(
        new=view(whole, 1, (2,), (2,)),
        older=call("torch._utils._rebuild_tensor", part + plain(1, (3,), (1,))),
        oldest=call("torch.FloatTensor", b"") + b"(" + whole + plain(0, (2,), (1,)) + b"tb",
    )
    pairs = call("collections.OrderedDict", b"](](U\1\xe9K\1ee")
    file = io.BytesIO(old_file(value, FLOATS) + old_file(pairs))
    assert_same(plait.load(file), {"new": FLOATS[1:5:2], "older": FLOATS[3:], "oldest": FLOATS[:2]})
    assert plait.load(file, encoding="latin1") == OrderedDict(é=1)
    with pytest.raises(plait.FileError, match="latin1"):
        loaded(old_file(pairs))


def test_map_location():
    contents = archive(dictionary(a=vector(6, location="cuda:7"), b=vector(6, location="cuda:7")), FLOATS.tobytes())
    seen = []
    for where in (
        "cpu",
        plait.device("cpu"),
        {"cuda:7": "cpu"},
        lambda storage, location: seen.append((storage.size(), location)) or storage,
        lambda storage, location: storage.cpu(),
    ):
        assert_same(loaded(contents, map_location=where), {"a": FLOATS, "b": FLOATS})
    assert seen == [(6, "cuda:7")]
    for where in None, {"cuda:0": "cpu"}, lambda storage, location: None:
        with pytest.raises(plait.DeviceError, match=r"cuda:7.*map_location"):
            loaded(contents, map_location=where)
    with pytest.raises(TypeError, match="storage or None"):
        loaded(contents, map_location=lambda storage, location: "cpu")
    with pytest.raises(ValueError, match="6 elements"):
        loaded(contents, map_location=lambda storage, location: plait.zeros(1).storage())


def test_names_leave_out_what_would_need_code():
    options = b"cargparse\nNamespace\n)\x81" + plain({"lr": 1}) + b"b"
    contents = archive(dictionary(args=options, model=vector(6), missing=vector(9, key="9")), FLOATS.tobytes())
    assert_same(loaded(contents, names=["model"]), {"model": FLOATS})
    for names in None, ["args"]:
        with pytest.raises(plait.FileError, match=r"argparse\.Namespace"):
            loaded(contents, names=names, weights_only=False)
