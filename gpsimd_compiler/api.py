"""The functions of the public API."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, get_args

from gpsimd_compiler.bucket_index import expect_no_buckets, sizes_text
from gpsimd_compiler.diagnostics import GpsimdError, InputError
from gpsimd_compiler.driver.arrays import converted
from gpsimd_compiler.driver.buckets import Bucket, Buckets, combinations
from gpsimd_compiler.driver.compiling import compile_job
from gpsimd_compiler.driver.folder import KERNEL
from gpsimd_compiler.driver.folder_runs import example_in, run_folder
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.driver.running import run_job, staged
from gpsimd_compiler.driver.timings import timing_steps
from gpsimd_compiler.driver.user_passes import PassSource, load_passes
from gpsimd_compiler.frontend.errors import describe
from gpsimd_compiler.frontend.kernel_file import KernelFile, load_kernel_file
from gpsimd_compiler.frontend.limit import instruction_limit
from gpsimd_compiler.frontend.tracer import definition_of
from gpsimd_compiler.frontend.user_output import printing_once
from gpsimd_compiler.frontend.values import plain
from gpsimd_compiler.lowering.python_text import is_name
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.plan_file import PLAN
from gpsimd_compiler.results import Compilation, Level, Simulation
from gpsimd_compiler.steps import step
from gpsimd_compiler.target.file import load_target

if TYPE_CHECKING:
    from gpsimd_compiler.device.building import Build

Kernel = Callable[..., Any] | KernelFile | str | os.PathLike[str]
"""A `@nki.jit` function, a loaded kernel file, or the path of one."""


def load(path: str | os.PathLike[str]) -> KernelFile:
    """Runs a kernel file, given as FILE or FILE:NAME."""
    _expect_type("path", path, str | os.PathLike, "a string or a Path")
    return load_kernel_file(os.fspath(path))


@contextmanager
def command(max_instructions: int | None) -> Generator[None]:
    """Surrounds one command. One inside it, as in an emitted `reference`, keeps the limit."""
    limit = nullcontext() if max_instructions is None else instruction_limit(max_instructions)
    with printing_once(), limit:
        yield


def _job(kernel: Kernel, sizes: Mapping[str, object] | None, lnc: int | None) -> Job:
    if isinstance(kernel, str | os.PathLike):
        kernel = load(cast(Path, kernel))
    job = Job.of_file(kernel) if isinstance(kernel, KernelFile) else Job(kernel)
    if sizes and job.file is None:
        raise InputError("sizes are for the make_inputs of a kernel file, and a function has none")
    plain_sizes = {name: plain(value) for name, value in (sizes or {}).items()}
    return replace(job, sizes=plain_sizes, cores=lnc)


def _names(what: str, names: object) -> list[str]:
    listed = _listed(names)
    for name in listed:
        _expect_type(what, name, str, "names")
    return cast(list[str], listed)


def _expect_choice(what: str, value: object, choices: Any) -> None:
    if value not in get_args(choices):
        raise InputError(
            f"expected {what} to be one of {', '.join(get_args(choices))}, found {value!r}"
        )


def _expect_by_name(**options: object) -> None:
    for what, value in options.items():
        if value is not None and not isinstance(value, Mapping):
            raise InputError(
                f"expected {what} as a dict by name, found {describe(value)}",
                fix=f"pass {what}={{NAME: VALUE}}",
            )


def _expect_type(what: str, value: object, kinds: Any, expected: str) -> None:
    if not isinstance(value, kinds):
        raise InputError(f"expected {expected} as {what}, found {describe(value)}")


def _expect_pipeline(pipeline: object, offload: object) -> None:
    _expect_choice("offload", offload, Offload)
    _expect_type("pipeline", pipeline, str | None, "a string such as 'a,b{x=1}'")


def _expect_printable(job: Job) -> None:
    """Through `**keywords` any text may name an argument, but each becomes a parameter."""
    for name in job.inputs:
        if not is_name(str(name)):
            raise InputError(
                f"expected a Python name for each argument, found {name!r}",
                where=definition_of(job.kernel),
                fix="rename it, or pass such values together in a dict",
            )


def _listed(given: object) -> list[object]:
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return list(cast(Any, given)) if is_many else [given]


def pipeline_text(
    pipeline: str | None = None, *, passes: Iterable[PassSource] = (), offload: Offload = "auto"
) -> str:
    """The passes that `compile` would run with these arguments, in xDSL's syntax."""
    _expect_pipeline(pipeline, offload)
    return str(Pipeline.chosen(offload, pipeline, load_passes(_listed(passes))))


