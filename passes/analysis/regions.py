"""Growing regions from the dataflow.

A region is a connected set of liftable instructions that pass values row for row, such that no
path leaves it and comes back. To guarantee that, each step gets a depth: how often its results
must still pass through memory into other hands before the kernel ends. Only instructions of equal
depth are joined.

A call reads copies of its inputs and its results are copied out, each where the instruction stood.
So reusing a tile orders those copies, but never cuts a region.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import COPIES
from gpsimd_compiler.passes.analysis.dependences import SEVERAL, Read
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.passes.analysis.intervals import MOST_DISTINCT_LANES, constants
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges, shape_key
from gpsimd_compiler.passes.analysis.lane_flow import origins, same_lanes
from gpsimd_compiler.passes.analysis.liveness import is_harmless, live_steps, writes_only_tiles


def operand_reads(ranges: KernelRanges, step: int) -> Iterator[Read]:
    """The reads that a call would take over from a liftable step."""
    return (ranges.edges[step].read(parameter) for parameter in ranges.facts[step].operands)


def direct_writers(ranges: KernelRanges, read: Read, among: set[int]) -> set[int]:
    """The writers whose values reach the read row for row and element for element."""
    writers = among & read.writers
    tiles = {writer: view for writer in writers if (view := ranges.written[writer]) is not None}
    place = (first_partition(read.view), read.view.rows, read.view.dtype.size)
    aligned = {w for w, v in tiles.items() if (first_partition(v), v.rows, v.dtype.size) == place}
    if len(read.writers) == 1 and aligned and same_lanes(tiles[min(aligned)], read.view):
        return aligned
    if (
        not aligned
        or max(read.view.lanes, *(v.lanes for v in tiles.values())) > MOST_DISTINCT_LANES
    ):
        return set()
    lanes = zip(read.lane_writers, origins(read, ranges.written), strict=True)
    lost = {writer for writer, origin in lanes if origin is None}
    return set() if SEVERAL in lost else aligned - lost


def bare_checks(ranges: KernelRanges) -> set[int]:
    """The gathers from frozen tables that are left only because an index may be out of bounds."""
    gathers = {step for step, facts in enumerate(ranges.facts) if facts.table is not None}
    return (
        gathers.difference(*(edges.after_writes for edges in ranges.edges)) if gathers else gathers
    )


@dataclass(eq=False)
class _Region:
    depth: int
    steps: list[int] = field(default_factory=list[int])
    spelling: Counter[str] = field(default_factory=Counter[str])
    has_own_input: bool = False


class _Growth:
    """Visits the steps from last to first, so that work joins the region that consumes it."""

    def __init__(self, ranges: KernelRanges, candidates: set[int]) -> None:
        self._ranges, self._candidates = ranges, candidates
        self._direct_readers: dict[int, set[int]] = defaultdict(set)
        self._other_readers: dict[int, set[int]] = defaultdict(set)
        self._overwriters: dict[int, set[int]] = defaultdict(set)
        self._input_overwriters: dict[int, set[int]] = defaultdict(set)
        for step, edges in enumerate(ranges.edges):
            direct = self._direct_sources(step) if step in candidates else set[int]()
            for writer in edges.after_writes:
                (self._direct_readers if writer in direct else self._other_readers)[writer].add(
                    step
                )
            for writer in edges.overwrites_writes:
                self._overwriters[writer].add(step)
            for reader in edges.overwrites_reads:
                self._input_overwriters[reader].add(step)
        # The least depth of whatever must come before a step's reads, and before its writes.
        self._read_depth: dict[int, int] = {}
        self._write_depth: dict[int, int] = {}
        self._checks, self._latest_depth = bare_checks(ranges), 0
        self.region_of: dict[int, _Region] = {}
        for step in reversed(range(len(ranges.ops))):
            if not isinstance(ranges.ops[step], nki.AllocOp):
                self._visit(step)

    def _direct_sources(self, step: int) -> set[int]:
        direct, indirect = set[int](), set[int]()
        for read in operand_reads(self._ranges, step):
            writers = direct_writers(self._ranges, read, self._candidates)
            direct |= writers
            indirect |= read.writers - writers
        return direct - indirect

    def _visit(self, step: int) -> None:
        overwritten = max((self._write_depth[s] for s in self._overwriters[step]), default=0)
        reused = max((self._write_depth[s] for s in self._input_overwriters[step]), default=0)
        joined, outside = set(self._direct_readers[step]), set(self._other_readers[step])
        if self._serves_several_tiles(joined):
            joined, outside = set[int](), outside | joined
        while True:
            stored = max([overwritten, *(self._read_depth[s] for s in outside)])
            depth = max([stored + 1 if outside else 0, *(self.region_of[s].depth for s in joined)])
            if not (later := {s for s in joined if self.region_of[s].depth < depth}):
                break
            joined, outside = joined - later, outside | later
        if step not in self._candidates:
            self._read_depth[step] = self._write_depth[step] = max(stored, reused)
            return
        if step in self._checks:
            # No reader gives it a depth, and more is always safe. It belongs to the work after it.
            depth = max(depth, self._latest_depth)
        self._latest_depth = depth
        self._read_depth[step], self._write_depth[step] = max(depth, reused), stored
        self._join(step, depth, [self.region_of[s] for s in sorted(joined)])

    def _serves_several_tiles(self, readers: set[int]) -> bool:
        """Whether joining them would fuse copies of one region that should stay a loop."""
        regions = list(dict.fromkeys(self.region_of[reader] for reader in sorted(readers)))
        tiles = [region.spelling for region in regions if region.has_own_input]
        return any(tiles[0] == other for other in tiles[1:])

    def _join(self, step: int, depth: int, regions: Sequence[_Region]) -> None:
        largest = max(regions, key=lambda region: len(region.steps), default=_Region(depth))
        for other in set(regions) - {largest}:
            largest.steps += other.steps
            largest.spelling += other.spelling
            largest.has_own_input |= other.has_own_input
            self.region_of |= dict.fromkeys(other.steps, largest)
        op = self._ranges.ops[step]
        assert isinstance(op, nki.InstructionOp)
        largest.steps.append(step)
        largest.spelling[op.name + shape_key(op)] += 1
        largest.has_own_input |= any(
            not read.writers & self._candidates
            and constants(self._ranges.facts[step].operands[read.parameter]) is None
            for read in operand_reads(self._ranges, step)
        )
        self.region_of[step] = largest


def _absorb_constants(ranges: KernelRanges, region_of: dict[int, _Region]) -> None:
    """Adds the fills and frozen loads that only one region reads, as they go when it does."""
    readers: dict[int, list[int]] = defaultdict(list)
    for step, edges in enumerate(ranges.edges):
        for writer in edges.after_writes:
            readers[writer].append(step)

    def reads_as_constant(reader: int, writer: int) -> bool:
        facts = ranges.facts[reader]
        return (facts.is_constant and facts.table is None) or all(
            constants(facts.operands[read.parameter]) is not None
            for read in operand_reads(ranges, reader)
            if writer in read.writers
        )

    for step in sorted(readers, reverse=True):
        regions = {region_of.get(reader) for reader in readers[step]}
        if step in region_of or len(regions) > 1 or (region := regions.pop()) is None:
            continue
        is_removable = ranges.facts[step].is_constant and is_harmless(ranges.ops[step])
        if is_removable and all(reads_as_constant(reader, step) for reader in readers[step]):
            region.steps.append(step)
            region_of[step] = region


def grow_regions(ranges: KernelRanges, candidates: set[int]) -> list[list[int]]:
    """The steps of each region in program order. Those that only copy or check are left out."""
    if not candidates:
        return []
    region_of = _Growth(ranges, candidates).region_of
    computing = {region for step, region in region_of.items() if _computes(ranges, step)}
    # NKI would drop the markers of a call whose results go nowhere.
    useful = live_steps([not writes_only_tiles(op) for op in ranges.ops], ranges.edges)
    computing &= {region_of.get(step) for step in useful}
    _absorb_constants(ranges, region_of)
    return sorted(sorted(region.steps) for region in computing)


def _computes(ranges: KernelRanges, step: int) -> bool:
    op, facts = ranges.ops[step], ranges.facts[step]
    assert isinstance(op, nki.InstructionOp)
    is_copy = op.instruction in COPIES and op.view("src").dtype == op.view("dst").dtype
    return not facts.is_constant and (facts.table is not None or not is_copy)
