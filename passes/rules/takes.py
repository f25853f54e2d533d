"""Shortening chains of lane moves."""

from __future__ import annotations

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.maps.builder import BodyBuilder


def compose_takes(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """A take of takes is one take."""
    if not isinstance(op, irregular.TakeOp):
        return None
    if not any(isinstance(source.owner, irregular.TakeOp) for source in op.sources):
        return None
    return builder.take(op.resolved_picks)


def drop_identity_take(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """All lanes of one value in order, or copies of its only lane, are that value."""
    if not isinstance(op, irregular.TakeOp) or len(set(op.sources)) > 1:
        return None
    source = op.sources[0]
    count = builder.lanes(source)
    is_whole = count == 1 or [lane for _, lane in op.picks] == list(range(count))
    return source if is_whole else None


TAKE_RULES = (compose_takes, drop_identity_take)
