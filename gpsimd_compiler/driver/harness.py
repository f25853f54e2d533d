"""The `make_inputs` and `reference` of an output folder's `kernel.py`.

They come from a copy of the user's file where they can. Otherwise the inputs are stored, and the
original kernel is interpreted.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.assumptions import CHANGING_FLOATS
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE, mapped_tensors
from gpsimd_compiler.driver.arrays import npz_bytes
from gpsimd_compiler.driver.comparison import Closeness
from gpsimd_compiler.driver.drawing import draw
from gpsimd_compiler.driver.folder import INPUTS, Files
from gpsimd_compiler.driver.hand_written import HandWritten
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.verification import closeness_of
from gpsimd_compiler.lowering.plan import (
    adds_hbm_table,
    calls,
    relied_on,
)
from gpsimd_compiler.lowering.rendering import render
from gpsimd_compiler.plan_file import OPERATORS
from gpsimd_compiler.structures import TensorSpec, is_large, root_of, steps_of, tensors_in


def _constant_text(value: nki.Literal) -> str:
    if isinstance(value, tuple):
        return f"({''.join(f'{_constant_text(item)}, ' for item in value)})"
    return (
        f'float("{value}")' if isinstance(value, float) and not np.isfinite(value) else ascii(value)
    )


def _container_text(path: str, leaves: list[str]) -> str:
    """Python for what holds these tensors and nothing else. A dict stands for a list too."""
    if leaves == [path]:
        return f"inputs[{path!a}]"
    inside: dict[str, list[str]] = {}
    for leaf in leaves:
        inside.setdefault(steps_of(leaf, path)[0], []).append(leaf)
    items = [
        (f"{step[1:]}=" if step[0] == "." else f"{step[1:-1]}: ")
        + _container_text(path + step, held)
        for step, held in inside.items()
    ]
    is_object = leaves[0][len(path)] == "."
    return f"types.SimpleNamespace({', '.join(items)})" if is_object else f"{{{', '.join(items)}}}"


def _converted(job: Job) -> Iterator[tuple[str, str, Sequence[object]]]:
    """What `make_inputs` gives as tensors or in 64 bits: argument, type in NKI, keys inside it."""
    for path, form in job.file.forms.items() if job.file is not None else ():
        if form is not None and (name := root_of(path)) not in job.given:
            steps = steps_of(path, name)
            keys = [step[1:] if step[0] == "." else ast.literal_eval(step[1:-1]) for step in steps]
            yield name, form.dtype.name, keys


def module_name(job: Job) -> str | None:
    """For a kernel file that must be imported as a part of its package."""
    if job.file is None or job.file.root == job.file.path.parent:
        return None
    return ".".join(job.file.path.relative_to(job.file.root).with_suffix("").parts)


def reference_types(job: Job, kernel: nki.KernelOp) -> list[str] | None:
    """The types of the results, if the user's `reference` is bound to give their exact bytes."""
    if job.file is None or job.file.reference is None or closeness_of(job) != Closeness():
        return None
    if any(job.file.forms.values()):
        return None  # It expects its arguments in other types than the folder has.
    dtypes = [view.dtype.numpy for view in kernel.returned]
    return [dtype.name for dtype in dtypes] if all(d.kind in "iuf" for d in dtypes) else None


def harness(
    job: Job,
    kernel: nki.KernelOp,
    original: str | None,
    files: Files,
    own: HandWritten | None = None,
) -> bytes:
    """Defines `make_inputs` and `reference`. Arrays that it must load are added to `files`."""
    tensors, constants = kernel.tensors, kernel.constants
    given = tensors_in(job.given)
    stored = {k: cast(NDArray[Any], v) for k, v in given.items() if isinstance(v, np.ndarray)}
    if stored:
        files[INPUTS] = npz_bytes(stored)
    drawn = {
        k: (draw(v, job.ranges.get(k)), v) for k, v in given.items() if isinstance(v, TensorSpec)
    }
    return render(
        "harness.py.jinja",
        original=original,
        module=module_name(job),
        converted=list(_converted(job)),
        name=job.file.name if job.file is not None else "kernel",
        is_rewritten=bool(calls(kernel)),
        has_make_inputs=job.makes_inputs,
        sizes=dict(job.sizes),
        random=[
            (k, f"{name}{args!r}", str(spec.dtype), spec.shape if is_large(spec) else None)
            for k, ((name, args), spec) in drawn.items()
        ],
        stored=[(name, array.dtype.name) for name, array in stored.items()],
        stored_file=INPUTS,
        constants=[
            (name, _constant_text(constants[name]))
            for name in job.given
            if name not in tensors and constants[name] != kernel.OPAQUE
        ],
        containers=[
            (name, _container_text(name, paths))
            for name, value in job.given.items()
            if name in constants and (paths := list(tensors_in({name: value})))
        ],
        parameters=kernel.python_parameters,
        cores=job.cores,
        ops=[OPERATORS, *own.ops] if own is not None else [],
        cflags=list(own.cflags) if own is not None else [],
        hbm=list(mapped_tensors(kernel)),
        adds_table=adds_hbm_table(kernel),
        hbm_table=HBM_TABLE,
        changes_floats=not CHANGING_FLOATS.isdisjoint(relied_on(kernel)),
        result_types=reference_types(job, kernel),
    ).encode()
