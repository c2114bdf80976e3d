"""The models of plait_train.cpp, from PyTorch's own modules."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from noise import Noise, Shape

CLASSES = 10
VOCABULARY = 512


def mlp(features: int) -> nn.Module:
    width = 1024
    return nn.Sequential(
        nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, CLASSES)
    )


def convnet(channels: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise([channels, 32, 64, 128]):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, CLASSES))


class Transformer(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        width, heads, layers = 256, 4, 4
        self.words = nn.Embedding(VOCABULARY, width)
        self.places = nn.Embedding(length, width)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, 0, "gelu", batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, VOCABULARY)
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(length))

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.words(tokens) + self.places.weight
        for block in self.blocks:
            x = block(x, self.mask, is_causal=True)
        return self.head(self.norm(x)).flatten(0, 1)


MODELS = {"mlp": mlp, "convnet": convnet, "transformer": Transformer}


@torch.no_grad()
def initialise(model: nn.Module, noise: Noise) -> None:
    """Draws the weights in order and zeroes the biases. The gains of the norms stay at one."""
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1:
            parameter.copy_(torch.from_numpy(noise.uniform(parameter.shape)) / math.sqrt(parameter[0].numel()))
        elif name.endswith("bias"):
            parameter.zero_()


def training_step(work: str, shape: Shape, noise: Noise, device: str) -> Callable[[], Tensor]:
    if work == "transformer":
        batch, labels = noise.integers(shape, VOCABULARY), noise.integers(shape, VOCABULARY).ravel()
    else:
        batch, labels = noise.uniform(shape), noise.integers(shape[:1], CLASSES)
    batch, labels = torch.tensor(batch, device=device), torch.tensor(labels, device=device)
    model = MODELS[work](shape[1])
    initialise(model, noise)
    optimizer = torch.optim.AdamW(model.to(device).parameters())

    def step() -> Tensor:
        loss = nn.functional.cross_entropy(model(batch), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return step
