"""The command that starts each side."""

from argparse import Namespace
from pathlib import Path

from rows import BANDWIDTH, FMA_PEAK, Group
from side import PYTHON_SIDE

Command = list[str | Path]

PEERS_AT_THEIR_BEST = [
    # By default glibc returns large blocks to the system, and the peers spend most of a chain on page faults, by an
    # amount that depends on what they ran before. With these two they reuse freed memory, as plait does.
    "MALLOC_MMAP_MAX_=0",
    f"MALLOC_TRIM_THRESHOLD_={1 << 34}",
    # PyTorch and libtorch skip their autograd layers on rows with no gradient.
    "BENCH_INFERENCE_MODE=1",
]


def python_with_plait(options: Namespace) -> Command:
    return ["env", f"PYTHONPATH={options.bin.parent / 'python'}", options.python]


def side_commands(group: Group, options: Namespace, stock_peers: bool) -> dict[str, Command]:
    tuning = [] if stock_peers else ["env", *PEERS_AT_THEIR_BEST]
    return {
        "plait": [options.bin / "bench_plait"] if group.in_cpp else [*python_with_plait(options), PYTHON_SIDE, "plait"],
        "plain tensors": ["env", "BENCH_PLAIN_TENSORS=1", options.bin / "bench_plait"],
        "libtorch": [*tuning, options.bin / "bench_libtorch"],
        # The rows of "operations" are in a module that imports plait.
        "PyTorch": [*tuning, *python_with_plait(options), PYTHON_SIDE, "torch"],
        "torch.compile": [*tuning, options.python, PYTHON_SIDE, "torch.compile"],
        "NumPy": [*tuning, options.python, PYTHON_SIDE, "numpy"],
        "ONNX Runtime": [*tuning, options.python, PYTHON_SIDE, "onnxruntime"],
        "OpenVINO": [*tuning, options.python, PYTHON_SIDE, "openvino"],
        "llama.cpp": [*tuning, options.python, PYTHON_SIDE, "llama.cpp"],
        "with flash attention": [*tuning, options.python, PYTHON_SIDE, "llama.cpp-flash"],
        "jax.jit": [*tuning, options.jax_python, PYTHON_SIDE, "jax"],
        BANDWIDTH: [options.bin / "bench_limits"],
        FMA_PEAK: [options.bin / "bench_limits"],
    }
