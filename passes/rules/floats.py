"""Float32 arithmetic on whole numbers, done in integers.

All the rules rest on two facts: integers up to 2**24 convert exactly, and rounding to nearest is
monotonic. The sign of a zero is kept wherever it could be seen.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.body_ranges import literal_values
from gpsimd_compiler.passes.analysis.intervals import Bounds
from gpsimd_compiler.passes.analysis.transfer import predicate
from gpsimd_compiler.passes.maps.builder import BinaryOp, BodyBuilder
from gpsimd_compiler.target import FLOAT32_EXACT

_ARITHMETIC: dict[type[Operation], tuple[BinaryOp, Callable[[int, int], int]]] = {
    arith.AddfOp: (arith.AddiOp, int.__add__),
    arith.SubfOp: (arith.SubiOp, int.__sub__),
    arith.MulfOp: (arith.MuliOp, int.__mul__),
}
_EXTREMES: dict[type[Operation], tuple[BinaryOp, BinaryOp, Callable[[int, int], int]]] = {
    arith.MinimumfOp: (arith.MinSIOp, arith.MinUIOp, min),
    arith.MaximumfOp: (arith.MaxSIOp, arith.MaxUIOp, max),
}
_DEEPEST = 64


@dataclass(frozen=True)
class _Integer:
    """An integer, within `bounds`, whose nearest float32 equals some float value."""

    bounds: Bounds
    build: Callable[[], SSAValue]

    @property
    def magnitude(self) -> int:
        return max(-self.bounds[0], self.bounds[1])

    @property
    def is_exact(self) -> bool:
        return self.magnitude <= FLOAT32_EXACT


def _common_type(*integers: _Integer) -> DType | None:
    """A 32-bit type that holds them all."""
    low, high = min(i.bounds[0] for i in integers), max(i.bounds[1] for i in integers)
    fitting = (t for t in (DType.int32, DType.uint32) if t.limits[0] <= low and high <= t.limits[1])
    return next(fitting, None)


class _Integers:
    """Finds the integer behind a float value. Nothing is built until it is asked for."""

    def __init__(self, builder: BodyBuilder) -> None:
        self._builder = builder
        self._found: dict[SSAValue, _Integer | None] = {}

    def behind(self, value: SSAValue, depth: int = 0) -> _Integer | None:
        if value not in self._found:
            found = self._derive(value, depth) if depth < _DEEPEST else None
            fits = found is not None and _common_type(found) is not None
            self._found[value] = (
                _Integer(found.bounds, cache(found.build)) if found and fits else None
            )
        return self._found[value]

    def _derive(self, value: SSAValue, depth: int) -> _Integer | None:
        builder, op = self._builder, value.owner
        if not builder.ranges.floating(value).whole or not isinstance(op, Operation):
            return None
        if (values := literal_values(value)) is not None:
            return _Integer((int(min(values)), int(max(values))), lambda: builder.constant(values))
        if isinstance(op, arith.SIToFPOp | arith.UIToFPOp):
            bounds = builder.ranges.integer(op.input).bounds(isinstance(op, arith.UIToFPOp))
            return _Integer(bounds, lambda: op.input)
        floats = [operand for operand in op.operands if operand.type == f32]
        parts = [part for v in floats if (part := self.behind(v, depth + 1)) is not None]
        if not parts or len(parts) < len(floats) or (dtype := _common_type(*parts)) is None:
            return None
        if isinstance(op, irregular.TakeOp | arith.SelectOp):
            return self._rearranged(op, dict(zip(floats, parts, strict=True)))
        if type(op) in _EXTREMES:
            signed, unsigned, function = _EXTREMES[type(op)]
            return self._combined(unsigned if dtype.is_unsigned else signed, function, *parts)
        # Adding zero rounds nothing, however large the other side is.
        adds_zero = not isinstance(op, arith.MulfOp) and parts[-1].bounds == (0, 0)
        if type(op) in _ARITHMETIC and (adds_zero or all(part.is_exact for part in parts)):
            return self._combined(*_ARITHMETIC[type(op)], *parts)
        return None

    def _combined(
        self, op: BinaryOp, function: Callable[[int, int], int], left: _Integer, right: _Integer
    ) -> _Integer:
        corners = [function(x, y) for x in left.bounds for y in right.bounds]
        return _Integer(
            (min(corners), max(corners)),
            lambda: self._builder.binary(op, left.build(), right.build()),
        )

    def _rearranged(
        self, op: irregular.TakeOp | arith.SelectOp, parts: dict[SSAValue, _Integer]
    ) -> _Integer:
        def build() -> SSAValue:
            if isinstance(op, irregular.TakeOp):
                return self._builder.take([(parts[v].build(), lane) for v, lane in op.picks])
            choices = (parts[op.lhs].build(), parts[op.rhs].build())
            return self._builder.add(arith.SelectOp(op.cond, *choices))

        lows, highs = zip(*(part.bounds for part in parts.values()), strict=True)
        return _Integer((min(lows), max(highs)), build)


def compute_in_integers(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """A float op on whole numbers is the integer op, converted once, unless it may give -0.0."""
    result = op.results[0]
    if result.type != f32 or not any(operand.type == f32 for operand in op.operands):
        return None
    if builder.ranges.floating(result).negative_zero:
        return None
    if (integer := _Integers(builder).behind(result)) is None:
        return None
    convert = arith.UIToFPOp if _common_type(integer) is DType.uint32 else arith.SIToFPOp
    return builder.add(convert(integer.build(), f32))


def drop_exact_rounding(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """An integer within 2**24 comes back from float32 as it was, except for saturating at 0."""
    if not isinstance(op, irregular.RoundOp):
        return None
    integer = _Integers(builder).behind(op.value)
    if integer is None or not integer.is_exact:
        return None
    if op.dtype.is_unsigned and integer.bounds[0] < 0:
        return builder.binary(arith.MaxSIOp, integer.build(), 0)
    return integer.build()


def compare_in_integers(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """Rounding one side cannot change a comparison whose other side is below 2**24."""
    if not isinstance(op, arith.CmpfOp):
        return None
    integers, relation = _Integers(builder), predicate(op)[1:]
    left, right = integers.behind(op.lhs), integers.behind(op.rhs)
    if left is None or right is None or (dtype := _common_type(left, right)) is None:
        return None
    both_exact = left.is_exact and right.is_exact
    if not both_exact and min(left.magnitude, right.magnitude) >= FLOAT32_EXACT:
        return None
    if relation in ("lt", "le", "gt", "ge"):
        relation = ("u" if dtype.is_unsigned else "s") + relation
    elif relation not in ("eq", "ne"):
        return None
    return builder.add(arith.CmpiOp(left.build(), right.build(), relation))


def round_by_adding(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """Floats from 2**23 to 2**24 are one apart, so an even constant that lands there rounds."""
    if not isinstance(op, arith.AddfOp):
        return None
    for value, constant in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
        listed, known = literal_values(constant), builder.ranges.floating(value)
        if listed is None or known.whole or known.nan:
            continue
        if all(
            0 < magic <= FLOAT32_EXACT
            and magic % 2 == 0
            and FLOAT32_EXACT // 2 - magic <= known.low
            and known.high <= FLOAT32_EXACT - magic
            for magic in listed
        ):
            rounded = builder.add(irregular.RoundOp(value))
            total = builder.binary(arith.AddiOp, rounded, builder.constant(listed))
            return builder.add(arith.SIToFPOp(total, f32))
    return None


FLOAT_RULES = (compute_in_integers, round_by_adding, drop_exact_rounding, compare_in_integers)
