"""The rules of `dialects/nki/rules.py`, among them where an operand's partitions may start."""

from __future__ import annotations

from collections.abc import Iterator

from gpsimd_compiler.dialects.nki.rules import MISALIGNED
from gpsimd_compiler.passes.hazards.hazard import Hazard, Program

RULE = "rule"


def broken_rules(program: Program) -> Iterator[Hazard]:
    for op, message in program.broken_rules:
        if MISALIGNED not in message:
            yield Hazard(op, RULE, message)
            continue
        yield Hazard(
            op,
            "partition-start",
            f"{message}; a device's engines cannot start there, so AWS's compiler refuses it",
            "move the rows to a tile of their own with nisa.dma_copy, which may start anywhere",
        )
