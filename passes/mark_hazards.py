from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects.nki.launches import launches
from gpsimd_compiler.passes.hazards import hazards


@dataclass(frozen=True)
class MarkHazards(ModulePass):
    """Puts the warnings of `gpsimd compile` on their ops, as attributes named `warning.KIND`.

    Preconditions: the kernel is as it was traced.

    Limits: only the first op of each source line is marked. The body of a run-time loop counts as
    running once. Each check in `hazards/` states its own.
    """

    name = "mark-hazards"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernels in launches(op):
            for hazard in hazards(kernels):
                key, text = f"warning.{hazard.kind}", str(hazard)
                if isinstance(earlier := hazard.op.attributes.get(key), StringAttr):
                    text = f"{earlier.data}\n{text}"
                hazard.op.attributes[key] = StringAttr(text)
