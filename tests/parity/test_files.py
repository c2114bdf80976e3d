"""Each library loads what the other saves."""

import io
from collections import Counter, OrderedDict

import pytest
import torch

import plait

FLOAT8 = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
DTYPES = ["bool", "float16", "bfloat16", "float32", "float64", *FLOAT8]
DTYPES += [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)]


def state_in(xp):
    base = xp.arange(24.0)
    model = xp.nn.Sequential(xp.nn.BatchNorm1d(2))
    optimizer = xp.optim.Adam(model.parameters())
    frozen = xp.nn.Parameter(xp.ones(2), requires_grad=False)
    frozen.group = "norms"
    marked = xp.ones(1, requires_grad=True)
    marked.step = 3
    return {
        "model": model.state_dict(),
        "groups": optimizer.state_dict()["param_groups"][0]["betas"],
        "views": [base, base[4:].view(4, 5).t(), base[7].expand(2, 3), base[24:], xp.zeros(0, 3)],
        "dtypes": {getattr(xp, name): xp.arange(4.0).to(getattr(xp, name))[1:] for name in DTYPES},
        "leaves": (model[0].weight, frozen, marked),
        (1, None): [2**70, -(2**63), 2**63, -1, 0.1, float("inf"), True, "é\ud800", b"\0\xff", bytearray(b"a"), {3}],
        2.5: [base.shape, xp.device("cpu"), xp.device("cuda:1"), Counter(a=2), OrderedDict(), ()],
    }


def described(value):
    """In words that are the same for both libraries."""
    if isinstance(value, torch.Tensor | plait.Tensor):
        # An empty tensor lies nowhere.
        layout = (value.stride(), value.storage_offset()) if value.numel() else ()
        elements = str(value.dtype).removeprefix("torch."), tuple(value.shape), value.detach().double().tolist()
        return type(value).__name__, layout, elements, value.requires_grad, vars(value)
    if isinstance(value, dict):
        items = [(described(key), described(item)) for key, item in value.items()]
        return type(value).__name__, items, list(getattr(value, "_metadata", ()))
    if isinstance(value, list | tuple):
        return type(value).__name__, [described(element) for element in value]
    return type(value).__name__, ascii(str(value)).replace("torch.", "")


def check(loaded, original):
    assert described(loaded) == described(original)
    loaded["views"][0][7] = -1
    assert loaded["views"][1][3, 0] == loaded["views"][2][1, 2] == -1


@pytest.mark.parametrize("mmap", [False, True])
def test_pytorch_loads_what_plait_saves(tmp_path, mmap):
    plait.save(state_in(plait), tmp_path / "a.pth")
    check(torch.load(tmp_path / "a.pth", weights_only=True, mmap=mmap), state_in(torch))


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("is_zip", [True, False])
def test_plait_loads_what_pytorch_saves(tmp_path, is_zip, protocol, mmap):
    torch.save(state_in(torch), tmp_path / "a.bin", pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    check(plait.load(tmp_path / "a.bin", mmap=mmap), state_in(torch))


def test_a_file_passes_through_a_checkpoint(tmp_path):
    torch.save(state_in(torch), tmp_path / "a.pt")
    check(plait.load_checkpoint(tmp_path / "a.pt"), state_in(torch))


def test_a_file_without_checksums():
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(torch.arange(3), file := io.BytesIO())
    finally:
        torch.serialization.set_crc32_options(True)
    assert plait.load(io.BytesIO(file.getvalue())).tolist() == [0, 1, 2]


def test_what_is_not_dense_and_real_is_named():
    for value, name in [
        (torch.nn.Linear(1, 1), "torch.nn.modules.linear.Linear"),
        (torch.eye(2).to_sparse(), "_rebuild_sparse_tensor"),
        (torch.ones(1, dtype=torch.complex64), "ComplexFloatStorage"),
    ]:
        torch.save({"value": value, "step": 1}, file := io.BytesIO())
        with pytest.raises(plait.FileError, match=name):
            plait.load(io.BytesIO(file.getvalue()))
        assert plait.load(io.BytesIO(file.getvalue()), names=["step"]) == {"step": 1}


@pytest.mark.parametrize("name", FLOAT8)
def test_float8_has_the_same_bits(name):
    upper = torch.arange(-(2**15), 2**15, dtype=torch.int32) << 16
    numbers = torch.cat([upper, upper + 1, upper - 1]).view(torch.float32)
    ours = torch.from_dlpack(plait.from_dlpack(numbers).to(getattr(plait, name)))
    assert ours.dtype == getattr(torch, name)
    assert torch.equal(ours.view(torch.uint8), numbers.to(ours.dtype).view(torch.uint8))
    assert plait.from_dlpack(ours).dtype == getattr(plait, name)
