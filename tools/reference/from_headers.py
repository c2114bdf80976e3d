"""The public C++ declarations and their comments, as libclang reads them.

A `///` comment covers the declarations below it, up to a blank line or the next such comment. A `//` comment with a
blank line after it introduces its header, or the next part of its class. Any other is a note to the maintainer.
"""

import ctypes
import functools
import itertools
import re
import subprocess
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from clang import cindex
from clang.cindex import Cursor
from clang.cindex import CursorKind as Kind
from entries import Entry

CLASSES = {Kind.CLASS_DECL, Kind.STRUCT_DECL, Kind.CLASS_TEMPLATE}
FUNCTIONS = {Kind.FUNCTION_DECL, Kind.FUNCTION_TEMPLATE, Kind.CXX_METHOD, Kind.CONSTRUCTOR, Kind.CONVERSION_FUNCTION}
NO_DECLARATION = {
    Kind.CXX_ACCESS_SPEC_DECL,
    Kind.CXX_BASE_SPECIFIER,
    Kind.DESTRUCTOR,
    Kind.STATIC_ASSERT,
    Kind.TEMPLATE_NON_TYPE_PARAMETER,
    Kind.TEMPLATE_TYPE_PARAMETER,
}
HIDDEN_NAMESPACES = {"detail", "std"}
# What a comment tells tools/generate.
TAG = re.compile(r"(?:\s+|^)@(\w+)(?:\(([^)]*)\))?")


@functools.cache
def lines_of(path: str) -> list[str]:
    return Path(path).read_text(encoding="utf-8").splitlines()


def printed_variable(cursor: Cursor) -> str:
    """A declaration without its attributes, even if a macro wrote it. The binding lacks these functions."""
    pointer, library = ctypes.c_void_p, cindex.conf.lib
    library.clang_getCursorPrintingPolicy.restype = pointer
    library.clang_getCursorPrettyPrinted.restype = cindex._CXString
    policy = pointer(library.clang_getCursorPrintingPolicy(cursor))
    terse, polish_for_declaration, constants_as_written = 17, 18, 23
    for setting in terse, polish_for_declaration, constants_as_written:
        library.clang_PrintingPolicy_setProperty(policy, setting, 1)
    text = cindex._CXString.from_result(library.clang_getCursorPrettyPrinted(cursor, policy))
    library.clang_PrintingPolicy_dispose(policy)
    return re.sub(r" (&&?|\*)(\.\.\.)?(\w?)", lambda m: f"{m[1]}{m[2] or ''}{m[3] and ' '}{m[3]}", text)


def printed(cursor: Cursor) -> str:
    """A function or a class, without its body."""
    text = printed_variable(cursor)
    if is_constructor(cursor):
        text = re.sub(rf"\b({cursor.semantic_parent.spelling})<[^(]*>\(", r"\1(", text, count=1)
    return re.sub(r"\s*\{\s*\}$|\binline ", "", text).replace(" ...", "... ")


def written(cursor: Cursor) -> str:
    """A declaration as it stands in its header, but for a value that a lambda computes."""
    lines = lines_of(cursor.location.file.name)[cursor.extent.start.line - 1 : cursor.extent.end.line]
    return re.sub(r" = \[\] \{.*", ";", textwrap.dedent("\n".join(lines)), flags=re.DOTALL).replace("PLAIT_API ", "")


def without_internals(declaration: str) -> str:
    return re.sub(r" : public detail::.*>|detail::named::| = [^;]*detail::Elements[^;]*", "", declaration)


def qualified(cursor: Cursor) -> str:
    parent = cursor.semantic_parent
    name = cursor.spelling if cursor.spelling.startswith("operator") else cursor.spelling.partition("<")[0]
    return name if parent is None or parent.kind == Kind.TRANSLATION_UNIT else f"{qualified(parent)}::{name}"


def is_constructor(cursor: Cursor) -> bool:
    return cursor.spelling.partition("<")[0] == cursor.semantic_parent.spelling


