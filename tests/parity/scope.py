"""PyTorch's public names, and the subjects that plait leaves out as a whole, each with patterns for its names."""

import inspect
import re

import torch

from signatures import find

FACTORISING = """
    cholesky(_inverse|_solve)? det eig geqrf inverse lobpcg logdet lstsq lu(_solve|_unpack)? matrix_(exp|power|rank)
    or[gm]qr (pca|svd)_lowrank pinverse qr slogdet solve svd symeig triangular_solve
"""
SUBJECTS = {
    "complex numbers": r"complex polar imag view_as_(real|complex) c(half|float|double) .*\.complex",
    "`linalg`, and whatever needs a factorisation": rf"linalg(\..*)? {FACTORISING}",
    "`fft`, and whatever needs an FFT": r"fft(\..*)? i?stft",
    "`special` and `signal`": r"(special|signal)(\..*)?",
    "sparse and masked tensors": r"(sparse|masked)(\..*)? to_sparse",
    "private operators": r"_[^_].* torch\..* jiterator_.* slice max_pool2d_with_indices_backward",
}


def matches(patterns, name):
    return re.fullmatch("|".join(patterns.split()), name) is not None


def subject_left_out(name):
    return next((subject for subject, patterns in SUBJECTS.items() if matches(patterns, name)), None)


def public_names(namespace):
    """The dotted paths of its members, without what it merely imports from Python's library."""
    space = find(torch, namespace) if namespace else torch

    def is_pytorchs(value):
        origin = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        return not isinstance(origin, str) or origin.startswith("torch")

    names = [name for name in dir(space) if not name.startswith("_") and is_pytorchs(getattr(space, name))]
    return [f"{namespace}.{name}".lstrip(".") for name in names]
