"""What differs between the Python libraries: how each takes its inputs, finishes its work and gives its result.

Each imports its own module when it is made, since no environment has them all.
"""

import importlib
import inspect
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import repeat
from types import ModuleType

import numpy as np

from formulas import Array, Formulas, numpy_formulas, shared_formulas, tensor_formulas
from inputs import DIFFERENTIATED, OPERATION, draw_inputs, draw_named_inputs, goes_backward
from language import PREFIX as LANGUAGE
from language import PlaitRunner, language_step
from layers import PREFIX as LAYERS
from layers import prepare_layer
from noise import Shape
from transforms import PREFIX as TRANSFORMS

Step = Callable[[], Array]

MODELS = {"mlp", "convnet", "transformer", "resnet18", "gpt2"}
SERVED = "served_"
# The dtype of a served model that is quantised.
EIGHT_BITS = "int8"


def is_model(work: str) -> bool:
    return work in MODELS or work.startswith(SERVED)


def model_module(library: ModuleType, name: str) -> ModuleType:
    """Imports a module of models, to which `library` is plait."""
    sys.modules["plait"] = library
    return importlib.import_module(name)


def model_step(library: ModuleType, work: str, shapes: list[Shape], device: str, is_quantized: bool = False) -> Step:
    if work in MODELS:
        return model_module(library, "models").model_step(work, shapes, device)
    model, x = model_module(library, "served").model_and_input(work.removeprefix(SERVED), shapes)
    if is_quantized:
        library.nn.quantize(model, bits=8)
    if library.__name__ == "torch" and x.ndim == 4:
        # Its convolutions are quickest so.
        model, x = (each.to(memory_format=library.channels_last) for each in (model, x))
    return library.inference_mode()(partial(model, x))


def results_in(result: Array | Sequence[Array]) -> Sequence[Array]:
    return result if isinstance(result, tuple | list) else [result]


class Library:
    title: str
    version: str
    formulas: Formulas
    module: ModuleType
    input_bytes = 0

    def array(self, values: np.ndarray) -> Array:
        """A copy, which has the alignment that the library's own allocator gives."""
        raise NotImplementedError

    def to_float64(self, x: Array) -> np.ndarray:
        return np.asarray(x, np.float64)

    def wait(self) -> None:
        """Returns when the device has done all that it was given."""

    def step(self, formula: Callable[..., Array], inputs: list[Array]) -> Step:
        return partial(formula, *inputs)

    def prepare(self, work: str, dtype: str, shapes: list[Shape]) -> Step:
        if work.startswith(OPERATION):
            import table_rows

            return self.step(*table_rows.prepare_work(self.module, work.removeprefix(OPERATION)))
        if work.startswith(LAYERS):
            return self.step(*prepare_layer(self.module, self.array, work, shapes))
        if work in self.formulas:
            formula, drawn = self.formulas[work], draw_inputs(work, dtype, shapes)
        else:
            formula = eval(work, {"xp": self.module})
            drawn = draw_named_inputs(list(inspect.signature(formula).parameters), dtype, shapes)
        inputs = [self.array(values) for values in drawn]
        if dtype == "bfloat16":
            inputs = [x.bfloat16() if x.is_floating_point() else x for x in inputs]
        for x in inputs[DIFFERENTIATED.get(work, slice(0))]:
            x.requires_grad_()
        self.input_bytes = sum(x.nbytes for x in inputs)
        return self.step(formula, inputs)

    def seconds_for(self, step: Step, calls: int) -> float:
        start = time.perf_counter()
        for _ in repeat(None, calls):
            step()
        self.wait()
        return time.perf_counter() - start

    def result_of(self, step: Step) -> np.ndarray:
        """Of values and their indices, which may differ at ties, the values. Of a list, all of it end to end."""
        result = step()
        if isinstance(result, list):
            return np.concatenate([self.to_float64(each).ravel() for each in result])
        return self.to_float64(results_in(result)[0])