def compile(
    kernel: Kernel,
    inputs: Mapping[str, object] | None = None,
    *,
    sizes: Mapping[str, object] | None = None,
    frozen: Iterable[str] = (),
    ranges: Mapping[str, tuple[float, float]] | None = None,
    assume: Iterable[str] = (),
    unproven: Iterable[str] = (),
    offload: Offload = "auto",
    verify: bool = True,
    lnc: int | None = None,
    max_instructions: int | None = None,
    target: str | os.PathLike[str] = "trn3",
    pipeline: str | None = None,
    passes: Iterable[PassSource] = (),
    print_ir_after: Iterable[str] = (),
    time_passes: bool = False,
) -> Compilation:
    """Offloads what wins, and verifies the result. Nothing is written until `Compilation.save`.

    `inputs` are the kernel's arguments by name. For a kernel file they override what its
    `make_inputs(rng, **sizes)` returns, and the promises add to those that the file declares.
    `lnc` is the number of cores of the launch, in place of a subscript such as `kernel[2]`.

    For experiments: `target` is "trn3", "trn2" or a TOML file. `pipeline` replaces the standard
    one. `passes` are your own, as classes, instances or Python files; they run where `pipeline`
    names them, or else with the raising passes. `print_ir_after` takes pass names or "all", and
    prints on standard error, as `time_passes` does.
    """
    _expect_pipeline(pipeline, offload)
    _expect_by_name(inputs=inputs, sizes=sizes, ranges=ranges)
    _expect_type("target", target, str | os.PathLike, "a name or a path")
    machine, loaded = load_target(target), load_passes(_listed(passes))
    printed = _names("print_ir_after", print_ir_after)
    chosen = Pipeline.chosen(offload, pipeline, loaded).printing_after(printed)
    timing = timing_steps() if time_passes else nullcontext()
    with timing, command(max_instructions):
        with step("load"):
            job = replace(_job(kernel, sizes, lnc), target=machine)
        job = job.promising(
            _names("frozen", frozen), ranges, _names("assume", assume), _names("unproven", unproven)
        )
        if inputs:
            job = replace(job, given=converted(inputs, job.inputs))
        _expect_printable(job)
        with chosen.sharing_blame():
            result = compile_job(job, chosen, verify)
    warnings = [
        f"the pass {name} was loaded, but the pipeline does not name it"
        for name in loaded
        if all(each.name != name for each in chosen.passes)
    ]
    return replace(result, warnings=(*warnings, *result.warnings))


def compile_buckets(
    kernel: Kernel,
    buckets: Mapping[str, Iterable[int]],
    inputs: Mapping[str, object] | None = None,
    *,
    sizes: Mapping[str, object] | None = None,
    **options: Any,
) -> Buckets:
    """Compiles a kernel file for every combination of sizes, such as `{"rows": [64, 128]}`.

    The other arguments are those of `compile`, and hold for all. If one fails, all do.
    """
    _expect_by_name(buckets=buckets, sizes=sizes)
    wanted, compiled = combinations(buckets, sizes or ()), list[Bucket]()
    for chosen in wanted:
        try:
            with step(sizes_text(chosen)):
                result = compile(kernel, inputs, sizes={**(sizes or {}), **chosen}, **options)
        except GpsimdError as error:
            error.message += f" (in the bucket {sizes_text(chosen)})"
            raise
        compiled.append(Bucket(chosen, result))
    return Buckets(tuple(compiled))


def simulate(
    kernel: Kernel | Compilation,
    inputs: Mapping[str, object] | None = None,
    *,
    on: Level | None = None,
    seed: int = 0,
    sizes: Mapping[str, object] | None = None,
    offload: Offload = "auto",
    compare: bool = True,
    lnc: int | None = None,
    max_instructions: int | None = None,
) -> Simulation:
    """Runs a kernel, a compilation or an output folder, and by default compares with its reference.

    A compilation or folder runs on the host unless `on` says otherwise. A plain kernel runs on the
    interpreter; for `host` or `xtensa` it is first compiled, with `offload`.
    """
    _expect_choice("on", on or "host", Level)
    _expect_choice("offload", offload, Offload)
    _expect_by_name(inputs=inputs, sizes=sizes)
    if not isinstance(plain(seed), int) or seed < 0:
        raise InputError(f"expected a seed of 0 or more, found {describe(plain(seed))}")
    folder, inputs = _output_folder(kernel), inputs or {}
    with command(max_instructions):
        if folder is not None and (example := example_in(folder)) is not None:
            return run_job(_job(example, sizes, lnc), on or "host", seed, inputs, offload, compare)
        if (sizes or lnc is not None) and (folder is not None or isinstance(kernel, Compilation)):
            what = "sizes" if sizes else "cores"
            raise InputError(
                f"a compiled kernel has fixed {what}", fix=f"compile again with other {what}"
            )
        if isinstance(kernel, Compilation):
            with staged(kernel.files) as folder:
                return run_folder(folder, on, seed, inputs, compare)
        if folder is not None:
            return run_folder(folder, on, seed, inputs, compare)
        return run_job(_job(kernel, sizes, lnc), on, seed, inputs, offload, compare)


def build(
    folder: str | os.PathLike[str],
    *,
    toolchain: str | os.PathLike[str] | None = None,
    unproven: Iterable[str] = (),
    max_instructions: int | None = None,
) -> Build:
    """Compiles a folder with AWS's tools and injects its operators, into its subfolder `device`.

    With `toolchain`, that copy of the paper's toolchain builds the operators.
    """
    from gpsimd_compiler.device.building import build_folder

    _expect_type("folder", folder, str | os.PathLike, "a path")
    expect_no_buckets(Path(folder))
    _expect_type("toolchain", toolchain, str | os.PathLike | None, "a path")
    reference = None if toolchain is None else Path(toolchain)
    with command(max_instructions):
        return build_folder(Path(folder), reference, _names("unproven", unproven))


def _output_folder(target: object) -> Path | None:
    """Naming a folder's `kernel.py` must not be a way around the checks of its plan."""
    if isinstance(target, KernelFile):
        target = f"{target.path}:{target.name}"
    if not isinstance(target, str | os.PathLike):
        return None
    path = Path(cast(Path, target))
    if path.name in (KERNEL, f"{KERNEL}:kernel") and os.path.isfile(path.with_name(PLAN)):
        return path.parent
    expect_no_buckets(path)
    return path if os.path.isdir(path) else None
