"""The models of the inference groups, at their published sizes and as plain eager code.

The peers run the same code, with `torch` under the name `plait`. plait_served.cpp has them with their weights in the
same order.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import plait
from models import Residual
from noise import Noise, Shape
from plait import Tensor, nn

CLASSES = 1000
VOCABULARY = 30522
PATCH = 16

relu, relu6, silu = (partial(kind, inplace=True) for kind in (nn.ReLU, nn.ReLU6, nn.SiLU))

# A stage's expansion, kernel, channels, blocks and stride.
MOBILENET_STAGES = [
    (1, 3, 16, 1, 1),
    (6, 3, 24, 2, 2),
    (6, 3, 32, 3, 2),
    (6, 3, 64, 4, 2),
    (6, 3, 96, 3, 1),
    (6, 3, 160, 3, 2),
    (6, 3, 320, 1, 1),
]
EFFICIENTNET_STAGES = [
    (1, 3, 16, 1, 1),
    (6, 3, 24, 2, 2),
    (6, 5, 40, 2, 2),
    (6, 3, 80, 3, 2),
    (6, 5, 112, 3, 1),
    (6, 5, 192, 4, 2),
    (6, 3, 320, 1, 1),
]


def normed(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)]


def classifier(layers: list[nn.Module], width: int) -> nn.Module:
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, CLASSES))


def resnet(expansion: int, *depths: int) -> nn.Module:
    """With an `expansion` above 1, of bottleneck blocks."""
    layers, before = [*normed(3, 64, 7, 2), relu(), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        width = 64 << stage
        after = width * expansion
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            if expansion == 1:
                body = [*normed(before, width, 3, stride), relu(), *normed(width, after, 3)]
            else:
                body = [*normed(before, width), relu(), *normed(width, width, 3, stride), relu(), *normed(width, after)]
            shortcut = nn.Sequential(*normed(before, after, 1, stride)) if before != after else None
            layers += [Residual(*body, shortcut=shortcut), relu()]
            before = after
    return classifier(layers, before)


class SqueezeExcitation(nn.Module):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Conv2d(channels, squeezed, 1), silu(), nn.Conv2d(squeezed, channels, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x.mean((2, 3), keepdim=True)).sigmoid()


def inverted_residuals(stages: list[tuple[int, ...]], activation: Callable[[], nn.Module], excites: bool) -> nn.Module:
    layers, before = [*normed(3, 32, 3, 2), activation()], 32
    for expansion, kernel, after, blocks, stride in stages:
        for block in range(blocks):
            wide = before * expansion
            body = [*normed(before, wide), activation()] if expansion > 1 else []
            body += [*normed(wide, wide, kernel, 1 if block else stride, wide), activation()]
            body += [SqueezeExcitation(wide, before // 4)] if excites else []
            body += normed(wide, after)
            layers += [Residual(*body)] if block else body
            before = after
    return classifier([*layers, *normed(before, 1280), activation()], 1280)


class Attention(nn.Module):
    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.head_width = head_width
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def heads(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], -1, self.head_width).transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.heads(self.query(x)), self.heads(self.key(x)), self.heads(self.value(x))
        return self.output(nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


def feed_forward(width: int) -> list[nn.Module]:
    return [nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)]


class Positions(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.places = nn.Parameter(plait.empty(length, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.places


def encoder(tokens: Shape, width: int, depth: int, head_width: int) -> nn.Module:
    """As BERT, with a norm after each residual."""
    layers = [nn.Embedding(VOCABULARY, width), Positions(tokens[1], width), nn.LayerNorm(width)]
    for _ in range(depth):
        layers += [Residual(Attention(width, head_width)), nn.LayerNorm(width)]
        layers += [Residual(*feed_forward(width)), nn.LayerNorm(width)]
    return nn.Sequential(*layers)


class Patches(nn.Module):
    """A token for the class, and one for each patch."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.token, self.project = nn.Parameter(plait.empty(1, width)), nn.Conv2d(3, width, PATCH, PATCH)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.project(images).flatten(2).transpose(1, 2)
        return plait.cat([self.token.expand(images.shape[0], 1, -1), patches], 1)


class FirstToken(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, 0]


def vision_transformer(images: Shape, width: int, depth: int, head_width: int) -> nn.Module:
    layers = [Patches(width), Positions(1 + (images[2] // PATCH) * (images[3] // PATCH), width)]
    for _ in range(depth):
        layers += [Residual(nn.LayerNorm(width), Attention(width, head_width))]
        layers += [Residual(nn.LayerNorm(width), *feed_forward(width))]
    return nn.Sequential(*layers, nn.LayerNorm(width), FirstToken(), nn.Linear(width, CLASSES))


def perceptron(rows: Shape, *widths: int) -> nn.Module:
    layers = [layer for sizes in pairwise([rows[1], *widths]) for layer in (nn.Linear(*sizes), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


SERVED = {
    "resnet": lambda _, *sizes: resnet(*sizes),
    "mobilenet": lambda _: inverted_residuals(MOBILENET_STAGES, relu6, excites=False),
    "efficientnet": lambda _: inverted_residuals(EFFICIENTNET_STAGES, silu, excites=True),
    "encoder": encoder,
    "vit": vision_transformer,
    "perceptron": perceptron,
}


@plait.no_grad()
def model_and_input(name: str, shapes: list[Shape]) -> tuple[nn.Module, Tensor]:
    """`shapes` are that of the input and then, for most, the model's sizes."""
    noise, shape = Noise(), shapes[0]
    x = plait.tensor(noise.integers(shape, VOCABULARY) if name == "encoder" else noise.uniform(shape))
    model = SERVED[name](shape, *(size for sizes in shapes[1:] for size in sizes))
    for key, parameter in model.named_parameters():
        drawn = plait.from_numpy(noise.uniform(parameter.shape))
        if parameter.ndim > 1:
            parameter.copy_(drawn * math.sqrt(3 / parameter[0].numel()))
        else:
            parameter.copy_(drawn * 0.25 + (0 if key.endswith("bias") else 1))
    return model.eval(), x
