"""Reductions, scans, and the instructions that can feed an engine's accumulators."""

from __future__ import annotations

import math

import numpy as np

from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, UNARY_OPERATORS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter import activations, integers
from gpsimd_compiler.sim.interpreter.accumulators import Accumulators
from gpsimd_compiler.sim.interpreter.floats import Floats, compute, differ, rounded, to_float32
from gpsimd_compiler.sim.interpreter.instructions.elementwise import arithmetic, comparison
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.reductions import choose, order_matters, reduce_rows, scan
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, Tile, bits, whole_rows
from gpsimd_compiler.target import FLOAT32_EXACT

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


def _finish(
    machine: Machine, dst: Operand, result: Floats, reduce_res: Operand | None, total: Floats
) -> None:
    machine.write_floats(dst, result)
    if reduce_res is not None:
        machine.write_floats(reduce_res, total)


@evaluator
def activation(
    machine: Machine,
    dst: Operand,
    op: str,
    data: Operand,
    bias: Operand | float | None,
    scale: Operand | float,
    reduce_op: str | None,
    reduce_res: Operand | None,
    reduce_cmd: str,
) -> None:
    x = machine.floats(data)
    if bias is None and scale == 1:
        result = activations.apply(op, x, machine.notes)
    else:
        # Adding -0.0 changes nothing, not even the sign of a zero.
        operands = machine.floats(scale), machine.floats(-0.0 if bias is None else bias)
        known_fused = isinstance(scale, Operand) and isinstance(bias, Operand)
        result = activations.activate(op, x, *operands, machine.notes, known_fused=known_fused)
    if reduce_cmd == "idle" and reduce_res is None:
        machine.write_floats(dst, result)
        return
    total = Accumulators(machine, "scalar", data).feed(reduce_cmd, reduce_op or "add", result)
    _finish(machine, dst, result, reduce_res, total)


@evaluator
def activation_reduce(
    machine: Machine,
    dst: Operand,
    op: str,
    data: Operand,
    reduce_op: str,
    reduce_res: Operand,
    bias: Operand | float | None,
    scale: Operand | float,
) -> None:
    activation(machine, dst, op, data, bias, scale, reduce_op, reduce_res, "reset_reduce")


@evaluator
def tensor_scalar_reduce(
    machine: Machine,
    dst: Operand,
    data: Operand,
    op0: str,
    operand0: Operand | float,
    reduce_op: str,
    reduce_res: Operand | None,
    reverse0: bool,
    reduce_cmd: str,
    reduce_init: Operand | float | None,
    reduce_res_negate: bool,
) -> None:
    result = arithmetic(machine, machine.floats(data), op0, operand0, reverse0)
    total = Accumulators(machine, "vector", data).feed(reduce_cmd, reduce_op, result, reduce_init)
    if data.dtype.is_integer and reduce_res is not None and reduce_res.dtype.is_integer:
        total = total.spoiled(order_matters(reduce_op, result.values, machine.notes))
    _finish(machine, dst, result, reduce_res, total.negated() if reduce_res_negate else total)


@evaluator
def range_select(
    machine: Machine,
    dst: Operand,
    on_true_tile: Operand,
    comp_op0: str,
    comp_op1: str,
    bound0: Operand,
    bound1: Operand,
    reduce_cmd: str,
    reduce_res: Operand | None,
    reduce_op: str,
    range_start: int,
    on_false_value: float,
) -> None:
    exact = np.arange(dst.lanes) + int(range_start)
    positions = exact.astype(np.float32)
    first, second = machine.floats(bound0), machine.floats(bound1)
    kept = comparison(comp_op0, positions, first.values)
    kept &= comparison(comp_op1, positions, second.values)
    result = choose(kept, machine.floats(on_true_tile), machine.floats(on_false_value))
    too_large = machine.notes.doubt(np.abs(exact) > FLOAT32_EXACT, "a position exceeds 2^24")
    result = result.spoiled(first.undefined, second.undefined, too_large)
    total = Accumulators(machine, "vector", on_true_tile).feed(reduce_cmd, reduce_op, result)
    _finish(machine, dst, result, reduce_res, total)


def _no_words(machine: Machine, *tiles: Operand) -> Mask:
    words = any(tile.dtype in (DType.int32, DType.uint32) for tile in tiles)
    return machine.notes.doubt(words, "32-bit integers are not allowed")


@evaluator
def select_reduce(
    machine: Machine,
    dst: Operand,
    predicate: Operand,
    on_true: Operand,
    on_false: Operand | float,
    reduce_res: Operand | None,
    reduce_cmd: str,
    reduce_op: str,
    reverse_pred: bool,
) -> None:
    condition = machine.read(predicate)
    kept = (condition.values != 0) != bool(reverse_pred)
    result = choose(kept, machine.floats(on_true), machine.floats(on_false))
    result = result.spoiled(condition.undefined, _no_words(machine, on_true))
    total = Accumulators(machine, "vector", on_true).feed(reduce_cmd, reduce_op, result)
    _finish(machine, dst, result, reduce_res, total)


@evaluator
def tensor_scalar_cumulative(
    machine: Machine,
    dst: Operand,
    src: Operand,
    op0: str,
    op1: str,
    imm0: Operand | float,
    imm1: Operand | float | None,
    reduce_cmd: str,
) -> None:
    if reduce_cmd in ("idle", "reset"):
        raise Unspecified(f"reduce_cmd.{reduce_cmd} is not documented for this instruction")

    def step(state: Floats, term: Floats) -> Floats:
        return compute(op1, machine.notes, term, state)

    accumulators = Accumulators(machine, "vector", src)
    terms = arithmetic(machine, machine.floats(src), op0, imm0, reverse=False)
    states = scan(step, accumulators.start(reduce_cmd, op1, imm1), terms)
    states = states.spoiled(_no_words(machine, dst, src))
    accumulators.store(states.moved(lambda array: array[:, -1:]))
    machine.write_floats(dst, states)
