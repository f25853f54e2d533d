"""What the sample inputs say about prices. None of it bears on correctness."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.original import Original
from gpsimd_compiler.passes.analysis.samples import give_samples
from gpsimd_compiler.structures import TensorSpec

_MOST_DRAWN = 1 << 22


def _open_loops(kernel: nki.KernelOp) -> list[nki.LoopOp]:
    """Those whose trips only a run can tell."""
    return [
        op
        for op in kernel.walk()
        if isinstance(op, nki.LoopOp)
        and any(isinstance(bound, SSAValue) for bound in op.arguments.values())
    ]


@dataclass(frozen=True)
class Profile:
    """It goes by position, so it fits every trace of the same job."""

    job: Job
    trips: tuple[float, ...] = ()

    @staticmethod
    def of(job: Job, kernel: nki.KernelOp, original: Original) -> Profile:
        if not (loops := _open_loops(kernel)):
            return Profile(job)
        try:
            run = None if job.has_drawn_arguments else original.run(job.inputs)
        except (CheckError, InputError):
            # Verification reports it, unless the user has turned that off.
            run = None
        if run is None:
            original.warnings.append(
                f"{source_line(loops[0]) or 'kernel'}: run-time loops are modelled as one trip, "
                "since there are no sample values that the kernel runs on"
            )
            return Profile(job)
        return Profile(job, tuple(run.trips.get(loop, 0) for loop in loops))

    def annotate(self, module: ModuleOp) -> ModuleOp:
        for loop, trips in zip(_open_loops(nki.only_kernel(module)), self.trips, strict=False):
            loop.trips = trips
        give_samples(nki.only_kernel(module), self._sample)
        return module

    def _sample(self, name: str) -> NDArray[Any] | None:
        """A small tensor that was given by its shape gets random values."""
        if isinstance(value := self.job.inputs.get(name), TensorSpec):
            is_small = math.prod(value.shape) <= _MOST_DRAWN
            alone = replace(self.job, file=None, given={name: value})
            return alone.sample(0)[name] if is_small else None
        return value
