"""The files of an output folder.

Besides the kernel, `kernel.py` has `make_inputs` and `reference`. Those come from a copy of the
user's file where they can. Otherwise the inputs are stored, and the original is printed from IR.
"""

from __future__ import annotations

import ast
import inspect
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.assumptions import CHANGING_FLOATS
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE, mapped_tensors
from gpsimd_compiler.driver.arrays import npz_bytes
from gpsimd_compiler.driver.comparison import Closeness
from gpsimd_compiler.driver.hand_written import HandWritten
from gpsimd_compiler.driver.job import Job, draw, is_large
from gpsimd_compiler.driver.printing import printed_with_locations
from gpsimd_compiler.driver.verification import closeness_of
from gpsimd_compiler.frontend.tracer import python_function, trace
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.lowering.nki_source import imports, print_kernel
from gpsimd_compiler.lowering.plan import (
    adds_hbm_table,
    calls,
    is_hand_written,
    make_plan,
    relied_on,
)
from gpsimd_compiler.lowering.rendering import one_line, render
from gpsimd_compiler.plan_file import OPERATORS, PLAN
from gpsimd_compiler.structures import TensorSpec, steps_of, tensors_in

KERNEL, PROGRAM, INPUTS = "kernel.py", "program.mlir", "inputs.npz"
REPORT, TRACE = "report.html", "trace.json"
"""The plan lists these, but they are made last, since they tell how verification went."""
_ORIGINAL = "original"

Files = dict[str, bytes]


def _python(*programs: nki.KernelOp) -> str:
    return "\n".join([*imports(*programs), "", "", print_kernel(*programs, name="kernel")])


def _program(module: ModuleOp) -> bytes:
    for op in (op for kernel in nki.kernels(module) for op in kernel.body.ops):
        if isinstance(op, nki.FrozenOp):
            op.contents = None
    return f"{printed_with_locations(module)}\n".encode()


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
        if form is not None and (name := re.split(r"[.\[]", path)[0]) not in job.given:
            steps = steps_of(path, name)
            keys = [step[1:] if step[0] == "." else ast.literal_eval(step[1:-1]) for step in steps]
            yield name, form.dtype.name, keys


def _module_name(job: Job) -> str | None:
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


def _harness(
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
        module=_module_name(job),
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


def _original_files(job: Job) -> tuple[str, Files]:
    """The original kernel, for `reference` to use, and the name of the file that defines it."""
    if job.file is None:
        name = f"{_ORIGINAL}/{KERNEL}"
        programs = nki.kernels(trace(job.kernel, job.inputs, cores=job.cores))
        return name, {name: _python(*programs).encode()}
    folder = job.file.root
    name = f"{_ORIGINAL}/{job.file.path.relative_to(folder).as_posix()}"
    helpers = {
        f"{_ORIGINAL}/{p.as_posix()}": (folder / p).read_bytes() for p in job.file.local_modules
    }
    return name, helpers | {name: job.file.source}


def _header(job: Job, kernel: nki.KernelOp) -> str:
    function = inspect.unwrap(python_function(job.kernel))
    promises = [f"frozen: {', '.join(job.frozen)}"] if job.frozen else []
    promises += [f"range: {low} <= {name} <= {high}" for name, (low, high) in job.ranges.items()]
    promises += [f"allowed: {', '.join(job.allowed)}"] if job.allowed else []
    origin = job.file.path.name if job.file is not None else f"the function {function.__name__}"
    return render(
        "header.py.jinja",
        origin=one_line(origin),
        promises=[one_line(promise) for promise in promises],
        objects=[one_line(k) for k, value in kernel.constants.items() if value == kernel.OPAQUE],
        has_hand_written=any(map(is_hand_written, calls(kernel))),
        hbm=[one_line(name) for name in mapped_tensors(kernel)],
        adds_table=adds_hbm_table(kernel),
        hbm_table=HBM_TABLE,
    )


def plan_sizes(job: Job) -> dict[str, object]:
    """The sizes that JSON gives back unchanged. The emitted `make_inputs` has all of them."""
    return {name: value for name, value in job.sizes.items() if _suits_json(value)}


def _suits_json(value: object) -> bool:
    try:
        return repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
    except (TypeError, ValueError):
        return False


def _kernel_files(job: Job, kernel: nki.KernelOp, own: HandWritten | None) -> Files:
    file, files = job.file, Files()
    if not calls(kernel) and file is not None and not (file.local_modules or _module_name(job)):
        needs_arguments = job.given or len(plan_sizes(job)) < len(job.sizes)
        is_complete = (
            file.name == "kernel" and file.make_inputs and file.reference and not needs_arguments
        )
        return files | {
            KERNEL: file.source + (b"" if is_complete else _harness(job, kernel, None, files))
        }
    original, files = _original_files(job)
    rewritten = (_header(job, kernel) + _python(kernel)).encode() if calls(kernel) else b""
    files[KERNEL] = (rewritten + _harness(job, kernel, original, files, own)).lstrip()
    return files


def emit(job: Job, module: ModuleOp, own: HandWritten | None = None) -> Files:
    """Drops the contents of frozen arguments from the module, which has no more use for them."""
    programs = nki.kernels(module)
    files = _kernel_files(job, programs[0], own) | (own.files if own is not None else {})
    files |= {OPERATORS: print_operators(module).encode(), PROGRAM: _program(module)}
    files[PLAN] = make_plan(
        programs[0], plan_sizes(job), [*files, PLAN, REPORT, TRACE]
    ).text.encode()
    return files