def is_public(cursor: Cursor) -> bool:
    if cursor.kind in NO_DECLARATION or not cursor.kind.is_declaration() or cursor.spelling.startswith("<deduction"):
        return False
    if cursor.access_specifier == cindex.AccessSpecifier.PRIVATE:
        return False
    if cursor.access_specifier == cindex.AccessSpecifier.PROTECTED:
        return cursor.is_virtual_method()
    if cursor.kind in CLASSES:
        is_instantiation = cindex.conf.lib.clang_getSpecializedCursorTemplate(cursor) is not None
        return cursor.is_definition() and not is_instantiation
    if cursor.kind == Kind.UNEXPOSED_DECL:  # a variable template, and again each of its instantiations
        return written(cursor).startswith("template")
    if is_constructor(cursor):
        return not any("detail::" in parameter.type.spelling for parameter in cursor.get_arguments())
    return cursor.semantic_parent == cursor.lexical_parent  # not the body of a method, outside its class


def is_of_handle_macro(member: Cursor) -> bool:
    """Each layer has these two, and `Module::clone` describes them once."""
    line = lines_of(member.location.file.name)[member.location.line - 1]
    return member.spelling in ("Handle", "clone") and line.lstrip().startswith("PLAIT_")


def members_of(scope: Cursor) -> Iterator[Cursor]:
    """Those of a class, after any that it has from a base which the reference leaves out."""
    for child in scope.get_children():
        if child.kind == Kind.CXX_BASE_SPECIFIER:
            base = next((part.referenced for part in child.get_children() if part.kind == Kind.TEMPLATE_REF), None)
            if base and "::detail::" in qualified(base) and Path(base.location.file.name).parent.name != "detail":
                own = {member.spelling for member in scope.get_children()}
                inherited = members_of(base.get_definition())
                yield from (member for member in inherited if member.spelling not in own and member.kind not in CLASSES)
        elif child.kind == Kind.FRIEND_DECL:
            yield from (friend for friend in child.get_children() if friend.kind in FUNCTIONS)
        elif is_public(child) and not is_of_handle_macro(child):
            yield child


def needs_text(cursor: Cursor) -> bool:
    if cursor.kind in CLASSES:
        return not cursor.spelling.endswith(("Option", "Options"))
    if cursor.lexical_parent is None or cursor.lexical_parent.kind not in CLASSES:
        return True
    is_override = any(child.kind == Kind.CXX_OVERRIDE_ATTR for child in cursor.get_children())
    is_special = is_constructor(cursor) or cursor.spelling.startswith("operator")
    return cursor.kind in FUNCTIONS and not (is_override or is_special)


def comments_in(lines: list[str], marker: str, followed_by: str) -> list[str]:
    blocks = re.findall(rf"^((?: *{marker}(?: .*)?\n)+){followed_by}", "\n".join([*lines, ""]), re.MULTILINE)
    return [re.sub(rf"^ *{marker} ?", "", block, flags=re.MULTILINE).strip() for block in blocks]


def without_tags(comment: str) -> str:
    return TAG.sub(lambda tag: f" Calls `{tag[2]}`." if tag[1] == "calls" else "", comment).strip()


def entry_of(cursor: Cursor) -> Entry:
    entry = Entry(names=[qualified(cursor)], needs_text=needs_text(cursor))
    members = list(members_of(cursor)) if cursor.kind in CLASSES else []
    if cursor.kind == Kind.MACRO_DEFINITION:
        declaration = written(cursor).partition(")")[0] + ")"
    elif cursor.kind in FUNCTIONS:
        declaration = printed(cursor) + ";"
    elif cursor.kind not in CLASSES or all(member.kind == Kind.FIELD_DECL for member in members):
        declaration = written(cursor)
    elif all(is_constructor(member) and not member.raw_comment for member in members):
        constructors = "".join(f"\n  {printed(member)};" for member in members if member.kind in FUNCTIONS)
        declaration = f"{printed(cursor)} {{{constructors}\n}};" if constructors else f"{printed(cursor)};"
    else:
        declaration = printed(cursor) + ";"
        entry.heading, entry.members = entry.names[0].removeprefix("plait::"), entries_of(members)
        for member in entry.members:
            member.names = [f"{entry.names[0]}::{name.rpartition('::')[2]}" for name in member.names]
    entry.declarations = [without_internals(declaration)]
    return entry


