"""Whether the outputs of a run on a device are right."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.assumptions import CHANGING_FLOATS
from gpsimd_compiler.device.source_folder import SourceFolder
from gpsimd_compiler.driver import folder_runs
from gpsimd_compiler.driver.comparison import (
    Closeness,
    reference_difference,
    rewrite_difference,
    unspecified_note,
)
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.verification import closeness_of
from gpsimd_compiler.json_files import Json
from gpsimd_compiler.results import Simulation
from gpsimd_compiler.sim.interpreter import Execution, Result

Array = NDArray[Any]


class Judge:
    """Compares by the rules of other runs, which allow more than the runner's equal bytes."""

    def __init__(self, source: SourceFolder) -> None:
        self._source, file, plan = source, source.file, source.plan
        self._shapes = [view.shape for view in source.kernel.returned]
        self._expected = None if file.reference is None else file.expected(source.job.inputs)
        self._sites: list[Json] = plan.data["sites"] if plan is not None else []
        self._closeness = Closeness() if self._sites else closeness_of(Job.of_file(file))
        self._original: Execution | None = None
        if plan is not None and self._expected is not None:
            # Only the original can say which elements NKI leaves unspecified.
            run = folder_runs.run_original(source.job, file, plan)
            if run is not None and [each.values.shape for each in run.outputs] == self._shapes:
                self._original = run

    def exact_outputs(self) -> dict[int, Array]:
        """By position, those of which only one pattern of bytes is right."""
        expected, views = self._expected or [], self._source.kernel.returned
        if self._closeness.tolerance is not None or [a.shape for a in expected] != self._shapes:
            return {}
        return {
            number: array
            for number, (array, view) in enumerate(zip(expected, views, strict=True))
            if view.dtype.is_integer
            and array.dtype == view.dtype.numpy
            and (self._original is None or self._original.outputs[number].defined.all())
        }

    def verdict(self, outputs: list[Array]) -> Simulation:
        result = Simulation("device", outputs, {}, None, None, None, ())
        if self._expected is None:
            return result
        found = [Result(array, np.ones(array.shape, np.bool_), ()) for array in outputs]
        original, source = self._original, self._source
        if original is None or source.plan is None:
            return _with(result, reference_difference(found, self._expected, self._closeness))

        found = [replace(r, values=a) for r, a in zip(original.outputs, outputs, strict=True)]
        specified, run = [each.defined for each in found], replace(original, outputs=found)
        mismatch = reference_difference(found, self._expected, self._closeness, specified)
        assumed = {name for site in self._sites for name in site["assumptions"]}
        if not CHANGING_FLOATS.isdisjoint(assumed):
            # That reference is the rewritten program itself, so it is no evidence alone.
            mismatch = mismatch or rewrite_difference(run, original, assumed)
        notes = (*filter(None, [unspecified_note(found)]),)
        result = _with(replace(result, warnings=notes), mismatch)
        if mismatch is None and any(site.get("hand_written") for site in self._sites):
            return folder_runs.against_users_reference(
                result, run, source.job, source.file, source.plan
            )
        return result


def _with(result: Simulation, mismatch: str | None) -> Simulation:
    return replace(result, matches_reference=mismatch is None, mismatch=mismatch)
