"""Buffers of no dimensions, which are printed as plain variables."""

from __future__ import annotations

from xdsl.dialects import memref, scf
from xdsl.ir import Operation, SSAValue, Use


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
