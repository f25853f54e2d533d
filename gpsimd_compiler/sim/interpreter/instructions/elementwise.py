"""Instructions in which each result depends on one element of each tile."""

from __future__ import annotations

import numpy as np

from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, COMPARISONS, UNARY_OPERATORS
from gpsimd_compiler.dialects.nki.views import Pattern, pattern_offsets
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter import integers
from gpsimd_compiler.sim.interpreter.floats import (
    OPERATORS,
    Floats,
    compute,
    converted,
    differ,
    from_float32,
    fused_multiply_add,
    to_float32,
)
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, Tile, select


def arithmetic(
    machine: Machine, x: Floats, operator: str, operand: Operand | float | None, reverse: bool
) -> Floats:
    """`x operator operand` in float32, or with `reverse` the other way round."""
    if operator in UNARY_OPERATORS:
        return compute(operator, machine.notes, x)
    if operand is None:
        raise machine.malformed(f"expected an operand for {operator}, found None")
    other = machine.floats(operand)
    return compute(operator, machine.notes, *((other, x) if reverse else (x, other)))


def comparison(operator: str, a: Array, b: Array | int) -> Array:
    if operator not in COMPARISONS:
        raise Unspecified(f"{operator} is not a comparison")
    return OPERATORS[operator](a, b)


def _constant(machine: Machine, value: float, dtype: DType) -> Tile:
    """An immediate that is typed as its destination."""
    if not dtype.is_integer:
        return from_float32(machine.floats(value), dtype, machine.notes)
    least, most = dtype.limits
    wrapped = np.array([[int(value) % 2**32]]).astype(dtype.numpy)
    too_large = not least <= value <= most
    return Tile(wrapped).spoiled(machine.notes.doubt(too_large, f"{value} does not fit {dtype}"))


def _spread(tile: Tile, dst: Operand) -> Tile:
    return tile.moved(lambda array: np.broadcast_to(array, (dst.rows, dst.lanes)))


@evaluator
def memset(machine: Machine, dst: Operand, value: float) -> None:
    machine.write(dst, _spread(_constant(machine, value, dst.dtype), dst))


def _affine(
    machine: Machine, rows: int, pattern: Pattern, offset: int, per_row: int
) -> tuple[Array, Mask]:
    exact = pattern_offsets(((int(per_row), rows), *pattern), int(offset)).reshape(rows, -1)
    overflow = machine.notes.doubt(
        integers.outside(exact, DType.int32), "the int32 value overflows"
    )
    return exact.astype(np.int32), overflow


@evaluator
def iota(
    machine: Machine, dst: Operand, pattern: Pattern, offset: int, channel_multiplier: int
) -> None:
    values, overflow = _affine(machine, dst.rows, pattern, offset, channel_multiplier)
    tile = converted(Tile(values), dst.dtype, machine.notes)
    if dst.dtype is DType.uint32:
        differs = tile.values != values.view(np.uint32)
        doubt = machine.notes.doubt(differs, "the cast to uint32 may go through float32")
        tile = Tile(values.clip(min=0).view(np.uint32)).spoiled(doubt)
    machine.write(dst, tile.spoiled(overflow))


@evaluator
def affine_select(
    machine: Machine,
    dst: Operand,
    pattern: Pattern,
    channel_multiplier: int,
    on_true_tile: Operand,
    on_false_value: float,
    cmp_op: str,
    offset: int,
) -> None:
    values, overflow = _affine(machine, dst.rows, pattern, offset, channel_multiplier)
    on_true = converted(machine.read(on_true_tile), dst.dtype, machine.notes)
    on_false = from_float32(machine.floats(on_false_value), dst.dtype, machine.notes)
    machine.write(dst, select(comparison(cmp_op, values, 0), on_true, on_false).spoiled(overflow))


@evaluator
def tensor_copy(machine: Machine, dst: Operand, src: Operand, engine: str) -> None:
    tile = machine.read(src)
    if engine == "scalar" and dst.dtype is src.dtype and dst.dtype.is_integer:
        cast_twice = from_float32(to_float32(tile), dst.dtype, machine.notes)
        changed = cast_twice.values != tile.values
        doubt = machine.notes.doubt(changed, "the Scalar Engine may copy through float32")
        tile = cast_twice.spoiled(doubt)
    machine.write(dst, converted(tile, dst.dtype, machine.notes))


