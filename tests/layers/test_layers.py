"""Keeps the include graph in the order of the layers, and the operations and modules above Tensor."""

import re
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

# A file may include those of its own row and of the rows above. It belongs to the longest path that leads to it.
LAYERS = [
    ["core"],
    ["runtime"],
    ["ir"],
    ["backends/cpu"],
    ["backends/gpu", "backends/cuda", "backends/opencl", "backends/plugin.hpp"],
    ["backends"],
    ["array"],
    ["fusion"],
    ["autograd"],
    ["primitives"],
    ["ops"],
    ["func", "differentiation", "named", "nn", "optim", "io", "distributed", "data", "diagnostics", "distributions"],
]
ROWS = {Path(path): row for row, paths in enumerate(LAYERS) for path in paths}
FIRST_ROW_WITH_TENSORS = ROWS[Path("autograd")]
# Operations reach kernels through Backend. Only the small path calls the CPU by name, and through this header.
SMALL_PATH = Path("backends/cpu/small.hpp")
MOST_SMALL_PATH_USERS = 2

# These compose primitives, and so get every device and transform for nothing.
ABOVE_TENSOR = ["ops", "nn"]
HEADERS_BENEATH_TENSOR = ["ir", "backends", "array", "fusion", "autograd", "primitives/kernels"]
NAMES_BENEATH_TENSOR = re.compile(
    r"\b(?:array_of|array_or_null|example_of|impl_of|wrap|wrap_batched|wrap_found|backend_of"
    r"|Array|BatchedArray|Buffer|Backend|TensorImpl|Internals)\b|\b(?:fusion|kernels|ir)::"
)
ASKS_FOR_THE_CPU = re.compile(r"\bis_cpu\b|\bDeviceType::")
# How often a file there may ask. Anything that tunes for a device belongs in src/primitives.
MAY_ASK_FOR_THE_CPU = {
    "ops/random.cpp": 1,  # normal() draws on the device of whichever operand is not on the CPU
}


def sources(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in {".cpp", ".hpp", ".h", ".inc"})


