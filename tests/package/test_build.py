"""Installs the build in PLAIT_BUILD, and checks what it offers."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from user import ROOT, User, blocks

BUILD = Path(os.environ["PLAIT_BUILD"])
LIBRARY = BUILD / "bin/libplait.so"


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path, PREFIX=str(tmp_path / "installed"))
    user.run('cmake --install "$PLAIT_BUILD" --prefix "$PREFIX"')
    return user


def test_find_package_on_a_moved_prefix(user):
    user.move_prefix("moved prefix")
    user.build_project("With find_package")
    if (BUILD / "bin/libplait_opencl.so").exists():
        user.assert_opencl_throws("build/train")


def test_pkg_config_on_a_moved_prefix(user):
    user.move_prefix("moved")
    user.build_with_pkg_config()


def test_the_page_names_the_packages_that_dev_installs():
    lists = re.findall(r"(?:dependencies|library_packages)\+?=\((.*)\)", (ROOT / "dev").read_text())
    packages = set(" ".join(lists).split()) - {'"${dependencies[@]}"'}
    assert {"g++", "libhwy-dev"} < packages <= set(blocks("Installing")[0].split())


@pytest.mark.parametrize("features", [["SVE"], ["SVE", "SVE2"], ["SVE", "SVE2", "SVE2_AES", "AES", "CRYPTO"]])
def test_flags_that_enable_sve_leave_the_kernels_on_neon(features):
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    (command,) = [shlex.split(entry["command"]) for entry in commands if entry["file"].endswith("simd/math.cpp")]
    arm = ["-U__x86_64__", "-D__aarch64__", "-D__ARM_NEON", *(f"-D__ARM_FEATURE_{name}" for name in features)]
    probe = """#include <hwy/detect_targets.h>
        static_assert((HWY_TARGETS & (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)) == 0);
        static_assert(HWY_TARGETS & HWY_NEON);"""
    compiler = [*command[: command.index("-o")], *arm, "-w", "-fsyntax-only", "-xc++", "-"]
    subprocess.run(compiler, input=probe, text=True, check=True)


def exports(library):
    command = ["nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", library]
    return subprocess.check_output(command, text=True).splitlines()


def qualified_name(symbol):
    """The parts of a symbol's name, without template arguments, parameters, a result or an operator's sign."""
    symbol = re.sub(r"^(vtable|typeinfo|typeinfo name) for |\[abi:\w+]|(?<=::operator)\W.*|~", "", symbol)
    while (shorter := re.sub(r"<[^<>]*>", "", symbol)) != symbol:
        symbol = shorter
    return symbol.partition("(")[0].split()[-1].split("::")


def test_the_library_exports_only_what_the_headers_declare():
    headers = "".join(path.read_text() for path in (ROOT / "include").rglob("*.*"))
    headers = re.sub(r"//.*", "", headers)
    # A macro adds the underscore of an in-place method.
    words = {word + ending for word in re.findall(r"\w+", headers) for ending in ["", "_"]}
    opaque_members = set(re.findall(r"^ +(?:class|struct) (\w+);", headers, re.M))

    def is_public(symbol):
        parts = qualified_name(symbol)
        return parts[0] == "plait" and words.issuperset(parts) and opaque_members.isdisjoint(parts)

    symbols = exports(LIBRARY)
    assert "typeinfo for plait::ShapeError" in symbols
    assert [symbol for symbol in symbols if not is_public(symbol)] == []


def test_the_source_marks_only_the_entries_of_plugins_for_export():
    lines = [line for path in (ROOT / "src").rglob("*.[ch]pp") for line in path.read_text().splitlines()]
    assert [line for line in lines if "PLAIT_API" in line and not line.startswith('extern "C"')] == []


def test_what_is_loaded_at_run_time_exports_only_its_entry():
    (module,) = (BUILD / "python/plait").glob("_core.*.so")
    assert exports(module) == ["PyInit__core"]
    for plugin in (BUILD / "bin").glob("libplait_*.so"):
        assert exports(plugin) == ["plait_transport" if "mpi" in plugin.name else "plait_plugin"]


def dynamic_section(library):
    return subprocess.check_output(["readelf", "--dynamic", library], text=True)


def test_the_library_outlives_dlclose():
    assert "NODELETE" in dynamic_section(LIBRARY)


def test_the_module_leaves_the_interpreters_search_path_in_force():
    (module,) = (BUILD / "python/plait").glob("_core.*.so")
    assert "(RUNPATH)" not in dynamic_section(module)
