"""The commands that work on kernels: `compile`, `explain`, `run` and `target`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import typer

import gpsimd_compiler
from gpsimd_compiler.cli.display import (
    progress,
    show_buckets,
    show_compiled,
    show_explained,
    users_output_aside,
    warn,
)
from gpsimd_compiler.cli.flag_values import parse_buckets, parse_range
from gpsimd_compiler.cli.kernel_options import (
    TARGETS,
    Arguments,
    CompileOptions,
    Cores,
    Mode,
    Offload,
    Sizes,
    WriteRegisters,
)
from gpsimd_compiler.cli.options import (
    AsJson,
    Debug,
    MaxInstructions,
    assignments,
    group,
    print_json,
    repeated,
    sharing,
)
from gpsimd_compiler.diagnostics import CheckError, InputError

if TYPE_CHECKING:
    from gpsimd_compiler.results import Simulation

app = group()

_Result = TypeVar("_Result")


class _On(StrEnum):
    interpreter = "interpreter"
    host = "host"
    xtensa = "xtensa"
    device = "device"


def _compile(
    compiler: Callable[..., _Result], file: str, options: CompileOptions, verify: bool
) -> _Result:
    from gpsimd_compiler.cli.inputs import parse_inputs

    sizes, arguments = parse_inputs(options.sizes, options.arguments)
    printed = [name for names in options.print_ir_after or () for name in names.split(",")]
    printed += ["all"] if options.print_ir_after_all else []
    # A progress line would get in the way of other text on standard error.
    with users_output_aside(), nullcontext() if printed or options.time_passes else progress():
        return compiler(
            file,
            inputs=arguments,
            sizes=sizes,
            frozen=options.freeze or (),
            ranges=assignments("--range", options.ranges, parse_range),
            assume=options.assume or (),
            unproven=options.unproven or (),
            offload=options.offload.value,
            verify=verify,
            target=options.target,
            pipeline=options.pipeline,
            passes=options.load_pass or (),
            print_ir_after=printed,
            time_passes=options.time_passes,
            lnc=options.lnc,
            max_instructions=options.max_instructions,
        )


@app.command("compile", short_help="Offload what wins, and write a verified output folder.")
@sharing(CompileOptions)
def compile_command(
    options: CompileOptions,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="DIR", help="By default build/ and FILE's name without .py."
        ),
    ] = None,
    no_verify: Annotated[bool, typer.Option("--no-verify", help="Do not run the result.")] = False,
    buckets: Annotated[
        list[str] | None, repeated("--bucket", "SIZE=A,B,...", "A subfolder for each value.")
    ] = None,
) -> None:
    """Write the operators, the rewritten kernel and the plan, and verify them."""
    from gpsimd_compiler.driver.folder import earlier_files

    file = options.kernel_file()
    folder = output or Path("build", Path(file.partition(".py:")[0]).name.removesuffix(".py"))
    earlier_files(folder)
    if buckets:
        compiler = partial(gpsimd_compiler.compile_buckets, buckets=parse_buckets(buckets))
        results = _compile(compiler, file, options, verify=not no_verify)
        results.save(folder)
        show_buckets(results, folder, options.as_json)
        return
    result = _compile(gpsimd_compiler.compile, file, options, verify=not no_verify)
    result.save(folder)
    show_compiled(result, folder, options.as_json)


@app.command("explain", short_help="Say what would be offloaded, and why. Writes nothing.")
@sharing(CompileOptions)
def explain(options: CompileOptions) -> None:
    """List each region with its source lines, decision, reason and price. Writes nothing."""
    file = options.kernel_file()
    show_explained(_compile(gpsimd_compiler.compile, file, options, verify=False), options.as_json)


def _save(path: Path, result: Simulation) -> None:
    from gpsimd_compiler.driver.arrays import npz_bytes
    from gpsimd_compiler.files import write_file

    for name in (f"output_{number}" for number in range(len(result.outputs))):
        if name in result.written:
            raise InputError(
                f"expected to save a result as '{name}', found an argument of that name "
                "that the kernel writes in place",
                fix=f"rename the parameter '{name}'",
            )
    write_file(path, npz_bytes(result.arrays))


@app.command(short_help="Run a kernel or folder, and compare with its reference.")
def run(
    target: Annotated[
        str, typer.Argument(metavar="FILE|DIR", help="A kernel file or output folder.")
    ],
    on: Annotated[
        _On | None, typer.Option(help="By default host for a folder, interpreter for plain NKI.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For make_inputs.")] = 0,
    inputs: Annotated[
        Path | None, typer.Option(metavar="IN.npz", help="Arguments that override make_inputs.")
    ] = None,
    save: Annotated[Path | None, typer.Option(metavar="OUT.npz", help="Store the results.")] = None,
    sizes: Sizes = None,
    arguments: Arguments = None,
    offload: Mode = Offload.auto,
    lnc: Cores = None,
    max_instructions: MaxInstructions = None,
    toolchain: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="With --on device, use this copy of the paper's toolchain."
        ),
    ] = None,
    write_device_registers: WriteRegisters = False,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Run a kernel or an output folder, and compare the results with its reference."""
    from gpsimd_compiler.api import command
    from gpsimd_compiler.bucket_index import expect_no_buckets
    from gpsimd_compiler.cli.inputs import parse_inputs
    from gpsimd_compiler.driver.arrays import read_npz
    from gpsimd_compiler.report import verdict

    if on is not _On.device and (toolchain or write_device_registers):
        raise InputError("expected --on device with these options, found none", fix="add it")
    if on is _On.device and (sizes or lnc is not None):
        raise InputError("a built kernel has fixed sizes and cores", fix="compile and build again")
    expect_no_buckets(Path(target))
    size_values, given = parse_inputs(sizes, arguments)
    given |= read_npz(inputs) if inputs is not None else {}
    with users_output_aside(), progress(), command(max_instructions):
        if on is _On.device:
            from gpsimd_compiler.device.device_runs import run_on_device

            result = run_on_device(
                Path(target),
                seed,
                given,
                toolchain=toolchain,
                write_device_registers=write_device_registers,
            )
        else:
            result = gpsimd_compiler.simulate(
                target,
                given,
                on=cast(Any, on and on.value),
                seed=seed,
                sizes=size_values,
                offload=offload.value,
                lnc=lnc,
            )
    if save is not None:
        _save(save, result)
    warn(result.warnings)
    if as_json:
        print_json(result.to_json())
    else:
        print(verdict(result))
    if result.matches_reference is False:
        raise typer.Exit(CheckError.exit_status)


@app.command("target", short_help="Print a target's numbers, with their sources.")
def target_command(
    target: Annotated[str, typer.Argument(metavar=f"[{TARGETS}]")] = "trn3", debug: Debug = False
) -> None:
    """Print a target's numbers with their sources, as a file for --target."""
    from gpsimd_compiler.target.file import describe_target

    print(describe_target(target), end="")
