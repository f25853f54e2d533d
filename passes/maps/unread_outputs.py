"""Dropping the results of a map that only dead instructions read, such as a last carry."""

from __future__ import annotations

from dataclasses import replace

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.liveness import is_harmless, live_steps


def _read_outputs(kernel: nki.KernelOp) -> set[tuple[str, int | None]]:
    ops = list(kernel.body.ops)
    marks = [irregular.member(op) for op in ops]
    homes = [mark and (mark.region, mark.tile) for mark in marks]
    edges = dependences([Step.of(op) for op in ops])
    roots = [mark is not None or not is_harmless(op) for op, mark in zip(ops, marks, strict=True)]
    return {
        (mark.region, mark.output)
        for reader in live_steps(roots, edges)
        for writer in edges[reader].after_writes
        if (mark := marks[writer]) is not None and homes[writer] != homes[reader]
    }


def drop_unread_outputs(kernel: nki.KernelOp) -> None:
    """The dead instructions go when the call is inserted."""
    regions = [region for region in irregular.maps_of(kernel) if len(region.outputs) > 1]
    outside = (op for op in kernel.body.ops if irregular.member(op) is None)
    if not regions or not any(map(is_harmless, outside)):
        return
    read, members = _read_outputs(kernel), irregular.members(kernel)
    for region in regions:
        ports, end = region.outputs, region.block.last_op
        kept = [number for number in range(len(ports)) if (region.symbol, number) in read]
        if end is None or len(kept) in (0, len(ports)):
            continue
        end.operands = [end.operands[number] for number in kept]
        region.set_ports(region.inputs, [ports[number] for number in kept])
        for op, member in members[region.symbol]:
            if member.output is not None:
                output = kept.index(member.output) if member.output in kept else None
                irregular.set_member(op, replace(member, output=output))
