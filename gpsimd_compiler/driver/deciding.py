"""Running the passes that decide, once more with other region boundaries if that looks faster."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects.builtin import ModuleOp, UnitAttr

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.passes.analysis.boundaries import STAYS
from gpsimd_compiler.passes.analysis.offers import offers
from gpsimd_compiler.passes.analysis.pricing import kernel_price
from gpsimd_compiler.steps import step


def decided_ns(module: ModuleOp) -> float:
    """The modelled time of the kernel, once the regions that were selected are calls."""
    kernel = nki.only_kernel(module)
    with step("price the kernel"):
        return kernel_price(kernel, offers(kernel)).ns


def _instructions(module: ModuleOp) -> list[nki.InstructionOp]:
    return [op for op in nki.only_kernel(module).body.ops if isinstance(op, nki.InstructionOp)]


def decide(
    module: ModuleOp, again: Callable[[], ModuleOp], pipeline: Pipeline, trial: str | None = None
) -> ModuleOp:
    """`again` makes another module like the given one. Whichever ends up faster is returned."""
    traced = _instructions(module)
    pipeline.run(pipeline.deciding, module, trial)
    staying = [op.attributes.pop(STAYS, None) is not None for op in traced]
    if not any(staying):
        return module
    narrower = again()
    for op, stays in zip(_instructions(narrower), staying, strict=True):
        if stays:
            op.attributes[STAYS] = UnitAttr()
    pipeline.run(pipeline.deciding, narrower, "narrower regions")
    for op in _instructions(narrower):
        op.attributes.pop(STAYS, None)
    return min(module, narrower, key=decided_ns)
