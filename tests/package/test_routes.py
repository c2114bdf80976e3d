"""Each way to install plait, from a repository that holds the working tree. `./dev package NAME` runs test_NAME."""

import json
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from user import ROOT, User, assert_trained, blocks

# The part of the manylinux policy's list that plait uses.
MANYLINUX = {"libc", "libm", "libgcc_s", "libstdc++", "libz"}
BUNDLED = {"libfmt", "libhwy", "libsleef", "libzip"}
COUNT_RANKS = "import plait.distributed as d; d.init_process_group(); print(d.get_world_size(), end='')"


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=plait", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in ["init -q -b main", "add -A", "commit -q -m plait"]:
        subprocess.run([*git, *command.split()], cwd=folder, check=True)
    return folder


@pytest.fixture
def user(tmp_path, repository):
    # The routes build the same code in different folders, and with these only the first has to compile it.
    compile_once = {
        "CXX": os.environ.get("CXX", "g++"),  # CMake and pip would each choose another name
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CCACHE_PREFIX_CPP": str(repository / "tests/package/without_paths"),
        "CCACHE_NODIRECT": "1",
        "CCACHE_IGNOREOPTIONS": "-fno-lto",
    }
    return User(tmp_path, PLAIT_GIT=repository.as_uri(), PREFIX=str(tmp_path / "installed"), **compile_once)


def install_and_move(user, shared):
    (commands,) = blocks("Into a prefix")
    user.run(commands.replace("SHARED_LIBS=ON", f"SHARED_LIBS={shared}"))
    shutil.rmtree(user.folder / "plait")
    user.move_prefix("moved")


def test_shared(user):
    install_and_move(user, "ON")
    user.build_project("With find_package")
    user.assert_opencl_throws("build/train")
    user.build_with_pkg_config()
    # A sanitizer's dlopen searches neither where the library's would nor where the program's would.
    user.build_with_pkg_config(compiler_options="-fsanitize=address")
    user.assert_opencl_throws("ASAN_OPTIONS=detect_leaks=0 ./train")


def test_static(user):
    install_and_move(user, "OFF")
    user.build_project("With find_package")
    user.build_with_pkg_config()
    user.build_with_pkg_config(options="--static")
    assert "libplait" not in user.run("readelf --dynamic build/train train")

    assert re.search("caught Error: .*libplait_opencl.so", user.run("build/train opencl"))
    user.run('cp "$PREFIX"/lib/libplait_*.so build')
    user.assert_opencl_throws('PATH="$PWD/build" train')

    listing = user.run('readelf --wide --section-headers --symbols "$PREFIX/lib/libplait.a"')
    initialised = [member for member in listing.split("\nFile: ") if ".init_array" in member]
    assert initialised
    for member in initialised:
        name = member.partition("\n")[0]
        assert ".init_array " not in member, f"{name} is initialised after the program's own variables"
        assert re.search(r"GLOBAL +\w+ +\d+ ", member), f"{name} has only an initialiser, so the linker drops it"


def test_fetch(user):
    user.variables["CMAKE_EXPORT_COMPILE_COMMANDS"] = "ON"
    user.build_project("As part of your build")
    user.assert_opencl_throws("build/train")
    cache = (user.folder / "build/CMakeCache.txt").read_text()
    assert not re.search("^(BUILD_SHARED_LIBS|CMAKE_INSTALL_LIBDIR)", cache, re.M)
    assert_leaves_the_parent_alone(user)

    assert_trained(user.run("cmake build -DBUILD_SHARED_LIBS=OFF && cmake --build build && build/train"))
    assert "libplait" not in user.run("readelf --dynamic build/train")
    assert_leaves_the_parent_alone(user)


def assert_leaves_the_parent_alone(user):
    commands = json.loads((user.folder / "build/compile_commands.json").read_text())
    (command,) = [entry["command"] for entry in commands if entry["file"] == str(user.folder / "train.cpp")]
    flags = {word for word in command.split() if word.startswith("-")} - {"-std=gnu++20"}
    assert flags == {f"-I{user.folder}/build/_deps/plait-src/include", "-O3", "-DNDEBUG", "-o", "-c"}
    user.run('cmake --install build --prefix "$PREFIX"')
    assert not Path(user.variables["PREFIX"]).exists()


