"""The modelled time of a whole kernel, with some of its regions as calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.cost import OperatorCost
from gpsimd_compiler.passes.analysis.liveness import overfilled
from gpsimd_compiler.passes.analysis.offers import Offer
from gpsimd_compiler.passes.analysis.outline import Outline
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.operators import idiom_cost
from gpsimd_compiler.target import TRN3

OPERATOR_MARGIN = 1.25
"""Decisions take an operator to be this much slower than estimated, as the estimate may be off."""
LEAST_SHARE = 0.01
"""A call reorders the kernel around it, which may cost more than a gain below this."""


class Price(NamedTuple):
    ns: float
    """Infinite if the calls cannot be had."""
    misfit: str | None = None

    @staticmethod
    def of_misfit(reason: str) -> Price:
        return Price(float("inf"), reason)


def kernel_price(kernel: nki.KernelOp, chosen: Sequence[Offer], margin: float = 1) -> Price:
    timing = target_of(kernel).timing
    if not chosen:
        return Price(timeline(list(kernel.body.ops), timing).ns)
    idioms = irregular.idioms(cast(ModuleOp, kernel.parent_op()))
    costs = [*map(idiom_cost, idioms), *(o.operator for o in chosen if o.operator is not None)]
    sites = sum(isinstance(op, gpsimd.CallOp) for op in kernel.walk()) + len(chosen)
    if (reason := exceeded_limit(kernel, costs, sites)) is not None:
        return Price.of_misfit(reason)
    with Outline(kernel, [offer.region for offer in chosen]) as outline:
        if outline.ops is None:
            return Price.of_misfit(
                "tiles are reused in such a way that no point is right for the call"
            )
        if (reason := overfill(kernel, list(kernel.body.ops), outline.ops)) is not None:
            return Price.of_misfit(reason)
        for offer in chosen:
            ns = (offer.builtin_ns, margin * offer.operator_ns)
            outline.call_of(offer.region).annotate(len(offer.members), ns, ())
        return Price(timeline(outline.ops, timing).ns)


def exceeded_limit(kernel: nki.KernelOp, costs: Sequence[OperatorCost], sites: int) -> str | None:
    limits = target_of(kernel).limits
    if sum(cost.code_bytes for cost in costs) + TRN3.runtime_code_bytes > limits.code_bytes:
        return f"the kernel's operators might not fit a core's {limits.code_bytes} bytes of code"
    if sum(cost.data_bytes for cost in costs) + TRN3.runtime_data_bytes > limits.data_bytes:
        return f"the operators' constants would not fit a core's {limits.data_bytes} bytes of data"
    if sites > TRN3.call_sites:
        return f"a kernel can have at most {TRN3.call_sites} call sites"
    return None


def overfill(
    kernel: nki.KernelOp, original: Sequence[Operation], ops: Sequence[Operation]
) -> str | None:
    target = target_of(kernel)
    if (buffer := overfilled(target, original, ops)) is nki.Buffer.psum:
        return "moving work in front of the call would keep more tiles than PSUM holds"
    if buffer is nki.Buffer.sbuf:
        return f"its tiles would not fit the {target.limits.sbuf_bytes} bytes of an SBUF partition"
    return None
