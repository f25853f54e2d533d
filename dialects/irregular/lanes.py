"""What a map's body needs beyond `arith`.

A value in a body has a scalar type and stands for one element in each of its lanes, which are the
columns of a tile. A value with one lane may be used wherever one with more is expected.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import (
    BytesAttr,
    Float32Type,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    f32,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryWriteEffect, Pure, SymbolOpInterface, SymbolTable
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.arguments import is_list_of, parse_literal, print_literal
from gpsimd_compiler.dialects.nki.contents import ContentsOp
from gpsimd_compiler.dialects.syntax import parse_value
from gpsimd_compiler.dtypes import DType


def element_type(dtype: DType) -> IntegerType | Float32Type:
    """The type in a body of a tile's elements. Narrow integers are extended by their own sign."""
    if dtype.is_integer:
        return i32
    if dtype is not DType.float32:
        raise VerifyException(f"expected an integer type or float32, found {dtype}")
    return f32


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """A different constant in each lane: `irregular.constant [3, 5, 7] : i32`."""

    name = "irregular.constant"

    listed = prop_def(nki.LiteralAttr)
    result = result_def(IntegerType | Float32Type)

    traits = traits_def(Pure())

    def __init__(self, values: Sequence[float], type: Attribute) -> None:
        super().__init__(properties={"listed": nki.LiteralAttr(tuple(values))}, result_types=[type])

    @property
    def values(self) -> tuple[float, ...]:
        return cast(tuple[float, ...], self.listed.data)

    def verify_(self) -> None:
        type, values = self.result.type, self.listed.data
        if not values or not is_list_of(values, int if isinstance(type, IntegerType) else float):
            raise VerifyException(f"expected a list of {type} values, found {values}")
        for value in self.values:
            if isinstance(type, IntegerType):
                fits = -(1 << type.bitwidth - 1) <= value < 1 << type.bitwidth
            else:
                fits = math.isnan(value) or ctypes.c_float(value).value == value
            if not fits:
                raise VerifyException(f"expected values that {type} holds exactly, found {value}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_literal(printer, self.listed.data)
        printer.print_string(f" : {self.result.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        listed = nki.LiteralAttr(parse_literal(parser))
        parser.parse_punctuation(":")
        return cls.create(properties={"listed": listed}, result_types=[parser.parse_type()])


Pick = tuple[SSAValue, int]
"""A value and one of its lanes."""


@irdl_op_definition
class TakeOp(IRDLOperation):
    """A value made of lanes of others: `irregular.take %a[0, 0], %b[3]` has three."""

    name = "irregular.take"

    sources = var_operand_def()
    lanes = prop_def(nki.LiteralAttr)
    """For each operand, the lanes that it supplies, one after the other."""
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, picks: Sequence[Pick]) -> None:
        runs: list[tuple[SSAValue, list[int]]] = []
        for source, lane in picks:
            if not runs or runs[-1][0] is not source:
                runs.append((source, []))
            runs[-1][1].append(lane)
        super().__init__(
            operands=[[source for source, _ in runs]],
            properties={"lanes": nki.LiteralAttr(tuple(tuple(lanes) for _, lanes in runs))},
            result_types=[picks[0][0].type],
        )

    @property
    def _runs(self) -> list[tuple[SSAValue, tuple[int, ...]]]:
        lanes = cast(tuple[tuple[int, ...], ...], self.lanes.data)
        return list(zip(self.sources, lanes, strict=True))

    @property
    def picks(self) -> list[Pick]:
        return [(source, lane) for source, lanes in self._runs for lane in lanes]

    @property
    def resolved_picks(self) -> list[Pick]:
        """Where each lane really comes from, looking through other takes."""
        inner = {
            source: source.owner.resolved_picks
            for source in dict.fromkeys(self.sources)
            if isinstance(source.owner, TakeOp)
        }
        return [
            inner[source][min(lane, len(inner[source]) - 1)] if source in inner else (source, lane)
            for source, lane in self.picks
        ]

    def verify_(self) -> None:
        runs = self.lanes.data
        is_listed = isinstance(runs, tuple) and 0 < len(runs) == len(self.sources)
        if not is_listed or not all(run and is_list_of(run, int) for _, run in self._runs):
            raise VerifyException("expected a list of lanes for each source")
        if any(source.type != self.result.type for source in self.sources):
            raise VerifyException("expected sources of one type")

    def print(self, printer: Printer) -> None:
        def print_run(run: tuple[SSAValue, tuple[int, ...]]) -> None:
            printer.print_ssa_value(run[0])
            print_literal(printer, run[1])

        printer.print_string(" ")
        printer.print_list(self._runs, print_run)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_run() -> list[Pick]:
            source = parse_value(parser)
            lanes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
            return [(source, lane) for lane in lanes] or parser.raise_error("expected a lane")

        runs = parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_run)
        return cls([pick for run in runs for pick in run])


