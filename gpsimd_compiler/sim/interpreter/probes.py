"""Looking at tiles in the middle of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.sim.interpreter.exchange import Exchange, Waiting
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.operands import Placement
from gpsimd_compiler.sim.interpreter.steps import decode, written_tensors
from gpsimd_compiler.sim.interpreter.storage import Storage
from gpsimd_compiler.sim.interpreter.tiles import Array


def run_probing(
    kernel: nki.KernelOp,
    program: Sequence[Operation | nki.View],
    parameters: Mapping[SSAValue, Array],
) -> list[Array]:
    """Runs some of a kernel's ops, and gives what each view among them holds at that point."""
    placement, machine = Placement(kernel), Machine(kernel, nki.assumptions(kernel), None, False)
    written = written_tensors(*(op for op in program if isinstance(op, Operation)))
    for tensor, array in parameters.items():
        machine.storages[tensor] = Storage.of_input(array, writable=tensor in written)
    found: list[Array] = []
    with np.errstate(all="ignore"):
        for each in program:
            if isinstance(each, nki.View):
                machine.begin(kernel)
                values = machine.read(placement.operand(each)).values
                found.append(values.reshape(each.rows, each.lanes).copy())
            elif isinstance(step := decode(each, placement), Waiting):
                (alone := Exchange(1)).run([step.run(machine, alone)])
            elif step is not None:
                step(machine)
    return found
