"""The Tensor Engine."""

from __future__ import annotations

from typing import cast

import numpy as np
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.floats import Floats, compute, converted, to_float32
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.layouts import may_repeat
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.reductions import choose
from gpsimd_compiler.sim.interpreter.storage import FROM_MATMUL, UNWRITTEN
from gpsimd_compiler.sim.interpreter.tiles import Array, union, whole_rows


@evaluator
def nc_transpose(machine: Machine, dst: Operand, data: Operand) -> None:
    machine.write(dst, converted(machine.read(data), dst.dtype, machine.notes).moved(np.transpose))


@evaluator
def nc_matmul(
    machine: Machine,
    dst: Operand,
    stationary: Operand,
    moving: Operand,
    is_transpose: bool,
    accumulate: bool | None,
    perf_mode: str,
) -> None:
    if is_transpose:
        _transpose(machine, dst, stationary, moving, accumulate)
        return
    if stationary.dtype.is_integer or moving.dtype.is_integer or dst.indexing is not None:
        raise Unspecified("only float inputs and a fixed destination are documented")
    depth = stationary.rows * (2 if perf_mode == "double_row" else 1)
    sizes = [operand.rows * operand.lanes for operand in (stationary, moving)]
    if sizes != [depth * dst.rows, depth * dst.lanes]:
        raise machine.malformed(
            f"expected a product of shape {list(dst.shape)}, found tiles of shapes "
            f"{list(stationary.shape)} and {list(moving.shape)}"
        )
    left, right = (to_float32(machine.read(t).reshaped((depth, -1))) for t in (stationary, moving))
    # The device sums more widely than float32, in an order that we cannot know.
    values = left.values.astype(np.float64).T @ right.values.astype(np.float64)
    if Assumption.ANY_SUM_ORDER in machine.assumptions:
        terms = np.abs(right.values)
        machine.summed += float(terms.sum(axis=0, dtype=float, where=np.isfinite(terms)).max())
    undefined = union(
        None if left.undefined is None else whole_rows(left.undefined.T),
        None if right.undefined is None else np.asarray(right.undefined.any(axis=0)),
    )
    product = Floats(values.astype(np.float32), undefined)
    storage = machine.storages[dst.owner]
    if undefined is None and _plainly_adds(machine, dst, accumulate):
        total = dst.layout.over(storage.data).view(np.float32)
        total += product.values.reshape(dst.shape)
    else:
        if accumulate is None:
            product = _inferred(machine, dst, product)
        elif accumulate:
            product = compute("add", machine.notes, machine.floats(dst), product)
        machine.write_floats(dst, product)
        storage.mark(dst.layout, FROM_MATMUL)
    machine.summed_into[cast(nki.InstructionOp, machine.op).view("dst").tensor].add(dst.layout)


def _plainly_adds(machine: Machine, dst: Operand, accumulate: bool | None) -> bool:
    """As most do: onto a float32 sum of earlier matmuls, all of it defined."""
    if accumulate is None:
        accumulate = isinstance(dst.owner, SSAValue) and machine.op not in machine.began_sum
    is_plain = accumulate and dst.dtype is DType.float32 and not may_repeat(dst.layout)
    return is_plain and machine.storages[dst.owner].is_all(dst.layout, FROM_MATMUL)


def _inferred(machine: Machine, dst: Operand, product: Floats) -> Floats:
    """With `accumulate=None` the first write to a place overwrites it, and later ones add."""
    storage, notes = machine.storages[dst.owner], machine.notes
    summed, unwritten = (
        storage.has(dst.layout, bit).reshape(dst.rows, dst.lanes)
        for bit in (FROM_MATMUL, UNWRITTEN)
    )
    op = cast(nki.InstructionOp, machine.op)
    tensor = op.view("dst").tensor
    if not isinstance(dst.owner, SSAValue):
        # What another tile left at the same address does not make this one's write a later one.
        own = _summed_before(machine, tensor, dst)
        if not (own | unwritten).all() and _only_matmuls_write(tensor):
            unwritten = ~own
        summed = summed & own
    if op in machine.began_sum and op.parent is cast(Operation, tensor.owner).parent:
        return product  # The loop that repeats it also makes the tile anew.
    # NKI's compiler fixes the flag once for an instruction, however often a loop runs it.
    again = summed & (machine.op in machine.began_sum)
    if not summed.any():
        machine.began_sum.add(machine.op)
    if unwritten.all():
        return product
    old = machine.floats(dst)
    matters = old.values != 0 if old.undefined is None else (old.values != 0) | old.undefined
    unclear = matters & (again | ~(summed | unwritten))
    doubt = notes.doubt(unclear, "accumulate=None may add to what is there, or overwrite it")
    return choose(summed, compute("add", notes, old, product), product).spoiled(doubt)


def _summed_before(machine: Machine, tensor: SSAValue, dst: Operand) -> Array:
    """The elements that an earlier matmul wrote through the same tile."""
    earlier, shape = machine.summed_into[tensor], (dst.rows, dst.lanes)
    if not earlier or dst.layout in earlier:
        return np.full(shape, bool(earlier))
    marks = np.zeros_like(machine.storages[dst.owner].data)
    for layout in earlier:
        layout.over(marks).fill(1)
    return (dst.layout.over(marks) != 0).reshape(shape)


def _only_matmuls_write(tensor: SSAValue) -> bool:
    return all(
        nki.is_instruction(op, "nc_matmul")
        for use in tensor.uses
        if isinstance(op := use.operation, nki.ArgumentsOp)
        for access in op.accesses()
        if nki.Effect.WRITE in access.effect
        and isinstance(access.target, nki.View)
        and access.target.tensor is tensor
    )


def _transpose(
    machine: Machine, dst: Operand, stationary: Operand, moving: Operand, accumulate: bool | None
) -> None:
    identity = machine.floats(moving)
    if accumulate or not np.array_equal(identity.values, np.eye(stationary.rows)):
        raise Unspecified("is_transpose is documented only with an identity and no accumulation")
    tile = converted(machine.read(stationary), dst.dtype, machine.notes).moved(np.transpose)
    machine.write(dst, tile.spoiled(None if identity.undefined is None else np.array(True)))
