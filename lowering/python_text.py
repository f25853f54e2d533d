"""Writing Python source: names that are free, strings, and calls that fit the line."""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from typing import NamedTuple

COLUMNS = 100
_INDENT = "    "


def quoted(text: str) -> str:
    """A string literal in double quotes, on one line and in ASCII."""
    return '"' + text.encode("unicode_escape").decode("ascii").replace('"', '\\"') + '"'


def is_name(text: str) -> bool:
    """Python normalises identifiers, so one that is not normal would stand for another."""
    is_normal = unicodedata.is_normalized("NFKC", text)
    return text.isidentifier() and not keyword.iskeyword(text) and is_normal


class Names:
    """Hands out identifiers that differ from each other, from `taken` and from Python's own."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {*taken, *keyword.kwlist, *vars(builtins)}
        self._uses = Counter[str]()

    def fresh(self, hint: str) -> str:
        name = stem = re.sub(r"\W", "_", hint, flags=re.ASCII)
        if not stem.isidentifier():
            name = stem = f"_{stem}"
        while name in self._taken:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem]}"
        self._taken.add(name)
        return name


class Group(NamedTuple):
    """Items between brackets, which may be spread over several lines."""

    opening: str
    items: Sequence[str | Group]
    closing: str

    def __str__(self) -> str:
        return self.opening + ", ".join(map(str, self.items)) + self.closing


class Writer:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._margin = ""

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    @contextmanager
    def indented(self) -> Generator[None]:
        self._margin += _INDENT
        yield
        self._margin = self._margin.removesuffix(_INDENT)

    def line(self, text: str) -> None:
        self._lines.append(self._margin + text)

    def blank(self) -> None:
        if self._lines and self._lines[-1] and not self._lines[-1].endswith(":"):
            self._lines.append("")

    def fits(self, text: str) -> bool:
        return len(self._margin) + len(text) <= COLUMNS

    def enclosed(self, opening: str, items: Sequence[str | Group], closing: str) -> None:
        """Items between brackets: on one line if they fit, or else filling indented lines."""
        if self.fits(whole := str(Group(opening, items, closing))):
            self.line(whole)
            return
        self.line(opening)
        with self.indented():
            self._fill(items)
        self.line(closing)

    def _fill(self, items: Sequence[str | Group]) -> None:
        row = ""
        for item in items:
            if row and not self.fits(f"{row}, {item},"):
                self.line(row + ",")
                row = ""
            if isinstance(item, Group) and not self.fits(f"{item},"):
                self.enclosed(item.opening, item.items, item.closing + ",")
            else:
                row = f"{row}, {item}" if row else str(item)
        if row:
            # A lone item takes no comma, which would turn parentheses into a tuple.
            self.line(row + "," * (len(items) > 1))
