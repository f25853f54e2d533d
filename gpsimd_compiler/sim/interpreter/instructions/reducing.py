"""Reductions and scans that keep no state between instructions."""

from __future__ import annotations

import math

import numpy as np

from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, UNARY_OPERATORS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter import integers
from gpsimd_compiler.sim.interpreter.floats import Floats, compute, differ, rounded, to_float32
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.reductions import order_matters, reduce_rows, scan
from gpsimd_compiler.sim.interpreter.tiles import Array, Tile, bits, whole_rows

_EXACT: dict[str, np.ufunc] = {"add": np.add, "maximum": np.maximum, "minimum": np.minimum}


def _reduce_bits(machine: Machine, operator: str, tile: Tile, dtype: DType) -> Tile:
    if operator not in integers.BITWISE or not dtype.is_integer:
        raise Unspecified(f"{operator} into {dtype} is not documented as a reduction")
    values = integers.BITWISE[operator].reduce(bits(tile.values), axis=1, keepdims=True)
    mixed = integers.mixed_widths(dtype, machine.notes, tile)
    return Tile(values.astype(dtype.numpy)).spoiled(whole_rows(tile.undefined), mixed)


@evaluator
def tensor_reduce(
    machine: Machine,
    dst: Operand,
    op: str,
    data: Operand,
    axis: int | tuple[int, ...],
    negate: bool,
) -> None:
    rank = len(data.shape)
    axes = sorted(a % rank for a in (axis if isinstance(axis, tuple) else (axis,)))
    length = math.prod(data.shape[a] for a in axes)

    def in_rows(array: Array) -> Array:
        last = range(rank - len(axes), rank)
        return np.moveaxis(array.reshape(data.shape), axes, last).reshape(-1, length)

    if dst.lanes == 1 and dst.first_partition == data.first_partition:
        # A partition's only result follows all its reads, so no overlap can matter.
        machine.begin(machine.op, destinations=())
    tile = machine.read(data).moved(in_rows)
    if op in BITVEC_OPERATORS:
        machine.write(dst, _reduce_bits(machine, op, tile, dst.dtype))
        return
    result = reduce_rows(op, to_float32(tile), machine.notes)
    if data.dtype.is_integer and dst.dtype.is_integer:
        result = result.spoiled(order_matters(op, tile.values, machine.notes))
    machine.write_floats(dst, result.negated() if negate else result)


@evaluator
def tensor_partition_reduce(machine: Machine, dst: Operand, op: str, data: Operand) -> None:
    tile = machine.read(data).moved(np.transpose)
    if op in BITVEC_OPERATORS:
        machine.write(dst, _reduce_bits(machine, op, tile, dst.dtype))
        return
    operator, count = ("add", data.rows) if op == "average" else (op, 1)
    result = reduce_rows(operator, to_float32(tile), machine.notes)
    result = result._replace(values=result.values / np.float32(count))
    if data.dtype.is_integer and dst.dtype.is_integer:
        result = result.spoiled(order_matters(operator, tile.values, machine.notes))
        if operator in _EXACT:
            exact = _EXACT[operator].reduce(tile.values.astype(np.int64), axis=1, keepdims=True)
            differs = rounded(result.values, dst.dtype).astype(np.int64) * count != exact
            result = result.spoiled(machine.notes.doubt(differs, "its integer precision"))
    machine.write_floats(dst, result)


@evaluator
def tensor_tensor_scan(
    machine: Machine,
    dst: Operand,
    data0: Operand,
    data1: Operand,
    initial: Operand | float,
    op0: str,
    op1: str,
    reverse0: bool,
    reverse1: bool,
) -> None:
    if op0 in UNARY_OPERATORS or op1 in UNARY_OPERATORS:
        raise Unspecified("only binary operators are documented")

    def step(state: Floats, a: Floats, b: Floats) -> Floats:
        inner = compute(op0, machine.notes, *((state, a) if reverse0 else (a, state)))
        return compute(op1, machine.notes, *((b, inner) if reverse1 else (inner, b)))

    def narrowed(values: Array) -> Array:
        return rounded(values, dst.dtype).astype(np.float32)

    def narrow_step(state: Floats, a: Floats, b: Floats) -> Floats:
        return Floats(narrowed(step(state, a, b).values))

    operands = [machine.floats(operand) for operand in (initial, data0, data1)]
    states = scan(step, *operands)
    stored = narrowed(states.values)
    if differ(stored, states.values).any():
        differs = differ(stored, scan(narrow_step, *operands).values)
        doubt = machine.notes.doubt(differs, f"the state may be rounded to {dst.dtype}")
        states = states.spoiled(doubt)
    machine.write_floats(dst, states)
