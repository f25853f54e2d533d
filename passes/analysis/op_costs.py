"""What one op of an operator becomes on Xtensa, and what that costs. Adding an op takes a line."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import Float32Type, FloatAttr, IndexType, IntegerAttr, i16, i32
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.target import Cycles


class OpCost(NamedTuple):
    instructions: int
    """In the operator's own code."""
    cycles: float
    """Until the next op can start."""
    latency: float = 0
    """Until an op that uses the result can."""
    is_call: bool = False


FREE = OpCost(0, 0)

MOVI_RANGE = range(-2048, 2048)
"""Any other constant has to be loaded."""


def _plain(c: Cycles, instructions: int = 1) -> OpCost:
    return OpCost(instructions, instructions * c.issue)


def _branching(c: Cycles, instructions: int) -> OpCost:
    """With one branch, which is taken half of the time."""
    return OpCost(instructions, (instructions - 1) * c.issue + c.taken_branch / 2)


def _call(cycles: float, instructions: int = 5) -> OpCost:
    return OpCost(instructions, cycles, is_call=True)


def _each(cost: Callable[[Cycles], OpCost], *ops: type[Operation]):
    return dict.fromkeys(ops, cost)


_COSTS: dict[type[Operation], Callable[[Cycles], OpCost]] = {
    **_each(lambda _: FREE, arith.ConstantOp, memref.AllocaOp, gpsimd.DataOp),
    **_each(lambda _: FREE, arith.BitcastOp, arith.IndexCastOp, arith.TruncIOp, arith.ExtUIOp),
    # The walk adds what these do to the flow of control.
    **_each(lambda _: FREE, scf.ForOp, scf.WhileOp, scf.IfOp, scf.YieldOp, scf.ConditionOp),
    **_each(lambda c: OpCost(1, c.issue, c.multiply_latency), arith.MuliOp, gpsimd.MulHighOp),
    **_each(lambda c: OpCost(1, c.divide), arith.DivUIOp, arith.DivSIOp),
    **_each(lambda c: OpCost(1, c.divide), arith.RemUIOp, arith.RemSIOp),
    **_each(lambda c: _call(c.soft_float_add), arith.AddfOp, arith.SubfOp),
    **_each(lambda c: _call(c.soft_float_convert), arith.SIToFPOp, arith.UIToFPOp),
    **_each(lambda c: _call(c.idma_submit, 40), gpsimd.FetchOp, gpsimd.FlushOp, gpsimd.DmaOp),
    **_each(lambda c: _call(c.soft_float_min), arith.MinimumfOp, arith.MaximumfOp),
    arith.MulfOp: lambda c: _call(c.soft_float_multiply),
    irregular.RoundOp: lambda c: _call(c.soft_float_round, 12),
    arith.CmpiOp: lambda c: _branching(c, 3),
    arith.SelectOp: lambda c: _branching(c, 2),
    memref.LoadOp: lambda c: OpCost(1, c.load, c.load_latency),
    memref.StoreOp: lambda c: OpCost(1, c.store),
    gpsimd.LoadOp: lambda c: OpCost(8, c.sbuf_load + 2 * c.load_latency),
    gpsimd.StoreOp: lambda c: OpCost(8, c.sbuf_store + 2 * c.load_latency),
    gpsimd.HbmOp: lambda c: OpCost(20, 2 * (c.sbuf_load + 2 * c.load_latency)),  # with its check
    gpsimd.BarrierOp: lambda c: _call(c.barrier, 3),
    gpsimd.ScanOp: lambda c: _call(c.scan),
    gpsimd.CoreOp: lambda c: OpCost(1, c.load, c.load_latency),
    gpsimd.LeadingZerosOp: _plain,
    gpsimd.SplitOp: lambda c: _plain(c, 6),
    gpsimd.WaitOp: lambda c: _call(c.idma_wait, 3),
    gpsimd.FailOp: lambda c: OpCost(4, 2 * c.load_latency + c.issue + c.store),
}

_SHIFTS = (arith.ShLIOp, arith.ShRUIOp, arith.ShRSIOp)
_ON_BITS = (arith.ConstantOp, arith.BitcastOp, arith.SelectOp, memref.LoadOp)
_DIVISIONS = (arith.DivUIOp, arith.RemUIOp, arith.DivSIOp, arith.RemSIOp)
_RUNTIME_CALLS = (gpsimd.CopyOp, gpsimd.DmaOp, gpsimd.WaitOp, gpsimd.BarrierOp, gpsimd.ScanOp)
_BRANCHES = (scf.IfOp, scf.ConditionOp, arith.SelectOp)


def signed(word: int) -> int:
    return (word + 2**31) % 2**32 - 2**31


def integer_constant(value: SSAValue) -> int | None:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data
    return None


