"""The instructions that stand in for a run of loops."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE, HBM_TABLE_TYPE, mapped_tensors
from gpsimd_compiler.dialects.irregular.accumulate import MOST_CELLS, AccumulateSettings, Field
from gpsimd_compiler.dialects.nki.views import merged_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.accumulation.history import Element, History, greatest_exact
from gpsimd_compiler.passes.accumulation.lists import Column, Format, Lists, Loop, narrowest
from gpsimd_compiler.passes.editing.call_sites import new_tile, tile_copy
from gpsimd_compiler.passes.editing.proposal import Declined, Proposal
from gpsimd_compiler.sim.operators import hbm_addresses
from gpsimd_compiler.target import TRN3

FOUND = "scatter-adds of lists from HBM"

_MOST_STAGED = 256
"""Of a larger tile, the bounds are copied one by one."""


class _Staging:
    """Lays the bounds out in one tile, which starts as zeros, copying whole tiles where it can."""

    def __init__(self, history: History, sources: Sequence[Element | int], spare: int) -> None:
        """Column 0 stays 0, and the next `spare` columns are left to the caller."""
        self.rows, self.columns = 1, 1 + spare
        self.copies: dict[Hashable, tuple[int, nki.View | int, int]] = {}
        """In program order: the position of each, its source, and its first column."""
        self._at: dict[Element | int, tuple[int, int]] = {0: (0, 0)}
        for source in sorted(sources, key=lambda s: s.before if isinstance(s, Element) else -1):
            if isinstance(source, Element):
                self._add_element(history, source)
            elif source not in self._at:
                self._at[source] = (0, self._column(source, -1, source))

    def _column(self, key: Hashable, position: int, source: nki.View | int) -> int:
        if key not in self.copies:
            rows, lanes = (1, 1) if isinstance(source, int) else (source.rows, source.lanes)
            self.copies[key] = (position, source, self.columns)
            self.rows, self.columns = max(self.rows, rows), self.columns + lanes
        return self.copies[key][2]

    def _add_element(self, history: History, element: Element) -> None:
        write = history.last_write(element)
        assert write is not None
        key, view, number = write.op, write.op.view("dst"), write.number
        if view.size > _MOST_STAGED or len(view.pattern) != 2:
            pattern = ((view.storage.partition_bytes // 4, 1), (1, 1))
            key, view, number = (
                element,
                nki.View(view.tensor, view.dtype, element.offset, pattern),
                0,
            )
        row, lane = divmod(number, view.lanes)
        first = self._column(key, element.before, view.reinterpreted(DType.int32))
        self._at[element] = (row, first + lane)

    def place(self, source: Element | int) -> int:
        row, column = self._at[source]
        return row * self.columns + column


class Replacement:
    def __init__(
        self, kernel: nki.KernelOp, history: History, loops: Sequence[Loop], lists: Lists
    ) -> None:
        self._kernel, self._history, self._loops, self._lists = kernel, history, loops, lists
        self._format = Format.of(loops[0].trip)
        self._whole = nki.View.whole(self._format.accumulator)
        self._users = sorted(history.users[self._whole.tensor], key=history.position.__getitem__)
        self._mapped = self._mapped_tensors()
        if self._whole.size > MOST_CELLS:
            raise Declined(f"its {self._whole.size} cells would not fit SBUF")
        self._members = self._loops_and_loaders()
        zeroing = history.zeroing(self._whole, history.position[loops[0].op])
        if zeroing is None:
            raise Declined(
                "the cells are not known to start at 0, so the order of the sums matters"
            )
        earlier = self._users[: self._users.index(loops[0].op)]
        if set(earlier[-len(zeroing) :]) == set(zeroing):
            self._members += zeroing

    def _mapped_tensors(self) -> tuple[str, ...]:
        if HBM_TABLE in self._kernel.parameter_names:
            raise Declined(f"the kernel has its own '{HBM_TABLE}', and a call needs that name")
        own = (self._history.names[column.tensor] for column in self._format[1:])
        names = tuple(dict.fromkeys([*mapped_tensors(self._kernel), *own]))
        try:
            hbm_addresses([nki.tensor_type(self._kernel.tensors[name]).bytes for name in names])
        except InputError as error:
            raise Declined(error.message) from None
        return names

    def _loops_and_loaders(self) -> list[Operation]:
        users, ops = self._history.users, {loop.op for loop in self._loops}
        if any(not users[tile] <= ops for loop in self._loops for tile in loop.trip.scratch):
            raise Declined("a tile that a loop writes is also used outside it")
        loaders = self._lists.loaders.items()
        return [*ops, *(op for key, own in loaders if users[key] <= {*ops, *own} for op in own)]

    def propose(self) -> None:
        """With a variant that leaves the sums in SBUF, if the kernel only loads them."""
        if (load := self._only_load()) is not None:
            dst = load.view("dst")
            proposal, sums = self._call([*self._members, load], dst.rows, dst.lanes)
            proposal.before(load)
            proposal.add(tile_copy(dst, sums))
        self._store()

    def _only_load(self) -> nki.InstructionOp | None:
        later = self._users[self._users.index(self._loops[-1].op) + 1 :]
        if len(later) != 1 or not isinstance(self._whole.tensor.owner, nki.AllocOp):
            return None
        if not isinstance(load := later[0], nki.InstructionOp) or load.instruction != "dma_copy":
            return None
        src, dst = load.view("src"), load.view("dst")
        is_start = (src.tensor, src.dtype, src.offset) == (self._whole.tensor, self._whole.dtype, 0)
        is_dense = src.index is None and merged_pattern(src.pattern) == ((1, dst.size),)
        is_tile = dst.buffer is nki.Buffer.sbuf and dst.index is None and len(dst.pattern) == 2
        if not (is_start and is_dense and is_tile and dst.first_partition == 0 and dst.is_dense):
            return None
        return load if self._lists.greatest_sum <= greatest_exact(dst.dtype) else None

    def _store(self) -> None:
        whole = self._whole
        lanes = -(-whole.size // TRN3.partitions)
        rows, rest = divmod(whole.size, lanes)
        proposal, sums = self._call(self._members, rows + (rest > 0), lanes)
        if whole.dtype is not sums.dtype:
            narrow, sums = sums, proposal.tile("cells", whole.dtype, sums.rows, lanes)
            proposal.add(tile_copy(sums, narrow))
        for offset, height, width in ((0, rows, lanes), (rows * lanes, 1, rest)):
            if width:
                pattern = ((lanes, height), (1, width))
                dst, src = (nki.View(v.tensor, v.dtype, offset, pattern) for v in (whole, sums))
                proposal.instruction("dma_copy", dst=dst, src=src)

    def _field(self, column: Column) -> tuple[int, ...]:
        storage = nki.tensor_type(column.tensor)
        number = self._mapped.index(self._history.names[column.tensor])
        return tuple(Field(number, math.prod(storage.shape), storage.dtype.bits, *column[1:]))

    def _addresses(self, proposal: Proposal) -> nki.View:
        stand_in = new_tile(
            nki.TensorType.of(DType.int32, HBM_TABLE_TYPE.shape, nki.Buffer.private_hbm), HBM_TABLE
        )
        stand_in.attributes[HBM_TABLE] = UnitAttr()
        table = nki.View.whole(proposal.add(stand_in).tensor)
        addresses = proposal.tile("addresses", table.dtype, table.rows, table.lanes)
        proposal.instruction("dma_copy", dst=addresses, src=table)
        return addresses

    def _call(
        self, members: Sequence[Operation], rows: int, lanes: int
    ) -> tuple[Proposal, nki.View]:
        history, loops, lists = self._history, self._loops, self._lists
        members = sorted(members, key=history.position.__getitem__)
        tensors = list(dict.fromkeys(column.tensor for column in self._format[1:]))
        staging = _Staging(history, [each for own in lists.bounds for each in own], len(tensors))
        proposal = Proposal(self._kernel, "accumulate", members)
        positions = [position for position, _, _ in staging.copies.values() if position >= 0]
        proposal.before(history.ops[min([history.position[members[0]], *positions])])
        addresses = self._addresses(proposal)
        bounds = proposal.tile("bounds", DType.int32, staging.rows, staging.columns)
        proposal.instruction("memset", dst=bounds, value=0)
        for column, tensor in enumerate(tensors, 1):
            # NKI may drop an argument that it never reads, so one element of each goes to the call.
            first = nki.View(tensor, nki.tensor_type(tensor).dtype, 0, ((1, 1), (1, 1)))
            spare = bounds.first_rows(1).columns(column, 1).reinterpreted(first.dtype)
            proposal.instruction("dma_copy", dst=spare.columns(0, 1), src=first)
        for position, source, column in staging.copies.values():
            if isinstance(source, int):
                proposal.instruction("memset", dst=bounds.columns(column, 1), value=source)
                continue
            proposal.before(history.ops[position])
            proposal.add(
                tile_copy(bounds.first_rows(source.rows).columns(column, source.lanes), source)
            )

        proposal.before(loops[-1].op)
        sums = proposal.tile("sums", narrowest(lists.greatest_sum), rows, lanes)
        settings = AccumulateSettings(
            cell=self._field(self._format.cell),
            weight=self._field(self._format.weight),
            lists=tuple(
                (*map(staging.place, sources), loop.trip.unit)
                for loop, sources in zip(loops, lists.bounds, strict=True)
            ),
            cells=min(sums.size, self._whole.size),
            expected_lists=sum(loop.op.trips > 0 for loop in loops),
            expected_entries=round(sum(loop.op.trips * loop.trip.entries for loop in loops)),
        )
        premises = [f"--freeze {name}" for name in lists.frozen]
        ins = [addresses, bounds]
        proposal.call(irregular.AccumulateOp, settings, ins, [sums], found=FOUND, premises=premises)
        for use in sums.tensor.uses:
            if isinstance(use.operation, gpsimd.CallOp):
                use.operation.hbm = self._mapped
        return proposal, sums
