"""Whole models. PyTorch's side runs the same code, with `torch` under the name `plait`.

plait_train.cpp has the three that are trained, with their weights in the same order.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import plait
from gpt2_model import GPT2
from noise import Noise, Shape
from plait import Tensor, nn

CLASSES = 10
VOCABULARY = 512
IS_PYTORCH = plait.__name__ == "torch"

Step = Callable[[], Tensor]


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.layers, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.layers(x)


class CausalAttention(nn.Module):
    HEADS = 4

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = x.unflatten(2, (3, self.HEADS, -1)).permute(2, 0, 3, 1, 4).unbind()
        return nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)


class Tokens(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, width), nn.Embedding(length, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.words(tokens) + self.places.weight


def normed_convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


def mlp(features: int) -> nn.Module:
    width = 1024
    return nn.Sequential(
        nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, CLASSES)
    )


def convnet(channels: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in pairwise([channels, 32, 64, 128]):
        layers += [normed_convolution(before, after), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, CLASSES))


def transformer(length: int) -> nn.Module:
    width = 256
    layers: list[nn.Module] = [Tokens(length, width)]
    for _ in range(4):
        layers += [
            Residual(nn.LayerNorm(width), nn.Linear(width, 3 * width), CausalAttention(), nn.Linear(width, width)),
            Residual(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)),
        ]
    return nn.Sequential(*layers, nn.LayerNorm(width), nn.Linear(width, VOCABULARY), nn.Flatten(0, 1))


def resnet18() -> nn.Module:
    relu = nn.ReLU(inplace=True)
    layers = [normed_convolution(3, 64, 7, 2), relu, nn.MaxPool2d(3, 2, 1)]
    for before, after in pairwise([64, 64, 64, 128, 128, 256, 256, 512, 512]):
        stride = after // before
        shortcut = normed_convolution(before, after, 1, stride) if stride > 1 else None
        layers += [
            Residual(
                normed_convolution(before, after, 3, stride), relu, normed_convolution(after, after), shortcut=shortcut
            ),
            relu,
        ]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000))


@plait.no_grad()
def initialised(model: nn.Module, noise: Noise, device: str) -> nn.Module:
    """Draws the weights in order and zeroes the biases. The gains of the norms stay at one."""
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1:
            # A few rows at a time, so that drawing them is not the peak of memory.
            for rows in parameter.split(1024):
                rows.copy_(plait.from_numpy(noise.uniform(rows.shape)) / math.sqrt(parameter[0].numel()))
        elif name.endswith("bias"):
            parameter.zero_()
    return model.to(device)


def training(
    make: Callable[[int], nn.Module],
    shapes: list[Shape],
    device: str,
    wrap: Callable[[nn.Module], nn.Module] = lambda model: model,
) -> Step:
    noise, shape = Noise(), shapes[0]
    if make is transformer:
        batch, labels = noise.integers(shape, VOCABULARY), noise.integers(shape, VOCABULARY).ravel()
    else:
        batch, labels = noise.uniform(shape), noise.integers(shape[:1], CLASSES)
    batch, labels = plait.tensor(batch, device=device), plait.tensor(labels, device=device)
    model = wrap(initialised(make(shape[1]), noise, device))
    optimizer = plait.optim.AdamW(model.parameters(), **({"fused": True} if IS_PYTORCH else {}))

    def step() -> Tensor:
        loss = nn.functional.cross_entropy(model(batch), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step


def classifying(shapes: list[Shape], device: str) -> Step:
    noise = Noise()
    images, model = plait.tensor(noise.uniform(shapes[0]), device=device), initialised(resnet18(), noise, device).eval()
    return plait.inference_mode()(lambda: model(images))


def decoding(shapes: list[Shape], device: str) -> Step:
    (vocabulary, width, layers), (given, count) = shapes
    noise = Noise()
    model = initialised(GPT2(vocabulary, 1024, width, layers, max(1, width // 64)), noise, device).eval()
    prompt = noise.integers((given,), vocabulary).tolist()
    return lambda: plait.tensor(list(model.generate(prompt, count)))


def model_step(work: str, shapes: list[Shape], device: str) -> Step:
    if work in TRAINED:
        return training(TRAINED[work], shapes, device)
    return {"resnet18": classifying, "gpt2": decoding}[work](shapes, device)


TRAINED = {"mlp": mlp, "convnet": convnet, "transformer": transformer}
