"""The files of an output folder."""

from __future__ import annotations

import inspect
import json

from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE, mapped_tensors
from gpsimd_compiler.driver.folder import KERNEL, PROGRAM, REPORT, TRACE, Files
from gpsimd_compiler.driver.hand_written import HandWritten
from gpsimd_compiler.driver.harness import harness, module_name
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.printing import printed_with_locations
from gpsimd_compiler.frontend.tracer import python_function, trace
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.lowering.nki_source import imports, print_kernel
from gpsimd_compiler.lowering.plan import (
    adds_hbm_table,
    calls,
    is_hand_written,
    make_plan,
)
from gpsimd_compiler.lowering.rendering import one_line, render
from gpsimd_compiler.plan_file import OPERATORS, PLAN

_ORIGINAL = "original"


def _python(*programs: nki.KernelOp) -> str:
    return "\n".join([*imports(*programs), "", "", print_kernel(*programs, name="kernel")])


def _program(module: ModuleOp) -> bytes:
    for op in (op for kernel in nki.kernels(module) for op in kernel.body.ops):
        if isinstance(op, nki.FrozenOp):
            op.contents = None
    return f"{printed_with_locations(module)}\n".encode()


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
    if not calls(kernel) and file is not None and not (file.local_modules or module_name(job)):
        needs_arguments = job.given or len(plan_sizes(job)) < len(job.sizes)
        is_complete = (
            file.name == "kernel" and file.make_inputs and file.reference and not needs_arguments
        )
        return files | {
            KERNEL: file.source + (b"" if is_complete else harness(job, kernel, None, files))
        }
    original, files = _original_files(job)
    rewritten = (_header(job, kernel) + _python(kernel)).encode() if calls(kernel) else b""
    files[KERNEL] = (rewritten + harness(job, kernel, original, files, own)).lstrip()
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
