"""Which results of a map's call are the hits and rows of a compaction's call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from xdsl.ir import Block, Operation

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.irregular.packing import packs
from gpsimd_compiler.dialects.nki.views import Pattern, pattern_offsets
from gpsimd_compiler.passes.analysis.dependences import tensors_written
from gpsimd_compiler.passes.analysis.footprints import Indices, lane_offsets
from gpsimd_compiler.passes.editing.guards import clears, guarded_tile

_ZERO, _UNKNOWN = -1, -2


class Probe(NamedTuple):
    """One lookup of each row of the map."""

    hit: int
    """A column of the row's bytes."""
    row: int
    """A column of the row's words."""
    start: int


@dataclass(frozen=True)
class Wiring:
    """A probe's place is `origins[slot] + pitch * partition + start`, modulo 2**32."""

    hit_pack: int
    row_pack: int
    probes: tuple[Probe, ...]
    heights: tuple[int, ...]
    """For each slot, the partitions that have lookups. The map's other rows are padding."""
    origins: tuple[int, ...]
    pitch: int

    def lookups_below(self, partition: int) -> int:
        return len(self.probes) * sum(min(partition, height) for height in self.heights)


class _Tracer:
    """Replays the writes to a tile. `ops` are all that stand before the compaction's call."""

    def __init__(self, ops: Sequence[Operation], producer: gpsimd.CallOp) -> None:
        self._position, self._producer = {op: step for step, op in enumerate(ops)}, producer

    def _writers(self, tile: nki.View) -> list[Operation]:
        body = cast(Block, self._producer.parent)
        users = {body.find_ancestor_op_in_block(use.operation) for use in tile.tensor.uses}
        earlier = (op for op in self._position.keys() & users if guarded_tile(op) is None)
        writers = (op for op in earlier if tile.tensor in tensors_written(op))
        return sorted(writers, key=self._position.__getitem__)

    def _replayed(self, tile: nki.View, size: int) -> Iterator[tuple[nki.InstructionOp, Indices]]:
        """Each writer, with the cells of `size` bytes that it fills in each of its rows."""
        for op in self._writers(tile):
            dst = op.arguments.get("dst") if isinstance(op, nki.InstructionOp) else None
            if not isinstance(dst, nki.View) or dst.tensor is not tile.tensor:
                raise _Untraceable
            if dst.index is not None or dst.first_partition != 0 or dst.dtype.size < size:
                raise _Untraceable
            cells = lane_offsets(dst)[:, None] // size + np.arange(dst.dtype.size // size)
            yield cast(nki.InstructionOp, op), cells.ravel()

    def columns(self, tile: nki.View, source: nki.View) -> Indices:
        """For each element of the tile, the column of `source` that it is a copy of, or `_ZERO`."""
        size, (first, *later) = source.dtype.size, self._writers(source)
        found = np.full((tile.rows, tile.storage.partition_bytes // size), _UNKNOWN)
        if first is not self._producer or later:
            raise _Untraceable
        for op, cells in self._replayed(tile, size):
            dst, src = op.view("dst"), op.arguments.get("src")
            if clears(op):
                found[: dst.rows, cells] = _ZERO
            elif op.instruction == "tensor_copy" and isinstance(src, nki.View):
                is_plain = (src.dtype, src.index, src.first_partition) == (dst.dtype, None, 0)
                is_result = self._position[op] > self._position[self._producer]
                if not (is_plain and is_result and src.dtype.size == size):
                    raise _Untraceable
                is_ours = src.tensor is source.tensor
                found[: dst.rows, cells] = lane_offsets(src) // size if is_ours else _UNKNOWN
            else:
                raise _Untraceable
        if (found == _UNKNOWN).any():
            raise _Untraceable
        return found

    def places(self, tile: nki.View) -> Indices:
        found = np.full((tile.rows, tile.lanes), _UNKNOWN)
        for op, cells in self._replayed(tile, 4):
            dst, given = op.view("dst"), op.arguments
            found[: dst.rows, cells] = _UNKNOWN
            if op.instruction == "iota" and dst.dtype == tile.dtype:
                pattern = cast(Pattern, given["pattern"])
                lanes = pattern_offsets(pattern, cast(int, given["offset"]))
                rows = np.arange(dst.rows)[:, None] * cast(int, given["channel_multiplier"])
                found[: dst.rows, cells] = rows + lanes
        return found


class _Untraceable(Exception):
    pass


class _Lookup(NamedTuple):
    slot: int
    height: int
    probe: Probe
    pitch: int


def _lookup(hits: Indices, rows: Indices, places: Indices, widths: Sequence[int]) -> _Lookup:
    """From one column of each of the three tiles."""
    height, partitions = int((hits != _ZERO).sum()), np.arange(len(hits))
    pitch, start = int(places[min(1, height - 1)] - places[0]), int(places[0])
    is_own = partitions < height
    (slot, hit), (row_slot, row) = divmod(int(hits[0]), widths[0]), divmod(int(rows[0]), widths[1])
    is_regular = (
        slot == row_slot >= 0
        and all((np.where(is_own, each[0], _ZERO) == each).all() for each in (hits, rows))
        and (places >= 0)[is_own].all()
        and (places == start + pitch * partitions)[is_own].all()
    )
    if not is_regular:
        raise _Untraceable
    return _Lookup(slot, height, Probe(hit, row, start), pitch)


def _joined(lookups: Sequence[_Lookup], slots: int, hit_pack: int, row_pack: int) -> Wiring:
    """Every slot that has lookups must have the same ones, but for their height and origin."""
    heights, origins, forms = [0] * slots, [0] * slots, set[tuple[Probe, ...]]()
    for slot in {lookup.slot for lookup in lookups}:
        own = [lookup for lookup in lookups if lookup.slot == slot]
        heights[slot], origins[slot] = own[0].height, own[0].probe.start
        forms.add(tuple(o.probe._replace(start=o.probe.start - origins[slot]) for o in own))
    pitches = {lookup.pitch for lookup in lookups if lookup.height > 1} or {0}
    is_level = all(lookup.height == heights[lookup.slot] for lookup in lookups)
    if len(forms) != 1 or len(pitches) != 1 or not is_level:
        raise _Untraceable
    return Wiring(hit_pack, row_pack, forms.pop(), tuple(heights), tuple(origins), pitches.pop())


def wiring(
    ops: Sequence[Operation], region: irregular.MapOp, producer: gpsimd.CallOp, scan: gpsimd.CallOp
) -> Wiring | None:
    """None unless the hits and rows are plain copies of the producer's results, row for row."""
    outs, earlier = packs(region.outputs), ops[: ops.index(scan)]
    by_size = {pack.dtype.size: number for number, pack in enumerate(outs)}
    is_whole = all(tile == nki.View.whole(tile.tensor) for tile in (*scan.ins, *producer.outs))
    if not (is_whole and {1, 4} <= by_size.keys() and producer in earlier):
        return None
    tracer, used = _Tracer(earlier, producer), (by_size[1], by_size[4])
    try:
        hits, rows = (
            tracer.columns(tile, producer.outs[number])
            for tile, number in zip(scan.ins, used, strict=False)
        )
        widths = [outs[number].width for number in used]
        lookups = [
            _lookup(hit, row, place, widths)
            for hit, row, place in zip(hits.T, rows.T, tracer.places(scan.ins[2]).T, strict=True)
            if (hit != _ZERO).any() or (row != _ZERO).any()
        ]
        return _joined(lookups, region.slots, *used)
    except _Untraceable:
        return None
