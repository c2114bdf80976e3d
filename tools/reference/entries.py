"""What a reference is made of, in either language."""

from dataclasses import dataclass, field


@dataclass
class Entry:
    """Declarations and the text that they share. One with no declaration is a passage of prose."""

    text: str = ""
    declarations: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """The qualified names that it declares."""
    needs_text: bool = False
    """False for what its class or its use explains, such as a constructor or a struct of options."""
    heading: str = ""
    """Set for a header, a module or a class that has a section of its own."""
    members: list["Entry"] = field(default_factory=list)
