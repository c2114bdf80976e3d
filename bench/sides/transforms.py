"""Function transforms, for plait and PyTorch. Each work takes its data, and then the weights of its network."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

Array = Any
# What the name of each begins with.
PREFIX = "func_"


def transforms(xp: ModuleType) -> dict[str, Callable[..., Any]]:
    func, layers = xp.func, xp.nn.functional

    def mlp(weights: tuple[Array, ...], x: Array) -> Array:
        for weight in weights[:-1]:
            x = xp.tanh(layers.linear(x, weight))
        return layers.linear(x, weights[-1])

    def convnet(weights: tuple[Array, ...], x: Array) -> Array:
        for weight in weights[:-1]:
            x = layers.max_pool2d(layers.conv2d(x, weight, padding=1).relu(), 2)
        return layers.linear(x.mean((-2, -1)), weights[-1])

    def block(weights: tuple[Array, ...], x: Array) -> Array:
        gain, project, up, down = weights
        normed = partial(layers.layer_norm, normalized_shape=gain.shape, weight=gain)
        q, k, v = (layers.linear(normed(x), w).unflatten(-1, (4, -1)).transpose(-3, -2) for w in project.unbind())
        x = x + layers.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(-3, -2).flatten(-2)
        return (x + layers.linear(layers.gelu(layers.linear(normed(x), up)), down)).mean(-2)

    def loss(network: Callable[..., Array], weights: tuple[Array, ...], x: Array) -> Array:
        return -network(weights, x).log_softmax(-1)[..., 0].mean()

    def per_sample(network: Callable[..., Array], x: Array, *weights: Array) -> list[Array]:
        return list(func.vmap(func.grad(partial(loss, network)), in_dims=(None, 0))(weights, x.unsqueeze(1)))

    def clipped(x: Array, *weights: Array) -> list[Array]:
        """The sum of per-sample gradients, each cut to a norm of 1, as in differentially private training."""
        gradients = per_sample(mlp, x, *weights)
        scales = 1 / sum(g.square().sum((1, 2)) for g in gradients).sqrt().clamp(min=1)
        return [(g * scales[:, None, None]).sum(0) for g in gradients]

    def laplacian_loss(x: Array, *weights: Array) -> list[Array]:
        """The gradient of a loss that fits a network to Laplace's equation."""

        def residual(weights: tuple[Array, ...]) -> Array:
            hessians = func.vmap(func.hessian(lambda point: mlp(weights, point).sum()))(x)
            return hessians.diagonal(0, 1, 2).sum(1).square().mean()

        return list(func.grad(residual)(weights))

    def along_weights(f: Callable[..., Any], weights: tuple[Array, ...]) -> Array:
        return func.jvp(f, (weights,), (weights,))[1]

    def rosenbrock(x: Array) -> Array:
        return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    works = {
        "per_sample_mlp": partial(per_sample, mlp),
        "per_sample_convnet": partial(per_sample, convnet),
        "per_sample_block": partial(per_sample, block),
        "clipped": clipped,
        "jacrev": lambda x, *weights: func.jacrev(partial(mlp, weights))(x),
        "jacfwd": lambda x, *weights: func.jacfwd(partial(mlp, weights))(x),
        "jacobians": lambda x, *weights: func.vmap(func.jacrev(partial(mlp, weights)))(x),
        "jacrev_convnet": lambda x, *weights: func.jacrev(partial(convnet, weights))(x),
        "hessian": lambda x, *weights: func.hessian(partial(loss, mlp, weights))(x),
        "rosenbrock": lambda x: func.hessian(rosenbrock)(x),
        "laplacian": laplacian_loss,
        "jvp_mlp": lambda x, *weights: along_weights(lambda w: mlp(w, x), weights),
        "jvp_convnet": lambda x, *weights: along_weights(lambda w: convnet(w, x), weights),
        "hvp": lambda x, *weights: list(along_weights(func.grad(lambda w: loss(mlp, w, x)), weights)),
        "ensemble": lambda x, *weights: func.vmap(mlp, in_dims=(0, None))(weights, x),
    }
    return {PREFIX + name: work for name, work in works.items()}
