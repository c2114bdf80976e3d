"""Short programs, written as a user would. Each leaves its inputs as they were; a list holds several results."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

Array = TypeVar("Array")
ITERATIONS = 5


def stencil(copy: Callable[[Array], Array], start: Array) -> Array:
    u = copy(start)
    for _ in range(ITERATIONS):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def nearest_by_broadcasting(points: Array, centres: Array) -> Array:
    return ((points[:, None] - centres) ** 2).sum(2).argmin(1)


def nearest_by_product(points: Array, centres: Array) -> Array:
    return ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)


def k_means(means: Callable[..., Array], nearest: Callable[..., Array], points: Array, centres: Array) -> Array:
    for _ in range(ITERATIONS):
        centres = means(points, nearest(points, centres), centres)
    return centres


def lstm(xp: ModuleType, sigmoid: Callable[[Array], Array], sequence: Array, *weights: Array) -> Array:
    from_input, from_state, bias = weights
    width = len(from_state)
    state = memory = xp.zeros_like(sequence[0])
    for x in sequence:
        gates = x @ from_input + state @ from_state + bias
        admit, keep, candidate, emit = (gates[:, i * width : (i + 1) * width] for i in range(4))
        memory = sigmoid(keep) * memory + sigmoid(admit) * xp.tanh(candidate)
        state = sigmoid(emit) * xp.tanh(memory)
    return state


def programs(
    xp: ModuleType, copy: Callable[..., Any], means: Callable[..., Any], sigmoid: Callable[..., Any]
) -> dict[str, Callable[..., Any]]:
    return {
        "stencil": partial(stencil, copy),
        "k_means_broadcast": partial(k_means, means, nearest_by_broadcasting),
        "k_means_product": partial(k_means, means, nearest_by_product),
        "lstm": partial(lstm, xp, sigmoid),
    }


def tensor_programs(xp: ModuleType) -> dict[str, Callable[..., Any]]:
    """For plait and PyTorch."""

    def means(points: Array, labels: Array, centres: Array) -> Array:
        sums = xp.zeros_like(centres).index_add_(0, labels, points)
        return sums / xp.bincount(labels, minlength=len(centres))[:, None]

    def lstm_backward(sequence: Array, *weights: Array) -> list[Array]:
        return list(xp.autograd.grad(lstm(xp, xp.sigmoid, sequence, *weights).square().sum(), weights))

    def second_derivatives(x: Array, *weights: Array) -> list[Array]:
        """The gradient of a loss that fits a network u to the equation u'' = -sin x."""
        first, hidden, last = weights
        u = xp.tanh(xp.tanh(x @ first) @ hidden) @ last
        (slope,) = xp.autograd.grad(u.sum(), x, create_graph=True)
        (curvature,) = xp.autograd.grad(slope.sum(), x, create_graph=True)
        return list(xp.autograd.grad((curvature + xp.sin(x)).square().mean(), weights))

    differentiated = {"lstm_backward": lstm_backward, "second_derivatives": second_derivatives}
    return programs(xp, xp.clone, means, xp.sigmoid) | differentiated


def numpy_programs() -> dict[str, Callable[..., Any]]:
    def means(points: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """A product is quicker than np.add.at."""
        members = (labels == np.arange(len(centres))[:, None]).astype(points.dtype)
        return members @ points / members.sum(1, keepdims=True)

    return programs(np, np.copy, means, lambda x: 1 / (1 + np.exp(-x)))
