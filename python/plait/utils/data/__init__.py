"""The part of `torch.utils.data` that training across ranks needs."""

from .distributed import DistributedSampler as DistributedSampler
