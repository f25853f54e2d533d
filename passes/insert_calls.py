from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.offers import Offer, offers
from gpsimd_compiler.passes.analysis.outline import Outline
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.editing.call_sites import operator_names, set_body
from gpsimd_compiler.passes.editing.remarks import stands_for


def _as_written(offer: Offer) -> tuple[int, float]:
    """The count and time of the members, without those that earlier passes generated."""
    written = [op for op in offer.members if stands_for(op)]
    if len(written) == len(offer.members):
        return len(written), offer.builtin_ns
    return len(written), timeline(written, target_of(offer.region).timing, keep_unused=True).ns


def _insert_calls(kernel: nki.KernelOp) -> None:
    if not (found := {offer.region.symbol: offer for offer in offers(kernel)}):
        return
    names = operator_names(kernel)
    replaced = {symbol: _as_written(offer) for symbol, offer in found.items()}
    with Outline(kernel, [offer.region for offer in found.values()]) as outline:
        if outline.ops is None:
            raise InputError(f"the regions of @{kernel.sym_name.data} wait for each other")
        outline.apply()
    set_body(kernel, list(kernel.body.ops))
    for call in kernel.body.ops:
        if isinstance(call, gpsimd.CallOp) and (offer := found.get(call.callee)) is not None:
            count, ns = replaced[call.callee]
            call.annotate(count, (ns, offer.operator_ns), offer.region.premises)
            call.found = offer.found
            offer.region.sym_name = StringAttr(name := next(names))
            call.set_arguments(call.arguments | {"callee": name})


@dataclass(frozen=True)
class InsertCalls(ModulePass):
    """Replaces the members of each map by one `gpsimd.call`.

    The call's tiles are fresh, dense and start at partition 0; inputs of one element size share a
    tile, and so do outputs. Operands are copied in, and results out, where their instructions
    stood. What the call depends on moves up in front of it, and a predicated copy that never
    happens keeps its inputs allocated until it has run. Instructions left without a reader go.

    Preconditions: lifted maps that `select-regions` has accepted.

    Limits: it always copies; `coalesce-tiles` removes the copies that are not needed.
    """

    name = "insert-calls"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            _insert_calls(kernel)
