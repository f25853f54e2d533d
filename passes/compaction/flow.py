"""Following gathered rows through copies and masks to the DMAs that store them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Edges, Read
from gpsimd_compiler.passes.analysis.footprints import first_partition, lane_offsets
from gpsimd_compiler.passes.analysis.obstacles import overlap_obstacle
from gpsimd_compiler.passes.compaction.facts import TileFacts, is_zero

_LARGEST_SCALE = float(np.finfo(np.float32).max)

Stage = DType | float
"""A conversion to this type, or a multiplication of float32 by this number."""


class Column(NamedTuple):
    """One lane of a tile, as a step reads it."""

    step: int
    read: Read
    lane: int = 0
    height: int | None = None
    """How many of its rows count, if not all."""

    @property
    def view(self) -> nki.View:
        whole = self.read.view.first_rows(self.height or self.read.view.rows)
        offsets = lane_offsets(whole)
        shift = int(offsets[self.lane] - offsets[0]) // whole.dtype.size
        return replace(whole, offset=whole.offset + shift, pattern=(whole.pattern[0], (1, 1)))


class Mask(NamedTuple):
    column: Column
    multiplies: bool = False
    keeps_at_zero: bool = False


@dataclass(frozen=True)
class Rows:
    """The rows of one gather, each either taken through `stages` or, if masked, zero."""

    gather: int
    width: int
    stages: tuple[Stage, ...]
    """The first is the type of the table."""
    steps: frozenset[int]
    masks: tuple[Mask, ...] = ()

    def converted(self, dtype: DType) -> Rows:
        """A type that loses nothing of the one before it drops out."""
        stages = self.stages
        types = [stage if isinstance(stage, DType) else DType.float32 for stage in stages]
        if len(types) > 1 and dtype != types[-1] and _holds(types[-1], types[-2]):
            stages, types = stages[:-1], types[:-1]
        return replace(self, stages=stages if dtype == types[-1] else (*stages, dtype))

    def cropped(self, height: int) -> Rows:
        masks = (m._replace(column=m.column._replace(height=height)) for m in self.masks)
        return replace(self, masks=tuple(masks))


Lanes = list[tuple[int, Rows]]
"""What a view consists of, from left to right, with the lane at which each part starts."""


@cache
def _holds(wide: DType, narrow: DType) -> bool:
    if narrow.size > 2 or (wide.is_integer and not narrow.is_integer):
        return False
    with np.errstate(all="ignore"):
        every = np.arange(1 << narrow.bits).astype(narrow.raw.numpy).view(narrow.numpy)
        values = every.astype(np.float32)
        if wide.is_integer:
            return wide.limits[0] <= values.min() and values.max() <= wide.limits[1]
        return np.array_equal(values.astype(wide.numpy).astype(np.float32), values, equal_nan=True)


def is_gather(op: Operation) -> bool:
    """A DMA of one row of HBM into each partition."""
    if not nki.is_instruction(op, "dma_copy"):
        return False
    dst, src = (cast(nki.InstructionOp, op).view(name) for name in ("dst", "src"))
    if src.index is None or not (src.index.per_row and src.index.is_plain) or src.buffer.on_chip:
        return False
    return dst.buffer is nki.Buffer.sbuf and dst.index is None and dst.rows == src.rows


def may_store_gathered(ops: Sequence[Operation]) -> bool:
    """A quick test, by whole tensors, that rules out most kernels."""
    reached: set[object] = set()
    for op in ops:
        if is_gather(op):
            reached.add(cast(nki.InstructionOp, op).view("dst").tensor)
        elif reached and not reached.isdisjoint(op.operands) and _may_pass_rows(op):
            dst = cast(nki.InstructionOp, op).view("dst")
            if not dst.buffer.on_chip and dst.index is None:
                return True
            reached.add(dst.tensor)
    return False


def _only_selects(op: Operation) -> bool:
    """A `select_reduce` that reduces nothing."""
    if not nki.is_instruction(op, "select_reduce"):
        return False
    arguments = cast(nki.InstructionOp, op).arguments
    return arguments["reduce_cmd"] == "idle" and arguments["reduce_res"] is None


def _may_pass_rows(op: Operation) -> bool:
    if nki.is_instruction(op, "dma_copy", "tensor_copy", "tensor_copy_predicated"):
        return True
    if _only_selects(op):
        return is_zero(cast(nki.InstructionOp, op).arguments["on_false"])
    if not nki.is_instruction(op, "tensor_scalar", "tensor_tensor", "activation"):
        return False
    arguments = cast(nki.InstructionOp, op).arguments
    if nki.is_instruction(op, "activation"):
        return arguments["op"] == "copy" and arguments["bias"] is None
    return all(arguments.get(name) in (None, "multiply") for name in ("op", "op0", "op1"))


class RowFlow:
    """`held[step]` describes all that the step writes, if that is nothing but gathered rows."""

    def __init__(self, facts: TileFacts) -> None:
        self._facts, self._ops, self._edges = facts, facts.ops, facts.edges
        self.held: dict[int, Lanes] = {}
        for step, op in enumerate(self._ops):
            if is_gather(op):
                found = self._gathered(step, cast(nki.InstructionOp, op))
            elif not self.held.keys().isdisjoint(self._edges[step].after_writes):
                found = (
                    self._passed(step, cast(nki.InstructionOp, op)) if _may_pass_rows(op) else []
                )
            else:
                continue
            if found and _is_orderly(cast(nki.InstructionOp, op), self._edges[step]):
                dtype = cast(nki.InstructionOp, op).view("dst").dtype
                self.held[step] = [
                    (start, replace(rows.converted(dtype), steps=rows.steps | {step}))
                    for start, rows in found
                ]

    def stores(self) -> Iterator[tuple[int, Lanes]]:
        for step, lanes in self.held.items():
            if not cast(nki.InstructionOp, self._ops[step]).view("dst").buffer.on_chip:
                yield step, lanes

    def _gathered(self, step: int, op: nki.InstructionOp) -> Lanes:
        if op.arguments["oob_mode"] == "skip":
            before = self._edges[step].read("dst")
            if not before.is_untouched and not self._facts.holds_zeros(before):
                return []
        src = op.view("src")
        return [(0, Rows(step, src.lanes, (src.dtype,), frozenset()))]

    def _passed(self, step: int, op: nki.InstructionOp) -> Lanes:
        reads = {read.parameter: read for read in self._edges[step].reads}
        arguments = op.arguments
        match op.instruction:
            case "dma_copy" | "tensor_copy":
                return self._lanes(reads["src"])
            case "tensor_copy_predicated":
                return self._predicated(step, op, reads)
            case "select_reduce":
                mask = Mask(
                    Column(step, reads["predicate"]), False, bool(arguments["reverse_pred"])
                )
                return self._masked(_as_float32(self._lanes(reads["on_true"])), mask)
            case "tensor_tensor":
                data, factor = ("data1", "data2")[:: 1 if self._lanes(reads["data1"]) else -1]
                factors = [factor]
            case "activation":
                data, factors = "data", ["scale"]
            case _:
                data = "data"
                factors = [f"operand{n}" for n in (0, 1) if arguments[f"op{n}"] is not None]
        lanes = self._lanes(reads[data])
        if not op.uses_native_integers:
            lanes = _as_float32(lanes)
        for factor in factors:
            if factor in reads:
                lanes = self._masked(lanes, Mask(Column(step, reads[factor]), multiplies=True))
            elif (scale := arguments[factor]) != 1:
                lanes = _scaled(lanes, scale)
        return lanes

    def _predicated(self, step: int, op: nki.InstructionOp, reads: dict[str, Read]) -> Lanes:
        """Rows copied over zeros, or zeros over rows."""
        predicate, src = reads["predicate"], reads.get("src")
        is_reversed = bool(op.arguments["reverse_pred"])
        if not predicate.view.dtype.is_unsigned:
            return []
        if src is not None and self._facts.holds_zeros(reads["dst"]):
            lanes = self._lanes(src) if src.view.dtype == op.view("dst").dtype else []
            return self._masked(lanes, Mask(Column(step, predicate), keeps_at_zero=is_reversed))
        if is_zero(op.arguments["src"]) if src is None else self._facts.holds_zeros(src):
            mask = Mask(Column(step, predicate), keeps_at_zero=not is_reversed)
            return self._masked(self._lanes(reads["dst"]), mask)
        return []

    def _masked(self, lanes: Lanes, mask: Mask) -> Lanes:
        """The mask must be the same all along each gathered row."""
        read, masked = mask.column.read, Lanes()
        if not read.view.buffer.on_chip or read.view.index is not None or NOBODY in read.writers:
            return []
        for start, rows in lanes:
            own = mask
            if read.view.lanes > 1:
                if not self._facts.is_uniform(read, np.arange(start, start + rows.width)):
                    return []
                own = mask._replace(column=mask.column._replace(lane=start))
            masked.append((start, replace(rows, masks=(*rows.masks, own))))
        return masked

    def _lanes(self, read: Read) -> Lanes:
        """Empty unless the view is whole gathered rows, side by side, or the first few of each."""
        view = read.view
        if (
            not view.buffer.on_chip
            or view.index is not None
            or not self.held.keys() >= read.writers
        ):
            return []
        offsets, writers = lane_offsets(view), np.array(read.lane_writers)
        parts: dict[tuple[int, int], tuple[Rows, nki.View, int]] = {}
        for step in read.writers:
            dst = cast(nki.InstructionOp, self._ops[step]).view("dst")
            if _band(dst) != _band(view) or dst.rows < view.rows:
                return []
            for start, rows in self.held[step]:
                parts[step, int(lane_offsets(dst)[start])] = rows, dst, start
        lanes, at = Lanes(), 0
        while at < view.lanes:
            if (part := parts.get((int(writers[at]), int(offsets[at])))) is None:
                return []
            rows, dst, start = part
            here, there = slice(at, at + rows.width), slice(start, start + rows.width)
            is_whole = np.array_equal(offsets[here], lane_offsets(dst)[there])
            if not is_whole or (writers[here] != writers[at]).any():
                return []
            lanes.append((at, rows))
            at += rows.width
        return lanes


def _as_float32(lanes: Lanes) -> Lanes:
    return [(start, rows.converted(DType.float32)) for start, rows in lanes]


def _scaled(lanes: Lanes, scale: nki.Argument) -> Lanes:
    """Empty unless the product leaves +0.0 as it is."""
    if not isinstance(scale, int | float) or not 0 < scale <= _LARGEST_SCALE:
        return []
    return [(start, replace(rows, stages=(*rows.stages, float(scale)))) for start, rows in lanes]


def _band(view: nki.View) -> tuple[int, DType]:
    return first_partition(view), view.dtype


def _is_orderly(op: nki.InstructionOp, edges: Edges) -> bool:
    """Whether it does nothing but write each row of `dst` from that row of its operands."""
    dst = op.view("dst")
    tiles = [read.view for read in edges.reads if read.view.buffer.on_chip]
    if (op.uses_hidden_state and not _only_selects(op)) or dst.index is not None:
        return False
    if dst.dtype.is_opaque or any(read.view.dtype.is_opaque for read in edges.reads):
        return False
    if dst.buffer.on_chip and any(tile.rows != dst.rows for tile in tiles):
        return False
    return overlap_obstacle(dst, tiles) is None
