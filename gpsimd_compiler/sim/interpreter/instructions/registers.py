"""Moves between 32-bit registers and memory. Only those of 32-bit integers are fully documented."""

from __future__ import annotations

import numpy as np
from xdsl.ir import SSAValue

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine, Register
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.tiles import Tile, bits


def _is_plain(value: int, dtype: DType) -> bool:
    """Whether converting a value and moving its bits come to the same thing."""
    if not dtype.is_integer:
        return value == 0
    return dtype.size == 4 or dtype.limits[0] <= value <= dtype.limits[1]


@evaluator
def register_move(machine: Machine, dst: SSAValue, src: SSAValue | int) -> None:
    is_register = isinstance(src, SSAValue)
    machine.registers[dst] = machine.registers[src] if is_register else Register.of(int(src))


@evaluator
def register_load(machine: Machine, dst: SSAValue, src: Operand) -> None:
    tile = machine.read(src)
    pattern: int = bits(tile.values).item()
    # A negative int8 or int16 may or may not be sign-extended, so test the pattern, not the value.
    doubt = machine.notes.doubt(not _is_plain(pattern, src.dtype), f"a load of {src.dtype}")
    defined = tile.flags is None and doubt is None
    value: int = tile.values.item() if src.dtype.is_integer else pattern
    machine.registers[dst] = Register.of(value, defined)
    if not defined:
        machine.notes.confirm(machine.op)


@evaluator
def register_store(machine: Machine, dst: Operand, src: SSAValue) -> None:
    value, defined = machine.registers[src]
    tile = Tile(np.array([[value]]).astype(dst.dtype.raw.numpy).view(dst.dtype.numpy))
    unset = machine.notes.doubt(not defined, "the register is undefined")
    doubt = machine.notes.doubt(not _is_plain(value, dst.dtype), f"a store as {dst.dtype}")
    machine.write(dst, tile.spoiled(unset, doubt))
