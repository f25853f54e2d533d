"""Verifying kernels with instructions that the interpreter does not evaluate.

Their results are undefined, which would leave nothing after them to compare. So both kernels get
the same arbitrary values in their place, and what those instructions read counts as a result.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.driver.samples import Sample
from gpsimd_compiler.sim.interpreter.arbitrary import KINDS
from gpsimd_compiler.sim.interpreter.unevaluated import unevaluated


class Numbering:
    """Tells which instruction of the original each one is, though the passes may reorder them."""

    def __init__(self, programs: Iterable[nki.KernelOp]) -> None:
        ops = [op for program in programs for op in unevaluated(program)]
        self.names = sorted({op.instruction for op in ops})
        self.numbers: dict[Operation, int] = {op: number for number, op in enumerate(ops)}

    def including(self, module: ModuleOp) -> ModuleOp:
        """Takes in another trace of the same job."""
        if self.names:
            self.numbers |= Numbering(nki.kernels(module)).numbers
        return module

    def of_retraced(self, retraced: nki.KernelOp, printed: nki.KernelOp) -> Mapping[Operation, int]:
        pairs = zip(unevaluated(retraced), unevaluated(printed), strict=True)
        return {new: self.numbers.get(old, at) for at, (new, old) in enumerate(pairs)}

    def note(self, has_sites: bool) -> str:
        start = f"the interpreter does not evaluate {', '.join(self.names)}"
        if not has_sites:
            return f"{start}, so no result that depends on that was checked"
        return (
            f"{start}, so the sites were verified with the same arbitrary results in both kernels, "
            "and by comparing what is read there; no reference was held against what depends on it"
        )


def with_arbitrary_results(samples: Iterable[Sample]) -> Iterator[Sample]:
    """The user's samples as they are, and all with arbitrary results: the first, of each kind."""
    for number, sample in enumerate(samples):
        if sample.is_users:
            yield sample
        for seed in [KINDS * number] if number else range(KINDS):
            name = f"{sample.name} with arbitrary results {seed}"
            yield sample._replace(name=name, is_users=False, arbitrary=seed)
