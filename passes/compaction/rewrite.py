"""The instructions that take the place of a group of masked gathers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.ir import Block, Operation, Region

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.compact import CompactOp, CompactSettings
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.passes.compaction.flow import Column, Stage
from gpsimd_compiler.passes.compaction.lookups import Group, Lookup
from gpsimd_compiler.passes.compaction.zero_fill import rectangles
from gpsimd_compiler.passes.editing.call_sites import new_tile, tile_copy
from gpsimd_compiler.passes.editing.proposal import Proposal
from gpsimd_compiler.target import TRN3

FOUND = "a table gather whose rows are masked"

_CHUNK = TRN3.partitions
_ZERO_BYTES = 16 * 1024
"""In each partition of the tile from which the output is cleared."""


@dataclass(frozen=True)
class Plan:
    group: Group
    listed: Sequence[Lookup]
    """Those that may hit, or whose indices must be checked."""
    most_hits: int
    expected_hits: int
    checks_bounds: bool
    premises: frozenset[str]

    @property
    def chunks(self) -> int:
        return max(1, -(-self.most_hits // _CHUNK))

    @property
    def expected_chunks(self) -> int:
        return -(-self.expected_hits // _CHUNK)


class _Run(NamedTuple):
    """Neighbouring columns that one instruction can copy, in front of `step`."""

    step: int
    first: int
    view: nki.View


def _runs(columns: Sequence[Column]) -> list[_Run]:
    runs: list[_Run] = []
    for number, column in enumerate(columns):
        view = column.view
        if runs:
            step, first, last = runs[-1]
            # It must already hold, at the run's step, what its own step finds.
            is_ready = max(column.read.writers) < step <= column.step
            is_beside = view.first_partition == last.first_partition
            if is_ready and is_beside and view == last.columns(last.lanes, 1):
                runs[-1] = _Run(step, first, last.columns(0, last.lanes + 1))
                continue
        runs.append(_Run(column.step, number, view))
    return runs


def _progressions(starts: Sequence[int], pitches: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The first column, count and step of each stretch that one `iota` pattern describes."""
    first = 0
    while first < len(starts):
        end = first + 1
        step = starts[end] - starts[first] if end < len(starts) else 0
        while end < len(starts) and pitches[end] == pitches[first]:
            if starts[end] - starts[end - 1] != step:
                break
            end += 1
        yield first, end - first, step if end - first > 1 else 0
        first = end


