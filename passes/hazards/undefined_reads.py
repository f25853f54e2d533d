"""Memory that is read before anything wrote it, and then decides a result or an address.

Kernels often compute on whole tiles and keep a part. So garbage is followed, by partition and byte,
through copies, arithmetic, reductions, transposes and matmuls. Any other instruction, a selection
above all, is taken to write good values. A tensor in HBM is good once any part of it is written.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.passes.analysis.footprints import storage_of
from gpsimd_compiler.passes.hazards import masks
from gpsimd_compiler.passes.hazards.hazard import Hazard, Program, mention
from gpsimd_compiler.passes.hazards.masks import Area, first
from gpsimd_compiler.target import TRN3

_LANE_BY_LANE = frozenset(
    {"activation", "activation_reduce", "dma_compute", "dma_copy", "reciprocal", "tensor_copy"}
    | {"scalar_tensor_tensor", "tensor_scalar", "tensor_scalar_reduce", "tensor_tensor"}
    | {"tensor_scalar_cumulative", "tensor_tensor_scan", "activate2"}
)
_ALONG_ROWS = frozenset({"bn_aggr", "bn_stats", "max8", "tensor_reduce"})
_FOLLOWED = _LANE_BY_LANE | _ALONG_ROWS | {"nc_matmul", "nc_transpose", "tensor_partition_reduce"}
_UNWRITTEN = {nki.Buffer.sbuf: TRN3.limits.sbuf_bytes, nki.Buffer.psum: TRN3.limits.psum_bytes}


class _Reader(NamedTuple):
    op: nki.InstructionOp
    parameter: str


class _Garbage(NamedTuple):
    """Rows by lanes of a view."""

    reader: _Reader
    rows: int
    lanes: int


_Patches = dict[tuple[_Reader | None, int], int]
"""The bad bytes of a storage, by who first read them (None: nobody yet) and their partitions."""


def undefined_reads(programs: Sequence[Program]) -> Iterator[Hazard]:
    for program in programs:
        yield from _Flow(program, is_alone=len(programs) == 1).hazards()


class _Flow:
    def __init__(self, program: Program, is_alone: bool) -> None:
        self._program, self._is_alone = program, is_alone
        self._bad: dict[Hashable, _Patches] = {
            buffer: {(None, first(TRN3.partitions)): first(size)}
            for buffer, size in _UNWRITTEN.items()
        }
        self._unwritten_hbm: set[SSAValue] = set()
        self._readers: dict[Hashable, _Reader] = {}
        self._reported: dict[_Reader, Hazard] = {}

    def hazards(self) -> list[Hazard]:
        for op in self._program.ops:
            if isinstance(op, nki.AllocOp):
                self._allocate(op)
            elif isinstance(op, nki.ArgumentsOp):
                self._run(op)
        return list(self._reported.values())

    def _allocate(self, op: nki.AllocOp) -> None:
        storage = op.tensor.type
        if not storage.buffer.on_chip:
            if self._is_alone or storage.buffer is not nki.Buffer.shared_hbm:
                self._unwritten_hbm.add(op.tensor)
        elif op.address is None:
            self._bad[op.tensor] = {(None, first(storage.shape[0])): first(storage.partition_bytes)}

    def _run(self, op: nki.ArgumentsOp) -> None:
        found: list[tuple[str, nki.View, _Garbage]] = []
        written: list[tuple[str, nki.View]] = []
        for parameter, view, effect in op.accesses():
            if not isinstance(view, nki.View):
                continue
            if effect is not nki.Effect.READ:
                written.append((parameter, view))
            elif isinstance(op, nki.InstructionOp):
                found += [(parameter, view, each) for each in self._read(op, parameter, view)]
        if not isinstance(op, nki.InstructionOp):
            for _, view in written:
                self._write(view, [])
            return
        for parameter, _, each in found:
            if _is_address(op, parameter):
                self._report(each.reader, "an address or a loop count", op)
        for parameter, view in written:
            spread = [
                each
                for source, read, garbage in found
                if (each := _spread(op, source, read, garbage, parameter, view)) is not None
            ]
            if op.instruction == "nc_matmul":
                spread += self._accumulated(op, view)
            if view.tensor in self._program.results:
                for each in spread:
                    self._report(each.reader, "a result", op)
            self._write(view, spread)

    def _accumulated(self, op: nki.InstructionOp, dst: nki.View) -> list[_Garbage]:
        if storage_of(dst) not in self._bad:
            return []
        accumulate = op.arguments["accumulate"]
        if accumulate is None:
            # Hand-placed tiles start afresh on bytes that an earlier tile has used.
            is_own = storage_of(dst) is dst.tensor
            return self._read(op, "dst", dst, unwritten=False) if is_own else []
        return self._read(op, "dst", dst) if accumulate else []

    def _read(
        self, op: nki.InstructionOp, parameter: str, view: nki.View, unwritten: bool = True
    ) -> list[_Garbage]:
        if view.tensor in self._unwritten_hbm:
            return [_Garbage(self._reader(op, parameter), first(view.rows), first(view.lanes))]
        if view.index is not None or (patches := self._bad.get(storage_of(view))) is None:
            return []
        area, found = Area.of(view), list[_Garbage]()
        for (reader, partitions), bad in patches.items():
            if not (rows := partitions & area.partitions) or (reader is None and not unwritten):
                continue
            if not (hit := bad >> area.first_byte & area.bytes):
                continue
            if lanes := masks.lanes_of_bytes(view.pattern[1:], view.dtype.size, hit):
                reader = reader or self._reader(op, parameter)
                found.append(_Garbage(reader, rows >> area.first_partition, lanes))
        return found

    def _reader(self, op: nki.InstructionOp, parameter: str) -> _Reader:
        """One for each line, so that the patches of an unrolled loop join up."""
        return self._readers.setdefault(source_line(op) or op, _Reader(op, parameter))

    def _write(self, view: nki.View, garbage: Sequence[_Garbage]) -> None:
        if not view.buffer.on_chip:
            self._unwritten_hbm.discard(view.tensor)
            return
        storage = storage_of(view)
        before = self._bad.pop(storage, None)
        if before is None and not garbage:
            return
        if view.index is not None:
            view, garbage = nki.View.whole(view.tensor), []
        area, after = Area.of(view), _Patches()
        covered = area.bytes << area.first_byte

        def add(reader: _Reader | None, partitions: int, bad: int) -> None:
            if partitions and bad:
                key = (reader, partitions)
                after[key] = after[key] | bad if key in after else bad

        for (reader, partitions), bad in (before or {}).items():
            if partitions & area.partitions and (hit := bad & covered):
                add(reader, partitions & ~area.partitions, bad)
                add(reader, partitions & area.partitions, bad ^ hit)
            else:
                add(reader, partitions, bad)
        for reader, rows, lanes in garbage:
            bad = masks.bytes_of_lanes(view.pattern[1:], view.dtype.size, lanes)
            add(reader, rows << area.first_partition, bad << area.first_byte)
        if after:
            self._bad[storage] = after

    def _report(self, reader: _Reader, what: str, user: Operation) -> None:
        if reader in self._reported:
            return
        op, parameter = reader
        through = "" if user is op else f" through {mention(user)}"
        is_sum = op.instruction == "nc_matmul" and parameter == "dst"
        self._reported[reader] = Hazard(
            op,
            "undefined-read",
            f"{op.instruction}: '{parameter}' has elements that nothing wrote, and they reach "
            f"{what}{through}; on a device they hold whatever was there before",
            "pass accumulate=False to the first matmul"
            if is_sum
            else "write them first, as with nisa.memset, or slice them off",
        )


def _is_address(op: nki.InstructionOp, parameter: str) -> bool:
    """Index tiles of several columns are left out, since only a part of them need be used."""
    if not parameter.endswith(".index"):
        return op.instruction == "register_load"
    return all(view.index is None or view.index.is_plain for view in op.views)


def _spread(
    op: nki.InstructionOp, source: str, src: nki.View, bad: _Garbage, target: str, dst: nki.View
) -> _Garbage | None:
    """What garbage in the operand `source` certainly spoils of the output `target`."""
    name, (reader, rows, lanes) = op.instruction, bad
    if name not in _FOLLOWED or "." in source or _masks_integers(op, src):
        return None
    every_row, every_lane = first(dst.rows), first(dst.lanes)
    if name == "nc_transpose" or (source == "stationary" and op.arguments["is_transpose"]):
        fits = (src.lanes, src.rows) == (dst.rows, dst.lanes)
        return _Garbage(reader, lanes, rows) if fits else None
    if source == "stationary":
        return _Garbage(reader, lanes, every_lane) if src.lanes == dst.rows else None
    if source == "moving" or name == "tensor_partition_reduce":
        return _Garbage(reader, every_row, lanes) if src.lanes == dst.lanes else None
    if src.rows != dst.rows:
        is_all = (rows, lanes) == (first(src.rows), first(src.lanes))
        if is_all or not dst.buffer.on_chip:
            return _Garbage(reader, every_row, every_lane)
        return None
    if name == "tensor_reduce" and src.lanes % dst.lanes == 0:
        groups = masks.to_array(lanes, src.lanes).reshape(dst.lanes, -1)
        return _Garbage(reader, rows, masks.from_array(np.asarray(groups.any(axis=1))))
    if name in _ALONG_ROWS or target != "dst" or src.lanes == 1:
        return _Garbage(reader, rows, every_lane)
    return bad if src.lanes == dst.lanes else None


def _masks_integers(op: nki.InstructionOp, src: nki.View) -> bool:
    """Zero times any integer is zero, which is not so for a float that may be a NaN."""
    masking = {"multiply", "bitwise_and", "logical_and"}
    return src.dtype.is_integer and not masking.isdisjoint(op.operators)
