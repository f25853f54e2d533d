"""The lines of an operator's body, with the names and the expressions that are in scope."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.lowering.cpp.expressions import Expression, type_name

_LINE = 100
_PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]*(?<![0-9])(?<!_t)")
"""Numbers are ours to append, and names that end in _t may be types."""
_RESERVED = frozenset(
    """c call gp mulhi leading_zeros in_register load_together awaited
    alignas alignof and asm auto bitand bitor bool break case catch char class
    compl const constexpr continue decltype default delete do double else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not nullptr
    operator or private protected public register return short signed sizeof static struct switch
    template this throw true try typedef typeid typename union unsigned using virtual void volatile
    while xor""".split()  # noqa: SIM905
)


class Writer:
    def __init__(self, comments: Mapping[Attribute, str]) -> None:
        self.lines: list[str] = []
        self.values: dict[SSAValue, Expression] = {}
        self.last_comment: str | None = None
        self._comments = comments
        self._taken: Counter[str] = Counter()
        self._depth = 1

    def line(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    def statement(self, op: Operation, text: str) -> None:
        if (comment := self._comments.get(op.location)) not in (None, self.last_comment):
            self.line(f"// {comment}")
            self.last_comment = comment
        self.line(text)

    @contextmanager
    def scope(self) -> Generator[None]:
        """Names that are taken inside are free again afterwards."""
        taken = self._taken.copy()
        yield
        self._taken = taken

    @contextmanager
    def braces(self, header: str, closing: str = "}") -> Generator[None]:
        self.line(f"{header} {{")
        self._depth, self.last_comment = self._depth + 1, None
        with self.scope():
            yield
        self._depth, self.last_comment = self._depth - 1, None
        self.line(closing)

    def fresh(self, hint: str) -> str:
        stem = hint if _PLAIN_NAME.fullmatch(hint) and hint not in _RESERVED else "v"
        number = self._taken[stem]
        self._taken[stem] += 1
        return f"{stem}{number}" if number or len(stem) == 1 else stem

    def name(self, value: SSAValue, otherwise: str | None = None) -> str:
        self.values[value] = Expression(self.fresh(value.name_hint or otherwise or "v"))
        return self.text(value)

    def text(self, value: SSAValue) -> str:
        """For a place that converts it, such as an assignment, an argument or a subscript."""
        return self.values[value].bare.text

    def array(self, array: SSAValue) -> str:
        """Names it, and gives its declaration."""
        type = cast(MemRefType, array.type)
        sizes = "".join(f"[{size}]" for size in type.get_shape())
        return f"{type_name(type.element_type)} {self.name(array)}{sizes}"

    def data(self, op: gpsimd.DataOp) -> None:
        *outer, columns = op.memref.type.get_shape()
        with self.braces(f"static const {self.array(op.memref)} =", "};"):
            rows = [
                op.values[start : start + columns] for start in range(0, len(op.values), columns)
            ]
            spell = "{:#010x}".format if max(op.values) >> 16 else str
            texts = [", ".join(map(spell, row)) for row in rows]
            # Rows stay on one line where they fit, so spaces within them are protected.
            joined = " ".join(f"{{{text}}}," if len(outer) == 1 else f"{text}," for text in texts)
            if max(map(len, texts)) < _LINE - 8:
                joined = re.sub(r"(?<!\}), ", ",\0", joined)
            for line in textwrap.wrap(joined, _LINE - 2 * self._depth):
                self.line(line.replace("\0", " "))
