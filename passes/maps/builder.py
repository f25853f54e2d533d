"""Building the body of a map, with source locations."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    f32,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.hints import isa

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.irregular.map import result_lanes
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.analysis.intervals import IntRange, to_float32

BinaryOp = Callable[[SSAValue, SSAValue], Operation]


def width(value: SSAValue) -> int:
    """The bits of an integer or of a float32."""
    return value.type.bitwidth if isa(value.type, IntegerType) else 32


class BodyBuilder:
    """Inserts ops at one point, all with the current `location`."""

    def __init__(
        self,
        point: InsertPoint,
        ranges: BodyRanges | None = None,
        lane_counts: dict[SSAValue, int] | None = None,
    ) -> None:
        """`lane_counts`, if given, is kept up to date for `lanes`."""
        self.point = point
        self._lane_counts = lane_counts
        self.location: LocationAttr = UNKNOWN_LOC
        self.ranges = ranges or BodyRanges({})
        self.has_replaced = False

    def insert(self, op: Operation) -> None:
        Rewriter.insert_op(located(op, self.location), self.point)

    def add(self, op: Operation, name: str | None = None) -> SSAValue:
        self.insert(op)
        op.results[0].name_hint = name
        if self._lane_counts is not None:
            self._lane_counts[op.results[0]] = result_lanes(op, self._lane_counts)
        return op.results[0]

    def replace(self, old: SSAValue, new: SSAValue) -> None:
        old.replace_all_uses_with(new)
        self.has_replaced = True

    def lanes(self, value: SSAValue) -> int:
        assert self._lane_counts is not None
        return self._lane_counts[value]

    def constant(
        self, values: float | Sequence[float], type: Attribute = i32, name: str | None = None
    ) -> SSAValue:
        """One value for all lanes, or one for each. Integers wrap and floats are rounded."""
        listed = values if isinstance(values, Sequence) else [values]
        if isa(type, IntegerType):
            listed = [IntRange.exactly(type.bitwidth, int(value)).low for value in listed]
            first = IntegerAttr(listed[0], type)
        else:
            listed = [to_float32(value) for value in listed]
            first = FloatAttr(listed[0], f32)
        if len(set(map(repr, listed))) > 1:
            return self.add(irregular.ConstantOp(listed, type), name)
        return self.add(arith.ConstantOp(first), name)

    def binary(self, op: BinaryOp, left: SSAValue, right: SSAValue | float) -> SSAValue:
        if not isinstance(right, SSAValue):
            right = self.constant(right, left.type)
        return self.add(op(left, right))

    def resize(self, value: SSAValue, bits: int) -> SSAValue:
        """Truncates an integer, or extends it with zeros."""
        if width(value) == bits:
            return value
        op = arith.ExtUIOp if width(value) < bits else arith.TruncIOp
        return self.add(op(value, IntegerType(bits)))

    def bitcast(self, value: SSAValue, type: Attribute) -> SSAValue:
        return value if value.type == type else self.add(arith.BitcastOp(value, type))

    def take(self, picks: Sequence[irregular.Pick]) -> SSAValue:
        return self.add(irregular.TakeOp(picks))
