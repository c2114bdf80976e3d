"""llama.cpp, and ONNX Runtime and OpenVINO, which run the models of served.py as PyTorch exports them."""

import io
import logging
import os
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from language import LlamaCppRunner, language_step, quiet_llama_cpp
from libraries import EIGHT_BITS, SERVED, Library, Step, model_module
from noise import Shape


def exported(work: str, shapes: list[Shape]) -> tuple[bytes, np.ndarray]:
    """The model with fixed sizes, and its input. ONNX Runtime's fusions know the TorchScript exporter's graphs best."""
    import torch

    model, x = model_module(torch, "served").model_and_input(work.removeprefix(SERVED), shapes)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (x,), file, input_names=["x"], opset_version=20, dynamo=False)
    return file.getvalue(), x.numpy()


class OnnxRuntime(Library):
    def __init__(self, _device: str, threads: int) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self.title, self.version, self.module = "ONNX Runtime", onnxruntime.__version__, onnxruntime
        self.options = onnxruntime.SessionOptions()
        self.options.intra_op_num_threads = threads
        self.options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL

    @staticmethod
    def quantized(model: bytes) -> bytes:
        """Dynamic quantisation to 8 bits, after ONNX Runtime's own fusions for transformers."""
        import onnx
        from onnxruntime.quantization import quantize_dynamic
        from onnxruntime.transformers.optimizer import optimize_model

        logging.disable(logging.WARNING)
        with tempfile.TemporaryDirectory() as folder:
            plain, path = Path(folder, "plain.onnx"), Path(folder, "quantized.onnx")
            plain.write_bytes(model)
            fused = optimize_model(str(plain), "bert").model
            quantize_dynamic(fused, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
            return path.read_bytes()

    def prepare(self, work: str, dtype: str, shapes: list[Shape]) -> Step:
        model, x = exported(work, shapes)
        model = self.quantized(model) if dtype == EIGHT_BITS else model
        session = self.module.InferenceSession(model, self.options, ["CPUExecutionProvider"])
        # With its input and output bound, a call converts and allocates nothing.
        (y,) = session.run(None, {"x": x})
        binding = session.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_output(session.get_outputs()[0].name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)

        def step() -> np.ndarray:
            session.run_with_iobinding(binding)
            return y

        return step


class OpenVino(Library):
    def __init__(self, _device: str, threads: int) -> None:
        # Importing the model converter would send usage statistics.
        sys.modules["openvino.tools.ovc"] = None
        import openvino

        self.title, self.version, self.core = "OpenVINO", openvino.__version__.partition("-")[0], openvino.Core()
        self.module = openvino
        # Left alone, it would compute in bfloat16 where the processor has that.
        self.settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
        }

    def prepare(self, work: str, _dtype: str, shapes: list[Shape]) -> Step:
        model, x = exported(work, shapes)
        request = self.core.compile_model(self.core.read_model(model), "CPU", self.settings).create_infer_request()
        request.set_input_tensor(self.module.Tensor(x))
        # The inner method skips the Python code that would sort out the inputs again.
        infer = super(type(request), request).infer
        return lambda: next(iter(infer({}, share_outputs=True, decode_strings=False).values()))


class LlamaCpp(Library):
    def __init__(self, _device: str, threads: int, flash_attention: bool) -> None:
        self.title, self.version = "llama-cpp-python", quiet_llama_cpp().__version__
        self.make = partial(LlamaCppRunner, threads=threads, flash_attention=flash_attention)

    def prepare(self, work: str, dtype: str, shapes: list[Shape]) -> Step:
        return language_step(self.make, work, dtype, shapes)


RUNTIMES = {
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "llama.cpp": partial(LlamaCpp, flash_attention=False),
    "llama.cpp-flash": partial(LlamaCpp, flash_attention=True),
}
