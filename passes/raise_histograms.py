from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass


@dataclass(frozen=True)
class RaiseHistograms(ModulePass):
    name = "raise-histograms"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pass
