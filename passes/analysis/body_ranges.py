"""The range of each lane of each value in the body of a map."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation, SSAValue

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.intervals import (
    ANY_FLOAT,
    MOST_DISTINCT_LANES,
    FloatRange,
    IntRange,
    Lanes,
    Range,
    any_element,
    compact,
    constants,
    hull,
    lane,
)
from gpsimd_compiler.passes.analysis.transfer import anything, transfer


def port_range(port: irregular.Port) -> Range:
    return any_element(port.dtype) if port.bounds is None else IntRange.between(32, *port.bounds)


def column_ranges(array: NDArray[Any]) -> Lanes:
    """The range of each column of a two-dimensional array of integers or float32."""
    columns = array.T if array.shape[1] <= MOST_DISTINCT_LANES else array.reshape(1, -1)
    return compact(_array_range(np.ascontiguousarray(column)) for column in columns)


def _array_range(values: NDArray[Any]) -> Range:
    if values.dtype.kind != "f":
        ones = int(np.bitwise_or.reduce(values))
        return IntRange.between(32, int(values.min()), int(values.max()), ones)
    if np.isnan(values).any():
        return ANY_FLOAT
    whole = bool((np.isfinite(values) & (values == np.floor(values))).all())
    negative_zero = bool((np.signbit(values) & (values == 0)).any())
    return FloatRange(float(values.min()), float(values.max()), whole, negative_zero)


def _exactly(type: Attribute, value: float) -> Range:
    if isinstance(type, IntegerType):
        return IntRange.exactly(type.bitwidth, int(value))
    return FloatRange.exactly(value)


def literal_values(value: SSAValue) -> Sequence[float] | None:
    """The values of a constant op: one for each lane, or one for all."""
    op = value.owner
    if isinstance(op, irregular.ConstantOp):
        return op.values
    if isinstance(op, arith.ConstantOp):
        return [cast("IntegerAttr | FloatAttr", op.value).value.data]
    return None


class BodyRanges:
    """Works ranges out on demand and remembers them. They stay true under any exact rewrite."""

    def __init__(self, arguments: Mapping[SSAValue, Lanes]) -> None:
        self._known = dict(arguments)

    @staticmethod
    def of(op: irregular.MapOp) -> BodyRanges:
        ports = zip(op.block.args, op.inputs, strict=True)
        return BodyRanges({argument: (port_range(port),) for argument, port in ports})

    def __getitem__(self, value: SSAValue) -> Lanes:
        # Chains of thousands of ops are common, so this does not recurse.
        pending = [value]
        while pending:
            if (current := pending[-1]) in self._known:
                pending.pop()
            elif not isinstance(op := current.owner, Operation):
                self._known[current] = (anything(current.type),)
            elif missing := [operand for operand in op.operands if operand not in self._known]:
                pending += missing
            else:
                self._known[current] = self._derive(op, current)
        return self._known[value]

    def _derive(self, op: Operation, result: SSAValue) -> Lanes:
        if (values := literal_values(result)) is not None:
            return compact(_exactly(result.type, value) for value in values)
        if isinstance(op, irregular.TakeOp):
            return compact(lane(self._known[source], index) for source, index in op.picks)
        if isinstance(op, irregular.LookupOp):
            return column_ranges(op.rows)
        if (function := transfer(op)) is None:
            return (anything(result.type),)
        lanes = self.by_lane(*op.operands)
        results = {operands: function(*operands) for operands in set(lanes)}
        return compact(results[operands] for operands in lanes)

    def by_lane(self, *values: SSAValue) -> list[tuple[Any, ...]]:
        """The ranges of several values side by side: a tuple for each lane, or one for all."""
        known = [self[value] for value in values]
        count = max(map(len, known))
        return list(zip(*(one * count if len(one) == 1 else one for one in known), strict=True))

    def integer(self, value: SSAValue) -> IntRange:
        """One range for all lanes."""
        return cast(IntRange, hull(self[value]))

    def floating(self, value: SSAValue) -> FloatRange:
        """One range for all lanes."""
        return cast(FloatRange, hull(self[value]))

    def constants(self, value: SSAValue) -> list[float] | None:
        """The only possible value in each lane, or in all. Integers are given as signed."""
        return constants(self[value])

    def uniform(self, value: SSAValue) -> int | None:
        """The only possible value of an integer, as unsigned, if it is the same in all lanes."""
        only, *others = self[value]
        if others or not isinstance(only, IntRange) or only.constant is None:
            return None
        return only.unsigned[0]
