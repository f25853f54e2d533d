"""Deciding when a value that was read from memory needs no variable of its own."""

from __future__ import annotations

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue, Use

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.passes.analysis.op_costs import is_pure


def _writes(op: Operation, variable: SSAValue) -> bool:
    return any(isinstance(each, memref.StoreOp) and each.memref is variable for each in op.walk())


def _is_read_first(use: Use, writer: Operation) -> bool:
    return use.operation is writer and isinstance(writer, memref.StoreOp | scf.IfOp)


def stays_current(load: memref.LoadOp) -> bool:
    """Whether the variable can stand for the loaded value, also inside expressions built on it."""
    pending = set(load.res.uses)
    op = load.next_op
    while pending and op is not None:
        if _writes(op, load.memref):
            return all(_is_read_first(use, op) for use in pending)
        for inner in op.walk():
            if used := {use for use in pending if use.operation is inner}:
                pending -= used
                may_be_inlined = not isinstance(inner, memref.LoadOp)
                unnamed = (r for r in inner.results if may_be_inlined and r.name_hint is None)
                pending.update(use for result in unnamed for use in result.uses)
        op = op.next_op
    return not pending


def may_read_at_use(load: memref.LoadOp) -> bool:
    """Whether spelling it at its use reads the element once, and before any write."""
    value, op = load.res, load.next_op
    while op is not None and (user := value.get_user_of_unique_use()) is not None:
        is_quiet = isinstance(op, memref.LoadOp | memref.AllocaOp) or is_pure(op)
        if op is not user:
            if not is_quiet:
                return False
        elif isinstance(op, memref.StoreOp | gpsimd.StoreOp | scf.IfOp | scf.ConditionOp):
            return True
        elif not is_quiet or isinstance(op, arith.SelectOp):
            return False
        else:
            value = op.results[0]
            is_shared = value.type != IndexType() and value.has_more_than_one_use()
            if is_shared or value.name_hint is not None:
                return not isinstance(op, arith.ExtUIOp | arith.ExtSIOp)
        op = op.next_op
    return False
