"""Running a whole kernel: inputs in, results out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.nki.launches import SharedName, shared_tensors
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.arbitrary import Arbitrary
from gpsimd_compiler.sim.interpreter.exchange import Exchange, Waiting, Waits
from gpsimd_compiler.sim.interpreter.machine import CallHandler, Machine
from gpsimd_compiler.sim.interpreter.operands import Operand, Owner, Placement
from gpsimd_compiler.sim.interpreter.steps import Step, decode, written_tensors
from gpsimd_compiler.sim.interpreter.storage import Storage
from gpsimd_compiler.sim.interpreter.tiles import Array, Tile
from gpsimd_compiler.structures import tensors_in


@dataclass(frozen=True, eq=False)
class Result:
    values: NDArray[Any]
    """Where an element is not defined, its most likely value."""
    defined: NDArray[np.bool_]
    why: tuple[str, ...]
    """The unspecified behaviours that the whole run met, each with its source line."""
    is_evaluated: bool = True
    """False if the run met an instruction that the interpreter does not evaluate."""


@dataclass(frozen=True, eq=False)
class Execution:
    outputs: list[Result]
    """What the kernel returns."""
    written: dict[str, Result]
    """The parameters that it may write in place."""
    trips: Mapping[Operation, int]
    """How often the body of each run-time loop ran, if it ran."""
    summed: float
    """Under `any-sum-order`, the total magnitude of what matmuls added up for one column."""
    consumed: Mapping[object, tuple[Operation, Result]]
    """What the instructions with arbitrary results read."""


class _Program:
    """One core's kernel, decoded."""

    def __init__(self, kernel: nki.KernelOp) -> None:
        self.kernel, self.placement = kernel, Placement(kernel)
        self.parameters = kernel.tensors
        written = written_tensors(kernel)
        self.written = {name for name, tensor in self.parameters.items() if tensor in written}
        last_uses = _last_uses(kernel)
        self._steps: list[tuple[Step, list[Owner]]] = [
            (step, last_uses.get(op, []))
            for op in irregular.standing_ops(kernel)
            if (step := decode(op, self.placement)) is not None
        ]

    def run(self, machine: Machine, exchange: Exchange) -> Waits:
        for step, dead in self._steps:
            if isinstance(step, Waiting):
                yield from step.run(machine, exchange)
            else:
                step(machine)
            for owner in dead:
                machine.storages.pop(owner, None)


class Interpreter:
    """Decodes a verified kernel, or one for each core, once. Later changes are not seen."""

    def __init__(self, *programs: nki.KernelOp) -> None:
        self._programs = [_Program(kernel) for kernel in programs]
        first = self._programs[0]
        self._kernel, self._parameters = first.kernel, first.parameters
        self._assumptions = nki.assumptions(first.kernel)
        self._shared = shared_tensors(programs) if len(programs) > 1 else {}
        self._return = cast(Operation, first.kernel.body.block.last_op)
        self._returned = [first.placement.operand(view) for view in first.kernel.returned]
        self._written = {
            name: first.placement.operand(nki.View.whole(tensor))
            for name, tensor in self._parameters.items()
            if any(name in program.written for program in self._programs)
        }

    def run(
        self,
        inputs: Mapping[str, object],
        call: CallHandler | None = None,
        *,
        strict_calls: bool = False,
        arbitrary: Arbitrary | None = None,
    ) -> Execution:
        """Runs the kernel on its arguments, given by name, without changing them.

        `call` stands in for each `gpsimd.call`. With `strict_calls`, every byte of a call's inputs
        must have been written. Without `arbitrary`, what is not evaluated gives undefined results.
        """
        machines = [
            Machine(program.kernel, self._assumptions, call, strict_calls, core)
            for core, program in enumerate(self._programs)
        ]
        self._fill(machines, tensors_in(inputs) | dict(inputs))
        first, exchange = machines[0], Exchange(len(machines))
        for machine in machines:
            machine.notes, machine.trips, machine.arbitrary = first.notes, first.trips, arbitrary
        # Overflow, NaN and underflow are all ordinary results here.
        with np.errstate(all="ignore"):
            exchange.run([each.run(machines[n], exchange) for n, each in enumerate(self._programs)])

        outputs = [self._final(first, operand) for operand in self._returned]
        written = {name: self._final(first, operand) for name, operand in self._written.items()}
        is_evaluated = not any(machine.has_unevaluated for machine in machines)
        result = partial(_result, why=first.notes.confirmed(), is_evaluated=is_evaluated)
        consumed = {} if arbitrary is None else arbitrary.consumed
        return Execution(
            [result(tile) for tile in outputs],
            {name: result(tile) for name, tile in written.items()},
            first.trips,
            max(machine.summed for machine in machines),
            {key: (op, result(tile)) for key, (op, tile) in consumed.items()},
        )

    def _fill(self, machines: Sequence[Machine], inputs: Mapping[str, object]) -> None:
        """Gives the cores their parameters, and what they share in HBM."""
        for name in self._parameters:
            storage = Storage.of_input(self._input(name, inputs), writable=name in self._written)
            for machine, program in zip(machines, self._programs, strict=True):
                machine.storages[program.parameters[name]] = storage
        allocated: dict[SharedName, Storage] = {}
        for tensor, name in self._shared.items():
            if not isinstance(tensor.owner, nki.AllocOp):
                continue
            if name not in allocated:
                type = nki.tensor_type(tensor)
                allocated[name] = Storage.fresh(type.bytes, type.dtype)
            for machine in machines:
                machine.shared.add(tensor)
                machine.storages[tensor] = allocated[name]

    def _input(self, name: str, inputs: Mapping[str, object]) -> Array:
        type = nki.tensor_type(self._parameters[name])
        given = inputs.get(name)
        if isinstance(given, np.ndarray):
            array = cast(Array, given)
            if DType.of(array.dtype) is type.dtype and array.shape == type.shape:
                return array
            found = f"{array.dtype.name}{list(array.shape)}"
        else:
            found = f"a {given.__class__.__name__}" if name in inputs else "no such input"
        raise InputError(
            f"expected '{name}' to be an array of {type.dtype}{list(type.shape)}, found {found}",
            where=source_line(self._kernel),
        )

    def _final(self, machine: Machine, operand: Operand) -> Tile:
        machine.begin(self._return)
        tile = machine.read(operand).reshaped(operand.shape)
        machine.notes.confirm(self._return)
        return tile


def _result(tile: Tile, why: tuple[str, ...], is_evaluated: bool) -> Result:
    if tile.flags is not None:
        defined = tile.flags == 0
    elif tile.values.flags.writeable:
        defined = np.ones(tile.values.shape, np.bool_)
    else:
        # An input that is returned as it came, and may be far too large for a mask.
        defined = np.broadcast_to(np.True_, tile.values.shape)
    return Result(tile.values, defined, why, is_evaluated)


def _last_uses(kernel: nki.KernelOp) -> dict[Operation, list[Owner]]:
    """The tensors that are dead after each op, so that a long kernel needs little memory."""
    last: dict[Owner, Operation] = {}
    for op in irregular.standing_ops(kernel):
        for inner in op.walk() if op.regions else (op,):
            for value in (*inner.operands, *inner.results):
                last[value] = op
    for parameter in kernel.body.block.args:
        last.pop(parameter, None)
    dead: dict[Operation, list[Owner]] = {}
    for owner, op in last.items():
        dead.setdefault(op, []).append(owner)
    return dead
