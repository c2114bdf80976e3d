"""Makes a wheel that holds the libraries it needs, and their licences: make_wheel.py FOLDER.

It runs on Debian or Ubuntu, whose packages supply those licences, among the tools that `./dev wheel` installs.
"""

import importlib.metadata
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# The plugins' libraries must suit the machine's drivers and network, so they stay the machine's own.
NOT_BUNDLED = ["libOpenCL.so*", "libclblast.so*", "libmpi*.so*"]
# Debian's packages whose headers are compiled in.
HEADER_ONLY = ["libdlpack-dev", "nlohmann-json3-dev", *(["libxbyak-dev"] if platform.machine() == "x86_64" else [])]


def run(module: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", module, *arguments], check=True, stdout=sys.stderr)


def only(folder: Path, pattern: str = "*") -> Path:
    (path,) = folder.glob(pattern)
    return path


def package_of(library: Path) -> str:
    # auditwheel adds a hash to the name. Its own list of packages misses those that install into /lib.
    name = re.sub(r"-[0-9a-f]{8}\.", ".", library.name)
    return subprocess.check_output(["dpkg-query", "--search", f"*/{name}"], text=True).partition(":")[0]


def add_debian_licences(packages: list[str], folder: Path) -> None:
    for package in packages:
        notice = Path("/usr/share/doc", package, "copyright").read_text()
        (folder / package).write_text(notice)
        # A notice refers to the text of a common licence, and does not hold it.
        for path in re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice):
            shutil.copy(path, folder)


def add_nanobind_licences(folder: Path) -> None:
    files = {file.name: file for file in importlib.metadata.files("nanobind") or []}
    (folder / "nanobind").write_text(files["LICENSE"].read_text())
    # nanobind holds this library, whose licence is its header's first comment.
    (folder / "robin_map").write_text("".join(files["robin_map.h"].read_text().partition("*/\n")[:2]))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plain, repaired, unpacked = (Path(scratch, name) for name in ["plain", "repaired", "unpacked"])
        run("pip", "wheel", "--wheel-dir", plain, Path(__file__).parents[1])
        run("auditwheel", "repair", *(f"--exclude={name}" for name in NOT_BUNDLED), "-w", repaired, only(plain))
        run("wheel", "unpack", "--dest", unpacked, only(repaired))

        bundled = [package_of(library) for library in only(unpacked, "*/plait.libs").iterdir()]
        licences = only(unpacked, "*/*.dist-info") / "licenses/bundled"
        licences.mkdir()
        add_debian_licences(bundled + HEADER_ONLY, licences)
        add_nanobind_licences(licences)
        run("wheel", "pack", "--dest-dir", sys.argv[1], only(unpacked))


if __name__ == "__main__":
    main()
