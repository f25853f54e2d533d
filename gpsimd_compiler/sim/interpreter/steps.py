"""A kernel's ops, decoded into steps that a machine can run any number of times."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias, cast

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter.exchange import WAITING, BetweenCores, Exchange, Waiting, Waits
from gpsimd_compiler.sim.interpreter.indirection import with_indirection
from gpsimd_compiler.sim.interpreter.instructions import EVALUATORS
from gpsimd_compiler.sim.interpreter.layouts import Layout
from gpsimd_compiler.sim.interpreter.machine import Machine, Register
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand, Placement
from gpsimd_compiler.sim.interpreter.storage import FRESH, UNWRITTEN, Storage, fresh_bits
from gpsimd_compiler.sim.interpreter.unevaluated import leave_undefined, unevaluated_step

Step: TypeAlias = Callable[[Machine], None] | Waiting

LOOP_STEPS = 1_000_000
"""A loop that runs more instructions than this is taken never to end."""


def decode(op: Operation, placement: Placement) -> Step | None:
    """The step for an op, or None if it does nothing at run time."""
    match op:
        case nki.InstructionOp() if op.instruction in WAITING:
            return BetweenCores(op, _arguments(op, placement))
        case nki.InstructionOp():
            return with_indirection(op, placement, _instruction(op, placement))
        case nki.AllocOp():
            return _alloc(op, placement) if op.placement is None else _placed_alloc(op, placement)
        case nki.ConstantOp():
            return partial(_constant, op)
        case nki.RegisterAllocOp():
            return partial(_register_alloc, op)
        case nki.ForiLoopOp():
            return _ForiLoop(op, placement)
        case nki.WhileLoopOp():
            return _WhileLoop(op, placement)
        case gpsimd.CallOp():
            return _call(op, placement)
        case nki.FrozenOp() | nki.RangeOp() | nki.AssumeOp() | nki.ReturnOp() | nki.YieldOp():
            return None
        case _:
            raise InputError(
                f"expected only nki ops and gpsimd.call in a kernel, found {op.name}",
                where=source_line(op),
            )


def written_by(op: Operation) -> Iterator[nki.View | SSAValue]:
    """The views and registers that an op, or any op inside it, may write."""
    for inner in op.walk():
        if isinstance(inner, nki.ArgumentsOp):
            yield from (a.target for a in inner.accesses() if a.effect is not nki.Effect.READ)


def written_tensors(*ops: Operation) -> set[SSAValue]:
    return {view.tensor for op in ops for view in written_by(op) if isinstance(view, nki.View)}


def _decoded(argument: nki.Argument, placement: Placement) -> object:
    if isinstance(argument, list):
        return [placement.staged(view) for view in argument]
    return placement.staged(argument) if isinstance(argument, nki.View) else argument


def _arguments(op: nki.InstructionOp, placement: Placement) -> dict[str, object]:
    given = {name: _decoded(argument, placement) for name, argument in op.given_arguments.items()}
    return op.SIGNATURE.defaults | given


def _instruction(op: nki.InstructionOp, placement: Placement) -> Callable[[Machine], None]:
    arguments = _arguments(op, placement)
    written = [arguments[name] for name in op.SIGNATURE.written]
    outputs = [operand for operand in written if isinstance(operand, Operand)]
    if (evaluator := EVALUATORS.get(op.instruction)) is None:
        return unevaluated_step(op, placement)
    evaluate = evaluator.bound(op, arguments)
    hazards = [] if evaluator.in_place else outputs

    def step(machine: Machine) -> None:
        machine.begin(op, hazards)
        try:
            evaluate(machine)
        except Unspecified as reason:
            leave_undefined(machine, op, outputs, str(reason))

    return step


def _alloc(op: nki.AllocOp, placement: Placement) -> Step:
    tensor, size, dtype = op.tensor, placement.home(op.tensor).storage_bytes, op.tensor.type.dtype

    def step(machine: Machine) -> None:
        if tensor in machine.shared:
            return  # The other core may already have written to it.
        if tensor in machine.storages:
            # A loop reuses the tile. Its bytes are likely to survive, but nothing promises so.
            machine.storages[tensor].tracked().fill(FRESH)
        else:
            machine.storages[tensor] = Storage.fresh(size, dtype)

    return step


def _placed_alloc(op: nki.AllocOp, placement: Placement) -> Step:
    """The tile inherits what was written at its address."""
    home, dtype = placement.home(op.tensor), op.tensor.type.dtype
    filler = np.tile(fresh_bits(dtype), home.layout.shape[1] // dtype.size).view(np.uint8)

    def step(machine: Machine) -> None:
        if home.owner not in machine.storages:
            size = home.storage_bytes
            machine.storages[home.owner] = Storage(
                np.zeros(size, np.uint8), np.full(size, FRESH, np.uint8)
            )
        storage = machine.storages[home.owner]
        np.copyto(home.layout.over(storage.data), filler, where=storage.has(home.layout, UNWRITTEN))

    return step


def _constant(op: nki.ConstantOp, machine: Machine) -> None:
    machine.storages[op.tensor] = Storage(np.frombuffer(op.contents.data, np.uint8).copy())


def _register_alloc(op: nki.RegisterAllocOp, machine: Machine) -> None:
    if op.initial is None:
        machine.registers[op.register] = Register(0, defined=False)
    else:
        machine.registers[op.register] = Register.of(cast(int, op.initial.data))


def _call(op: gpsimd.CallOp, placement: Placement) -> Step:
    ins, outs = ([placement.operand(view) for view in views] for views in (op.ins, op.outs))
    homes = {view.tensor: placement.home(view.tensor) for view in (*op.ins, *op.outs)}

    def step(machine: Machine) -> None:
        machine.begin(op)
        if machine.handler is None:
            raise InputError(
                f"the interpreter cannot run the operator '{op.callee}' by itself",
                where=source_line(op),
                fix="run the kernel on `host` or `xtensa`",
            )
        if machine.strict_calls:
            for position, operand in enumerate(ins):
                _expect_written(op, position, machine.storages[operand.owner], operand.layout)
        memory = {
            tensor: home.layout.over(machine.storages[home.owner].data)
            for tensor, home in homes.items()
        }
        machine.handler(op, memory | {t: machine.storages[t].data for t in op.hbm_tensors})
        for operand in outs:
            if (status := machine.storages[operand.owner].status) is not None:
                operand.layout.over(status).fill(0)

    return step


def _expect_written(op: gpsimd.CallOp, position: int, storage: Storage, layout: Layout) -> None:
    unwritten = np.argwhere(storage.has(layout, UNWRITTEN))
    if unwritten.size:
        raise CheckError(
            f"expected input {position} of '{op.callee}' to be fully written before the call, "
            f"but element {unwritten[0].tolist()} never was",
            where=source_line(op),
        )


class _Loop(Waiting):
    def __init__(self, op: nki.LoopOp, placement: Placement) -> None:
        self.op = op
        self.arguments = op.arguments
        self.block: Block = op.body.block
        self.body = [step for inner in self.block.ops if (step := decode(inner, placement))]
        self.written = [
            placement.operand(target) if isinstance(target, nki.View) else target
            for target in written_by(op)
        ]
        self.accumulates = any(
            isinstance(inner, nki.InstructionOp) and inner.uses_hidden_state for inner in op.walk()
        )

    def register(self, machine: Machine, name: str) -> Register:
        argument = self.arguments[name]
        if isinstance(argument, SSAValue):
            return machine.registers[argument]
        return Register(int(cast(int, argument)))

    def iterate(self, machine: Machine, exchange: Exchange, argument: Register) -> Waits:
        machine.begin(self.op)
        machine.registers[self.block.args[0]] = argument
        machine.trips[self.op] += 1
        for step in self.body:
            if isinstance(step, Waiting):
                yield from step.run(machine, exchange)
            else:
                step(machine)

    def endless(self, found: str) -> CheckError:
        return CheckError(
            f"expected a run-time loop to end within {LOOP_STEPS:,} instructions, but {found}",
            where=source_line(self.op),
        )

    def spoil_results(self, machine: Machine) -> None:
        machine.begin(self.op)
        machine.note("the number of iterations is undefined")
        for target in self.written:
            machine.spoil(target)
        if self.accumulates:
            machine.accumulators.clear()


class _ForiLoop(_Loop):
    def run(self, machine: Machine, exchange: Exchange) -> Waits:
        lower, upper, step = (self.register(machine, name) for name in ("lower", "upper", "step"))
        indices = range(lower.value, upper.value, step.value)
        if len(indices) > LOOP_STEPS:
            raise self.endless(f"it counts from {lower.value} to {upper.value}")
        for index in indices:
            yield from self.iterate(machine, exchange, Register(index, lower.defined))
        if not (lower.defined and upper.defined):
            self.spoil_results(machine)


class _WhileLoop(_Loop):
    def run(self, machine: Machine, exchange: Exchange) -> Waits:
        yielded = cast(nki.YieldOp, self.block.last_op).operands[0]
        condition = self.register(machine, "init")
        defined, deadline = condition.defined, machine.steps + LOOP_STEPS
        while condition.value != 0:
            if machine.steps > deadline:
                raise self.endless(f"its condition is still {condition.value}")
            yield from self.iterate(machine, exchange, condition)
            condition = machine.registers[yielded]
            defined &= condition.defined
        if not defined:
            self.spoil_results(machine)
