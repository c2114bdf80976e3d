"""A side in Python, which answers as side.py describes: serve.py plait|torch|numpy|jax DEVICE THREADS."""

import sys

from libraries import LIBRARIES


def main(name: str, device: str, threads: str) -> None:
    library = LIBRARIES[name](device, int(threads))
    print(library.title, library.version, flush=True)
    for line in sys.stdin:
        command, argument = line.rstrip("\n").split(" ", 1)
        if command == "prepare":
            work, dtype, *shapes = argument.split()
            step = library.prepare(work, dtype, [tuple(map(int, shape.split(","))) for shape in shapes])
            print("ready", flush=True)
        elif command == "time":
            print(library.seconds_for(step, int(argument)), flush=True)
        else:
            result = library.result_of(step)
            result.tofile(argument)
            print(*result.shape, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
