"""What a check is given, and what it finds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.nki.rules import violations


class Hazard(NamedTuple):
    op: Operation
    kind: str
    message: str
    fix: str | None = None

    def __str__(self) -> str:
        place = f"{line}: " if (line := source_line(self.op)) is not None else ""
        advice = f"\n  fix: {self.fix}" if self.fix is not None else ""
        return f"{place}{self.message} [{self.kind}]{advice}"


@dataclass(frozen=True)
class Program:
    """What one core runs. The body of a run-time loop counts as running once."""

    kernel: nki.KernelOp

    @cached_property
    def ops(self) -> list[Operation]:
        return _flattened(self.kernel)

    @cached_property
    def broken_rules(self) -> list[tuple[Operation, str]]:
        return [(op, message) for op in self.ops for message in violations(op)]

    @cached_property
    def results(self) -> frozenset[SSAValue]:
        """The tensors that the caller sees afterwards."""
        returned = (view.tensor for view in self.kernel.returned)
        return frozenset([*returned, *self.kernel.body.block.args])


def _flattened(parent: nki.KernelOp | nki.LoopOp) -> list[Operation]:
    ops: list[Operation] = []
    for op in parent.body.ops:
        ops.append(op)
        if isinstance(op, nki.LoopOp):
            ops += _flattened(op)
    return ops


def mention(op: Operation) -> str:
    """Another op, as a message refers to it."""
    name = op.name.removeprefix("nki.")
    return f"the {name} at {line}" if (line := source_line(op)) is not None else f"the {name}"
