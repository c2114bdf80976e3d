"""What tools/generate wrote is up to date, and a declaration gives every form."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import plait

ROOT = Path(__file__).resolve().parents[2]
PATTERNS = [line.split()[0][1:] for line in (ROOT / ".gitattributes").read_text().splitlines() if line[0] == "/"]
GENERATED = [str(path.relative_to(ROOT)) for pattern in PATTERNS for path in sorted(ROOT.glob(pattern))]
MIX = """
struct MixOptions {
  /// Of `other`.
  double share = 0.5;
};
/// Mixes two tensors. @in_place @alias(blend)
[[nodiscard]] PLAIT_API Tensor mix(const Tensor& input, const Tensor& other, MixOptions options = {});
"""


def generate(*arguments):
    command = [sys.executable, "-B", ROOT / "tools/generate/main.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def tree(tmp_path):
    shutil.copytree(ROOT / "include", tmp_path / "include")
    for path in [*GENERATED, "pyproject.toml"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, tmp_path / path)
    return tmp_path


def declare(tree, header, namespace, code):
    with (tree / "include/plait" / header).open("a") as file:
        print(f"namespace {namespace} {{\n{code}\n}}", file=file)


def test_the_output_is_up_to_date():
    result = generate("--check")
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_operation_gets_each_form_and_leaves_the_basic_methods_alone(tree):
    declare(tree, "ops/elementwise.hpp", "plait", MIX)
    assert "stale" in generate("--root", tree, "--check").stderr
    written = {path: (tree / path).read_text() for path in generate("--root", tree).stdout.split()}
    expected = {
        "include/plait/detail/methods.inc": ["Tensor mix(const Tensor& other, MixOptions options = {})", "& blend_("],
        "include/plait/ops/all.hpp": ["Tensor blend(const Tensor& input,"],
        "include/plait/named/functions.hpp": ["auto blend(const Input& input, const Other& other, MixOptions options"],
        "tests/named/functions.inc": ["plait::mix(a, b)"],
        "src/ops/forms.cpp": ["Tensor::mix_(", "Tensor blend("],
        "python/src/declared/families.cpp": ['"blend_"', "- `share`: Of `other`.", 'nb::kw_only(), "share"_a = 0.5'],
    }
    assert list(written) == list(expected)
    assert [part for path, parts in expected.items() for part in parts if part not in written[path]] == []


def test_a_layer_gets_a_constructor_and_a_class(tree):
    function = "/// Shrinks. @in_place\nTensor shrink(const Tensor& input, Number bound = 0.5);"
    declare(tree, "nn/activation.hpp", "plait::nn::functional", function)
    layer = "/// @calls(shrink)\nstruct Shrink : Lambda { explicit Shrink(Number bound = 0.5); };"
    declare(tree, "nn/stateless.hpp", "plait::nn", layer)
    assert generate("--root", tree).returncode == 0
    assert "Shrink::Shrink(Number bound)" in (tree / "src/nn/stateless.inc").read_text()
    assert "F.shrink(input, self.bound, self.inplace)" in (tree / "python/plait/nn/stateless.py").read_text()


@pytest.mark.parametrize(
    ("tag", "message"), [("@inplace", "@inplace is not one of"), ("@optional(shar)", "@optional names a parameter")]
)
def test_a_wrong_tag_is_refused(tree, tag, message):
    declare(tree, "ops/elementwise.hpp", "plait", MIX.replace("@in_place", tag))
    assert f"include/plait/ops/elementwise.hpp: mix: {message}" in generate("--root", tree).stderr


def test_a_new_method_rebuilds_one_object_of_the_library():
    build = Path(plait.__file__).parents[2]
    records = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True).split("\n\n")
    library = {record.partition(":")[0]: record for record in records if record.startswith("src/")}
    assert sum("/basic_methods.inc" in record for record in library.values()) > 5
    for header in "plait/detail/methods.inc", "plait/ops/all.hpp":
        assert [Path(name).name for name, record in library.items() if header in record] == ["forms.cpp.o"]
