"""Recording why instructions were left alone."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.locations import fused_stacks, located


def decline(
    module: ModuleOp,
    ops: Sequence[Operation],
    reason: str,
    *,
    price: tuple[float, float] | None = None,
    flag: str | None = None,
    found: str | None = None,
) -> None:
    remark = irregular.DeclinedOp(len(ops), reason, price, flag)
    if found is not None:
        remark.attributes["found"] = StringAttr(found)
    module.body.block.add_op(
        located(remark, fused_stacks({inner.location for op in ops for inner in op.walk()}))
    )
