"""Putting a word back together that was cut into fields."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.maps.builder import BodyBuilder, width

_DEEPEST = 12

_Source = SSAValue | tuple[irregular.Pick, ...]
"""A value, or the lanes of a take that would give it."""


class _Field(NamedTuple):
    """Bits `start` to `stop` of a value are those of `source`, moved left by `shift`."""

    start: int
    stop: int
    source: _Source
    shift: int


def _clipped(fields: list[_Field], start: int, stop: int, shift: int = 0) -> list[_Field]:
    """The fields, moved left and then cut to a range of bits."""
    moved = (
        _Field(max(f.start + shift, start), min(f.stop + shift, stop), f.source, f.shift + shift)
        for f in fields
    )
    return [field for field in moved if field.start < field.stop]


def _joined(left: list[_Field], right: list[_Field]) -> list[_Field] | None:
    """The fields of `left | right`, with neighbours from one source merged; None if any overlap."""
    fields: list[_Field] = []
    for field in sorted(left + right, key=lambda field: field.start):
        if fields and field.start < fields[-1].stop:
            return None
        if fields and fields[-1][1:] == (field.start, field.source, field.shift):
            field = field._replace(start=fields.pop().start)
        fields.append(field)
    return fields


class _Fields:
    """Describes values as fields of others; all other bits are zero."""

    def __init__(self, ranges: BodyRanges) -> None:
        self._ranges = ranges
        self._found: dict[SSAValue, list[_Field]] = {}

    def of(self, value: SSAValue, depth: int = 0) -> list[_Field]:
        if value not in self._found:
            derived = self._derive(value, depth + 1) if depth < _DEEPEST else None
            whole = [_Field(0, self._ranges.integer(value).ones.bit_length(), value, 0)]
            self._found[value] = _clipped(whole if derived is None else derived, 0, width(value))
        return self._found[value]

    def _derive(self, value: SSAValue, depth: int) -> list[_Field] | None:
        op = value.owner
        if isinstance(op, arith.ExtUIOp | arith.TruncIOp) and width(op.input) > 1:
            return self.of(op.input, depth)
        if isinstance(op, irregular.TakeOp):
            return self._taken(op, depth)
        if isinstance(op, arith.OrIOp):
            return _joined(self.of(op.lhs, depth), self.of(op.rhs, depth))
        if not isinstance(op, arith.ShLIOp | arith.ShRUIOp | arith.AndIOp):
            return None
        if (constant := self._ranges.uniform(op.rhs)) is None:
            return None
        if not isinstance(op, arith.AndIOp):
            shift = constant if isinstance(op, arith.ShLIOp) else -constant
            return _clipped(self.of(op.lhs, depth), 0, width(value), shift)
        lowest = constant & -constant
        if constant == 0 or (constant + lowest) & constant:
            return None
        return _clipped(self.of(op.lhs, depth), lowest.bit_length() - 1, constant.bit_length())

    def _taken(self, op: irregular.TakeOp, depth: int) -> list[_Field] | None:
        """Lanes that were all cut in the same way could as well be moved first and cut then."""
        found = {source: self.of(source, depth) for source in op.sources}
        cuts = {tuple((f.start, f.stop, f.shift) for f in fields) for fields in found.values()}
        if len(cuts) > 1:
            return None
        taken: list[_Field] = []
        for n, field in enumerate(found[op.sources[0]]):
            picks = tuple(_pick(found[source][n].source, lane) for source, lane in op.picks)
            if any(source.type != op.result.type for source, _ in picks):
                return None
            taken.append(field._replace(source=picks))
        return taken


def _pick(source: _Source, lane: int) -> irregular.Pick:
    return (source, lane) if isinstance(source, SSAValue) else source[min(lane, len(source) - 1)]


def _build(field: _Field, bits: int, builder: BodyBuilder) -> SSAValue:
    first, length = field.start - field.shift, field.stop - field.start
    source = field.source if isinstance(field.source, SSAValue) else builder.take(field.source)
    value = builder.binary(arith.ShRUIOp, source, first)
    value = builder.resize(builder.binary(arith.AndIOp, value, (1 << length) - 1), bits)
    return builder.binary(arith.ShLIOp, value, field.start)


def merge_bit_fields(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """An OR of shifted and masked pieces, two of which were neighbours in their source too."""
    if not isinstance(op, arith.OrIOp):
        return None
    fields = _Fields(builder.ranges)
    left, right = fields.of(op.lhs), fields.of(op.rhs)
    merged = _joined(left, right)
    if merged is None or len(merged) == len(left) + len(right):
        return None
    pieces = [_build(field, width(op.result), builder) for field in merged]
    return reduce(lambda a, b: builder.binary(arith.OrIOp, a, b), pieces)