def hint(op: Operation, name: str, most: float = math.inf) -> float | None:
    if (given := op.attributes.get(name)) is None:
        return None
    if isinstance(given, FloatAttr | IntegerAttr):
        number = cast("FloatAttr | IntegerAttr", given).value.data
        if 0 <= number <= most and math.isfinite(number):
            return number
    wanted = "a probability" if most == 1 else "a number that is not negative"
    raise InputError(f"expected {wanted} as {name}, found {given}", where=source_line(op))


def unroll_factor(loop: scf.ForOp) -> int:
    return max(1, int(hint(loop, gpsimd.UNROLL) or 1))


def constant_trips(loop: scf.ForOp) -> int | None:
    """As the C++ compiler knows them."""
    first, end, step = map(integer_constant, (loop.lb, loop.ub, loop.step))
    if first is None or end is None or not step:
        return None
    return len(range(first % 2**32, end % 2**32, step % 2**32))


def is_call(op: Operation) -> bool:
    return isinstance(op, _RUNTIME_CALLS) or is_soft_float(op)


def is_pure(op: Operation) -> bool:
    """Whether it is a few instructions that cannot fail, and so may be moved."""
    if isinstance(op, _DIVISIONS):
        return bool(integer_constant(op.rhs))
    is_arithmetic = op.name.startswith("arith.") and not is_soft_float(op)
    return is_arithmetic or isinstance(op, gpsimd.MulHighOp | gpsimd.LeadingZerosOp)


def is_soft_float(op: Operation) -> bool:
    if type(op) in _ON_BITS or not op.results or op.regions or not op.operands:
        return False
    return Float32Type in (type(op.operands[0].type), type(op.results[0].type))


def takes_immediate(op: Operation, number: int) -> bool:
    """Whether this constant operand needs no register."""
    if isinstance(op, arith.AddiOp | arith.SubiOp):
        return -128 <= number < 128 or (abs(number) < 2**15 and number % 256 == 0)
    if isinstance(op, arith.AndIOp):
        return 0 < number < 2**16 and not number & number + 1
    if isinstance(op, arith.CmpiOp):
        return -1 <= number <= 8
    if isinstance(op, arith.MuliOp | arith.DivUIOp | arith.RemUIOp):
        return number.bit_count() == 1
    return isinstance(op, _SHIFTS) and integer_constant(op.rhs) is not None


def needs_literal(op: Operation, number: int) -> bool:
    """Whether this constant operand is loaded from the literal pool, just as it is."""
    number = signed(number)
    if number in MOVI_RANGE or takes_immediate(op, number):
        return False
    if isinstance(op, memref.StoreOp):
        return op.value.type == i32 and signed(integer_constant(op.value) or 0) == number
    is_plain = is_pure(op) and not isinstance(op, (*_DIVISIONS, arith.BitcastOp, arith.TruncIOp))
    return is_plain and op.operands[-1].type == i32 and not isinstance(op, arith.IndexCastOp)


def _special_case(op: Operation, c: Cycles) -> OpCost | None:
    """Where operands or users make the C++ compiler choose other instructions."""
    if isinstance(op, arith.ExtSIOp) and op.input.type == i16:
        return FREE  # the load extends
    if isinstance(op, memref.LoadOp) and isinstance(op.memref.owner, gpsimd.HbmOp):
        return OpCost(2, c.hbm_load)
    if len(op.operands) != 2 or len(op.results) != 1:
        return None
    left, right = map(integer_constant, op.operands)
    if isinstance(op, arith.AddiOp | arith.SubiOp | arith.MuliOp):
        if isinstance(op.result.type, IndexType) and (left, right) != (None, None):
            return FREE  # part of an address
        if isinstance(op, arith.MuliOp) and (right or left or 0).bit_count() == 1:
            return _plain(c)
    if isinstance(op, arith.DivUIOp | arith.RemUIOp) and right is not None:
        multiplies = 0 if right.bit_count() == 1 else 1 + isinstance(op, arith.RemUIOp)
        return OpCost(max(1, 2 * multiplies), multiplies * c.multiply_latency + c.issue)
    if isinstance(op, _SHIFTS) and right is None:
        return _plain(c, 2)
    users = (use.operation for use in op.results[0].uses)
    if isinstance(op, arith.CmpiOp) and all(isinstance(user, _BRANCHES) for user in users):
        return FREE  # the branch compares
    return None


def op_cost(op: Operation, c: Cycles) -> OpCost:
    if (special := _special_case(op, c)) is not None:
        return special
    if (cost := _COSTS.get(type(op))) is not None:
        return cost(c)
    if op.dialect_name() == "arith":
        return _call(c.soft_float_compare) if is_soft_float(op) else _plain(c)
    raise InputError(
        f"expected an op whose cycles are known, found {op.name}", where=source_line(op)
    )
