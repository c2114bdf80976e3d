"""Layers and the operations around them, for plait and PyTorch.

A layer's work has two shapes: its input's, and the sizes that it is made with. It gives the output and the gradients of
the input and of every parameter. The shapes of any other work are those of its inputs.
"""

import math
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from noise import Noise, Shape

Array = Layer = Any
# What the name of a layer's work begins with.
PREFIX = "module_"


def make_layer(nn: ModuleType, name: str, shape: Shape, sizes: Shape) -> Layer:
    def recurrent(kind: type, width: int, depth: int, directions: int) -> Layer:
        return kind(shape[-1], width, depth, bidirectional=directions == 2)

    makers = {
        "lstm": partial(recurrent, nn.LSTM),
        "gru": partial(recurrent, nn.GRU),
        # The two sides would draw different dropouts, and a rounding error can turn the slope of a ReLU on or off.
        "encoder": lambda heads, width: nn.TransformerEncoderLayer(
            shape[-1], heads, width, 0, "gelu", batch_first=True
        ),
        "conv3d": lambda *sizes: nn.Conv3d(shape[1], *sizes),
        "conv_transpose2d": lambda *sizes: nn.ConvTranspose2d(shape[1], *sizes),
        "conv_transpose3d": lambda *sizes: nn.ConvTranspose3d(shape[1], *sizes),
        "instance_norm": lambda _: nn.InstanceNorm2d(shape[1], affine=True),
    }
    return makers[name](*sizes)


def prepare_layer(
    xp: ModuleType, array: Callable[[np.ndarray], Array], work: str, shapes: list[Shape]
) -> tuple[Callable[..., list[Array]], list[Array]]:
    """The function to time, and its inputs."""
    noise = Noise()
    x = array(noise.uniform(shapes[0])).requires_grad_()
    layer = make_layer(xp.nn, work.removeprefix(PREFIX), *shapes).to(x.device)
    weights = layer.state_dict().items()
    layer.load_state_dict({name: array(noise.uniform(w.shape) / math.sqrt(w[0].numel())) for name, w in weights})
    parameters = list(layer.parameters())

    def output(x: Array) -> Array:
        y = layer(x)
        return y[0] if isinstance(y, tuple) else y

    def with_backward(x: Array, gradient: Array) -> list[Array]:
        y = output(x)
        return [y, *xp.autograd.grad(y, [x, *parameters], gradient)]

    return with_backward, [x, array(noise.uniform(output(x).shape))]


def layer_operations(xp: ModuleType) -> dict[str, Callable[..., Any]]:
    layers = xp.nn.functional
    return {
        "grid_sample": partial(layers.grid_sample, align_corners=False),
        "enlarge": partial(layers.interpolate, scale_factor=2, mode="bilinear"),
        "shrink": partial(layers.interpolate, scale_factor=0.375, mode="bicubic", antialias=True),
        "unfold": partial(layers.unfold, kernel_size=3, padding=1),
        "median": lambda x: x.median(-1),
        "scatter_amax": lambda x, rows, source: x.scatter_reduce(0, rows.expand_as(source), source, "amax"),
        "scatter_mean": lambda x, places, source: x.scatter_reduce(0, places, source, "mean"),
    }
