"""Instructions whose results the interpreter cannot know."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.exchange import WAITING
from gpsimd_compiler.sim.interpreter.instructions import EVALUATORS
from gpsimd_compiler.sim.interpreter.instructions.registry import not_evaluated
from gpsimd_compiler.sim.interpreter.machine import Machine, Register
from gpsimd_compiler.sim.interpreter.operands import Operand, Placement
from gpsimd_compiler.sim.interpreter.storage import fresh_bits
from gpsimd_compiler.sim.interpreter.tiles import Tile


def unevaluated(kernel: nki.KernelOp) -> list[nki.InstructionOp]:
    """Its random-number, MX and cross-device instructions."""
    return [
        op
        for op in kernel.walk()
        if isinstance(op, nki.InstructionOp)
        and op.instruction not in EVALUATORS
        and op.instruction not in WAITING
    ]


def unevaluated_step(op: nki.InstructionOp, placement: Placement) -> Callable[[Machine], None]:
    def operands(effect: nki.Effect) -> list[Operand]:
        targets = (access.target for access in op.accesses() if effect in access.effect)
        return [placement.staged(view) for view in targets if isinstance(view, nki.View)]

    inputs, outputs = operands(nki.Effect.READ), operands(nki.Effect.WRITE)
    registers = [
        t
        for _, t, effect in op.accesses()
        if isinstance(t, SSAValue) and nki.Effect.WRITE in effect
    ]

    def step(machine: Machine) -> None:
        if (arbitrary := machine.arbitrary) is None:
            machine.has_unevaluated = True
            leave_undefined(machine, op, outputs, not_evaluated(op))
            machine.registers.update(dict.fromkeys(registers, Register(0, defined=False)))
            return
        machine.begin(op)
        rng = arbitrary.begin(op, [machine.fetch(operand, skip=True)[0] for operand in inputs])
        for output in outputs:
            values = arbitrary.values(rng, output.dtype, output.shape)
            machine.write(output, Tile(values), skip=True)
        for register in registers:
            machine.registers[register] = Register(arbitrary.values(rng, DType.int32, (1,)).item())

    return step


def leave_undefined(
    machine: Machine, op: nki.InstructionOp, outputs: Sequence[Operand], reason: str
) -> None:
    machine.begin(op)
    if op.uses_hidden_state and op.instruction in EVALUATORS:
        machine.accumulators.clear()
    for output in outputs:
        values = np.full(output.shape, fresh_bits(output.dtype))
        undefined = Tile(values).spoiled(machine.notes.doubt(True, reason))
        machine.write(output, undefined, skip=op.arguments.get("oob_mode") == "skip")
