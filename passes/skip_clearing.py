from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.assumptions import Unproven
from gpsimd_compiler.dialects import gpsimd, nki


def needlessly_cleared(kernel: nki.KernelOp, module: ModuleOp) -> list[gpsimd.CallOp]:
    """The calls that have their scratch tile cleared, though their operator never touches it."""
    names = {each.symbol for each in gpsimd.operators(module) if not each.uses_scratch}
    calls = (op for op in kernel.walk() if isinstance(op, gpsimd.CallOp))
    return [call for call in calls if call.needs_scratch and call.callee in names]


@dataclass(frozen=True)
class SkipClearing(ModulePass):
    """Marks the calls whose operator has no barrier or scan, and so never touches its scratch tile.

    The plan then lets `neff inject` leave out the MEMSET of that tile, and the model its time.

    Preconditions: `schedule-operators` has run, and the user gave `--unproven uncleared-scratch`.

    Limits: a hand-written operator has no IR, so it keeps its clearing. Calls were chosen at the
    price that they have with it, which is what they cost if another toolchain injects them.
    """

    name = "skip-clearing"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            if Unproven.UNCLEARED_SCRATCH in nki.assumptions(kernel):
                for call in needlessly_cleared(kernel, op):
                    call.needs_scratch = False
