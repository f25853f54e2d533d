"""The modelled time of a whole kernel, with some of its regions as calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.offers import Offer
from gpsimd_compiler.passes.analysis.outline import Outline
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.target import TRN3

OPERATOR_MARGIN = 1.25
"""Decisions take an operator to be this much slower than estimated, as the estimate may be off."""


class Price(NamedTuple):
    ns: float
    """Infinite if the calls cannot be had."""
    misfit: str | None = None


def kernel_price(kernel: nki.KernelOp, chosen: Sequence[Offer], margin: float = 1) -> Price:
    timing = target_of(kernel).timing
    if not chosen:
        return Price(timeline(list(kernel.body.ops), timing).ns)
    if (reason := _exceeded_limit(kernel, chosen)) is not None:
        return Price(float("inf"), reason)
    with Outline(kernel, [offer.region for offer in chosen]) as outline:
        if (reason := _misfit(kernel, outline)) is not None or outline.ops is None:
            return Price(float("inf"), reason)
        for offer in chosen:
            ns = (offer.builtin_ns, margin * offer.operator_ns)
            outline.call_of(offer.region).annotate(len(offer.members), ns, ())
        return Price(timeline(outline.ops, timing).ns)


def _exceeded_limit(kernel: nki.KernelOp, chosen: Sequence[Offer]) -> str | None:
    limits = target_of(kernel).limits
    costs = [offer.operator for offer in chosen if offer.operator is not None]
    if sum(cost.code_bytes for cost in costs) + TRN3.runtime_code_bytes > limits.code_bytes:
        return f"the kernel's operators might not fit a core's {limits.code_bytes} bytes of code"
    if sum(cost.data_bytes for cost in costs) + TRN3.runtime_data_bytes > limits.data_bytes:
        return f"the operators' constants would not fit a core's {limits.data_bytes} bytes of data"
    if sum(isinstance(op, gpsimd.CallOp) for op in kernel.walk()) + len(chosen) > TRN3.call_sites:
        return f"a kernel can have at most {TRN3.call_sites} call sites"
    return None


def _misfit(kernel: nki.KernelOp, outline: Outline) -> str | None:
    if outline.ops is None:
        return "tiles are reused in such a way that no point is right for the call"
    if (buffer := outline.overfilled) is nki.Buffer.psum:
        return "moving work in front of the call would keep more tiles than PSUM holds"
    if buffer is nki.Buffer.sbuf:
        sbuf = target_of(kernel).limits.sbuf_bytes
        return f"its tiles would not fit the {sbuf} bytes of an SBUF partition"
    return None
