"""Two matmul accumulation groups that are open at once in one bank of PSUM.

A group is a matmul that overwrites, and those that then add to its result. A bank of a partition
has one open group, so starting another there ends the first, even in other columns. By default
the first matmul into each slice overwrites. AWS's kernels let slices take turns only in a tile that
was cleared with `memset`, or with `nc_matmul_mx`, so there they are taken to form one group.
A tile that the compiler places is taken to start at a bank.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.footprints import storage_of
from gpsimd_compiler.passes.hazards.hazard import Hazard, Program, mention
from gpsimd_compiler.passes.hazards.masks import Area, first
from gpsimd_compiler.target import TRN3

_BANK_BYTES = TRN3.psum_bank_bytes


@dataclass
class _Group:
    tensor: SSAValue
    partitions: int
    bytes: int
    ended_by: nki.InstructionOp | None = None


def interleaved_groups(program: Program) -> Iterator[Hazard]:
    banks: dict[Hashable, list[_Group]] = defaultdict(list)
    cleared: set[SSAValue] = set()
    for op in program.ops:
        if not isinstance(op, nki.InstructionOp):
            continue
        if op.instruction == "memset":
            cleared.add(op.view("dst").tensor)
        if op.instruction not in ("nc_matmul", "nc_matmul_mx", "nc_transpose"):
            continue
        dst = op.view("dst")
        if dst.buffer is not nki.Buffer.psum or dst.index is not None:
            continue
        area, accumulate = Area.of(dst), op.arguments.get("accumulate", False)
        joins = dst.tensor in cleared or op.instruction == "nc_matmul_mx"
        bank, start = divmod(area.first_byte, _BANK_BYTES)
        rest = area.bytes << start
        while rest:
            if covered := rest & first(_BANK_BYTES):
                new = _Group(dst.tensor, area.partitions, covered)
                if ended_by := _write(banks[storage_of(dst), bank], new, op, accumulate, joins):
                    yield _hazard(op, ended_by)
            bank, rest = bank + 1, rest >> _BANK_BYTES


def _write(
    groups: list[_Group], new: _Group, op: nki.InstructionOp, accumulate: nki.Argument, joins: bool
) -> nki.InstructionOp | None:
    """Notes a matmul in one bank. Returns what ended the group that it adds to, if anything did.

    With `joins`, a new slice by default belongs to the group of its tile's other slices.
    """
    beside = [group for group in groups if group.partitions & new.partitions]
    under = [group for group in beside if group.bytes & new.bytes]
    continued = [group for group in under if accumulate or group.tensor is new.tensor]
    if continued and (accumulate or accumulate is None):
        continued[-1].bytes |= new.bytes
        return next((group.ended_by for group in continued if group.ended_by is not None), None)
    if accumulate is None:
        accumulate = joins and any(group.tensor is new.tensor for group in beside)
    if not accumulate:
        for group in beside:
            group.ended_by = group.ended_by or op
            group.bytes &= ~new.bytes
    groups[:] = [*(group for group in groups if group.bytes), new]
    return None


def _hazard(op: nki.InstructionOp, ended_by: nki.InstructionOp) -> Hazard:
    return Hazard(
        op,
        "interleaved-accumulation",
        f"{op.instruction}: it adds to a slice of PSUM after {mention(ended_by)} began another "
        "sum in the same bank; a bank has one open accumulation group, so a device may lose the "
        "earlier terms",
        "finish one sum before starting the next, or give each a PSUM bank of its own",
    )
