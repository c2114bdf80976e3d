"""The examples with published weights, against the same networks in NumPy. The weights are fetched on the first run."""

import gzip
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import hub

BIN = Path(os.environ["PLAIT_BIN"])
EXAMPLES = Path(hub.__file__).parent


def run(*command, fails=False):
    program = [sys.executable, "-B", EXAMPLES / command[0]] if command[0].endswith(".py") else [BIN / command[0]]
    done = subprocess.run([*program, *map(str, command[1:])], capture_output=True, text=True)
    assert done.returncode == int(fails) and "Traceback" not in done.stderr, done.stderr
    return done.stderr if fails else done.stdout


def resnet_logits(w, x):
    def windows(x, size, stride, fill):
        padded = np.pad(x, [(0, 0)] + [(size // 2,) * 2] * 2, constant_values=fill)
        return sliding_window_view(padded, (size, size), (1, 2))[:, ::stride, ::stride]

    def layer(x, convolution, norm, stride=1):
        kernel = w[f"{convolution}.weight"]
        y = np.tensordot(kernel, windows(x, kernel.shape[-1], stride, 0), ([1, 2, 3], [0, 3, 4]))
        mean, variance, gain, bias = (
            w[f"{norm}.{name}"][:, None, None] for name in ("running_mean", "running_var", "weight", "bias")
        )
        return (y - mean) / np.sqrt(variance + 1e-5) * gain + bias

    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2, -np.inf).max((3, 4))
    for b in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        stride = 2 if f"{b}.downsample.0.weight" in w else 1
        y = layer(layer(x, f"{b}.conv1", f"{b}.bn1", stride).clip(0), f"{b}.conv2", f"{b}.bn2")
        x = (y + (x if stride == 1 else layer(x, f"{b}.downsample.0", f"{b}.downsample.1", 2))).clip(0)
    return w["fc.weight"] @ x.mean((1, 2)) + w["fc.bias"]


def classify(image, tmp_path, *options):
    said = run("resnet18", image, "--save", tmp_path / "seen.npz", *options)
    return said, np.load(tmp_path / "seen.npz")["input"][0], np.load(tmp_path / "seen.npz")["logits"][0]


def standardised(picture):
    """The middle 224 of 236 pixels are 95%, so nothing is scaled."""
    pixels = np.asarray(picture.convert("RGB"))[6:230, 6:230] / 255
    return ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)


def test_resnet_gives_numpys_logits(tmp_path):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 8, 4), np.uint8)).resize((236, 236))
    picture.save(tmp_path / "é.png")
    said, seen, logits = classify(tmp_path / "é.png", tmp_path)
    assert_allclose(seen, standardised(picture), atol=1e-5)
    assert_allclose(
        logits, resnet_logits(load_file(hub.find("timm/resnet18.a1_in1k", "model.safetensors")), seen), atol=1e-3
    )
    assert len(said.splitlines()) == 5 and said.split()[1][0].isalpha()
    assert "cannot read" in run("resnet18", tmp_path / "seen.npz", fails=True)
    assert "model.safetensors" in run("resnet18", tmp_path / "é.png", "--model", tmp_path, fails=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_resnet_turns_a_photograph_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    corners = Image.fromarray(np.array([[0, 80], [160, 240]], np.uint8)).resize((236, 236))
    corners.save(tmp_path / "photo.jpg", exif=exif, progressive=True, quality=95)
    _, seen, _ = classify(tmp_path / "photo.jpg", tmp_path, "--names=none")
    # Two decoders may differ by a few of the 255 levels.
    assert_allclose(seen, standardised(ImageOps.exif_transpose(Image.open(tmp_path / "photo.jpg"))), atol=0.06)


def test_a_convnet_trained_in_python_is_served_from_cpp(tmp_path):
    for source in Path("/usr/share/datasets/fashion-mnist").glob("*-ubyte.gz"):
        count, (header, size) = (
            4096 if "train" in source.name else 1000,
            (16, 784) if "images" in source.name else (8, 1),
        )
        with gzip.open(source) as file:
            data = file.read(header + count * size)
        (tmp_path / source.stem).write_bytes(data[:4] + struct.pack(">I", count) + data[8:])
    shared = [tmp_path / "net.safetensors", "--data", tmp_path, "--predictions"]
    trained = run("convnet_train.py", *shared, tmp_path / "python.npy")
    assert run("convnet_serve", *shared, tmp_path / "cpp.npy") == trained and float(trained.split()[-1]) > 0.75
    assert_array_equal(np.load(tmp_path / "cpp.npy"), np.load(tmp_path / "python.npy"))
