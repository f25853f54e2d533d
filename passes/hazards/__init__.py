"""Checks for what passes a simulator and goes wrong on a device. They change no IR."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.passes.hazards.accumulation_groups import interleaved_groups
from gpsimd_compiler.passes.hazards.broken_rules import RULE, broken_rules
from gpsimd_compiler.passes.hazards.collectives import unfenced_collectives
from gpsimd_compiler.passes.hazards.hazard import Hazard, Program
from gpsimd_compiler.passes.hazards.integer_flow import IntegerFlow
from gpsimd_compiler.passes.hazards.rounded_integers import rounded_integers
from gpsimd_compiler.passes.hazards.saturating_copies import saturating_copies
from gpsimd_compiler.passes.hazards.shared_hbm import races, unordered_reads
from gpsimd_compiler.passes.hazards.undefined_reads import undefined_reads


def _every_hazard(programs: Sequence[Program]) -> Iterator[Hazard]:
    for program in programs:
        yield from broken_rules(program)
        if (flow := IntegerFlow.of(program)) is not None:
            yield from rounded_integers(flow)
            yield from saturating_copies(flow)
        yield from interleaved_groups(program)
    yield from undefined_reads(programs)
    found = list(races(programs))
    yield from unfenced_collectives(found)
    yield from unordered_reads(found)


def hazards(kernels: Sequence[nki.KernelOp]) -> list[Hazard]:
    """The first of each kind on each source line, given the kernel of each core."""
    return _firsts([Program(kernel) for kernel in kernels])


def _firsts(programs: Sequence[Program]) -> list[Hazard]:
    firsts: dict[Hashable, Hazard] = {}
    for hazard in _every_hazard(programs):
        # One rule differs from another in its words, and from itself in a loop in its numbers.
        kind = re.sub(r"\d+", "", hazard.message) if hazard.kind == RULE else hazard.kind
        firsts.setdefault((source_line(hazard.op) or hazard.op, kind), hazard)
    return list(firsts.values())


def device_warnings(kernels: Sequence[nki.KernelOp]) -> list[str]:
    return warnings_of([Program(kernel) for kernel in kernels])


def warnings_of(programs: Sequence[Program]) -> list[str]:
    return list(dict.fromkeys(map(str, _firsts(programs))))