@evaluator
def tensor_copy_predicated(
    machine: Machine, dst: Operand, src: Operand | float, predicate: Operand, reverse_pred: bool
) -> None:
    if isinstance(src, Operand):
        tile = converted(machine.read(src), dst.dtype, machine.notes)
    else:
        tile = _spread(_predicated_immediate(machine, src, dst.dtype), dst)
    condition = machine.read(predicate)
    chosen = (condition.values != 0) != bool(reverse_pred)
    flags = None if tile.flags is None else tile.flags * chosen
    machine.write(dst, Tile(tile.values, flags).spoiled(condition.undefined), chosen)


def _predicated_immediate(machine: Machine, value: float, dtype: DType) -> Tile:
    """It may be typed, as that of a memset is, or a float32, as all others are."""
    tile = from_float32(machine.floats(value), dtype, machine.notes)
    changed = dtype.is_integer and tile.values.item() != value
    return tile.spoiled(machine.notes.doubt(changed, f"{value} changes on its way to {dtype}"))


@evaluator
def tensor_tensor(
    machine: Machine,
    dst: Operand,
    data1: Operand,
    data2: Operand,
    op: str,
    uses_native_integers: bool,
) -> None:
    a, b, notes = machine.read(data1), machine.read(data2), machine.notes
    if op in BITVEC_OPERATORS:
        machine.write(dst, integers.bitvec(op, dst.dtype, notes, a, b))
    elif uses_native_integers:
        machine.write(dst, integers.native(op, a, b, dst.dtype, notes, machine.assumptions))
    else:
        machine.write_floats(dst, compute(op, notes, to_float32(a), to_float32(b)))


@evaluator
def tensor_scalar(
    machine: Machine,
    dst: Operand,
    data: Operand,
    op0: str | None,
    operand0: Operand | float | None,
    reverse0: bool,
    op1: str | None,
    operand1: Operand | float | None,
    reverse1: bool,
    engine: str,
) -> None:
    if op0 in BITVEC_OPERATORS:
        tile = _bitvec(machine, machine.read(data), op0, operand0, reverse0, dst.dtype)
        if op1 is not None:
            tile = _bitvec(machine, tile, op1, operand1, reverse1, dst.dtype)
        machine.write(dst, tile)
        return
    x = machine.floats(data)
    result = x if op0 is None else arithmetic(machine, x, op0, operand0, reverse0)
    if op1 is not None:
        result = arithmetic(machine, result, op1, operand1, reverse1)
    if engine == "scalar" and op0 == "multiply" and op1 in ("add", None):
        assert operand0 is not None
        scale = machine.floats(operand0)
        bias = machine.floats(-0.0 if op1 is None or operand1 is None else operand1)
        differs = differ(result.values, fused_multiply_add(x.values, scale.values, bias.values))
        doubt = machine.notes.doubt(differs, "the Scalar Engine may fuse the scale and bias")
        result = result.spoiled(doubt)
    machine.write_floats(dst, result)


def _bitvec(
    machine: Machine,
    x: Tile,
    operator: str,
    operand: Operand | float | None,
    reverse: bool,
    dtype: DType,
) -> Tile:
    if operator in UNARY_OPERATORS or operand is None:
        return integers.bitvec(operator, dtype, machine.notes, x)
    other = machine.read(operand) if isinstance(operand, Operand) else int(operand)
    return integers.bitvec(operator, dtype, machine.notes, *((other, x) if reverse else (x, other)))


@evaluator
def scalar_tensor_tensor(
    machine: Machine,
    dst: Operand,
    data: Operand,
    op0: str,
    operand0: Operand | float,
    op1: str,
    operand1: Operand,
    reverse0: bool,
    reverse1: bool,
) -> None:
    first = arithmetic(machine, machine.floats(data), op0, operand0, reverse0)
    machine.write_floats(dst, arithmetic(machine, first, op1, operand1, reverse1))


@evaluator
def device_print(machine: Machine) -> None:
    """It changes nothing, and only a device prints."""


@evaluator
def reciprocal(machine: Machine, dst: Operand, data: Operand) -> None:
    machine.write_floats(dst, compute("reciprocal", machine.notes, machine.floats(data)))
