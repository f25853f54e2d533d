"""What is proven about the tiles around a gather: zeros, masks and indices."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import cast

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import COMPARISONS, COPIES
from gpsimd_compiler.passes.analysis.dependences import Read
from gpsimd_compiler.passes.analysis.footprints import Indices, is_aligned, lane_offsets
from gpsimd_compiler.passes.analysis.intervals import FloatRange, Range, hull, lane
from gpsimd_compiler.passes.analysis.lane_flow import same_lanes
from gpsimd_compiler.passes.compaction.column_ranges import ColumnRanges

_TRUTHS = {*COMPARISONS, "logical_and", "logical_or", "logical_xor", "logical_not"}
_KEEP_TRUTHS = {"multiply", "minimum", "maximum"}
_LANE_WISE = ("memset", "tensor_copy", "tensor_scalar", "tensor_tensor", "activation")
_DEEPEST = 16

Premises = frozenset[str]


def is_zero(number: nki.Argument) -> bool:
    """Whether an immediate is +0."""
    return isinstance(number, int | float) and number == 0 and math.copysign(1, number) > 0


def _is_truth(values: Range) -> bool:
    if isinstance(values, FloatRange):
        return values.is_small_integer and values.low >= 0 and values.high <= 1
    return values.unsigned[1] <= 1


class TileFacts(ColumnRanges):
    """Ranges, and what the form of the writers shows for types that have none."""

    def __init__(self, kernel: nki.KernelOp) -> None:
        super().__init__(kernel)
        self._truth_written = cache(self._writes_truths)

    def range_of(self, read: Read, at: int | None = None) -> tuple[Range, Premises]:
        """Of one lane, or of all."""
        self.sharpen(read)
        lanes, premises = self.found_by(read)
        return hull(lanes) if at is None else lane(lanes, at), frozenset(premises)

    def _writer(self, step: int) -> nki.InstructionOp | None:
        """The instruction, if all that it writes is a tile at a fixed place, as `dst`."""
        if step < 0 or not isinstance(op := self.ops[step], nki.InstructionOp):
            return None
        written = [access for access in op.accesses() if nki.Effect.WRITE in access.effect]
        if [(access.parameter, access.effect) for access in written] != [("dst", nki.Effect.WRITE)]:
            return None
        if (dst := op.view("dst")).dtype.is_opaque:
            return None
        return op if dst.buffer.on_chip and dst.index is None and is_aligned(dst) else None

    def holds_zeros(self, read: Read, depth: int = 0) -> bool:
        return depth < _DEEPEST and all(self._writes_zeros(step, depth) for step in read.writers)

    def _writes_zeros(self, step: int, depth: int) -> bool:
        if (op := self._writer(step)) is None:
            return False
        if op.instruction == "memset":
            return is_zero(op.arguments["value"])
        is_copy = op.instruction in COPIES and op.view("src").index is None
        return is_copy and self.holds_zeros(self.edges[step].read("src"), depth + 1)

    def truths(self, read: Read, depth: int = 0) -> Premises | None:
        """What it rests on that all elements are 0 or 1. None if that is not proven."""
        view = read.view
        if depth < _DEEPEST and is_aligned(view) and view.index is None:
            by_form = _all(
                self._truth_written(step, depth)
                if (op := self._writer(step)) is not None and op.view("dst").dtype == view.dtype
                else None
                for step in read.writers
            )
            if by_form is not None:
                return by_form
        values, premises = self.range_of(read)
        return premises if _is_truth(values) else None

    def _writes_truths(self, step: int, depth: int) -> Premises | None:
        op = cast(nki.InstructionOp, self.ops[step])
        operators = [op.arguments.get(name) for name in ("op", "op0", "op1")]
        operators = [name for name in operators if name is not None]
        if op.instruction in ("tensor_scalar", "tensor_tensor", "scalar_tensor_tensor"):
            if operators and operators[-1] in _TRUTHS:
                return Premises()
            if op.instruction != "tensor_tensor" or operators[0] not in _KEEP_TRUTHS:
                return None
        elif op.instruction not in COPIES:
            return None
        return _all(self.truths(read, depth + 1) for read in self.edges[step].reads)

    def loaded_from(self, read: Read) -> nki.View | None:
        """The view of HBM of which all this is a copy."""
        while read.view.buffer.on_chip:
            step, *others = read.writers
            if others or (op := self._writer(step)) is None or op.instruction not in COPIES:
                return None
            read = self.edges[step].read("src")
        return read.view if read.is_untouched else None

    def is_uniform(self, read: Read, lanes: Indices, depth: int = 0) -> bool:
        """Whether, within each row, these lanes hold one value."""
        offsets = lane_offsets(read.view)[lanes]
        if read.view.index is None and (offsets == offsets[0]).all():
            return True
        if len(read.writers) != 1 or depth >= _DEEPEST:
            return False
        op = self._writer(step := next(iter(read.writers)))
        if op is None or op.instruction not in _LANE_WISE:
            return False
        return same_lanes(op.view("dst"), read.view) and all(
            source.view.lanes == 1 or self.is_uniform(source, lanes, depth + 1)
            for source in self.edges[step].reads
        )


def _all(found: Iterable[Premises | None]) -> Premises | None:
    premises = Premises()
    for each in found:
        if each is None:
            return None
        premises |= each
    return premises
