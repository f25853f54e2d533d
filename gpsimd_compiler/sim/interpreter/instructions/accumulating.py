"""The instructions that can feed an engine's accumulators."""

from __future__ import annotations

import numpy as np

from gpsimd_compiler.dialects.nki.guesses import guessed_function
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter import activations
from gpsimd_compiler.sim.interpreter.accumulators import Accumulators
from gpsimd_compiler.sim.interpreter.floats import Floats, compute
from gpsimd_compiler.sim.interpreter.instructions.elementwise import arithmetic, comparison
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.reductions import choose, order_matters, scan
from gpsimd_compiler.sim.interpreter.tiles import Mask
from gpsimd_compiler.target import FLOAT32_EXACT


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
    if op == "sin" and guessed_function(machine.op) == op:
        op = activations.SIN_OF_ANY_ANGLE
    x = machine.floats(data)
    if bias is None and scale == 1:
        result = activations.apply(op, x, machine.notes)
    else:
        # Adding -0.0 changes nothing, not even the sign of a zero.
        operands = machine.floats(scale), machine.floats(-0.0 if bias is None else bias)
        known_fused = isinstance(scale, Operand) and isinstance(bias, Operand)
        result = activations.activate(op, x, *operands, machine.notes, known_fused=known_fused)
    _finish_activation(machine, dst, data, result, reduce_op, reduce_res, reduce_cmd)


def _finish_activation(
    machine: Machine,
    dst: Operand,
    data: Operand,
    result: Floats,
    reduce_op: str | None,
    reduce_res: Operand | None,
    reduce_cmd: str,
) -> None:
    if reduce_cmd == "idle" and reduce_res is None:
        machine.write_floats(dst, result)
        return
    total = Accumulators(machine, "scalar", data).feed(reduce_cmd, reduce_op or "add", result)
    _finish(machine, dst, result, reduce_res, total)


@evaluator
def activate2(
    machine: Machine,
    dst: Operand,
    op: str,
    data: Operand,
    imm0: Operand | float,
    imm1: Operand | float,
    op0: str,
    op1: str,
    relu_param: Operand | float,
    reverse0: bool,
    reverse1: bool,
    reduce_op: str | None,
    reduce_res: Operand | None,
    reduce_cmd: str,
) -> None:
    x, slope, notes = machine.floats(data), machine.floats(relu_param), machine.notes
    if op0 == "multiply" and op1 in ("add", "subtract", "bypass"):
        scale, bias = machine.floats(imm0), machine.floats(-0.0 if op1 == "bypass" else imm1)
        if op1 == "subtract":
            scale, bias = (scale.negated(), bias) if reverse1 else (scale, bias.negated())
        result = activations.activate(op, x, scale, bias, notes, slope, known_fused=False)
    elif op0 in ("add", "subtract", "bypass") and op1 == "bypass":
        result = activations.apply(op, arithmetic(machine, x, op0, imm0, reverse0), notes, slope)
    else:
        raise Unspecified(f"{op0} followed by {op1} is not documented")
    _finish_activation(machine, dst, data, result, reduce_op, reduce_res, reduce_cmd)


@evaluator
def exponential(
    machine: Machine,
    dst: Operand,
    src: Operand,
    max_value: Operand | float,
    reduce_res: Operand | None,
    reduce_cmd: str,
    reduce_init: Operand | float,
) -> None:
    shifted = arithmetic(machine, machine.floats(src), "subtract", max_value, reverse=False)
    result = activations.apply("exp", shifted, machine.notes)
    total = Accumulators(machine, "vector", src).feed(reduce_cmd, "add", result, reduce_init)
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
