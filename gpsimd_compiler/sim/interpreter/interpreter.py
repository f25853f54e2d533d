"""Running a whole kernel: inputs in, results out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.machine import CallHandler, Machine
from gpsimd_compiler.sim.interpreter.operands import Operand, Owner, Placement
from gpsimd_compiler.sim.interpreter.steps import Step, decode, written_by
from gpsimd_compiler.sim.interpreter.storage import Storage
from gpsimd_compiler.sim.interpreter.tiles import Array, Tile


@dataclass(frozen=True, eq=False)
class Result:
    values: NDArray[Any]
    """Where an element is not defined, its most likely value."""
    defined: NDArray[np.bool_]
    why: tuple[str, ...]
    """The unspecified behaviours that the whole run met, each with its source line."""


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


class Interpreter:
    """Decodes a verified kernel once. Later changes to its ops are not seen."""

    def __init__(self, kernel: nki.KernelOp) -> None:
        placement = Placement(kernel)
        self._kernel = kernel
        self._assumptions = nki.assumptions(kernel)
        self._parameters = kernel.tensors
        self._return = cast(Operation, kernel.body.block.last_op)
        self._returned = [placement.operand(view) for view in kernel.returned]
        written = {view.tensor for view in written_by(kernel) if isinstance(view, nki.View)}
        self._written = {
            name: placement.operand(nki.View.whole(tensor))
            for name, tensor in self._parameters.items()
            if tensor in written
        }
        last_uses = _last_uses(kernel)
        self._steps: list[tuple[Step, list[Owner]]] = [
            (step, last_uses.get(op, []))
            for op in irregular.standing_ops(kernel)
            if (step := decode(op, placement)) is not None
        ]

    def run(
        self,
        inputs: Mapping[str, object],
        call: CallHandler | None = None,
        *,
        strict_calls: bool = False,
    ) -> Execution:
        """Runs the kernel on its tensors, given by name, without changing them.

        `call` stands in for each `gpsimd.call`. With `strict_calls`, every byte of a call's inputs
        must have been written.
        """
        machine = Machine(self._kernel, self._assumptions, call, strict_calls)
        for name, tensor in self._parameters.items():
            array = self._input(name, inputs)
            machine.storages[tensor] = Storage.of_input(array, writable=name in self._written)
        # Overflow, NaN and underflow are all ordinary results here.
        with np.errstate(all="ignore"):
            for step, dead in self._steps:
                step(machine)
                for owner in dead:
                    machine.storages.pop(owner, None)

        outputs = [self._final(machine, operand) for operand in self._returned]
        written = {name: self._final(machine, operand) for name, operand in self._written.items()}
        why = machine.notes.confirmed()
        return Execution(
            [_result(tile, why) for tile in outputs],
            {name: _result(tile, why) for name, tile in written.items()},
            machine.trips,
            machine.summed,
        )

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


def _result(tile: Tile, why: tuple[str, ...]) -> Result:
    if tile.flags is not None:
        return Result(tile.values, tile.flags == 0, why)
    if tile.values.flags.writeable:
        return Result(tile.values, np.ones(tile.values.shape, np.bool_), why)
    # An input that is returned as it came, and may be far too large for a mask.
    return Result(tile.values, np.broadcast_to(np.True_, tile.values.shape), why)


def _last_uses(kernel: nki.KernelOp) -> dict[Operation, list[Owner]]:
    """The tensors that are dead after each op, so that a long kernel needs little memory."""
    last: dict[Owner, Operation] = {}
    for op in irregular.standing_ops(kernel):
        for inner in op.walk():
            last.update((value, op) for value in (*inner.operands, *inner.results))
    for parameter in kernel.body.block.args:
        last.pop(parameter, None)
    dead: dict[Operation, list[Owner]] = {}
    for owner, op in last.items():
        dead.setdefault(op, []).append(owner)
    return dead
