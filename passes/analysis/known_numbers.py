"""The integers of an operator that constants, the core and loop counters determine."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable

from xdsl.dialects import arith, scf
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
    if isinstance(op, arith.IndexCastOp | arith.ExtUIOp):
        return numbers[0]
    if isinstance(op, arith.SelectOp):
        return numbers[1 if numbers[0] else 2]
    if isinstance(op, arith.CmpiOp):
        sign = (predicate(op)[0] == "s") << 31
        return int(getattr(operator, predicate(op)[-2:])(numbers[0] ^ sign, numbers[1] ^ sign))
    return _BINARY[type(op)](*numbers) % (1 << 32)


def _can_evaluate(op: Operation) -> bool:
    others = (arith.IndexCastOp, arith.ExtUIOp, arith.SelectOp, arith.CmpiOp)
    return type(op) in _BINARY or isinstance(op, others)


def depends_on(values: Iterable[SSAValue], kind: type[Operation]) -> bool:
    """Whether any is computed from the result of such an op, also through a loop's counter."""
    pending, seen = list(values), set[SSAValue]()
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        if isinstance(op := value.owner, kind):
            return True
        if isinstance(op, Block):
            pending += [loop.lb] if isinstance(loop := op.parent_op(), scf.ForOp) else []
        elif _can_evaluate(op):
            pending += op.operands
    return False


class KnownNumbers:
    def __init__(self, core: int, cores: int) -> None:
        self._core, self._cores = core, cores
        self._counters: dict[SSAValue, int | None] = {}

    def count(self, loop: scf.ForOp, trip: int) -> None:
        first, step = self.of(loop.lb), self.of(loop.step)
        number = None if first is None or step is None else first + trip * step
        self._counters[loop.body.block.args[0]] = number

    def of(
        self, value: SSAValue, counters: bool = True, depth: int = _DEEPEST_EXPRESSION
    ) -> int | None:
        """As an unsigned word. None if it depends on data, or on a counter without `counters`."""
        op = value.owner
        if isinstance(op, Block):
            return self._counters.get(value) if counters else None
        if (constant := integer_constant(value)) is not None:
            return constant % (1 << 32)
        if isinstance(op, gpsimd.CoreOp):
            return self._core
        if isinstance(op, gpsimd.SplitOp):
            count = op.count.value.data
            return min(count, -(-count // self._cores) * (self._core + (value is op.end)))
        if depth == 0 or not _can_evaluate(op):
            return None
        numbers: list[int] = []
        for operand in op.operands:
            if (number := self.of(operand, counters, depth - 1)) is None:
                return None
            numbers.append(number)
        return _evaluate(op, numbers)
