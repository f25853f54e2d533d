"""Shared HBM that one core reads while the other writes it, with no barrier between them.

Barriers cut both programs into phases, and two accesses of one phase have no order. Bytes that the
reader has itself written are left out: kernels often have both cores store the same values.
A collective is one operation of both cores, so only its reads count. Accesses at a run-time index
are left out too, since cores commonly divide the work by them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.launches import BARRIERS, shared_tensors
from gpsimd_compiler.passes.analysis.footprints import Grid
from gpsimd_compiler.passes.hazards.hazard import Hazard, Program, mention


class _Event(NamedTuple):
    phase: int
    core: int
    op: nki.InstructionOp
    view: nki.View
    writes: bool


class Race(NamedTuple):
    reader: nki.InstructionOp
    core: int
    writer: nki.InstructionOp


def is_collective(op: nki.InstructionOp) -> bool:
    return op.SIGNATURE.module == "nki.collectives"


def races(programs: Sequence[Program]) -> Iterator[Race]:
    if len(programs) < 2:
        return
    by_tensor: dict[Hashable, list[_Event]] = defaultdict(list)
    names = shared_tensors([program.kernel for program in programs])
    for core, program in enumerate(programs):
        for name, event in _events(program, core, names):
            by_tensor[name].append(event)
    for events in by_tensor.values():
        readers = {(event.phase, event.core) for event in events if not event.writes}
        if any(event.writes and (event.phase, 1 - event.core) in readers for event in events):
            yield from _races_on(events)


def _events(
    program: Program, core: int, names: Mapping[SSAValue, Hashable]
) -> Iterator[tuple[Hashable, _Event]]:
    phase = 0
    for op in program.ops:
        if not isinstance(op, nki.InstructionOp):
            continue
        if op.instruction in BARRIERS:
            phase += 1
            continue
        if op.instruction == "dma_copy" and op.view("dst") == op.view("src"):
            continue  # A way to wait for earlier DMAs, which changes nothing.
        # Within an instruction, everything is read before anything is written.
        for _, view, effect in sorted(op.accesses(), key=lambda a: a.effect is not nki.Effect.READ):
            if isinstance(view, nki.View) and view.index is None and view.tensor in names:
                writes = effect is not nki.Effect.READ
                yield names[view.tensor], _Event(phase, core, op, view, writes)


def _races_on(events: list[_Event]) -> Iterator[Race]:
    events.sort(key=lambda event: event.phase)
    for _, group in groupby(events, lambda event: event.phase):
        phase = list(group)
        grid = Grid.fitting([event.view for event in phase])
        cells = [grid.footprint(event.view).columns for event in phase]
        writers = np.full((2, grid.shape[1]), -1)
        for number, event in enumerate(phase):
            if event.writes and not is_collective(event.op):
                writers[event.core, cells[number]] = number
        is_own = np.zeros(writers.shape, np.bool_)
        for event, touched in zip(phase, cells, strict=True):
            if event.writes:
                is_own[event.core, touched] = True
                continue
            foreign = writers[1 - event.core, touched][~is_own[event.core, touched]]
            if (writer := int(foreign.max(initial=-1))) >= 0:
                yield Race(event.op, event.core, phase[writer].op)


def unordered_reads(found: Sequence[Race]) -> Iterator[Hazard]:
    for reader, core, writer in found:
        if not is_collective(reader):
            yield Hazard(
                reader,
                "cross-core-read",
                f"{reader.instruction}: core {core} reads shared HBM that core {1 - core} writes "
                f"with {mention(writer)}, and no barrier lies between them; on a device it may "
                "find the old values or the new",
                "call nisa.core_barrier(tensor, (0, 1)) on both cores between the two",
            )
