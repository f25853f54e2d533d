"""Views, decoded once into the bytes that they name."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, cast

from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.layouts import Layout, covers

Owner: TypeAlias = "SSAValue | nki.Buffer | nki.View"
"""Names a storage. A tensor has its own, except that tiles placed by hand share their buffer's.

A view names what `indirection.py` stages for it."""


class Home(NamedTuple):
    """Where a tensor lies in its storage."""

    owner: Owner
    storage_bytes: int
    layout: Layout
    """Its bytes, with one row for each index of the first dimension."""

    def distance(self, dense: int) -> int:
        """A distance within the dense tensor, as a distance within the storage."""
        if self.layout.strides[0] == self.layout.shape[1]:
            return dense
        rows, columns = divmod(abs(dense), self.layout.shape[1])
        return (rows * self.layout.strides[0] + columns) * (-1 if dense < 0 else 1)


class Indexing(NamedTuple):
    """The run-time part of an address. Each index chooses one block of elements."""

    source: Operand | SSAValue
    block: Layout
    """The block at index 0: one row for a `vector_offset`, and otherwise the whole view."""
    stride: int
    extent: int
    inside: range
    """The indices below `extent` whose block stays within the tensor."""

    @property
    def window(self) -> Layout:
        """The blocks of all the indices `inside`, as one strided array."""
        start, shape, strides, width = self.block
        first = start + self.inside.start * self.stride
        return Layout(first, (len(self.inside), *shape), (self.stride, *strides), width)


@dataclass(slots=True, unsafe_hash=True)
class Operand:
    """Never changed. A frozen class would take three times as long to make."""

    owner: Owner
    dtype: DType
    layout: Layout
    indexing: Indexing | None
    rows: int
    lanes: int
    first_partition: int
    is_whole: bool
    """Whether writing it replaces every byte of its storage."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape


class Placement:
    """The homes of a kernel's tensors."""

    def __init__(self, kernel: nki.KernelOp) -> None:
        self._homes: dict[SSAValue, Home] = {}
        self._operands: dict[nki.View, Operand] = {}
        placed = [
            (op.tensor, op.tensor.type, op.placement)
            for op in kernel.walk()
            if isinstance(op, nki.AllocOp) and op.placement is not None
        ]
        rows = max((first + type.shape[0] for _, type, (first, _) in placed), default=0)
        pitch = max((start + type.partition_bytes for _, type, (_, start) in placed), default=0)
        for tensor, type, (first, start) in placed:
            shape = (type.shape[0], type.partition_bytes)
            layout = Layout(first * pitch + start, shape, (pitch, 1), 1)
            self._homes[tensor] = Home(type.buffer, rows * pitch, layout)

    def home(self, tensor: SSAValue) -> Home:
        if (home := self._homes.get(tensor)) is None:
            type = nki.tensor_type(tensor)
            rows, pitch = type.shape[0], type.partition_bytes
            layout = Layout(0, (rows, pitch), (pitch, 1), 1)
            home = self._homes[tensor] = Home(tensor, rows * pitch, layout)
        return home

    def staged(self, view: nki.View) -> Operand:
        """The operand as an instruction sees it, inside `with_indirection`."""
        if (index := view.index) is None or index.is_plain:
            return self.operand(view)
        if index.per_lane:
            first = self.operand(view).first_partition
            return _dense(view, view.dtype, view.rows, view.lanes, first)
        direct = self.operand(replace(view, index=None))
        indices = _dense(view, cast(nki.View, index.source).dtype, view.rows, 1, 0)
        indexing = self._indexing(view, index, direct.layout)._replace(source=indices)
        return replace(direct, indexing=indexing, is_whole=False)

    def operand(self, view: nki.View) -> Operand:
        """With an index that needs staging, all that the view could touch."""
        if (known := self._operands.get(view)) is None:
            known = self._operands[view] = self._operand(view)
        return known

    def _operand(self, view: nki.View) -> Operand:
        if view.index is not None and not view.index.is_plain:
            view = view.reachable
        home, width = self.home(view.tensor), view.dtype.size
        start = home.layout.start + home.distance(view.offset * width)
        strides = tuple(home.distance(stride * width) for stride, _ in view.pattern)
        layout = Layout(start, view.shape, strides, width)
        indexing = None if view.index is None else self._indexing(view, view.index, layout)
        is_whole = indexing is None and covers(layout, home.storage_bytes)
        first_partition = start // home.layout.strides[0]
        return Operand(
            home.owner,
            view.dtype,
            layout,
            indexing,
            view.rows,
            view.lanes,
            first_partition,
            is_whole,
        )

    def _indexing(self, view: nki.View, index: nki.DynamicIndex, layout: Layout) -> Indexing:
        home = self.home(view.tensor)
        block = layout.row if index.per_row else layout
        stride = home.distance(index.stride)
        moving, room = block.span, home.layout.span
        if view.buffer.on_chip and abs(index.stride) < view.storage.partition_bytes:
            # An offset along a partition cannot carry into the next one.
            row_start = layout.start - view.partition_offset
            moving = layout.row.span
            room = range(row_start, row_start + view.storage.partition_bytes)
        inside = _steps_within(moving, stride, room, index.extent)
        source = self.operand(index.source) if isinstance(index.source, nki.View) else index.source
        return Indexing(source, block, stride, index.extent, inside)


def _dense(owner: Owner, dtype: DType, rows: int, lanes: int, first_partition: int) -> Operand:
    layout = Layout(0, (rows, lanes), (lanes * dtype.size, dtype.size), dtype.size)
    return Operand(owner, dtype, layout, None, rows, lanes, first_partition, is_whole=False)


def _steps_within(span: range, stride: int, room: range, extent: int) -> range:
    """The numbers of strides, from 0 up to `extent`, by which `span` can move and lie in `room`."""
    least, most = room.start - span.start, room.stop - span.stop
    if stride == 0:
        return range(extent if least <= 0 <= most else 0)
    if stride < 0:
        least, most, stride = -most, -least, -stride
    return range(max(0, -(-least // stride)), min(extent, most // stride + 1))
