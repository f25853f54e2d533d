"""Running a loop that is marked as independent once, with its counter as an array."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import memref, scf
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.ir.scalars import Array, evaluate, from_bits

_ON_ARRAYS = (
    memref.LoadOp, memref.StoreOp, scf.ForOp, scf.IfOp, scf.YieldOp, gpsimd.FailOp,
    gpsimd.MulHighOp, gpsimd.LeadingZerosOp,
)  # fmt: skip


def runs_at_once(loop: scf.ForOp) -> bool:
    return (
        gpsimd.INDEPENDENT in loop.attributes
        and not loop.iter_args
        and all(
            isinstance(op, _ON_ARRAYS) or op.dialect_name() in ("arith", "irregular")
            for op in loop.walk()
        )
    )


def out_of_bounds(op: Operation) -> BoundsError:
    return BoundsError("an index is out of bounds", where=source_line(op))


def element(op: Operation, shape: Sequence[int], indices: Sequence[Array]) -> tuple[Array, ...]:
    for index, size in zip(indices, shape, strict=True):
        if index.max() >= size:
            raise CheckError(
                f"{op.name}: expected an index below {size}, found {index.max()}",
                where=source_line(op),
            )
    return tuple(indices)


class Lanes:
    """A loop for which `runs_at_once` holds. Each independent loop in it adds an axis."""

    def __init__(self, loop: scf.ForOp) -> None:
        self._loop = loop
        self._constants: dict[Operation, list[Array]] = {}
        used = dict.fromkeys(value for op in loop.walk() for value in op.operands)
        self.captured = [value for value in used if not loop.is_ancestor(value.owner)]

    def __call__(self, *captured: int | memoryview) -> None:
        values = {
            value: from_bits(given, value.type) if isinstance(given, int) else np.asarray(given)
            for value, given in zip(self.captured, captured, strict=True)
        }
        _Run(values, self._constants).loop(self._loop, [values[v] for v in self._loop.operands])


class _Run:
    def __init__(
        self, values: dict[SSAValue, Array], constants: dict[Operation, list[Array]]
    ) -> None:
        self._values, self._constants = values, constants
        self._axes = 0

    def _block(self, block: Block, arguments: Sequence[Array]) -> list[Array]:
        """Gives what the block yields."""
        self._values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            operands = [self._values[operand] for operand in op.operands]
            if isinstance(op, scf.YieldOp):
                return operands
            results = self._constants.get(op) or self._execute(op, operands)
            self._values.update(zip(op.results, results, strict=True))
        return []

    def _execute(self, op: Operation, operands: list[Array]) -> list[Array]:
        match op:
            case memref.LoadOp():
                return [np.atleast_1d(operands[0][element(op, operands[0].shape, operands[1:])])]
            case memref.StoreOp():
                value, *indices = np.broadcast_arrays(operands[0], *operands[2:])
                operands[1][element(op, operands[1].shape, indices)] = value
                return []
            case gpsimd.FailOp():
                raise out_of_bounds(op)
            case scf.ForOp():
                return self.loop(op, operands)
            case scf.IfOp():
                return self._if(op, operands[0])
            case _:
                results = [evaluate(op, operands)]
                if not operands:
                    self._constants[op] = results
                return results

    def loop(self, op: scf.ForOp, operands: list[Array]) -> list[Array]:
        counts, carried = range(*(bound.item() for bound in operands[:3])), operands[3:]
        if gpsimd.INDEPENDENT not in op.attributes or carried or not counts:
            for count in counts:
                carried = self._block(op.body.block, [np.array([count], np.uint32), *carried])
            return carried
        counter = np.array(counts, np.uint32).reshape(-1, *[1] * self._axes)
        self._axes += 1
        self._block(op.body.block, [counter])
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
        return self._block(taken.block, []) if taken.blocks else []
