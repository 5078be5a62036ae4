"""Everything that lbctl prints goes through here, so that all text stays text."""

import io
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

import msgspec

from lbctl.core.errors import LbctlError

if TYPE_CHECKING:
    from rich.console import Console

Span = str | tuple[str, str]  # text, or text and its style
Line = Span | list[Span]


def plain(text: str) -> str:
    """Text with whatever a terminal would obey spelled out instead."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def spans(line: Line) -> list[tuple[str, str]]:
    parts = line if isinstance(line, list) else [line]
    return [(plain(p), "") if isinstance(p, str) else (plain(p[0]), p[1]) for p in parts]


class Stream:
    """Lines for people. Nothing is wrapped here, so that a command can be copied whole."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors="backslashreplace")

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        return Console(file=self.file, markup=False, emoji=False, highlight=False)

    @property
    def is_terminal(self) -> bool:
        return self.file.isatty()

    @property
    def width(self) -> int:
        return min(self.console.width, 120) if self.is_terminal else 80

    def print(self, *lines: Line) -> None:
        self.print_all(lines)

    def print_all(self, lines: Iterable[Line]) -> None:
        if not self.is_terminal:
            texts = ("".join(text for text, _ in spans(line)).rstrip() for line in lines)
            self.file.write("".join(f"{text}\n" for text in texts))
            self.file.flush()
            return
        from rich.text import Text

        if texts_with_style := [Text.assemble(*spans(line)) for line in lines]:
            self.console.print(*texts_with_style, sep="\n", soft_wrap=True)


class Output:
    def __init__(self, *, as_json: bool, lists: Iterable[str] = ()) -> None:
        self.as_json = as_json
        self.document: dict[str, Any] | None = {name: [] for name in lists}  # None prints none
        self.err = Stream(sys.stderr)
        self.out = self.err if as_json else Stream(sys.stdout)

    def show(self, lines: Iterable[Line], **fields: object) -> None:
        """A result: `lines` for people, or `fields` for the JSON document."""
        if self.as_json:
            self.record(**fields)
        else:
            self.out.print_all(lines)

    def record(self, **fields: object) -> None:
        if self.document is not None:
            self.document.update(fields)

    def warn(self, error: LbctlError, label: str = "Warning", style: str = "yellow") -> None:
        self.err.print([(f"{label}: ", f"bold {style}"), error.message])
        self.err.print_all(f"  {line}" for line in (error.fix or "").split("\n") if line)

    def fail(self, error: LbctlError) -> None:
        self.record(error={"message": error.message, "fix": error.fix})
        self.warn(error, "Error", "red")

    def close(self) -> None:
        if self.as_json and self.document is not None:
            self.emit(self.document, indent=2)

    def emit(self, document: object, indent: int | None = None) -> None:
        """JSON on stdout, in ASCII so that no locale or control character can garble it."""
        import json

        sys.stdout.write(json.dumps(msgspec.to_builtins(document), indent=indent) + "\n")
        sys.stdout.flush()
