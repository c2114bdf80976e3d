"""A faulty page must fail the checks, at the line of its fault."""

import pytest
from pages import Page
from test_manual import broken_links, check_unrun, missing_names

from programs import Runner

ONE = "```python\nx = 1\nprint(x)\n```\n\n"
PRINTS_ONE = "```text\n1\n```\n\n"
CONTINUES = "<!-- test: continues -->\n"


def check(text, folder):
    (folder / "page.md").write_text(text)
    page = Page(folder / "page.md")
    runner = Runner(page.programs(), folder)
    for program in page.programs():
        runner.check(program, folder)
    for block in page.blocks:
        if not block.is_code:
            check_unrun(block, folder)
    assert not (faults := [*broken_links(page), *missing_names(page)]), faults


def test_a_sound_page_passes(tmp_path):
    check(f"# A `b`, c\n\n[d](#a-b-c) `./dev test`\n\n{ONE}{PRINTS_ONE}{CONTINUES}```python\nx\n```\n", tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ONE, "1: the output differs"),
        (f"{ONE}```text\n2\n```\n", "1: the output differs"),
        (f"{ONE}{CONTINUES}```python\nx\n```\n{PRINTS_ONE}", "1: the output differs"),
        (f"{ONE}{PRINTS_ONE}```python\nx\n```\n", "10: ended with status 1"),
        (f"{ONE}{PRINTS_ONE}{CONTINUES}```python\ny\n```\n", "11: ended with status 1"),
        (f"```python\nraise SystemExit\n```\n{CONTINUES}```python\n```\n", "1: 1 of 2 blocks ran"),
        ("```cpp\nint main() {\n  return y;\n}\n```\n", "3:.*error"),
        ("```cpp\nint main() { return 3; }\n```\n", "1: ended with status 3"),
        (f"{CONTINUES}{ONE}", "2: there is no block to continue"),
        (f"{CONTINUES}\nProse\n", "3: a block must follow"),
        (f"<!-- test: skip -->\n{ONE}", "1: `skip` is none of"),
        (f"<!-- test: excerpt of dev -->\n{ONE}", "2: not in dev"),
        (PRINTS_ONE, "1: nothing checks"),
        ("```c++\n```\n", "1: nothing checks"),
        ("    indented\n", "1: nothing checks"),
        ("```sh\nif true\n```\n", "1: .*syntax error"),
        ("```cmake\nproject(\n```\n", "1: CMake Error"),
        ("```sh\n./dev nothing\n```\n", "1: there is no ./dev nothing"),
        ("First\n`src/nothing.cpp`\n", "2: there is no src/nothing.cpp"),
        ("| A |\n| --- |\n| [b](nothing.md) |\n", "3: there is no nothing.md"),
        ("# A\n\n[b](page.md#b)\n", "3: there is no page.md#b"),
    ],
)
def test_a_fault_is_found_at_its_line(text, message, tmp_path):
    with pytest.raises((AssertionError, ValueError), match=rf"page\.md:{message}"):
        check(text, tmp_path)
