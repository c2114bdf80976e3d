"""The operations and stateless layers that the public headers declare. README.md beside this file lists the tags."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from clang.cindex import Cursor
from clang.cindex import CursorKind as Kind

sys.path.append(str(Path(__file__).resolve().parents[1] / "reference"))
from from_headers import TAG, comments_in, declarations_in, lines_of, parse, printed_variable, qualified

OPERATION_TAGS = {
    "alias",
    "in_place",
    "method_only",
    "no_method",
    "optional",
    "positional",
    "same_shapes",
    "several",
    "size_average",
    "unbound",
    "without",
}
LAYER_TAGS = {"calls", "shows", "unbound", "without"}
NAME_PARAMETERS = {"optional", "positional", "shows", "size_average", "without"}
# The base classes of layers, with the number of tensors that they take.
INPUT_COUNTS = {"Lambda": 1, "Criterion": 2, "TripleCriterion": 3}

Tags = dict[str, list[str]]


@dataclass
class Parameter:
    """A parameter, or a field of a struct of options."""

    name: str
    type: str
    default: str | None
    text: str = ""
    fields: list["Parameter"] = field(default_factory=list)

    @property
    def kind(self) -> str:
        """The type without its qualifiers."""
        return self.type.removeprefix("const ").removesuffix("&")

    def declaration(self, with_default: bool = True) -> str:
        return f"{self.type} {self.name}" + (f" = {self.default}" if with_default and self.default else "")


@dataclass
class Declaration:
    name: str
    header: str
    """As it is included, without `plait/`."""
    text: str
    tags: Tags
    parameters: list[Parameter]

    @property
    def flattened(self) -> list[Parameter]:
        """The parameters, with each struct of options replaced by its fields."""
        return [part for parameter in self.parameters for part in parameter.fields or [parameter]]

    def refuse(self, reason: str) -> SystemExit:
        return SystemExit(f"include/plait/{self.header}: {self.name}: {reason}")


@dataclass
class Operation(Declaration):
    namespace: str
    result: str
    is_deleted: bool = False
    is_borrowed: bool = False
    """Whether a using-declaration brings it from namespace plait."""

    @property
    def is_basic(self) -> bool:
        return self.header.startswith("ops/basic/")

    @property
    def has_method(self) -> bool:
        takes_input = any(parameter.name == "input" for parameter in self.parameters)
        return self.namespace == "plait" and takes_input and "no_method" not in self.tags


@dataclass
class Layer(Declaration):
    base: str
    function: Operation | None
    """None for a layer that is written by hand."""


def parameter_of(cursor: Cursor) -> Parameter:
    declaration, _, default = printed_variable(cursor).partition(" = ")
    parameter = Parameter(cursor.spelling, declaration.removesuffix(cursor.spelling).strip(), default or None)
    parameter.text = comment_above(cursor, is_shared=False)
    if parameter.kind.endswith(("Option", "Options")):
        struct = (cursor.type.get_pointee() if parameter.type.endswith("&") else cursor.type).get_canonical()
        parameter.fields = [parameter_of(member) for member in struct.get_fields()]
    return parameter


def parameters_of(function: Cursor) -> list[Parameter]:
    return [parameter_of(child) for child in function.get_children() if child.kind == Kind.PARM_DECL]


def comment_above(cursor: Cursor, is_shared: bool) -> str:
    """Its `///` comment, which if `is_shared` may lie above other declarations that no blank line parts from it."""
    if cursor.kind == Kind.PARM_DECL:
        return ""
    lines = lines_of(cursor.location.file.name)[: cursor.extent.start.line - 1]
    while is_shared and lines and lines[-1] and not lines[-1].startswith("///"):
        lines.pop()
    return "".join(comments_in(lines[-20:], "///", r"\Z"))


def described(cursor: Cursor, include: Path) -> tuple[str, str, str, Tags]:
    """The name, header, text and tags."""
    comment = comment_above(cursor, is_shared=True)
    tags = {name: re.findall(r"\w+", arguments) for name, arguments in TAG.findall(comment)}
    header = Path(cursor.location.file.name).relative_to(include / "plait").as_posix()
    return cursor.spelling, header, TAG.sub("", comment).strip(), tags


def check_tags(declaration: Declaration, known: set[str]) -> None:
    names = {parameter.name for parameter in declaration.flattened}
    for tag, arguments in declaration.tags.items():
        if tag not in known:
            raise declaration.refuse(f"@{tag} is not one of {', '.join(sorted(known))}")
        if tag in NAME_PARAMETERS and not names.issuperset(arguments):
            raise declaration.refuse(f"@{tag} names a parameter that it does not have")


def operations_in(cursors: list[Cursor], include: Path) -> Iterator[Operation]:
    first: dict[str, Operation] = {}
    for cursor in cursors:
        name, header, text, tags = described(cursor, include)
        namespace = qualified(cursor).rpartition("::")[0]
        if not (header.startswith("ops/") or namespace in ("plait::nn::functional", "plait::nn::init")):
            continue
        if cursor.kind == Kind.USING_DECLARATION:
            yield replace(first[f"plait::{name}"], namespace=namespace, header=header, tags=tags, is_borrowed=True)
        elif cursor.kind in (Kind.FUNCTION_DECL, Kind.FUNCTION_TEMPLATE):
            source = lines_of(cursor.location.file.name)[cursor.extent.start.line - 1 : cursor.extent.end.line]
            result = cursor.result_type.spelling.replace(" &", "&")
            is_deleted = source[-1].endswith("= delete;")
            operation = Operation(name, header, text, tags, parameters_of(cursor), namespace, result, is_deleted)
            check_tags(operation, OPERATION_TAGS)
            if "alias" in tags and namespace != "plait":
                raise operation.refuse("only an operation of namespace plait can have an @alias")
            # A source that saw only some overloads could call another than its author meant.
            if (other := first.setdefault(qualified(cursor), operation)).header != header:
                raise operation.refuse(f"its overloads belong together, and one is in {other.header}")
            yield operation


def layers_in(cursors: list[Cursor], include: Path, operations: list[Operation]) -> Iterator[Layer]:
    # Those of nn::functional come later, and so win.
    functions = {one.name: one for one in operations if not one.is_deleted and one.namespace != "plait::nn::init"}
    for cursor in cursors:
        name, header, text, tags = described(cursor, include)
        if header != "nn/stateless.hpp" or name in INPUT_COUNTS:
            continue
        members = {child.kind: child for child in cursor.get_children()}
        parameters, base = parameters_of(members[Kind.CONSTRUCTOR]), members[Kind.CXX_BASE_SPECIFIER].type.spelling
        layer = Layer(name, header, text, tags, parameters, base, functions.get("".join(tags.get("calls", []))))
        check_tags(layer, LAYER_TAGS)
        if "calls" in tags and not layer.function:
            raise layer.refuse("@calls names no function")
        yield layer


def read(include: Path, generated: list[Path]) -> tuple[list[Operation], list[Layer]]:
    # What is generated stays out, since it may be stale. The headers call methods only in bodies, which are skipped.
    families = sorted(path for path in (include / "plait/ops").rglob("*.hpp") if path not in generated)
    # The order of the basic ones must not depend on which family includes them first, or all would be rebuilt.
    families.sort(key=lambda path: path.parent.name != "basic")
    unit = parse(include, [*families, include / "plait/nn.hpp"], empty=generated)
    spaces = (top for top in unit.cursor.get_children() if top.kind == Kind.NAMESPACE and top.spelling == "plait")
    cursors = [cursor for space in spaces for cursor in declarations_in(space)]
    operations = list(operations_in(cursors, include))
    return operations, list(layers_in(cursors, include, operations))