class Plait(Library):
    # Work on fewer elements is never deferred, and a call of `eval` would be a large part of its time.
    LEAST_DEFERRED = 8192

    def __init__(self, device: str, threads: int) -> None:
        import plait

        plait.set_default_device(device)
        plait.set_num_threads(threads)
        self.title, self.version, self.formulas = "plait", plait.__version__, tensor_formulas(plait)
        self.module, self.device = plait, device

    def prepare(self, work: str, dtype: str, shapes: list[Shape]) -> Step:
        if work.startswith(LANGUAGE):
            return language_step(PlaitRunner, work, dtype, shapes)
        if not is_model(work):
            return super().prepare(work, dtype, shapes)
        compute = model_step(self.module, work, shapes, self.device, is_quantized=dtype == EIGHT_BITS)

        def step() -> Array:
            self.module.eval(result := compute())
            return result

        return step

    def array(self, values: np.ndarray) -> Array:
        return self.module.tensor(values)

    def to_float64(self, x: Array) -> np.ndarray:
        return np.asarray(x if isinstance(x, np.ndarray) else x.detach().double(), np.float64)

    def step(self, formula: Callable[..., Array], inputs: list[Array]) -> Step:
        compute, finish = partial(formula, *inputs), self.module.eval
        finish(*inputs)
        sample = compute()
        # A small result may yet be pending on large inputs. No row goes from small inputs through large values.
        is_small = all(x.numel() < self.LEAST_DEFERRED for x in [*inputs, *results_in(sample)])
        if is_small or any(sample is x for x in inputs):
            return compute

        def finish_one() -> Array:
            finish(result := compute())
            return result

        def finish_several() -> Sequence[Array]:
            finish(*(results := compute()))
            return results

        return finish_one if isinstance(sample, self.module.Tensor) else finish_several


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
        self.module, self.device = torch, device

    def array(self, values: np.ndarray) -> Array:
        return self.module.tensor(values, device=self.device)

    def to_float64(self, x: Array) -> np.ndarray:
        return x.double().numpy(force=True)

    def wait(self) -> None:
        if self.on_cuda:
            self.module.cuda.synchronize(self.device)

    def prepare(self, work: str, dtype: str, shapes: list[Shape]) -> Step:
        needs_gradient = (
            work in DIFFERENTIATED or is_model(work) or work.startswith((TRANSFORMS, LAYERS)) or goes_backward(work)
        )
        self.mode = partial(self.module.inference_mode, not needs_gradient and "BENCH_INFERENCE_MODE" in os.environ)
        if is_model(work):
            return model_step(self.module, work, shapes, self.device)
        with self.mode():
            return super().prepare(work, dtype, shapes)

    def seconds_for(self, step: Step, calls: int) -> float:
        with self.mode():
            return super().seconds_for(step, calls)

    def flops_of(self, step: Step) -> int:
        from torch.utils import flop_counter

        # It has formulas only for the attention kernels of GPUs.
        aten = self.module.ops.aten
        attention = {
            aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, v, *_, **__: flop_counter.sdpa_flop_count(
                q, k, v
            ),
            aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda gradient, q, k, v, *_, **__: (
                flop_counter.sdpa_backward_flop_count(gradient, q, k, v)
            ),
        }
        with self.mode(), flop_counter.FlopCounterMode(display=False, custom_mapping=attention) as counter:
            step()
        return counter.get_total_flops()


class CompiledPyTorch(PyTorch):
    """For the models that are trained. Its optimiser is the fused one, as in eager mode."""

    def __init__(self, device: str, threads: int) -> None:
        super().__init__(device, threads)
        self.title = "torch.compile"

    def prepare(self, work: str, _dtype: str, shapes: list[Shape]) -> Step:
        self.mode = nullcontext
        models = model_module(self.module, "models")
        return models.training(models.TRAINED[work], shapes, self.device, partial(self.module.compile, dynamic=False))


class NumPy(Library):
    def __init__(self, _device: str, _threads: int) -> None:
        self.title, self.version, self.formulas = "NumPy", np.__version__, numpy_formulas()
        self.module = np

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
        self.jax, self.module = jax, jax.numpy

    def array(self, values: np.ndarray) -> Array:
        return self.jax.numpy.array(values)

    def step(self, formula: Callable[..., Array], inputs: list[Array]) -> Step:
        compiled = partial(self.jax.jit(formula), *inputs)
        return lambda: compiled().block_until_ready()


LIBRARIES = {"plait": Plait, "torch": PyTorch, "torch.compile": CompiledPyTorch, "numpy": NumPy, "jax": Jax}
