from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import PurePath

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.liveness import is_harmless, live_steps
from gpsimd_compiler.passes.analysis.offers import offers
from gpsimd_compiler.passes.analysis.outline import Outline


def _erase_unused(kernel: nki.KernelOp) -> None:
    """Erases what only fed the instructions that have gone."""
    ops = list(kernel.body.ops)
    live = live_steps([not is_harmless(op) for op in ops], dependences([Step.of(op) for op in ops]))
    for step, op in reversed(list(enumerate(ops))):
        is_unused = isinstance(op, nki.AllocOp | nki.ConstantOp) and op.tensor.first_use is None
        if is_unused or step not in live:
            kernel.body.block.erase_op(op)


def _operator_names(kernel: nki.KernelOp, taken: set[str]) -> Iterator[str]:
    """C identifiers made from the name of the kernel's file, or else of the kernel."""
    source = next(filter(None, map(source_line, reversed(list(kernel.body.ops)))), None)
    stem = PurePath(source.file).stem if source is not None else kernel.sym_name.data
    stem = re.sub(r"[^A-Za-z0-9]+", "_", stem).strip("_")
    prefix = stem if stem[:1].isalpha() else f"op_{stem}".rstrip("_")
    return (name for number in count() if (name := f"{prefix}_{number}") not in taken)


def _insert_calls(kernel: nki.KernelOp, taken: set[str]) -> None:
    if not (found := {offer.region.symbol: offer for offer in offers(kernel)}):
        return
    names = _operator_names(kernel, taken)
    with Outline(kernel, [offer.region for offer in found.values()]) as outline:
        if outline.ops is None:
            raise InputError(f"the regions of @{kernel.sym_name.data} wait for each other")
        outline.apply()
    _erase_unused(kernel)
    for call in kernel.body.ops:
        if isinstance(call, gpsimd.CallOp) and (offer := found.get(call.callee)) is not None:
            ns = (offer.builtin_ns, offer.operator_ns)
            call.annotate(len(offer.members), ns, offer.region.premises)
            call.found = offer.found
            taken.add(name := next(names))
            offer.region.sym_name = StringAttr(name)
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
        taken = {inner.callee for inner in op.walk() if isinstance(inner, gpsimd.CallOp)}
        taken |= {inner.sym_name.data for inner in op.ops if isinstance(inner, irregular.TableOp)}
        taken |= {kernel.sym_name.data for kernel in nki.kernels(op)}
        for kernel in nki.kernels(op):
            _insert_calls(kernel, taken)