def entries_of(cursors: Iterable[Cursor]) -> list[Entry]:
    entries: list[Entry] = []
    previous = None
    for cursor in cursors:
        path, entry = cursor.location.file.name, entry_of(cursor)
        follows = previous is not None and previous.location.file.name == path
        # A macro's declarations start where it is used.
        start = cursor.extent.start.line - 1
        between = lines_of(path)[previous.extent.end.line if follows else 0 : start]
        entry.text = without_tags("".join(comments_in(between, "///", r"\Z")))
        is_member = cursor.lexical_parent is not None and cursor.lexical_parent.kind in CLASSES
        if is_member and (follows or path.endswith(".inc")):
            entries += map(Entry, comments_in(between, "//", r"\n"))
        previous, last = cursor, entries[-1] if entries else Entry()
        is_adjacent = follows and "" not in between and not (entry.heading or last.heading)
        if is_adjacent and not entry.text and (last.text or last.needs_text == entry.needs_text):
            last.declarations += entry.declarations
            last.names += entry.names
        else:
            entries.append(entry)
    return entries


def declarations_in(scope: Cursor) -> Iterator[Cursor]:
    for child in scope.get_children():
        if child.kind != Kind.NAMESPACE:
            yield from filter(is_public, [child])
        elif child.spelling not in HIDDEN_NAMESPACES:
            yield from declarations_in(child)


def parse(include: Path, headers: list[Path], empty: Iterable[Path] = ()) -> cindex.TranslationUnit:
    # The libclang package has none of the compiler's own headers.
    resources = subprocess.check_output(["clang", "-print-resource-dir"], text=True).strip()
    unit = cindex.TranslationUnit.from_source(
        "all.cpp",
        ["-std=c++20", f"-I{include}", f"-resource-dir={resources}"],
        [("all.cpp", "".join(f"#include <{header.relative_to(include)}>\n" for header in headers))]
        + [(str(path), "\n") for path in empty],
        cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD | cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )
    if errors := [str(found) for found in unit.diagnostics if found.severity >= cindex.Diagnostic.Error]:
        raise SystemExit("\n".join(errors))
    return unit


def excuse_methods(entries: list[Entry]) -> None:
    """A method of Tensor that is named after a function is described there."""
    functions = {name.rpartition("::")[2] for entry in entries for name in entry.names}
    for entry in entries:
        for member in entry.members if entry.names == ["plait::Tensor"] else []:
            names = (name.rpartition("::")[2] for name in member.names)
            member.needs_text &= not all(functions & {name, name.rstrip("_")} for name in names)


def sections(include: Path) -> list[Entry]:
    """A section for each header that declares or introduces something."""
    found = (path for path in include.rglob("*.hpp") if path.parent.name != "detail")
    headers = sorted(found, key=lambda path: path.relative_to(include).with_suffix("").parts)
    cursors: dict[str, list[Cursor]] = {str(header): [] for header in headers}
    for top in parse(include, headers).cursor.get_children():
        if top.kind == Kind.NAMESPACE and top.spelling == "plait":
            for cursor in declarations_in(top):
                cursors.get(cursor.location.file.name, []).append(cursor)
        elif top.kind == Kind.MACRO_DEFINITION and top.spelling.startswith("PLAIT_") and top.location.file:
            path = top.location.file.name
            if lines_of(path)[top.location.line - 2].startswith("///"):
                cursors[path].append(top)
    result = []
    for header in headers:
        members = []
        in_order = sorted(cursors[str(header)], key=lambda cursor: cursor.location.line)
        for namespace, run in itertools.groupby(in_order, lambda cursor: qualified(cursor).rpartition("::")[0]):
            members += [Entry(f"**In namespace `{namespace}`**" if namespace else ""), *entries_of(run)]
        if members or header.parent.name == "plait":
            introduction = "".join(comments_in(lines_of(str(header)), "//", r"\n(?=#include)"))
            result.append(Entry(introduction, heading=str(header.relative_to(include)), members=members))
    excuse_methods([member for section in result for member in section.members])
    return result
