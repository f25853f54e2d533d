"""Recording what became of instructions, and why they were left alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Operation

from gpsimd_compiler.assumptions import Unproven
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import fused_stacks, located
from gpsimd_compiler.passes.analysis.footprints import places_tiles

GENERATED = "generated"
"""Marks an op that came with an idiom. It starts no region, and gets no remark."""
EXPLAINED = "explained"
"""Marks an op that has its remark as part of an idiom. `find-regions` adds none, and drops this."""
_STANDS_FOR = "stands_for"


class Objection(NamedTuple):
    reason: str
    flag: str | None = None
    """What would remove it."""


TURNED_OFF = Objection("offloading is turned off", "--offload auto")
_PLACED = Objection(
    "the kernel places tiles by hand, and nobody has run a call beside such tiles",
    f"--unproven {Unproven.PLACED_TILES}",
)


def placement_objection(kernel: nki.KernelOp) -> Objection | None:
    is_allowed = Unproven.PLACED_TILES in nki.assumptions(kernel)
    return _PLACED if places_tiles(kernel) and not is_allowed else None


def mark_merged(dma: Operation, originals: Sequence[Operation]) -> None:
    """Records that one DMA does the work of several, and gives it all their source lines."""
    dma.attributes[_STANDS_FOR] = nki.LiteralAttr(sum(map(stands_for, originals)))
    dma.location = fused_stacks(op.location for op in originals)


def stands_for(op: Operation) -> int:
    """How many of the user's instructions this one is."""
    if isinstance(mark := op.attributes.get(_STANDS_FOR), nki.LiteralAttr):
        return cast(int, mark.data)
    return int(GENERATED not in op.attributes)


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
    count = sum(stands_for(inner) for inner in nested if not inner.regions and not inner.results)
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