class Rewrite:
    """`batch` is the chunks in each trip of a run-time loop, or None for a static schedule."""

    def __init__(
        self, kernel: nki.KernelOp, ops: Sequence[Operation], plan: Plan, batch: int | None
    ) -> None:
        self._ops, self._plan, self._batch, self._kind = ops, plan, batch, plan.group.kind
        self._members = [ops[step] for step in sorted(plan.group.steps)]
        self._new = Proposal(kernel, "compact", self._members)
        self._height = max(lookup.height for lookup in plan.listed)
        multiple = CompactOp.COLUMN_MULTIPLE
        self._width = -(-len(plan.listed) // multiple) * multiple
        first = plan.listed[0].start
        spacings = (n for each in plan.listed for n in (each.start - first, each.pitch))
        self._unit = math.gcd(self._kind.output.size, *spacings)
        """Places count the output in steps of so many elements."""
        self._padding = self._kind.output.size // self._unit

    def propose(self) -> None:
        new, plan, batch = self._new, self._plan, self._batch or 1
        rows = self._cleared("table_rows", DType.uint32, self._width)
        flags = [
            self._cleared("hits", DType.uint32, self._width // 4)
            for _ in range(len(self._kind.masks) + self._kind.skips)
        ]
        self._stage(rows, [flag.reinterpreted(DType.uint8) for flag in flags])
        places = self._places()
        self._zero_fill()
        pairs = new.tile("pairs", DType.int32, _CHUNK, 2 * batch * -(-plan.chunks // batch))
        batches = [new.tile("batches", DType.int32, 1, 1)] if self._batch is not None else []
        bound = self._kind.bound if plan.checks_bounds else 0
        new.call(
            CompactOp,
            CompactSettings(self._padding, bound, batch, plan.expected_hits),
            [flags[0], rows, places],
            [pairs, *batches],
            found=FOUND,
            premises=sorted(plan.premises),
        )
        if batches:
            self._loop(pairs, batches[0], batch)
        else:
            self._move_rows(pairs, new.add)

    def _cleared(self, name: str, dtype: DType, width: int) -> nki.View:
        tile = self._new.tile(name, dtype, self._height, width)
        self._new.instruction("memset", dst=tile, value=0)
        return tile

    def _stage(self, rows: nki.View, flags: Sequence[nki.View]) -> None:
        """Takes indices and masks where the kernel used them, and leaves the hits in `flags[0]`."""
        new, listed, kind = self._new, self._plan.listed, self._kind
        for run in _runs([lookup.index for lookup in listed]):
            new.before(self._ops[run.step])
            new.add(tile_copy(_part(rows, run).reinterpreted(run.view.dtype), run.view))
            if kind.skips:
                # Rounding may let a few more through, which the gather then skips.
                self._compare(
                    _part(flags[-1], run), _part(rows, run), "less_equal", kind.extent - 1
                )
        for number, keeps_at_zero in enumerate(kind.masks):
            for run in _runs([lookup.rows.masks[number].column for lookup in listed]):
                new.before(self._ops[run.step])
                test = "equal" if keeps_at_zero else "not_equal"
                self._compare(_part(flags[number], run), run.view, test, 0)
        new.before(self._members[-1])
        for other in flags[1:]:
            new.instruction(
                "tensor_tensor", dst=flags[0], data1=flags[0], data2=other, op="multiply"
            )

    def _compare(self, dst: nki.View, data: nki.View, test: str, number: int) -> None:
        if first_partition(data) != 0 and data.buffer is nki.Buffer.sbuf:
            moved = self._new.tile("mask", data.dtype, data.rows, data.lanes)
            data = self._new.add(tile_copy(moved, data)).view("dst")
        self._new.instruction("tensor_scalar", dst=dst, data=data, op0=test, operand0=float(number))

    def _places(self) -> nki.View:
        places = self._cleared("places", DType.int32, self._width)
        starts = [lookup.start // self._unit for lookup in self._plan.listed]
        pitches = [lookup.pitch // self._unit for lookup in self._plan.listed]
        stretches = list(_progressions(starts, pitches))
        forms = [(count, step, pitches[first]) for first, count, step in stretches]
        origins = [starts[first] for first, _, _ in stretches]
        for number, repeats, leap in _progressions(origins, [forms.index(f) for f in forms]):
            first, count, step = stretches[number]
            self._new.instruction(
                "iota",
                dst=places.columns(first, repeats * count),
                pattern=((leap, repeats), (step, count)),
                offset=starts[first],
                channel_multiplier=pitches[first],
            )
        return places

    def _zero_fill(self) -> None:
        """In front of the call, so that the transfers run while the cores work."""
        output = self._kind.output
        widest = _ZERO_BYTES // output.dtype.size
        parts = list(rectangles(self._plan.group.lookups, TRN3.partitions, widest))
        height, width = max(part.height for part in parts), max(part.width for part in parts)
        zeros = self._new.tile("zeros", output.dtype, height, width)
        self._new.instruction("memset", dst=zeros, value=0 if output.dtype.is_integer else 0.0)
        for part in parts:
            dst = replace(
                output, offset=part.start, pattern=((part.pitch, part.height), (1, part.width))
            )
            src = zeros.first_rows(part.height).columns(0, part.width)
            self._new.instruction("dma_copy", dst=dst, src=src)

    def _loop(self, pairs: nki.View, batches: nki.View, batch: int) -> None:
        new, body = self._new, Block(arg_types=[nki.RegisterType()])
        count = new.add(nki.RegisterAllocOp()).register
        count.name_hint, body.args[0].name_hint = "batch_count", "batch"
        new.instruction("register_load", dst=count, src=batches)
        words = 2 * batch
        index = nki.DynamicIndex(body.args[0], False, 4 * words, pairs.lanes // words)
        current = _tile(body.add_op, "current", pairs.dtype, words)
        # A DMA from SBUF may not have a run-time offset. `tensor_copy` may: NKI's migration guide
        # gives this form as the successor of `tensor_copy_dynamic_src`.
        body.add_op(tile_copy(current, replace(pairs.columns(0, words), index=index)))
        self._move_rows(current, body.add_op)
        loop = nki.ForiLoopOp.of({"lower": 0, "upper": count}, [Region(body)])
        loop.trips = -(-self._plan.expected_chunks // batch)
        new.add(loop)

    def _move_rows(self, pairs: nki.View, add: Callable[[Operation], object]) -> None:
        """Padding reads row 0, and is then skipped because its place is out of bounds."""
        kind, width = self._kind, self._kind.table.lanes
        first, *stages = kind.stages
        assert isinstance(first, DType)
        for column in range(0, pairs.lanes, 2):
            row = nki.DynamicIndex(pairs.columns(column, 1), True, kind.stride, kind.extent)
            tile = _tile(add, "hit_rows", first, width)
            if kind.skips:
                add(nki.instruction("memset", dst=tile, value=0 if tile.dtype.is_integer else 0.0))
            src, mode = replace(kind.table.first_rows(_CHUNK), index=row), ("error", "skip")
            add(nki.instruction("dma_copy", dst=tile, src=src, oob_mode=mode[kind.skips]))
            for stage in stages:
                tile = _staged(add, tile, stage)
            step = self._unit * kind.output.dtype.size
            dst = replace(
                kind.output,
                offset=self._plan.listed[0].start % self._unit,
                pattern=((width, _CHUNK), (1, width)),
                index=nki.DynamicIndex(pairs.columns(column + 1, 1), True, step, self._padding),
            )
            add(nki.instruction("dma_copy", dst=dst, src=tile, oob_mode="skip"))


def _part(tile: nki.View, run: _Run) -> nki.View:
    return tile.first_rows(run.view.rows).columns(run.first, run.view.lanes)


def _staged(add: Callable[[Operation], object], rows: nki.View, stage: Stage) -> nki.View:
    if isinstance(stage, DType):
        add(tile_copy(converted := _tile(add, "converted", stage, rows.lanes), rows))
        return converted
    scaling = {"op0": "multiply", "operand0": stage, "engine": "vector"}
    add(nki.instruction("tensor_scalar", dst=rows, data=rows, **scaling))
    return rows


def _tile(add: Callable[[Operation], object], name: str, dtype: DType, width: int) -> nki.View:
    add(alloc := new_tile(nki.TensorType.of(dtype, (_CHUNK, width)), name))
    return nki.View.whole(alloc.tensor)
