"""The reference builds, has every public name and no other, and notices one that is not described."""

import html
import re
import subprocess
import sys
import types

import from_headers
import from_package
import pytest
import write

import plait


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    result = subprocess.run([sys.executable, "-B", write.__file__, folder], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return {path.stem: path.read_text(encoding="utf-8") for path in folder.iterdir()}


def anchors(page):
    return {html.unescape(name) for name in re.findall(r' id="([^"]*)"', page)}


def test_every_exported_cpp_name_is_there(pages):
    exported = set()
    for header in (write.ROOT / "include").rglob("*.hpp"):
        text = header.read_text(encoding="utf-8")
        text = re.sub(r"(?ms)^namespace (\S*detail\S*) \{\n([^\n]*\n\}$|.*?^\}  // namespace \1$)", "", text)
        text = re.sub(r"#define(.*\\\n)*.*", "", text)
        exported.update(re.findall(r"(?:class|struct) PLAIT_API (\w+) [:{]", text))
        exported.update(re.findall(r"PLAIT_API(?: [^(;{]*?)?? ((?:operator )?\w+)\(", text))
    from_macros = {"erfinv", "erfinv_", "logaddexp", "ReflectionPad2d", "operator%=", "PLAIT_AXIS"}
    assert len(exported) > 250
    assert (exported | from_macros) - {name.rpartition("::")[2] for name in anchors(pages["cpp"])} == set()


def test_every_python_name_is_there(pages):
    owners = ["", ".Tensor", ".nn", ".nn.Module", ".nn.functional", ".nn.init", ".optim", ".optim.Optimizer"]
    names = set()
    for path in (f"plait{owner}" for owner in owners):
        owner = eval(path, {"plait": plait})
        names.update(f"{path}.{name}" for name in getattr(owner, "__all__", dir(owner)) if name[0] != "_")
    assert names - anchors(pages["python"]) == set()


def test_links_lead_somewhere_and_internals_stay_out(pages):
    for page in pages.values():
        assert {html.unescape(target) for target in re.findall(r'href="#([^"]*)"', page)} <= anchors(page)
        text = re.sub(r"<[^>]*>", "", page)
        assert not re.findall(r".*(?:detail::|PLAIT_API|type-parameter|\b_core\b| at 0x).*", text)


def test_a_declaration_without_a_comment_is_noticed(tmp_path):
    (tmp_path / "plait").mkdir()
    (tmp_path / "plait/sample.hpp").write_text("""
namespace plait {
/// Both of these.
int first();
int second();

int bare();
// A note is no description.
int noted();
/// See docs/absent.md.
struct Box {
  Box();

  int method();
 private:
  int hidden();
};
namespace detail {
int internal();
}
}
""")
    assert list(write.faults(from_headers.sections(tmp_path))) == [
        "plait::bare, plait::noted: no description",
        "plait::Box: there is no docs/absent.md",
        "plait::Box::method: no description",
    ]


def test_a_python_name_without_a_docstring_is_noticed():
    module = types.ModuleType("plait.sample", "A module.")
    source = """
class Base:
    "A class."
    def described(self): "A method."
    def bare(self): ...
    def _hidden(self): ...
class Derived(Base):
    def described(self): ...
def function(): ...
"""
    exec(source, vars(module))
    assert list(write.faults(from_package.sections(module, {}))) == [
        f"plait.sample.{name}: no description" for name in ("Base.bare", "Derived", "function")
    ]
