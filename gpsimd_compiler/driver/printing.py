"""Printing IR so that xDSL can read it back."""

from __future__ import annotations

import io
from dataclasses import dataclass, field

from xdsl.dialects import scf
from xdsl.dialects.builtin import CallSiteLoc, FileLineColLoc
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from gpsimd_compiler.dialects import nki


@dataclass(eq=False, repr=False)
class ReadablePrinter(Printer):
    """xDSL reads a string back as bytes if it has both an escape and a character beyond ASCII."""

    _locations: dict[int, tuple[Attribute, str]] = field(default_factory=lambda: {}, init=False)
    """The text of each, by identity, since the ops of an unrolled loop share a few."""

    def print_string(self, text: str, *, indent: int | None = None) -> None:
        if self.stream is None or "\n" in text:
            return super().print_string(text, indent=indent)
        self._current_column += len(text)
        self.stream.write(text)

    def print_op(self, op: Operation) -> None:
        """The same text as xDSL's, without its checks for what these ops never are."""
        is_special = self.print_generic_format or op.regions or self.diagnostic.op_messages
        if is_special or not isinstance(op, nki.InstructionOp | nki.AllocOp):
            return super().print_op(op)
        self._print_results(op)
        self.print_string(op.name)
        op.print(self)
        if self.print_debuginfo:
            self.print_string(" ")
            self.print_attribute(op.location)

    def print_string_literal(self, string: str) -> None:
        if string.isprintable() and {'"', "\\"}.isdisjoint(string):
            self.print_string(f'"{string}"')
        else:
            self.print_bytes_literal(string.encode("ascii", "backslashreplace"))

    def print_operation_type(self, op: Operation) -> None:
        """xDSL would print a location inside `scf.while`, where it cannot read one."""
        if isinstance(op, scf.WhileOp) and not self.print_generic_format:
            self.print_function_type(op.operand_types, op.result_types)
        else:
            super().print_operation_type(op)

    def print_attribute(self, attribute: Attribute) -> None:
        # Inside another, a location is spelled differently.
        if self.printing_location or type(attribute) not in (CallSiteLoc, FileLineColLoc):
            return super().print_attribute(attribute)
        if (known := self._locations.get(id(attribute))) is None:
            Printer.print_attribute(ReadablePrinter(text := io.StringIO()), attribute)
            known = self._locations[id(attribute)] = (attribute, text.getvalue())
        self.print_string(known[1])


def printed_with_locations(op: Operation) -> str:
    ReadablePrinter(text := io.StringIO(), print_debuginfo=True).print_op(op)
    return text.getvalue()
