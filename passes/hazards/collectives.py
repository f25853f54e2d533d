"""A collective that may start before the other core has written its part of the source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpsimd_compiler.passes.hazards.hazard import Hazard, mention
from gpsimd_compiler.passes.hazards.shared_hbm import Race, is_collective


def unfenced_collectives(found: Sequence[Race]) -> Iterator[Hazard]:
    for reader, core, writer in found:
        if is_collective(reader):
            yield Hazard(
                reader,
                "unfenced-collective",
                f"{reader.instruction}: core {1 - core} writes part of its source with "
                f"{mention(writer)}, and no barrier lies between them; on a device it may send "
                "values that are not yet written",
                "call nisa.core_barrier(source, (0, 1)) on both cores before the collective",
            )