def install_package(user, commands):
    assert_trained(user.run(commands))
    user.assert_opencl_throws("env/bin/python train.py")
    assert user.run(f'mpirun -n 2 env/bin/python -c "{COUNT_RANKS}"') == "22"
    (package,) = user.folder.glob("env/lib/*/site-packages/plait")
    assert (package / "_core/__init__.pyi").exists()
    assert (package / "py.typed").exists()


def make_then_install(user, heading):
    make, install = blocks(heading)
    user.run(make)
    shutil.rmtree(user.folder / "plait")
    install_package(user, install)


def test_git(user):
    install_package(user, *blocks("From git"))


def test_sdist(user):
    make_then_install(user, "From a source distribution")


def test_conda(user):
    create, install = blocks("With conda-forge")
    user.run(create)
    user.activate_conda("env")
    user.variables |= {"CXX": "g++", "PREFIX": str(user.folder / "env")}
    assert_trained(user.run(install))
    assert user.run(f'mpirun -n 2 python -c "{COUNT_RANKS}"') == "22"
    user.build_project("With find_package")

    libraries = dict(re.findall(r"(lib\w+)\S* => (\S+)", user.run("ldd build/train")))
    assert all(Path(libraries[name]).resolve().is_relative_to(user.folder / "env") for name in BUNDLED)
    assert_fetched_dlpack_configures(user)


def assert_fetched_dlpack_configures(user):
    """With a stand-in for its source, which asks for as old a CMake."""
    (user.folder / "dlpack").mkdir()
    project = "cmake_minimum_required(VERSION 3.2)\nadd_library(dlpack::dlpack INTERFACE IMPORTED GLOBAL)\n"
    (user.folder / "dlpack/CMakeLists.txt").write_text(project)
    user.run('cmake plait/build -DCMAKE_DISABLE_FIND_PACKAGE_dlpack=ON -DFETCHCONTENT_SOURCE_DIR_DLPACK="$PWD/dlpack"')
    assert (user.folder / "plait/build/_deps/dlpack-build").is_dir()


def libraries_mapped_by(user, code):
    """Runs `code`, and gives the shared libraries that the process then has, and the standard modules."""
    report = (
        "import sys; print('modules', *(name for name in sys.modules if name in sys.stdlib_module_names)); "
        "print(open('/proc/self/maps').read())"
    )
    output = user.run(f'env/bin/python -c "{code}; {report}"')
    libraries = {Path(path) for path in re.findall(r" (/.*\.so[.\d]*)$", output, re.M)}
    return libraries, re.search("^modules (.*)", output, re.M)[1].split()


def stem(library):
    return re.match(r"[^-.]+", library.name)[0]


def test_wheel(user):
    make_then_install(user, "From a wheel")
    (wheel,) = user.folder.glob("plait-*manylinux*.whl")

    mapped, modules = libraries_mapped_by(user, "import train")
    pythons_own, _ = libraries_mapped_by(user, f"import {', '.join(modules)}")
    inside = {library for library in mapped if library.is_relative_to(user.folder / "env")}
    assert {stem(library) for library in inside} >= BUNDLED
    assert {stem(library) for library in mapped - inside - pythons_own} <= MANYLINUX

    with zipfile.ZipFile(wheel) as archive:
        files = [Path(name) for name in archive.namelist() if not name.endswith("/")]
        licences = {file.name.lower(): archive.read(str(file)).decode() for file in files if "licenses" in file.parts}
    held = {stem(file) for file in files if file.parent.name == "plait.libs"}
    assert BUNDLED <= held <= BUNDLED | {"libbz2", "libcrypto", "liblzma", "libzstd"}
    # libcrypto is in the package libssl.
    for work in [*held - {"libcrypto"}, "libssl", "nanobind", "robin_map", "dlpack", "json"]:
        assert any(work in name and "Copyright" in text for name, text in licences.items()), work
    assert "TERMS AND CONDITIONS" in licences["apache-2.0"]
