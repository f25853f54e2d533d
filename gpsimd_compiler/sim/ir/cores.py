"""Running a `gpsimd.operator`: each core in turn, as far as its next barrier or scan."""

from __future__ import annotations

import itertools
import traceback
from collections.abc import Sequence

import numpy as np
from xdsl.dialects import memref
from xdsl.ir import Operation

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.ir.core_state import Core, fault
from gpsimd_compiler.sim.ir.lanes import element
from gpsimd_compiler.sim.ir.scalars import Array
from gpsimd_compiler.sim.ir.translation import FILE_NAME, Program, Running, translated
from gpsimd_compiler.target import TRN3

_MOST_TRIPS = 1 << 25
"""Of all loops on one core. That is 32 for each word of the core's share of SBUF."""

_Stop = tuple[Operation | None, int]
"""The op at which a core waits, or None if it has returned, and its word for a scan."""


def _explain(error: Exception, program: Program) -> None:
    """Raises the operator's own error, if Python's comes straight from a line of its source."""
    frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
    if frame.f_code.co_filename != FILE_NAME:
        return
    op = program.ops[line - 1]
    if isinstance(error, ZeroDivisionError):
        raise fault(op, "divides by zero") from None
    if isinstance(error, ValueError):
        raise fault(op, "has a step of zero") from None
    operands = op.operands[isinstance(op, memref.StoreOp | gpsimd.StoreOp) :]
    names, known = [program.names[value] for value in operands], frame.f_globals | frame.f_locals
    memory, *indices = (int(name) if name.isdigit() else known[name] for name in names)
    element(op, np.shape(memory), [np.array(index) for index in indices])
    raise fault(op, "writes to read-only memory") from None


def _advance(program: Program, core: Core, running: Running, sums: tuple[int, int] | None) -> _Stop:
    try:
        return running.send(sums)
    except StopIteration:
        core.leave()
        return None, 0
    except (IndexError, TypeError, ValueError, ZeroDivisionError) as error:
        _explain(error, program)
        raise


def _check_meeting(stops: Sequence[_Stop]) -> None:
    places = [f"waits at a {op.name}" if op else "has returned" for op, _ in stops]
    for number, place in enumerate(places):
        if place != places[0]:
            raise CheckError(
                f"the cores do not meet: core 0 {places[0]}, but core {number} {place}",
                where=source_line(next(op for op, _ in stops if op)),
            )


def run_operator(
    operator: gpsimd.OperatorOp,
    ins: Sequence[Array],
    outs: Sequence[Array],
    hbm: Sequence[Array] = (),
) -> None:
    """Fills `outs` from `ins`, which are the (partitions, elements) tiles of a call as raw bits.

    `hbm` has the tensors that the runner would have mapped.
    """
    program = translated(operator)
    tiles = [tile.view(f"u{tile.itemsize}").data for tile in (*ins, *outs)]
    cores = [Core(number, hbm) for number in range(TRN3.cores)]
    running = [program.start(core, _MOST_TRIPS, *tiles) for core in cores]
    sums: Sequence[tuple[int, int] | None] = [None] * len(cores)
    stops: list[_Stop] = [(None, 0)] * len(cores)
    while True:
        # The order changes, so that an operator which relies on one gives a wrong result.
        cores.reverse()
        for core in cores:
            stops[core.number] = _advance(program, core, running[core.number], sums[core.number])
        _check_meeting(stops)
        if stops[0][0] is None:
            return
        *before, total = itertools.accumulate((word for _, word in stops), initial=0)
        sums = [(each % 2**32, total % 2**32) for each in before]
