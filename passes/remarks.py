"""Recording why instructions were left alone."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Operation

from gpsimd_compiler.assumptions import Unproven
from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.locations import fused_stacks, located

GENERATED = "generated"
"""Marks an op that came with an idiom. It joins no region, and gets no remark."""
EXPLAINED = "explained"
"""Marks an op that has its remark as part of an idiom. `find-regions` adds none, and drops this."""

PLACED = (
    "the kernel places tiles by hand, and nobody has run a call beside such tiles",
    f"--unproven {Unproven.PLACED_TILES}",
)


def decline(
    module: ModuleOp,
    ops: Sequence[Operation],
    reason: str,
    *,
    price: tuple[float, float] | None = None,
    flag: str | None = None,
    found: str | None = None,
) -> None:
    nested = [inner for op in ops for inner in (op.walk() if op.regions else (op,))]
    count = sum(not inner.regions and not inner.results for inner in nested)
    remark = irregular.DeclinedOp(count, reason, price, flag)
    if found is not None:
        remark.attributes["found"] = StringAttr(found)
    module.body.block.add_op(located(remark, fused_stacks(inner.location for inner in nested)))


def decline_idiom(
    module: ModuleOp,
    ops: Sequence[Operation],
    found: str,
    reason: str,
    *,
    flag: str | None = None,
    price: tuple[float, float] | None = None,
) -> None:
    """For an algorithm that was recognised. If `flag` is an `--assume`, its gain is tried."""
    decline(module, ops, reason, price=price, flag=flag, found=found)
    for op in ops:
        op.attributes[EXPLAINED] = UnitAttr()
