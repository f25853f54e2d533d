"""The integers of an operator that constants, shares and loop counters determine, on core 0."""

from __future__ import annotations

import operator
from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.passes.analysis.op_costs import integer_constant
from gpsimd_compiler.passes.analysis.transfer import predicate

_DEEPEST_EXPRESSION = 12

_BINARY: dict[type[Operation], Callable[[int, int], int]] = {
    arith.AddiOp: lambda a, b: a + b,
    arith.SubiOp: lambda a, b: a - b,
    arith.MuliOp: lambda a, b: a * b,
    arith.DivUIOp: lambda a, b: a // max(b, 1),
    arith.RemUIOp: lambda a, b: a % max(b, 1),
    arith.ShLIOp: lambda a, b: a << b % 32,
    arith.ShRUIOp: lambda a, b: a >> b % 32,
    arith.AndIOp: lambda a, b: a & b,
    arith.OrIOp: lambda a, b: a | b,
    arith.XOrIOp: lambda a, b: a ^ b,
    arith.MinUIOp: min,
    arith.MaxUIOp: max,
}


def _evaluate(op: Operation, numbers: list[int]) -> int:
    if isinstance(op, arith.IndexCastOp):
        return numbers[0]
    if isinstance(op, arith.SelectOp):
        return numbers[1 if numbers[0] else 2]
    if isinstance(op, arith.CmpiOp):
        sign = (predicate(op)[0] == "s") << 31
        return int(getattr(operator, predicate(op)[-2:])(numbers[0] ^ sign, numbers[1] ^ sign))
    return _BINARY[type(op)](*numbers) % (1 << 32)


class KnownNumbers:
    def __init__(self, cores: int) -> None:
        self._cores = cores
        self.counters: dict[SSAValue, int] = {}

    def of(self, value: SSAValue, depth: int = _DEEPEST_EXPRESSION) -> int | None:
        """As an unsigned word. None if it depends on data."""
        op = value.owner
        if isinstance(op, Block):
            return self.counters.get(value)
        if (constant := integer_constant(value)) is not None:
            return constant % (1 << 32)
        if isinstance(op, gpsimd.CoreOp):
            return 0
        if isinstance(op, gpsimd.SplitOp):
            return 0 if value is op.begin else -(-op.count.value.data // self._cores)
        is_other = isinstance(op, arith.IndexCastOp | arith.SelectOp | arith.CmpiOp)
        if depth == 0 or not (is_other or type(op) in _BINARY):
            return None
        numbers: list[int] = []
        for operand in op.operands:
            if (number := self.of(operand, depth - 1)) is None:
                return None
            numbers.append(number)
        return _evaluate(op, numbers)
