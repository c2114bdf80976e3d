"""The same numbers as Noise in serve.hpp: RandomState is std::mt19937."""

import numpy as np

Shape = tuple[int, ...]


class Noise:
    def __init__(self) -> None:
        self.engine = np.random.RandomState(0)

    def words(self, shape: Shape) -> np.ndarray:
        return self.engine.randint(1 << 32, size=shape, dtype=np.uint32)

    def uniform(self, shape: Shape) -> np.ndarray:
        return (self.words(shape) >> 8).astype(np.float32) / (1 << 23) - 1

    def integers(self, shape: Shape, limit: int) -> np.ndarray:
        return (self.words(shape) % limit).astype(np.int64)
