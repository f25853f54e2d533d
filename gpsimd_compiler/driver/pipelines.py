"""Which passes a compilation runs, and running them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.passes.pipeline import REWRITING_PASSES, deciding_passes
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.steps import step


@dataclass(frozen=True)
class Pipeline:
    deciding: Sequence[ModulePass]
    """Up to and including `select-regions`. These may be run on several trials of a kernel."""
    rewriting: Sequence[ModulePass]
    offload: Offload

    @staticmethod
    def standard(offload: Offload) -> Pipeline:
        return Pipeline(deciding_passes(offload), REWRITING_PASSES, offload)

    def run(self, passes: Sequence[ModulePass], module: ModuleOp, trial: str | None = None) -> None:
        """`trial` says what is being tried, unless this is the kernel as the user gave it."""
        for each in passes:
            with step(each.name):
                each.apply(Context(), module)
