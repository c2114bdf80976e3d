"""Reads a Markdown page into its code blocks, links and anchors."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin

MARKDOWN = MarkdownIt("commonmark").enable("table").use(anchors_plugin, max_level=6)
MARKS = ("continues", "declarations", "does not compile", "ranks", "needs", "excerpt of", "unchecked because")


@dataclass(frozen=True)
class Text:
    page: Path
    line: int
    content: str

    @property
    def place(self):
        return f"{self.page}:{self.line}"


@dataclass(frozen=True, eq=False)
class Block(Text):
    """`line` is that of the opening fence. `marks` gives each mark's argument, which may be empty."""

    language: str
    marks: dict[str, str]
    output: str

    @property
    def is_code(self):
        return self.language in ("cpp", "python") and not self.marks.keys() & {"excerpt of", "unchecked because"}


class Page:
    def __init__(self, path):
        self.path = path
        self.blocks, self.links, self.spans, self.anchors = [], [], [], set()
        tokens = MARKDOWN.parse(path.read_text())
        marks, line = {}, 1
        while tokens:
            token = tokens.pop(0)
            line = token.map[0] + 1 if token.map else line
            if token.type in ("fence", "code_block"):
                has_output = token.info in ("cpp", "python") and tokens and tokens[0].info == "text"
                output = tokens.pop(0).content if has_output else ""
                self.blocks.append(Block(path, line, token.content, token.info, marks, output))
                marks = {}
            elif marks:
                raise ValueError(f"{path}:{line}: a block must follow the `test:` comment")
            elif token.type == "html_block":
                marks = self._marks(token.content, line)
            elif token.type == "heading_open":
                self.anchors.add(token.attrs["id"])
            elif token.type == "inline":
                self._read_inline(token.children, line)

    def _marks(self, html, line):
        comment = re.fullmatch(r"<!--\s*test:(.*)-->\s*", html, re.DOTALL)
        marks = {}
        for words in comment[1].split(";") if comment else []:
            mark = re.fullmatch(rf"\s*({'|'.join(MARKS)})\b(.*)", words, re.DOTALL)
            if not mark:
                raise ValueError(f"{self.path}:{line}: `{words.strip()}` is none of {MARKS}")
            marks[mark[1]] = mark[2].strip()
        return marks

    def _read_inline(self, tokens, line):
        for token in tokens:
            if token.type in ("softbreak", "hardbreak"):
                line += 1
            elif token.type == "code_inline":
                self.spans.append(Text(self.path, line, token.content))
            elif token.type in ("link_open", "image"):
                self.links.append(Text(self.path, line, token.attrs.get("href", token.attrs.get("src"))))

    def programs(self):
        """Each list of blocks that run as one program, in the order of their first."""
        programs, latest = [], {}
        for block in (block for block in self.blocks if block.is_code):
            continues = "continues" in block.marks
            if continues and block.language not in latest:
                raise ValueError(f"{block.place}: there is no block to continue")
            if "does not compile" in block.marks:
                programs.append([*(latest[block.language] if continues else []), block])
            elif continues:
                latest[block.language].append(block)
            else:
                latest[block.language] = [block]
                programs.append(latest[block.language])
        return programs
