"""A side in Python, which answers as side.py describes: serve.py LIBRARY DEVICE THREADS."""

import shlex
import sys

from libraries import LIBRARIES, results_in
from runtimes import RUNTIMES


def main(name: str, device: str, threads: str) -> None:
    library = (LIBRARIES | RUNTIMES)[name](device, int(threads))
    print(library.title, library.version, flush=True)
    for line in sys.stdin:
        command, _, argument = line.rstrip("\n").partition(" ")
        if command == "prepare":
            work, dtype, *shapes = shlex.split(argument)
            step = library.prepare(work, dtype, [tuple(map(int, shape.split(","))) for shape in shapes])
            print("ready", flush=True)
        elif command == "time":
            print(library.seconds_for(step, int(argument)), flush=True)
        elif command == "bytes":
            print(library.input_bytes, sum(result.nbytes for result in results_in(step())), flush=True)
        elif command == "flops":
            print(library.flops_of(step), flush=True)
        else:
            result = library.result_of(step)
            result.tofile(argument)
            print(*result.shape, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
