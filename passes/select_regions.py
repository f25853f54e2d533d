from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.passes.analysis.cost import OperatorCost
from gpsimd_compiler.passes.analysis.offers import Offer, offers
from gpsimd_compiler.passes.analysis.outline import Outline
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.remarks import decline
from gpsimd_compiler.target import TRN3

Offload = Literal["auto", "always", "never"]

_MARGIN = 1.1
"""How much faster a call must be modelled to be, since the model is rough."""
_LEAST_SHARE = 0.01
"""A call reorders the kernel around it, which may cost more than a gain below this."""
_WIDE_ELEMENTS = 32 * TRN3.partitions


def _why_slower(offer: Offer, cost: OperatorCost) -> str:
    if cost.ns < 2 * TRN3.timing.least_operator_ns:
        return "too little work to pay for a call"
    if max(op.view("dst").size for op in offer.members) >= _WIDE_ELEMENTS:
        rounding = "; its float32 rounding cannot be proved away" if cost.uses_soft_float else ""
        return f"wide work, which built-in instructions do faster than eight scalar cores{rounding}"
    if cost.uses_soft_float:
        return "its float32 rounding cannot be proved away, and soft-float is too slow"
    return "an operator would not be clearly faster than the built-in instructions"


def _exceeded_limit(costs: Sequence[OperatorCost], written_calls: int) -> str | None:
    limits = TRN3.limits
    code, data = sum(cost.code_bytes for cost in costs), sum(cost.data_bytes for cost in costs)
    if code + TRN3.runtime_code_bytes > TRN3.limits.code_bytes:
        return f"the kernel's operators might not fit a core's {limits.code_bytes} bytes of code"
    if data + TRN3.runtime_data_bytes > TRN3.limits.data_bytes:
        return f"the operators' constants would not fit a core's {limits.data_bytes} bytes of data"
    if written_calls + len(costs) > TRN3.call_sites:
        return f"a kernel can have at most {TRN3.call_sites} call sites"
    return None


def _misfit(kernel: nki.KernelOp, chosen: Sequence[Offer]) -> str | None:
    with Outline(kernel, [offer.region for offer in chosen]) as outline:
        if outline.ops is None:
            return "tiles are reused in such a way that no point is right for the call"
        if (buffer := outline.overfilled) is nki.Buffer.psum:
            return "moving work in front of the call would keep more tiles than PSUM holds"
        if buffer is nki.Buffer.sbuf:
            return (
                f"its tiles would not fit the {TRN3.limits.sbuf_bytes} bytes of an SBUF partition"
            )
    return None


def _reject(module: ModuleOp, offer: Offer, reason: str, flag: str | None = None) -> None:
    price = None
    if offer.operator is not None:
        price = (round(offer.builtin_ns / 1000, 2), round(offer.operator.ns / 1000, 2))
    decline(module, offer.members, reason, price=price, flag=flag)
    for op in offer.members:
        irregular.set_member(op, None)
    module.body.block.erase_op(offer.region)


def _gain(offer: Offer) -> float:
    return offer.builtin_ns - (offer.operator.ns if offer.operator is not None else 0)


@dataclass(frozen=True)
class SelectRegions(ModulePass):
    """Keeps the maps that are to become calls, and dissolves the rest with a reason.

    With `offload=auto` a call must be modelled as at least 10% faster than the instructions that it
    replaces, and save 1% of the whole kernel; `always` ignores the price, and `never` keeps none.
    In every mode the operators must fit a core's code, data and stack together, and their tiles
    must fit SBUF. Where they do not, those that gain most come first.

    Preconditions: maps in their final form, after `expand-wide-arithmetic`.

    Limits: each region is priced alone, without what the rest of the kernel could overlap with it.
    """

    name = "select-regions"

    offload: Offload = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            chosen = self._affordable(op, kernel)
            if not chosen or _misfit(kernel, chosen) is None:
                continue
            fitting: list[Offer] = []
            for offer in chosen:
                if (reason := _misfit(kernel, [*fitting, offer])) is None:
                    fitting.append(offer)
                else:
                    _reject(op, offer, reason)
        irregular.erase_unused_tables(op)

    def _affordable(self, module: ModuleOp, kernel: nki.KernelOp) -> list[Offer]:
        chosen, found = list[Offer](), offers(kernel)
        least_gain = _LEAST_SHARE * timeline(list(kernel.body.ops), TRN3.timing).ns if found else 0
        written_calls = sum(isinstance(op, gpsimd.CallOp) for op in kernel.walk())
        for offer in sorted(found, key=_gain, reverse=True):
            costs = [cast(OperatorCost, other.operator) for other in chosen]
            if self.offload == "never":
                _reject(module, offer, "offloading is turned off", "--offload auto")
            elif not offer.region.inputs:
                _reject(module, offer, "its operands are all constants, so a call has no input")
            elif (cost := offer.operator) is None:
                _reject(
                    module,
                    offer,
                    f"one row does not fit the {TRN3.limits.stack_bytes} bytes of stack, "
                    f"or a copy of {TRN3.copy_row_bytes} bytes",
                )
            elif self.offload == "auto" and offer.builtin_ns < _MARGIN * cost.ns:
                _reject(module, offer, _why_slower(offer, cost), "--offload always")
            elif self.offload == "auto" and _gain(offer) < least_gain:
                reason = f"it would save less than {_LEAST_SHARE:.0%} of the kernel's time"
                _reject(module, offer, reason, "--offload always")
            elif (limit := _exceeded_limit([*costs, cost], written_calls)) is not None:
                _reject(module, offer, limit)
            else:
                chosen.append(offer)
        return chosen
