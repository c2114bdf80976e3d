"""Checks README.md, CHANGELOG.md and the pages in docs: their code blocks, links, paths and `./dev` commands.

Each cpp and python block is run, and must print exactly the text block straight after it, or nothing if there is none.
The blocks of a page run in order in one empty folder. C++ with `int main(` is a whole program. Other C++ is the body of
a function, after <iostream>, <plait/plait.hpp>, the block's own includes and `using namespace plait`. Blocks of sh and
cmake are parsed, but not run.

A comment on the line before a block marks it, as in `<!-- test: continues; does not compile -->`:

  continues                 runs after the page's previous block in that language, and sees its names
  declarations              is C++ at namespace scope
  does not compile          has, as its text block, a part of the compiler's first error
  ranks N                   runs under the MPI launcher
  needs DEVICE              is skipped where there is no such device
  excerpt of PATH           is not run, but its lines are in that file, indentation aside
  unchecked because REASON  is reported as skipped
"""

import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from pages import Page

import plait
from programs import Runner, call

ROOT = Path(__file__).resolve().parents[2]
MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = sorted(ROOT.glob("docs/*/**/*.md"))
SOURCE_PATH = re.compile(r"(bench|cmake|docs|examples|include|python|src|tests)/[\w./-]+")

read = cache(Page)


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(ROOT)))


@pytest.fixture(scope="module")
def runner(request, tmp_path_factory):
    """Compiles only the pages that were selected."""
    chosen = [item for item in request.session.items if item.originalname == "test_code_prints_what_the_page_says"]
    programs = [program for item in chosen for program in read(item.callspec.params["path"]).programs()]
    return Runner(programs, tmp_path_factory.mktemp("build"))


@each(MANUAL)
def test_code_prints_what_the_page_says(path, runner, tmp_path, subtests):
    for program in read(path).programs():
        with subtests.test(line=program[0].line):
            marks = {mark: argument for block in program for mark, argument in block.marks.items()}
            if "needs" in marks and marks["needs"] not in [device.type for device in plait.devices()]:
                pytest.skip(f"{program[0].place}: there is no {marks['needs']} device")
            if "ranks" in marks and not os.environ["MPIEXEC"]:
                pytest.skip(f"{program[0].place}: plait was built without MPI")
            runner.check(program, tmp_path)


def unindented(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines()) + "\n"


def check_unrun(block, folder):
    if "unchecked because" in block.marks:
        pytest.skip(f"{block.place}: {block.marks['unchecked because']}")
    if source := block.marks.get("excerpt of"):
        assert unindented(block.content) in unindented((ROOT / source).read_text()), f"{block.place}: not in {source}"
        assert not block.output, f"{block.place}: an excerpt is not run, so it has no output"
        return
    assert block.language in ("sh", "cmake"), f"{block.place}: nothing checks a block of `{block.language}`"
    if block.language == "sh":
        result = call(["bash", "-n"], source=block.content)
    else:
        (folder / "block.cmake").write_text(f"function(never_called)\n{block.content}endfunction()\n")
        result = call([os.environ["CMAKE"], "-P", folder / "block.cmake"])
    assert result.returncode == 0, f"{block.place}: {result.stderr}"


@each(MANUAL)
def test_other_blocks_are_sound(path, tmp_path, subtests):
    for block in read(path).blocks:
        if not block.is_code:
            with subtests.test(line=block.line):
                check_unrun(block, tmp_path)


@cache
def dev_commands():
    return {"help", *re.findall(r"^  ([a-z][\w-]*)", call([ROOT / "dev", "help"]).stdout, re.MULTILINE)}


def missing_names(page):
    for text in [*page.spans, *page.blocks]:
        for command in re.findall(r"\./dev ([a-z][\w-]*)", text.content):
            if command not in dev_commands():
                yield f"{text.place}: there is no ./dev {command}"
    for span in page.spans:
        if SOURCE_PATH.fullmatch(span.content) and not (ROOT / span.content).exists():
            yield f"{span.place}: there is no {span.content}"


@each(MANUAL)
def test_commands_and_paths_exist(path):
    assert not list(missing_names(read(path)))


def broken_links(page):
    for link in page.links:
        url = urlsplit(link.content)
        if url.scheme:
            continue
        target = (page.path.parent / unquote(url.path)).resolve() if url.path else page.path
        if not target.exists() or (url.fragment and unquote(url.fragment) not in read(target).anchors):
            yield f"{link.place}: there is no {link.content}"


@each(MANUAL + REFERENCE)
def test_links_lead_somewhere(path):
    assert not list(broken_links(read(path)))


def test_the_readme_links_to_every_page():
    linked = {ROOT / urlsplit(link.content).path for link in read(MANUAL[0]).links}
    assert not set(MANUAL[1:]) - linked