def includes(file: Path) -> list[str]:
    return re.findall(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', file.read_text(encoding="utf-8"), re.MULTILINE)


def code_of(file: Path) -> str:
    """Without comments and literals."""
    others = r"""//.*|/\*[\s\S]*?\*/|R"\([\s\S]*?\)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])'"""
    return re.sub(others, " ", file.read_text(encoding="utf-8"))


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.src = self.root / "src"
        self.public = self.root / "include"

    def find(self, name: str, includer: Path) -> Path | None:
        """The file that `name` stands for, unless it is not plait's."""
        candidates = (folder / name for folder in (includer.parent, self.src, self.public))
        return next((path.resolve() for path in candidates if path.is_file()), None)

    def row(self, file: Path) -> int | None:
        if not file.is_relative_to(self.src):
            return None
        path = file.relative_to(self.src)
        return next((ROWS[owner] for owner in (path, *path.parents) if owner in ROWS), None)

    def brings_tensors(self, header: Path) -> bool:
        """Whether a public header is, or leads to, that of Tensor or of an operation."""
        reached = [header]
        for file in reached:
            reached += {self.find(name, file) for name in includes(file)} - {None, *reached}
        plait = self.public / "plait"
        return any(file == plait / "tensor.hpp" or file.is_relative_to(plait / "ops") for file in reached)

    def source_faults(self, file: Path) -> Iterator[str]:
        row = self.row(file)
        if row is None:
            yield "is in no layer"
            return
        for name in includes(file):
            target = self.find(name, file)
            if target is None:
                continue
            if target.is_relative_to(self.public):
                if row < FIRST_ROW_WITH_TENSORS and self.brings_tensors(target):
                    yield f"includes {name}, which declares tensors or their operations"
            elif (target_row := self.row(target)) is None or target_row > row:
                yield f"includes {name}, which is not in its layer or an earlier one"
            elif self.names_the_cpu(file, target) and target != self.src / SMALL_PATH:
                yield f"includes {name}, which is private to the CPU backend"

    def reach_faults(self, file: Path) -> Iterator[str]:
        for name in includes(file):
            target = self.find(name, file)
            if target and any(target.is_relative_to(self.src / folder) for folder in HEADERS_BENEATH_TENSOR):
                yield f"includes {name}, which is beneath Tensor"
        code = code_of(file)
        for name in sorted(set(NAMES_BENEATH_TENSOR.findall(code))):
            yield f"names {name}, which is beneath Tensor; that code belongs in src/primitives"
        if len(ASKS_FOR_THE_CPU.findall(code)) > MAY_ASK_FOR_THE_CPU.get(file.relative_to(self.src).as_posix(), 0):
            yield "asks for the kind of device; see src/primitives/support/devices.hpp"

    def names_the_cpu(self, file: Path, target: Path) -> bool:
        return target.is_relative_to(self.src / SMALL_PATH.parent) and not file.is_relative_to(self.src / "backends")

    def small_path_faults(self) -> list[str]:
        """A header would pass it on to any number of files."""
        header = self.src / SMALL_PATH
        users = [
            file
            for file in sources(self.src)
            if self.names_the_cpu(file, header) and any(self.find(name, file) == header for name in includes(file))
        ]
        return [
            f"{file.relative_to(self.root)} includes {SMALL_PATH}, which only {MOST_SMALL_PATH_USERS} .cpp files may"
            for number, file in enumerate(users)
            if file.suffix != ".cpp" or number >= MOST_SMALL_PATH_USERS
        ]

    def public_faults(self, file: Path) -> Iterator[str]:
        for name in includes(file):
            target = self.find(name, file)
            is_standard = re.fullmatch("[a-z_]+", name)
            if not is_standard and not (target and target.is_relative_to(self.public)):
                yield f"includes {name}, which is neither public nor standard"

    def faults(self) -> list[str]:
        checks = [(self.src, self.source_faults), (self.public, self.public_faults)]
        checks += [(self.src / folder, self.reach_faults) for folder in ABOVE_TENSOR]
        return [
            f"{file.relative_to(self.root)} {fault}"
            for folder, faults_of in checks
            for file in sources(folder)
            for fault in faults_of(file)
        ] + self.small_path_faults()


class LayersTest(unittest.TestCase):
    maxDiff = None

    def test_the_library_keeps_its_layers(self) -> None:
        tree = Tree(Path(__file__).resolve().parents[2])
        self.assertTrue(sources(tree.src) and sources(tree.public))
        self.assertEqual(tree.faults(), [])

    def test_each_kind_of_fault_is_found(self) -> None:
        good = {
            "include/plait/shape.hpp": "<vector>",
            "include/plait/tensor.hpp": "<plait/shape.hpp>",
            "include/plait/ops/sum.hpp": "<plait/shape.hpp>",
            "include/plait/plait.hpp": "<plait/tensor.hpp>",
            "src/core/layout.hpp": "<plait/shape.hpp>",
            "src/backends/registry.hpp": '"core/layout.hpp"',
            "src/autograd/node.hpp": "<plait/tensor.hpp>",
            "src/backends/cpu/loops.hpp": '"core/layout.hpp"',
            "src/backends/cpu/small.hpp": '"backends/cpu/loops.hpp"',
            "src/backends/registry.cpp": '"backends/cpu/loops.hpp"',
            "src/fusion/second_user.cpp": '"backends/cpu/small.hpp"',
        }
        bad = {
            "include/plait/third_party.hpp": "<fmt/core.h>",
            "include/plait/private.hpp": '"core/layout.hpp"',
            "src/core/later.cpp": '"autograd/node.hpp"',
            "src/core/relative.cpp": '"../autograd/node.hpp"',
            "src/backends/cpu/later.cpp": '"backends/registry.hpp"',
            "src/fusion/operation.cpp": "<plait/ops/sum.hpp>",
            "src/fusion/indirect.cpp": "<plait/plait.hpp>",
            "src/fusion/kernel.cpp": '"backends/cpu/loops.hpp"',
            "src/fusion/first_user.hpp": '"backends/cpu/small.hpp"',
            "src/fusion/third_user.cpp": '"backends/cpu/small.hpp"',
            "src/unlisted/file.cpp": "<vector>",
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, included in (good | bad).items():
                file = Path(folder, name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(f"#include {included}\n")
            self.assertCountEqual([fault.split()[0] for fault in Tree(Path(folder)).faults()], bad)

    def test_each_reach_beneath_tensor_is_found(self) -> None:
        good = {
            "array/array.hpp": "",
            "autograd/views.hpp": "",
            "primitives/kernels/call.hpp": "",
            "primitives/sort.hpp": '#include "array/array.hpp"\nArray a = array_of(x); x.device().is_cpu();',
            "ops/composed.cpp": '#include "primitives/sort.hpp"\nwrap_dim(d); std::array a; pair::first_type b;',
            "ops/words.cpp": '// Array\n/* wrap(x)\n*/ fail("a \\"Buffer", R"(" is_cpu)");',
            "ops/random.cpp": "a.is_cpu();",
        }
        bad = {
            "ops/array.cpp": '#include "array/array.hpp"',
            "ops/relative.cpp": '#include "../autograd/views.hpp"',
            "ops/functional/kernel.cpp": '#include "primitives/kernels/call.hpp"',
            "ops/between_quotes.cpp": """f('"', array_of(x), "a");""",
            "ops/made.cpp": "return wrap(y);",
            "ops/fused.cpp": "fusion::map(x);",
            "nn/identity.hpp": "seen.insert(&impl_of(x));",
            "nn/buffer.cpp": "const Buffer* memory;",
            "nn/device.cpp": "if (x.device().is_cpu()) f();",
            "nn/device_type.cpp": "if (x.device().type() == DeviceType::cpu) f();",
        }
        with tempfile.TemporaryDirectory() as folder:
            for name, text in (good | bad).items():
                file = Path(folder, "src", name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
            found = [fault.split()[0] for fault in Tree(Path(folder)).faults()]
            self.assertCountEqual(found, [f"src/{name}" for name in bad])


if __name__ == "__main__":
    unittest.main()
