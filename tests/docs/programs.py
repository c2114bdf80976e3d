"""Compiles and runs the blocks of pages. A program is a list of blocks, each continuing the one before."""

import difflib
import os
import re
import shlex
import subprocess
import sys
from functools import cached_property
from pathlib import Path

# Printed between the blocks of a program, to tell whose output is whose.
SEPARATOR = "\f"
INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)


def call(command, folder=None, source=""):
    """Only a hang takes as long as the timeout."""
    return subprocess.run(command, cwd=folder, input=source, capture_output=True, text=True, timeout=600)


def compile_cpp(source, *options):
    warnings = ["-Wall", "-Wextra", "-Werror", "-Wno-unused-variable", "-Wno-unused-but-set-variable"]
    compiler = [os.environ["CXX"], *shlex.split(os.environ["CXXFLAGS"]), "-std=c++20", "-O0", *warnings]
    return call([*compiler, "-x", "c++", "-", *options], source=source)


def build(source, executable):
    library = Path(os.environ["PLAIT_LIBRARY"])
    result = compile_cpp(source, "-x", "none", library, f"-Wl,-rpath,{library.parent}", "-pthread", "-o", executable)
    assert result.returncode == 0, result.stderr
    return executable


def is_whole(program):
    return "int main(" in program[0].content


def is_refused(program):
    return "does not compile" in program[-1].marks


def located(block, code):
    return f'#line {block.line + 1} "{block.page}"\n{code}'


def namespace(program, name):
    """Each block's statements are in a scope within those of the block before, so it may declare a name again."""
    declarations, statements = "", []
    for block in program:
        code = located(block, INCLUDE.sub("", block.content))
        declarations += code if "declarations" in block.marks else ""
        statements.append("{\n" + ("" if "declarations" in block.marks else code))
    body = f'std::cout << "{SEPARATOR}" << std::flush;\n'.join(statements) + "}" * len(program)
    return f"namespace {name} {{\nusing namespace plait;\n{declarations}void run() {body}\n}}\n"


def joined(programs):
    """One source, whose `main` runs the program that its argument numbers."""
    includes = [line for program in programs for block in program for line in INCLUDE.findall(block.content)]
    headers = "\n".join(["#include <iostream>", "#include <plait/plait.hpp>", *includes])
    names = [f"snippet{number}" for number in range(len(programs))]
    functions = ", ".join(f"{name}::run" for name in names)
    main = f"int main(int, char** words) {{ std::vector{{{functions}}}[std::stoi(words[1])](); }}"
    return "\n".join([headers, *map(namespace, programs, names), main])


def script(program):
    """Leading blank lines make a traceback give the page's line."""
    sources = [("\n" * block.line + block.content, str(block.page)) for block in program]
    return f"\nprint(end={SEPARATOR!r}, flush=True)\n".join(f"exec(compile(*{source!r}, 'exec'))" for source in sources)


def check_refusal(program):
    block = program[-1]
    assert block.output, f"{block.place}: a text block must give the compiler's message"
    errors = [line for line in compile_cpp(joined([program]), "-fsyntax-only").stderr.splitlines() if "error:" in line]
    first = errors[0] if errors else "it compiled"
    assert block.output.strip() in first, f"{block.place}: expected `{block.output.strip()}`, but {first}"


def check_output(program, result):
    outputs = result.stdout.split(SEPARATOR)
    last = program[min(len(outputs), len(program)) - 1]
    assert result.returncode == 0, f"{last.place}: ended with status {result.returncode}\n{result.stderr}"
    assert len(outputs) == len(program), f"{last.place}: {len(outputs)} of {len(program)} blocks ran"
    for block, output in zip(program, outputs, strict=True):
        lines = difflib.unified_diff(block.output.split("\n"), output.split("\n"), "page", "printed", lineterm="")
        difference = "\n".join(lines)
        assert not difference, f"{block.place}: the output differs\n{difference}"


class Runner:
    """Runs any of `programs`. The C++ fragments share one executable, since headers are most of the cost of each."""

    def __init__(self, programs, folder):
        self.folder = folder
        self.fragments = [p for p in programs if p[0].language == "cpp" and not is_whole(p) and not is_refused(p)]

    @cached_property
    def shared_executable(self):
        """Or the failure to build it, which is kept so that it is not compiled again for each program."""
        try:
            return build(joined(self.fragments), self.folder / "fragments")
        except AssertionError as error:
            return error

    def command(self, program):
        first = program[0]
        if first.language == "python":
            return [sys.executable, "-B", "-W", "error", "-c", script(program)]
        if is_whole(program):
            return [build(located(first, first.content), self.folder / "whole")]
        if isinstance(self.shared_executable, AssertionError):
            raise self.shared_executable
        return [self.shared_executable, str(self.fragments.index(program))]

    def check(self, program, folder):
        if is_refused(program):
            return check_refusal(program)
        ranks = program[0].marks.get("ranks")
        launcher = [os.environ["MPIEXEC"], "-n", ranks] if ranks else []
        return check_output(program, call([*launcher, *self.command(program)], folder))
