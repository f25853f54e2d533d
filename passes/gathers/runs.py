"""Gathers and scatters of narrow rows, in runs that could all take place at one point."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, TypeVar

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.schedule import is_pinned
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import Edges
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.target import DTYPE_CODES

_Key = TypeVar("_Key", bound=Hashable)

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


def is_movable_copy(op: Operation) -> bool:
    """Whether it is a DMA that converts nothing, skips nothing, and that no schedule names."""
    if not isinstance(op, nki.InstructionOp) or op.instruction != "dma_copy" or is_pinned(op):
        return False
    arguments, dtype = op.arguments, op.view("dst").dtype
    is_plain = arguments["name"] is None and arguments["oob_mode"] != "skip"
    return is_plain and dtype == op.view("src").dtype and dtype in DTYPE_CODES


def is_narrow_tile(view: nki.View) -> bool:
    """Whether it is a few adjacent columns of SBUF, from partition 0."""
    if view.buffer is not nki.Buffer.sbuf or view.index is not None or first_partition(view):
        return False
    return view.is_dense and view.lanes * view.dtype.size <= _NARROW_BYTES


def row_copy(op: Operation) -> RowCopy | None:
    if not isinstance(op, nki.InstructionOp) or not is_movable_copy(op):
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
    rows = Rows(table.tensor, table.dtype, table.offset, stride, table.lanes, index.extent)
    is_inside = 0 <= rows.offset <= table.storage.bytes // table.dtype.size - rows.elements
    if misalignment or stride < rows.width or not is_inside or table.rows != tile.rows:
        return None
    return RowCopy(op, rows, source, tile, is_scatter=table is dst)


def before_loops(ops: Iterable[Operation]) -> Iterator[Operation]:
    return takewhile(lambda op: not isinstance(op, nki.LoopOp), ops)


def largest_groups(
    keyed: Iterable[tuple[_Key, nki.InstructionOp]], most: int
) -> list[tuple[_Key, list[nki.InstructionOp]]]:
    """The ops of each key that has two or more."""
    groups: dict[_Key, list[nki.InstructionOp]] = defaultdict(list)
    for key, op in keyed:
        groups[key].append(op)
    several = (group for group in groups.items() if len(group[1]) > 1)
    return sorted(several, key=lambda group: -len(group[1]))[:most]


def runs(
    ops: Sequence[Operation],
    edges: Sequence[Edges],
    rows: Rows,
    may_join: Callable[[list[RowCopy], RowCopy], bool],
) -> Iterator[list[RowCopy]]:
    """Copies of these rows, in order, none of whose operands needs a result of its own run.

    Nothing else writes the tensor within a run, and nothing else reads it after a run's scatter.
    `may_join` is asked before a copy is added to a run, even to an empty one.
    """
    run, has_scatter = list[RowCopy](), False
    gathers, later = set[int](), set[int]()  # `later` must wait for what the gathers fetch.
    for step, op in enumerate(before_loops(ops)):
        copy, own = row_copy(op), edges[step]
        if copy is not None and copy.rows != rows:
            copy = None
        if copy is None:
            effects = _effects_on(op, rows.tensor)
            ends = bool(effects) and (has_scatter or effects != {nki.Effect.READ})
        else:
            needed = {w for read in own.reads if read.view.buffer.on_chip for w in read.writers}
            ends = bool(needed & gathers or needed & later) or not may_join(run, copy)
        if ends and run:
            yield run
            run, has_scatter, gathers, later = [], False, set[int](), set[int]()
        if copy is not None and (run or may_join(run, copy)):
            run.append(copy)
            has_scatter |= copy.is_scatter
            gathers |= set() if copy.is_scatter else {step}
        elif own.predecessors & later or (own.after_writes | own.overwrites_writes) & gathers:
            later.add(step)
    if run:
        yield run


def _effects_on(op: Operation, tensor: SSAValue) -> set[nki.Effect]:
    accesses = op.accesses() if isinstance(op, nki.ArgumentsOp) else ()
    return {
        access.effect
        for access in accesses
        if isinstance(access.target, nki.View) and access.target.tensor is tensor
    }
