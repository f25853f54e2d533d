"""The hidden registers that `reduce_cmd` controls: a set each on the Scalar and Vector Engines."""

from __future__ import annotations

import math

import numpy as np

from gpsimd_compiler.sim.interpreter.floats import Floats, side_by_side
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.reductions import reduce_rows
from gpsimd_compiler.sim.interpreter.tiles import Array, marked
from gpsimd_compiler.target import TRN3

_IDENTITIES = {
    "add": 0,
    "subtract": 0,
    "multiply": 1,
    "maximum": -math.inf,
    "minimum": math.inf,
    "abs_max": 0,
    "abs_min": math.inf,
}


class Accumulators:
    """The registers of one engine, in the partitions of one tile."""

    def __init__(self, machine: Machine, engine: str, tile: Operand) -> None:
        if engine not in machine.accumulators:
            shape = (TRN3.partitions, 1)
            unset = Floats(np.zeros(shape, np.float32), np.ones(shape, bool), np.zeros(shape, bool))
            machine.accumulators[engine] = unset
        self._machine = machine
        self._engine = engine
        self._rows = tile.rows
        self._lanes = slice(tile.first_partition, tile.first_partition + tile.rows)

    def feed(
        self, command: str, operator: str, terms: Floats, loaded: Operand | float | None = None
    ) -> Floats:
        """Carries out a `reduce_cmd`, and returns what the registers then hold."""
        if command == "idle" and self._engine == "vector":
            # Unlike the Scalar Engine, it does not promise to leave them alone.
            self._machine.accumulators.pop("vector")
            return self._unknown("reduce_cmd.idle leaves the accumulators unspecified")
        total = self.start(command, operator, loaded)
        if command not in ("idle", "reset"):
            total = reduce_rows(operator, side_by_side(total, terms), self._machine.notes)
        self.store(total)
        return total

    def start(self, command: str, operator: str, loaded: Operand | float | None) -> Floats:
        """What the registers hold before the first element."""
        if operator not in _IDENTITIES:
            raise Unspecified(f"{operator} is not documented for the accumulators")
        if command in ("idle", "reduce"):
            return self._held()
        if command != "load_reduce":
            loaded = _IDENTITIES[operator]
        if loaded is None:
            raise Unspecified("reduce_cmd.load_reduce has nothing to load")
        return self._machine.floats(loaded).moved(lambda a: np.broadcast_to(a, (self._rows, 1)))

    def store(self, column: Floats) -> None:
        for held, new in zip(self._machine.accumulators[self._engine], column, strict=True):
            assert held is not None
            held[self._lanes] = False if new is None else new
        if column.undefined is not None and column.undefined.any():
            self._machine.notes.confirm(self._machine.op)

    def _held(self) -> Floats:
        def ours(array: Array) -> Array:
            return array[self._lanes].copy()

        values, undefined, either_zero = self._machine.accumulators[self._engine].moved(ours)
        assert undefined is not None and either_zero is not None
        doubt = self._machine.notes.doubt(undefined, "the accumulators hold nothing defined")
        return Floats(values, doubt, marked(either_zero))

    def _unknown(self, reason: str) -> Floats:
        return Floats(
            np.zeros((self._rows, 1), np.float32), self._machine.notes.doubt(True, reason)
        )
