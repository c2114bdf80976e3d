"""What differs between the Python libraries: how each takes its inputs, finishes its work and gives its result.

Each imports its own module when it is made, since no environment has them all.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import repeat
from pathlib import Path
from types import ModuleType

import numpy as np

from formulas import Array, Formulas, draw_inputs, numpy_formulas, shared_formulas, tensor_formulas
from noise import Shape

Step = Callable[[], Array]

MODELS = {"mlp", "convnet", "transformer", "resnet18", "gpt2"}


def model_step(library: ModuleType, work: str, shapes: list[Shape], device: str) -> Step:
    sys.modules["plait"] = library
    sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))
    import models

    return models.model_step(work, shapes, device)


class Library:
    title: str
    version: str
    formulas: Formulas

    def array(self, values: np.ndarray) -> Array:
        """A copy, which has the alignment that the library's own allocator gives."""
        raise NotImplementedError

    def to_numpy(self, x: Array) -> np.ndarray:
        return np.asarray(x)

    def wait(self) -> None:
        """Returns when the device has done all that it was given."""

    def step(self, formula: Callable[..., Array], inputs: list[Array]) -> Step:
        return partial(formula, *inputs)

    def prepare(self, work: str, dtype: str, shapes: list[Shape]) -> Step:
        inputs = [self.array(values) for values in draw_inputs(work, dtype, shapes)]
        if work == "backward":
            inputs[0].requires_grad_()
        return self.step(self.formulas[work], inputs)

    def seconds_for(self, step: Step, calls: int) -> float:
        start = time.perf_counter()
        for _ in repeat(None, calls):
            step()
        self.wait()
        return time.perf_counter() - start

    def result_of(self, step: Step) -> np.ndarray:
        """Of a sort's two results, the values."""
        result = step()
        return self.to_numpy(result[0] if isinstance(result, tuple) else result).astype(np.float64)


class Plait(Library):
    # Work on so few elements is never deferred, and a call of `eval` would be a large part of its time.
    SMALL = 256

    def __init__(self, device: str, threads: int) -> None:
        import plait

        plait.set_default_device(device)
        plait.set_num_threads(threads)
        self.title, self.version, self.formulas = "plait", plait.__version__, tensor_formulas(plait)
        self.plait, self.device = plait, device

    def prepare(self, work: str, dtype: str, shapes: list[Shape]) -> Step:
        if work not in MODELS:
            return super().prepare(work, dtype, shapes)
        compute = model_step(self.plait, work, shapes, self.device)

        def step() -> Array:
            self.plait.eval(result := compute())
            return result

        return step

    def array(self, values: np.ndarray) -> Array:
        return self.plait.tensor(values)

    def step(self, formula: Callable[..., Array], inputs: list[Array]) -> Step:
        compute, finish, pair = partial(formula, *inputs), self.plait.eval, self.plait.ValuesAndIndices
        if all(x.numel() <= self.SMALL for x in inputs):
            return compute

        def step() -> Array:
            result = compute()
            if type(result) is pair:
                finish(*result)
            else:
                finish(result)
            return result

        return step


class PyTorch(Library):
    def __init__(self, device: str, threads: int) -> None:
        import torch
        import torch._dynamo  # the first optimiser would import it, which is not a model's memory

        self.on_cuda = device.startswith("cuda")
        if self.on_cuda and not torch.cuda.is_available():
            raise SystemExit(f"{sys.executable} has no PyTorch that sees a GPU; name another with --python")
        torch.set_num_threads(threads)
        torch.backends.cudnn.benchmark = True
        self.title, self.version, self.formulas = "PyTorch", torch.__version__, tensor_formulas(torch)
        self.torch, self.device = torch, device

    def array(self, values: np.ndarray) -> Array:
        return self.torch.tensor(values, device=self.device)

    def to_numpy(self, x: Array) -> np.ndarray:
        return x.numpy(force=True)

    def wait(self) -> None:
        if self.on_cuda:
            self.torch.cuda.synchronize(self.device)

    def prepare(self, work: str, dtype: str, shapes: list[Shape]) -> Step:
        needs_gradient = work == "backward" or work in MODELS
        self.mode = partial(self.torch.inference_mode, not needs_gradient and "BENCH_INFERENCE_MODE" in os.environ)
        if work in MODELS:
            return model_step(self.torch, work, shapes, self.device)
        with self.mode():
            return super().prepare(work, dtype, shapes)

    def seconds_for(self, step: Step, calls: int) -> float:
        with self.mode():
            return super().seconds_for(step, calls)


class NumPy(Library):
    def __init__(self, _device: str, _threads: int) -> None:
        self.title, self.version, self.formulas = "NumPy", np.__version__, numpy_formulas()

    def array(self, values: np.ndarray) -> Array:
        return values.copy()


class Jax(Library):
    def __init__(self, device: str, threads: int) -> None:
        # XLA sizes its thread pool by this.
        os.environ["PJRT_NPROC"] = str(threads)
        import jax

        jax.config.update("jax_platforms", device)
        # Handing a call to another thread only delays a caller who waits for it.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        self.title, self.version, self.formulas = "JAX", jax.__version__, shared_formulas(jax.numpy)
        self.jax = jax

    def array(self, values: np.ndarray) -> Array:
        return self.jax.numpy.array(values)

    def step(self, formula: Callable[..., Array], inputs: list[Array]) -> Step:
        compiled = partial(self.jax.jit(formula), *inputs)
        return lambda: compiled().block_until_ready()


LIBRARIES = {"plait": Plait, "torch": PyTorch, "numpy": NumPy, "jax": Jax}
