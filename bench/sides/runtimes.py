"""ONNX Runtime and OpenVINO, which run the models of served.py as PyTorch exports them, with fixed sizes."""

import io
import os
import sys
import warnings

import numpy as np

from libraries import SERVED, Library, Step, model_module
from noise import Shape


def exported(work: str, shapes: list[Shape]) -> tuple[bytes, np.ndarray]:
    """The model in ONNX, and its input. ONNX Runtime's fusions know the graphs of the TorchScript exporter best."""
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

    def prepare(self, work: str, _dtype: str, shapes: list[Shape]) -> Step:
        model, x = exported(work, shapes)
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


RUNTIMES = {"onnxruntime": OnnxRuntime, "openvino": OpenVino}
