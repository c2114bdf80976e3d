"""Trains a convolutional network on Fashion-MNIST, and saves it for convnet_serve.cpp."""

import argparse
import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np
from tqdm import tqdm

import plait
from plait import Tensor, nn
from plait.utils.data import DataLoader, TensorDataset

BATCH = 128


def read_idx(folder: Path, name: str, rank: int) -> Tensor:
    zipped = folder / f"{name}.gz"
    data = gzip.decompress(zipped.read_bytes()) if zipped.exists() else (folder / name).read_bytes()
    magic, *shape = struct.unpack_from(f">{1 + rank}I", data)
    if magic != 0x800 + rank or len(data) != 4 + 4 * rank + math.prod(shape):
        raise ValueError(f"{folder / name} is cut off, or is not an IDX file of bytes")
    return plait.tensor(np.frombuffer(data, np.uint8, offset=4 + 4 * rank).reshape(shape))


def read(folder: Path, part: str) -> tuple[Tensor, Tensor]:
    images, labels = read_idx(folder, f"{part}-images-idx3-ubyte", 3), read_idx(folder, f"{part}-labels-idx1-ubyte", 1)
    if not 0 < len(images) == len(labels):
        raise ValueError(f"{folder} has {len(images)} {part} images and {len(labels)} labels")
    return images[:, None] / 255, labels.long()


def convnet() -> nn.Sequential:
    def stage(inputs: int, outputs: int) -> nn.Sequential:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))

    return nn.Sequential(stage(1, 16), stage(16, 32), nn.Flatten(), nn.Linear(1568, 128), nn.ReLU(), nn.Linear(128, 10))


def train(model: nn.Module, images: Tensor, labels: Tensor, epochs: int) -> None:
    loader = DataLoader(TensorDataset(images, labels), BATCH, shuffle=True)
    steps = epochs * len(loader)
    optimizer = plait.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = plait.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for inputs, targets in tqdm((batch for _ in range(epochs) for batch in loader), total=steps, unit="step"):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), targets).backward()
        optimizer.step()
        schedule.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("weights", type=Path, help="the .safetensors or .npz file to write")
    add("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"), help="the folder of the IDX files")
    add("--device", default="cpu", help="cpu, cuda[:N], opencl[:N] or gpu")
    add("--epochs", type=int, default=2, choices=range(1, 1000), metavar="N", help="passes over the training images")
    add("--predictions", type=Path, help="a .npy file for the class of each test image")
    options = parser.parse_args()
    if options.weights.suffix.lower() not in {".safetensors", ".npz"} or not options.weights.parent.is_dir():
        parser.error(f"{options.weights} is not a .safetensors or .npz file in a folder that exists")
    try:
        plait.set_default_device(options.device)
        plait.manual_seed(0)
        training, (images, labels) = read(options.data, "train"), read(options.data, "t10k")
        model = convnet()
        train(model, *training, options.epochs)
        plait.save(model.state_dict(), options.weights)
        with plait.no_grad():
            predictions = plait.cat([model.eval()(part).argmax(1) for part in images.split(BATCH)])
        if options.predictions:
            plait.save(predictions, options.predictions)
        print(f"test accuracy: {(predictions == labels).float().mean():.3f}")
    except (plait.Error, OSError, ValueError, EOFError, struct.error, zlib.error) as error:
        raise SystemExit(f"convnet_train: {error}") from None


if __name__ == "__main__":
    main()
