"""The time and memory that loading a file takes, beside NumPy and the safetensors package."""

import json
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy


def write_files(folder: Path) -> Iterator[tuple[str, Path, int]]:
    """Has the peers write each file, and yields its description, its path and the bytes of its tensors."""
    generator = np.random.default_rng(0)
    large = generator.standard_normal((8000, 8000), dtype=np.float32)
    path = folder / "file.npy"
    for name, array in {
        "one tensor": large,
        "Fortran order": large.T,
        "big-endian": large.astype(">f4"),
        "bool": large.view(np.uint8) > 127,
    }.items():
        np.save(path, array)
        yield f".npy, {name}", path, array.nbytes

    for name, arrays in {
        "25 tensors": np.split(large, 25),
        "500 tensors": np.split(large, 500),
        "10,000 tensors": generator.standard_normal((10_000, 16, 16), dtype=np.float32),
    }.items():
        named = {f"layers.{i}.weight": array for i, array in enumerate(arrays)}
        size = sum(array.nbytes for array in arrays)
        path = folder / "file.safetensors"
        safetensors.numpy.save_file(named, path)
        yield f".safetensors, {name}", path, size
        path = folder / "file.npz"
        np.savez(path, **named)
        yield f".npz, {name}", path, size
        if name != "500 tensors":
            np.savez_compressed(path, **named)
            yield f".npz, compressed, {name}", path, size


def loader(side: str, path: Path) -> Callable[[Path], object]:
    if side == "plait":
        import plait

        return plait.load
    # NumPy reads an archive's members only when they are asked for.
    peers = {".npy": np.load, ".npz": lambda file: dict(np.load(file)), ".safetensors": safetensors.numpy.load_file}
    return peers[path.suffix]


def status_bytes(field: str) -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024


def load_once(side: str, path: Path) -> tuple[float, int]:
    """The seconds, and the rise in peak resident memory."""
    load = loader(side, path)
    kept = []
    before = status_bytes("VmRSS")
    seconds = timeit.timeit(lambda: kept.append(load(path)), number=1)
    return seconds, status_bytes("VmHWM") - before


def load_in_new_process(side: str, path: Path) -> list[float]:
    """A second load in one process would find plait's cache of memory filled."""
    return json.loads(subprocess.check_output([sys.executable, __file__, side, path]))


def print_table(rounds: int) -> None:
    """The best time and the highest peak of each side, which take turns."""
    print("| File | Tensors, MB | plait, ms | Peer, ms | plait, peak MB | Peer, peak MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for name, path, size in write_files(Path(folder)):
            runs = [[load_in_new_process(side, path) for side in ("plait", "peer")] for _ in range(rounds)]
            seconds, peaks = np.min(runs, axis=0)[:, 0], np.max(runs, axis=0)[:, 1]
            figures = (size / 1e6, *(seconds * 1e3), *(peaks / 1e6))
            print(f"| {name} | " + " | ".join(f"{figure:.0f}" for figure in figures) + " |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(json.dumps(load_once(sys.argv[1], Path(sys.argv[2]))))
    else:
        print_table(rounds=int(sys.argv[1]))
