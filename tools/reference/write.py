"""Writes the C++ and Python references: write.py FOLDER, with the built package on the path.

It fails if a public name has no description, or if one points to a page that does not exist.
"""

import re
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from string import Template

import from_headers
import from_package
from entries import Entry
from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name

import plait
import plait.distributions  # `import plait` leaves it out

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
FORMATTER = HtmlFormatter()
MARKDOWN = MarkdownIt("commonmark", {"html": False})


def flattened(entries: list[Entry]) -> Iterator[Entry]:
    for entry in entries:
        yield entry
        yield from flattened(entry.members)


def faults(sections: list[Entry]) -> Iterator[str]:
    for entry in flattened(sections):
        names = ", ".join(dict.fromkeys(entry.names)) or entry.heading
        if entry.needs_text and not entry.text:
            yield f"{names}: no description"
        for page in re.findall(r"docs/[\w/-]+\.md", entry.text):
            if not (ROOT / page).exists():
                yield f"{names}: there is no {page}"


def link(text: str, target: str) -> str:
    return f'<a href="#{escape(target)}">{escape(text)}</a>'


def contents(entries: list[Entry]) -> str:
    items = [f"<li>{link(entry.heading, entry.heading)}{contents(entry.members)}" for entry in entries if entry.heading]
    return f"<ul>{''.join(items)}</ul>" if items else ""


def index(sections: list[Entry]) -> str:
    names = {name for entry in flattened(sections) for name in entry.names}
    # Operators and constructors are found under their classes.
    listed = (name for name in names if not re.search(r"::operator\b|\b(\w+)::\1$|__init__", name))
    ordered = sorted(listed, key=lambda name: (re.split(r"::|\.", name)[-1].lower(), name))
    return "\n".join(link(re.sub(r"^plait(::|\.)", "", name), name) for name in ordered)


def body(entries: list[Entry], lexer: Lexer, anchors: set[str], level: int = 2) -> Iterator[str]:
    for entry in entries:
        # A link leads to the first of a name's overloads.
        for name in sorted({entry.heading, *entry.names} - anchors):
            anchors.add(name)
            yield f'<a id="{escape(name)}"></a>'
        if entry.heading:
            yield f"<h{level}>{escape(entry.heading)}</h{level}>"
        if entry.declarations:
            yield highlight("\n".join(entry.declarations), lexer, FORMATTER)
        yield f'<div class="text">{MARKDOWN.render(entry.text)}</div>'
        if entry.members:
            yield from ["<section>", *body(entry.members, lexer, anchors, level + 1), "</section>"]


def page(title: str, sections: list[Entry], language: str) -> str:
    return Template((HERE / "page.html").read_text(encoding="utf-8")).substitute(
        title=f"plait {plait.__version__}: {title} reference",
        colours=FORMATTER.get_style_defs(".highlight"),
        contents=contents(sections),
        body="\n".join(body(sections, get_lexer_by_name(language), {""})),
        index=index(sections),
    )


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    references = [
        ("C++", from_headers.sections(ROOT / "include"), "cpp"),
        ("Python", from_package.sections(plait, {}), "python"),
    ]
    for title, sections, language in references:
        path = folder / f"{language}.html"
        path.write_text(page(title, sections, language), encoding="utf-8")
        print(path)
    sys.exit("\n".join(fault for _, sections, _ in references for fault in faults(sections)) or None)


if __name__ == "__main__":
    main()
