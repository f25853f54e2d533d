"""A map's operator that also lists the hits among its results, while a core still has them."""

from __future__ import annotations

from collections.abc import Container, Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import NamedTuple

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType, i32
from xdsl.ir import SSAValue
from xdsl.transforms.dead_code_elimination import region_dce

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.irregular.compact import CompactOp, CompactSettings
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.blocking import blockings
from gpsimd_compiler.passes.analysis.cost import fastest_among
from gpsimd_compiler.passes.analysis.stages import Stages
from gpsimd_compiler.passes.compaction.wiring import Wiring
from gpsimd_compiler.passes.maps.operator_builder import Sequel, build_operator
from gpsimd_compiler.passes.maps.stage_loops import Buffer, Buffers, LoopBuilder
from gpsimd_compiler.passes.operators.code import Fragment, Number, Tile
from gpsimd_compiler.passes.operators.pair_list import BLANK_WORDS, PairList
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import TRN3

_MOST_PROBES = 64
"""A row's tests are unrolled, with all hits loaded first. Many would spill past the estimates."""


class Scan(NamedTuple):
    op: CompactOp
    wiring: Wiring

    def ends(self, partitions: int) -> list[int]:
        """Between these, each core has room for all its lookups."""
        share = -(-partitions // TRN3.cores)
        starts = [self.wiring.lookups_below(core * share) for core in range(TRN3.cores + 1)]
        spare = 0 if self.is_counted else self.op.capacity - starts[-1]
        return [start + spare * core // TRN3.cores for core, start in enumerate(starts)]

    @property
    def is_counted(self) -> bool:
        """Whether the cores must agree on a dense list. If all of it is read, gaps do no harm."""
        return (
            len(self.op.outs) > 1 or self.wiring.lookups_below(TRN3.partitions) > self.op.capacity
        )

    def most_pairs(self, partitions: int) -> int:
        """Of one core."""
        return max(end - start for start, end in pairwise(self.ends(partitions)))


class _Scanner:
    def __init__(
        self, code: Fragment, scan: Scan, partitions: int, tiles: Sequence[SSAValue]
    ) -> None:
        self._code, self._scan, self._wiring = code, scan, scan.wiring
        self._settings: CompactSettings = scan.op.settings
        self._partitions, self._most = partitions, scan.most_pairs(partitions)
        self._rate = min(1, self._settings.expected_hits / self._wiring.lookups_below(partitions))
        for tile, name in zip(tiles, ("pairs", "batches"), strict=False):
            tile.name_hint = name
        self._list = PairList(code, scan.op, [Tile(code.builder, t) for t in tiles], self._most)
        self._end = code.variable("collected", 0)
        self._heights, self._origins = (
            code.data(name, numbers) if len(set(numbers)) > 1 else numbers[0]
            for name, numbers in (
                ("heights", scan.wiring.heights),
                ("origins", scan.wiring.origins),
            )
        )
        if scan.is_counted:
            self._list.clear(self._list.blank(), TRN3.cores)

    def _load(self, buffer: Buffer, row: Word, column: int, name: str) -> Word:
        builder = self._code.builder
        at = [*buffer.slot, builder.add(arith.IndexCastOp(row.value, IndexType()))]
        element = builder.add(memref.LoadOp.get(buffer.memory, [*at, builder.index(column)]))
        return Word(builder, builder.resize(element, 32)).named(name)

    @contextmanager
    def _slots(self, partition: Word) -> Generator[Number]:
        """Those that have lookups in this partition."""
        code, heights, count = self._code, self._heights, len(self._wiring.heights)
        with code.loop("slot", 0, count) if count > 1 else nullcontext(0) as slot:
            height = heights if isinstance(heights, int) else heights[slot]
            is_full = isinstance(height, int) and height == self._partitions
            with nullcontext() if is_full else code.when(partition < height, taken=1):
                yield slot

    def read(self, buffers: Buffers, first: Word, begin: Word, end: Word, trips: int) -> None:
        code, wiring, origins = self._code, self._wiring, self._origins
        hits, rows = (buffers["out", pack] for pack in (wiring.hit_pack, wiring.row_pack))
        with (
            code.loop("partition", begin, end, trips=trips) as partition,
            self._slots(partition) as slot,
        ):
            at = ((partition - first) * len(wiring.heights) + slot).named("own_row")
            origin = origins if isinstance(origins, int) else origins[slot]
            place = (partition * wiring.pitch + origin).named("place")
            flags = [self._load(hits, at, probe.hit, "hit") for probe in wiring.probes]
            for flag, probe in zip(flags, wiring.probes, strict=True):
                if bound := self._settings.bound:
                    with code.when(self._load(rows, at, probe.row, "index") >= bound, taken=0):
                        code.fail()
                with code.when(flag.differs(0), taken=self._rate):
                    row = self._load(rows, at, probe.row, "index")
                    self._end.set(self._list.append(self._end.get(), row, place + probe.start))

    def close(self) -> None:
        code, pairs, hits = self._code, self._list, self._rate * self._most
        if self._scan.is_counted:
            count = (self._end.get() >> 1).named("count")
            before, total = pairs.scan(count)
            pairs.emit(before, count, hits)
            pairs.report(total)
            return
        ends = code.data("ends", self._scan.ends(self._partitions))
        start = ends[code.core].named("start")
        count = (ends[code.core + 1] - start).named("count")
        pairs.pad_collected(self._end.get(), count, self._most - hits)
        pairs.emit(start, count, self._most)


class _Scans(Sequel):
    def __init__(
        self, scans: Sequence[Scan], dropped: Container[int], partitions: int, per_block: int
    ) -> None:
        self.dropped, self.outs = dropped, [tile for scan in scans for tile in scan.op.outs]
        self._scans, self._partitions, self._per_block = scans, partitions, per_block

    def open(self, builder: LoopBuilder, tiles: Sequence[SSAValue]) -> None:
        self._code, rest = Fragment(builder), iter(tiles)
        self._scanners: list[_Scanner] = []
        for scan in self._scans:
            with self._on_lines_of(scan):
                own = [next(rest) for _ in scan.op.outs]
                self._scanners.append(_Scanner(self._code, scan, self._partitions, own))

    @contextmanager
    def _on_lines_of(self, scan: Scan) -> Generator[None]:
        builder = self._code.builder
        outer, builder.location = builder.location, scan.op.location
        yield
        builder.location = outer

    def _each(self) -> Iterator[_Scanner]:
        for scan, scanner in zip(self._scans, self._scanners, strict=True):
            with self._on_lines_of(scan):
                yield scanner

    def read(self, buffers: Buffers, first: SSAValue, begin: SSAValue, end: SSAValue) -> None:
        builder = self._code.builder
        start, low, high = (
            Word(builder, builder.add(arith.IndexCastOp(unit, i32))) for unit in (first, begin, end)
        )
        for scanner in self._each():
            scanner.read(buffers, start, low, high, self._per_block)

    def close(self) -> None:
        for scanner in self._each():
            scanner.close()


def fused_operator(
    region: irregular.MapOp, scans: Sequence[Scan], dropped: Container[int]
) -> gpsimd.OperatorOp | None:
    """None unless rows have few lookups, and the stack holds a core's hits and whole partitions.

    Its outputs are the map's, less the `dropped` packs, and then those of each scan.
    """
    if any(len(scan.wiring.probes) > _MOST_PROBES for scan in scans):
        return None
    stages, partitions = Stages(region), region.partitions
    reserved = sum(4 * (2 * scan.most_pairs(partitions) + BLANK_WORDS + 2) for scan in scans)
    fitting = blockings(region, stages, target_of(region), reserved)
    if not (whole := [blocks for blocks in fitting if blocks.rows_per_unit == region.slots]):
        return None
    blocks, shapes = fastest_among(region, stages, whole)
    sequel = _Scans(scans, dropped, partitions, blocks.units_per_block)
    operator = build_operator(region, stages, blocks, shapes, sequel)
    region_dce(operator.body)
    return operator
