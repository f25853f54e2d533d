"""Gathers and scatters of narrow rows, in runs that could all take place at one point."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, TypeVar, cast

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.schedule import PINNED, is_pinned
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Edges
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.target import DTYPE_CODES

_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")

_NARROW_BYTES = 64
"""A DMA of such rows spends nearly all its time on descriptors."""


class Rows(NamedTuple):
    """The rows of a tensor in HBM that an index selects from. All are inside the tensor."""

    tensor: SSAValue
    dtype: DType
    offset: int
    stride: int
    width: int
    extent: int

    @property
    def elements(self) -> int:
        """From the start of the first row to the end of the last."""
        return (self.extent - 1) * self.stride + self.width


@dataclass(frozen=True)
class RowCopy:
    """A `dma_copy` between a tile and the rows that a column of indices names."""

    op: nki.InstructionOp
    rows: Rows
    index: nki.View
    tile: nki.View
    is_scatter: bool


def why_fixed(dma: nki.InstructionOp) -> str | None:
    """Why other instructions cannot take the place of this `dma_copy`, if they cannot."""
    dtype = dma.view("dst").dtype
    if is_pinned(dma):
        return PINNED
    if dma.arguments["name"] is not None:
        return "a DMA has a name, by which a schedule may refer to it"
    if dma.arguments["oob_mode"] == "skip":
        return "these DMAs skip the indices that are out of bounds"
    if dtype != dma.view("src").dtype:
        return "these DMAs convert their rows to another type"
    return f"a copy of {dtype} is not known to keep every bit" if dtype.is_opaque else None


def is_narrow_tile(view: nki.View) -> bool:
    """Whether it is a few adjacent columns of SBUF, from partition 0."""
    if view.buffer is not nki.Buffer.sbuf or view.index is not None or first_partition(view):
        return False
    return view.is_dense and view.lanes * view.dtype.size <= _NARROW_BYTES


def row_copy(op: Operation) -> RowCopy | None:
    if not isinstance(op, nki.InstructionOp) or op.instruction != "dma_copy":
        return None
    dst, src = op.view("dst"), op.view("src")
    table, tile = (src, dst) if dst.buffer.on_chip else (dst, src)
    index = table.index
    if index is None or not (index.per_row and index.is_plain) or table.buffer.on_chip:
        return None
    if not isinstance(source := index.source, nki.View) or source.dtype.size != 4:
        return None
    if not (is_narrow_tile(tile) and is_narrow_tile(source) and table.is_dense):
        return None
    stride, misalignment = divmod(index.stride, table.dtype.size)
    # A call takes no tile of fp8, and its bits are all that matters.
    dtype = table.dtype if table.dtype in DTYPE_CODES else table.dtype.raw
    if tile.dtype == table.dtype:
        tile = tile.reinterpreted(dtype)
    rows = Rows(table.tensor, dtype, table.offset, stride, table.lanes, index.extent)
    is_inside = 0 <= rows.offset <= table.storage.bytes // table.dtype.size - rows.elements
    if misalignment or stride < rows.width or not is_inside or table.rows != tile.rows:
        return None
    return RowCopy(op, rows, source, tile, is_scatter=table is dst)


def before_loops(ops: Iterable[Operation]) -> Iterator[Operation]:
    return takewhile(lambda op: not isinstance(op, nki.LoopOp), ops)


def largest_groups(
    keyed: Iterable[tuple[_Key, _Item]],
) -> list[tuple[_Key, list[_Item]]]:
    """The items of each key that has two or more, the longest list first."""
    groups: dict[_Key, list[_Item]] = defaultdict(list)
    for key, item in keyed:
        groups[key].append(item)
    several = (group for group in groups.items() if len(group[1]) > 1)
    return sorted(several, key=lambda group: -len(group[1]))


def runs(
    ops: Sequence[Operation],
    edges: Sequence[Edges],
    copies: Sequence[RowCopy],
    may_join: Callable[[list[RowCopy], RowCopy], bool],
) -> list[list[RowCopy]]:
    """Sorts copies of the same rows into runs, whose operands need results only of earlier runs.

    A gather joins the first run that it can. So where each tile follows links through a table, the
    first hops of all tiles form one run, and the second hops the next. Nothing else writes the
    tensor within a run, and nothing else reads it after a run's scatter.
    """
    own_copy = {cast(Operation, copy.op): copy for copy in copies}
    found, has_scatter = list[list[RowCopy]](), False
    first_open = 0
    # For each step, how many runs must be over before it has read its operands, and has written.
    read_after, written_after = list[int](), list[int]()
    for op, own in zip(before_loops(ops), edges, strict=False):
        waits = [written_after[step] for step in own.after_writes | own.overwrites_writes]
        depth = max([0, *waits, *(read_after[step] for step in own.overwrites_reads)])
        if (copy := own_copy.get(op)) is None:
            effects = _effects_on(op, copies[0].rows.tensor)
            if bool(effects) and (has_scatter or effects != {nki.Effect.READ}):
                first_open, has_scatter = len(found), False
            read_after.append(depth)
            written_after.append(depth)
            continue
        writers = {w for read in own.reads if read.view.buffer.on_chip for w in read.writers}
        needed = max((written_after[step] for step in writers - {NOBODY}), default=0)
        number = max(needed, first_open, len(found) - 1 if copy.is_scatter else 0)
        while number < len(found) and not may_join(found[number], copy):
            first_open = number = number + 1
        is_new = number == len(found)
        if copy.is_scatter or has_scatter:
            # No later copy may join a run that staged the table before this scatter was stored.
            first_open, has_scatter = number, copy.is_scatter or not is_new
        found += [[]] if is_new else []
        found[number].append(copy)
        read_after.append(needed)
        written_after.append(needed if copy.is_scatter else max(number + 1, depth))
    return found


def _effects_on(op: Operation, tensor: SSAValue) -> set[nki.Effect]:
    accesses = op.accesses() if isinstance(op, nki.ArgumentsOp) else ()
    return {
        access.effect
        for access in accesses
        if isinstance(access.target, nki.View) and access.target.tensor is tensor
    }
