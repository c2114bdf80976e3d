"""The public names of the built Python package, with their signatures and docstrings."""

import enum
import inspect
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from entries import Entry


def is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", None)).partition(".")[0] == "plait"


def shortened(signature: str) -> str:
    signature = re.sub(r"<([\w.]+): \d+>", r"\1", signature)  # a member of an enum
    signature = re.sub(r"<function (\w+) at \w+>", r"\1", signature)
    return re.sub(r"\b(collections\.abc|typing|plait(\.\w+)*)\.(?=\w)", "", signature)


def overloads(name: str, function: object) -> Iterator[tuple[str, str]]:
    """Each signature, with its text."""
    if not hasattr(function, "__nb_signature__"):
        yield shortened(f"def {name}{inspect.signature(function)}"), inspect.cleandoc(function.__doc__ or "")
        return
    for signature, text, defaults in function.__nb_signature__:
        # nanobind numbers the places of default values.
        parts = re.split(r"\\=?(\d+)", re.sub(r"^def \w*", f"def {name}", signature))
        parts[1::2] = [repr(defaults[int(number)]) for number in parts[1::2]]
        if str(function.__qualname__).startswith("Tensor."):  # it may share its signature with a function
            parts[0] = re.sub(r"(?<=\()(?!self)\w+: [^,)]*", "self", parts[0], count=1)
        yield shortened("".join(parts)), text or ""


def function_entries(path: str, function: object) -> list[Entry]:
    entries: dict[str, Entry] = {}
    for signature, text in overloads(path.rpartition(".")[2], function):
        entries.setdefault(text, Entry(text, names=[path], needs_text=True)).declarations.append(signature)
    return list(entries.values())


def property_entries(path: str, member: property) -> list[Entry]:
    name = path.rpartition(".")[2]
    ((signature, text),) = overloads(name, member.fget)
    kind = signature.rpartition(" -> ")[2]
    # One that returns nothing exists only to raise an error which says what to write instead.
    return [] if kind == "None" else [Entry(text, [f"{name}: {kind}"], [path], needs_text=True)]


def is_hidden(kind: type) -> bool:
    return kind is object or kind.__name__.startswith("_")


def bases_of(kind: type) -> list[type]:
    return [shown for base in kind.__bases__ for shown in (bases_of(base) if is_hidden(base) else [base])]


def members_of(kind: type) -> dict[str, Any]:
    """Its own, and those of the bases that the reference leaves out."""
    members: dict[str, Any] = {}
    for base in filter(is_hidden, reversed(kind.__bases__)):
        members |= members_of(base)
    return members | {name: value for name, value in vars(kind).items() if name[0] != "_" or name == "__init__"}


def class_entry(path: str, kind: type) -> Entry:
    bases = ", ".join(
        base.__name__ if is_ours(base) else f"{base.__module__}.{base.__name__}" for base in bases_of(kind)
    )
    head = f"class {path.rpartition('.')[2]}({bases}):".replace("():", ":")
    entry = Entry(
        inspect.cleandoc(kind.__doc__ or ""), [head], [path], needs_text=True, heading=path.removeprefix("plait.")
    )
    if issubclass(kind, enum.Enum) or hasattr(kind, "_fields"):
        entry.declarations.append("    " + ", ".join(getattr(kind, "_fields", None) or kind.__members__))
        return entry
    for name, member in members_of(kind).items():
        if isinstance(member, property):
            if member.__doc__ or not any(hasattr(base, name) for base in bases_of(kind)):
                entry.members += property_entries(f"{path}.{name}", member)
        elif isinstance(member, bool):
            entry.members.append(Entry("", [f"{name} = {member}"], [f"{path}.{name}"]))
        elif callable(function := getattr(kind, name)) and is_ours(function):
            for part in function_entries(f"{path}.{name}", function):
                if not part.text and name in ("__init__", "forward"):  # the class's text covers these
                    entry.declarations += [f"    {declaration}" for declaration in part.declarations]
                elif part.text or not any(hasattr(base, name) for base in bases_of(kind)):
                    part.declarations[:0] = ["@classmethod"] if isinstance(member, classmethod) else []
                    entry.members.append(part)
    return entry


def offered_by(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Its public names, classes first, without the classes that it only imports."""
    listed = getattr(module, "__all__", None)
    for name, value in sorted(vars(module).items(), key=lambda item: (not inspect.isclass(item[1]), item[0].lower())):
        if inspect.isclass(value) and value.__module__ == "plait" and value.__name__ == name:
            is_offered = module.__name__ == "plait"
        else:
            is_offered = name in listed if listed else name[0] != "_"
        if is_offered:
            yield name, value


def sections(module: ModuleType, seen: dict[int, str]) -> list[Entry]:
    """A section for `module` and each public one under it. What has several names is described under the first."""
    section = Entry(inspect.getdoc(module) or "", names=[module.__name__], needs_text=True, heading=module.__name__)
    submodules, others = [], Entry()
    for name, value in offered_by(module):
        path = f"{module.__name__}.{name}"
        if inspect.ismodule(value):
            submodules += [value] if value.__name__ == path else []
        elif callable(value) and not is_ours(value):
            continue
        elif callable(value) and id(value) not in seen:
            seen[id(value)] = path
            section.members += [class_entry(path, value)] if inspect.isclass(value) else function_entries(path, value)
        else:
            has_repr = callable(value) or type(value).__repr__ is not object.__repr__
            others.declarations.append(
                f"{name} = {seen.get(id(value), repr(value))}" if has_repr else f"{name}: {type(value).__name__}"
            )
            others.names.append(path)
    section.members += [others] if others.names else []
    return [section, *(found for submodule in submodules for found in sections(submodule, seen))]
