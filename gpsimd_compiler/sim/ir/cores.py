"""Running a `gpsimd.operator`, one core after the other.

A loop that is marked as independent runs once, with its counter as an array along a new axis.
A copy happens only when it is waited for, so that a missing wait changes the result.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import memref, scf
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.ir.scalars import Array, evaluate, literal, numpy_type, poisoned
from gpsimd_compiler.target import TRN3


def _indices(*numbers: int) -> list[Array]:
    return [np.array([number], np.uint32) for number in numbers]


class _Core:
    def __init__(self, number: int, known: dict[Operation, list[Array]]) -> None:
        """`known` has the results of constant ops, which the cores share."""
        self._number, self._known = number, known
        self._values: dict[SSAValue, Array] = {}
        self._copies: list[tuple[Array, Array]] = []
        self._finished = 0
        self._axes = 0

    def run(self, block: Block, arguments: Sequence[Array]) -> list[Array]:
        """Gives what the block yields."""
        self._values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            operands = [self._values[operand] for operand in op.operands]
            if isinstance(op, scf.YieldOp):
                return operands
            results = self._known.get(op) or self._execute(op, operands)
            self._values.update(zip(op.results, results, strict=True))
        return []

    def _execute(self, op: Operation, operands: list[Array]) -> list[Array]:
        match op:
            case memref.LoadOp():
                return [operands[0][_element(op, operands[0], operands[1:])]]
            case memref.StoreOp():
                value, *indices = np.broadcast_arrays(operands[0], *operands[2:])
                operands[1][_element(op, operands[1], indices)] = value
            case memref.AllocaOp():
                type = op.memref.type
                return [poisoned(type.get_shape(), numpy_type(type.element_type))]
            case gpsimd.DataOp():
                type = op.memref.type
                self._known[op] = [literal(op.values, type.element_type).reshape(type.get_shape())]
                return self._known[op]
            case gpsimd.SplitOp():
                count = op.count.value.data
                share = -(-count // TRN3.cores)
                return _indices(*(min(count, share * (self._number + n)) for n in (0, 1)))
            case gpsimd.CopyOp():
                self._queue(op, *operands)
                return _indices(len(self._copies))
            case gpsimd.WaitOp():
                self._finish(operands[0].item() if operands else len(self._copies))
            case gpsimd.FailOp():
                raise BoundsError("an index is out of bounds", where=source_line(op))
            case scf.ForOp():
                return self._for(op, *operands)
            case scf.IfOp():
                return self._if(op, operands[0])
            case _:
                results = [evaluate(op, operands)]
                if not operands:
                    self._known[op] = results
                return results
        return []

    def _for(self, op: scf.ForOp, *operands: Array) -> list[Array]:
        counts, carried = range(*(bound.item() for bound in operands[:3])), list(operands[3:])
        if gpsimd.INDEPENDENT not in op.attributes or carried or not counts:
            for count in counts:
                carried = self.run(op.body.block, [*_indices(count), *carried])
            return carried
        counter = np.array(counts, np.uint32).reshape(-1, *[1] * self._axes)
        self._axes += 1
        self.run(op.body.block, [counter])
        self._axes -= 1
        return []

    def _if(self, op: scf.IfOp, condition: Array) -> list[Array]:
        taken = op.true_region if condition.any() else op.false_region
        diverges = condition.any() and not condition.all()
        if diverges and not isinstance(taken.block.first_op, gpsimd.FailOp):
            raise InputError(
                "the interpreter cannot run an scf.if whose condition differs between the "
                f"iterations of a loop that is marked {gpsimd.INDEPENDENT}",
                where=source_line(op),
            )
        return self.run(taken.block, []) if taken.blocks else []

    def _queue(self, op: gpsimd.CopyOp, tile: Array, *operands: Array) -> None:
        first, count, column = (operand.item() for operand in operands[:3])
        buffer, slot, elements = operands[3], operands[4].item(), op.elements.value.data
        far = tile[first : first + count, column : column + elements]
        near = buffer[slot : slot + 1].reshape(-1)[: count * elements]
        if not 0 < count * elements == far.size == near.size:
            raise CheckError(
                f"{op.name} of {count} x {elements} elements is empty, "
                "or leaves its tile or its buffer",
                where=source_line(op),
            )
        near = near.reshape(far.shape)
        self._copies.append((near, far) if isinstance(op, gpsimd.FetchOp) else (far, near))

    def _finish(self, ticket: int) -> None:
        for dst, src in self._copies[self._finished : ticket]:
            dst[...] = src
        self._finished = max(self._finished, ticket)


def _element(op: Operation, buffer: Array, indices: Sequence[Array]) -> tuple[Array, ...]:
    for index, size in zip(indices, buffer.shape, strict=True):
        if index.max() >= size:
            raise CheckError(
                f"{op.name}: expected an index below {size}, found {index.max()}",
                where=source_line(op),
            )
    return tuple(indices)


def run_operator(operator: gpsimd.OperatorOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    """Fills `outs` from `ins`, which are the (partitions, elements) tiles of a call."""
    known: dict[Operation, list[Array]] = {}
    for number in range(TRN3.cores):
        _Core(number, known).run(operator.body.block, [*ins, *outs])