@irdl_op_definition
class TableOp(ContentsOp):
    """Rows that are known at compile time: `irregular.table @t : !nki.tensor<...> = [...]`."""

    name = "irregular.table"

    sym_name = prop_def(StringAttr)
    layout = prop_def(nki.TensorType)

    traits = traits_def(SymbolOpInterface())

    def __init__(self, name: str, layout: nki.TensorType, contents: bytes) -> None:
        super().__init__(
            properties={
                "sym_name": StringAttr(name),
                "layout": layout,
                "contents": BytesAttr(contents),
            }
        )

    @property
    def storage(self) -> nki.TensorType:
        return self.layout

    def verify_(self) -> None:
        super().verify_()
        element_type(self.layout.dtype)
        if len(self.layout.shape) != 2:
            raise VerifyException(f"expected rows and columns, found {list(self.layout.shape)}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        super().print(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(parser.parse_symbol_name().data, *cls.parse_typed_contents(parser))


@irdl_op_definition
class LookupOp(IRDLOperation):
    """One row of a table, a lane for each column. The index has one lane and is in bounds."""

    name = "irregular.lookup"

    index = operand_def(i32)
    table_name = prop_def(SymbolRefAttr)
    result = result_def(IntegerType | Float32Type)

    traits = traits_def(Pure())

    assembly_format = "$table_name `[` $index `]` attr-dict `:` type($result)"

    def __init__(self, table: TableOp, index: SSAValue) -> None:
        super().__init__(
            operands=[index],
            properties={"table_name": SymbolRefAttr(table.sym_name)},
            result_types=[element_type(table.layout.dtype)],
        )

    @property
    def table(self) -> TableOp:
        table = SymbolTable.lookup_symbol(self, self.table_name)
        if not isinstance(table, TableOp):
            raise VerifyException(f"expected {self.table_name} to be an irregular.table")
        return table

    @property
    def rows(self) -> NDArray[Any]:
        return self.table.array

    def verify_(self) -> None:
        if (expected := element_type(self.table.layout.dtype)) != self.result.type:
            raise VerifyException(f"expected a result of {expected}, found {self.result.type}")


def erase_unused_tables(module: ModuleOp) -> None:
    maps = (op for op in module.ops if not isinstance(op, nki.KernelOp))
    used = {op.table for outer in maps for op in outer.walk() if isinstance(op, LookupOp)}
    for op in list(module.ops):
        if isinstance(op, TableOp) and op not in used:
            module.body.block.erase_op(op)


@irdl_op_definition
class CheckedIndexOp(IRDLOperation):
    """An index that must lie below a bound, read as unsigned.

    One that does not fails the call, as it would have failed the DMA, and is clamped.
    """

    name = "irregular.checked_index"

    index = operand_def(i32)
    limit = prop_def(IntegerAttr.constr(i64))
    result = result_def(i32)

    traits = traits_def(MemoryWriteEffect())

    assembly_format = "$index `below` $limit attr-dict"

    def __init__(self, index: SSAValue, bound: int) -> None:
        super().__init__(
            operands=[index], properties={"limit": IntegerAttr(bound, i64)}, result_types=[i32]
        )

    @property
    def bound(self) -> int:
        return self.limit.value.data

    def verify_(self) -> None:
        if not 0 < self.bound <= np.iinfo(np.int32).max:
            raise VerifyException(f"expected a positive 31-bit bound, found {self.bound}")


@irdl_op_definition
class RoundOp(IRDLOperation):
    """NKI's conversion of a float to 32 bits: to nearest, ties to even, then saturating.

    The result for a NaN is unspecified.
    """

    name = "irregular.round"

    value = operand_def(f32)
    to_unsigned = opt_prop_def(UnitAttr)
    result = result_def(i32)

    traits = traits_def(Pure())

    assembly_format = "(`unsigned` $to_unsigned^)? $value attr-dict"

    def __init__(self, value: SSAValue, unsigned: bool = False) -> None:
        super().__init__(
            operands=[value],
            properties={"to_unsigned": UnitAttr() if unsigned else None},
            result_types=[i32],
        )

    @property
    def dtype(self) -> DType:
        return DType.int32 if self.to_unsigned is None else DType.uint32
