"""The commands that work on kernels: `compile`, `explain`, `run` and `target`."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import typer

import gpsimd_compiler
from gpsimd_compiler.assumptions import Assumption, Unproven
from gpsimd_compiler.cli.display import (
    progress,
    show_buckets,
    show_compiled,
    show_explained,
    users_output_aside,
    warn,
)
from gpsimd_compiler.cli.flag_values import parse_buckets, parse_inputs, parse_range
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


class _Offload(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


class _On(StrEnum):
    interpreter = "interpreter"
    host = "host"
    xtensa = "xtensa"
    device = "device"


_TARGETS = "trn3|trn2|FILE"
_Sizes = Annotated[list[str] | None, repeated("--set", "SIZE=VALUE", "A size for make_inputs.")]
_Arguments = Annotated[
    list[str] | None,
    repeated("--arg", "NAME=VALUE", "An argument: 'int32[128,512]', @x.npy or a constant."),
]
_Frozen = Annotated[list[str] | None, repeated("--freeze", "ARG", "It always holds these values.")]
_Ranges = Annotated[
    list[str] | None, repeated("--range", "ARG=LO:HI", "Its elements lie in this range.")
]
_Assume = Annotated[list[str] | None, repeated("--assume", "NAME", f"{', '.join(Assumption)}.")]
_Unproven = Annotated[list[str] | None, repeated("--unproven", "NAME", f"{', '.join(Unproven)}.")]
_Mode = Annotated[_Offload, typer.Option(help="always ignores the price, never the legality.")]
_Cores = Annotated[
    int | None, typer.Option("--lnc", metavar="1|2", help="The cores to launch on, as kernel[2].")
]
Toolchain = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Use this copy of the paper's toolchain.")
]
WriteRegisters = Annotated[
    bool,
    typer.Option(
        "--write-device-registers", help="Let our runner write undocumented device registers."
    ),
]


@dataclass(frozen=True)
class _Options:
    """What `compile` and `explain` share."""

    file: Annotated[str | None, typer.Argument(metavar="FILE[:NAME]", help="A kernel file.")] = None
    sizes: _Sizes = None
    arguments: _Arguments = None
    freeze: _Frozen = None
    ranges: _Ranges = None
    assume: _Assume = None
    unproven: _Unproven = None
    offload: _Mode = _Offload.auto
    lnc: _Cores = None
    max_instructions: MaxInstructions = None
    target: Annotated[
        str, typer.Option(metavar=_TARGETS, help="The machine to model; see `gpsimd target`.")
    ] = "trn3"
    pipeline: Annotated[
        str | None, typer.Option(metavar="PASSES", help="Run these instead: 'a,b{x=1},c'.")
    ] = None
    load_pass: Annotated[
        list[str] | None, repeated("--load-pass", "FILE.py", "Use the passes that it defines.")
    ] = None
    print_pipeline: Annotated[
        bool, typer.Option("--print-pipeline", help="Print the passes and stop. Needs no FILE.")
    ] = False
    print_ir_after: Annotated[
        list[str] | None, repeated("--print-ir-after", "PASS", "Print the IR after it, to stderr.")
    ] = None
    print_ir_after_all: Annotated[
        bool, typer.Option("--print-ir-after-all", help="Print the IR after every pass.")
    ] = False
    time_passes: Annotated[
        bool, typer.Option("--time-passes", help="Print the time of every step, to stderr.")
    ] = False
    as_json: AsJson = False
    debug: Debug = False

    def kernel_file(self) -> str:
        """Or else prints the pipeline and exits, if that is all that was asked for."""
        if self.print_pipeline:
            with users_output_aside():
                text = gpsimd_compiler.pipeline_text(
                    self.pipeline, passes=self.load_pass or (), offload=self.offload.value
                )
            print(json.dumps({"pipeline": text}) if self.as_json else text)
            raise typer.Exit
        if self.file is None:
            raise InputError("expected a kernel FILE, found none", fix="see --help")
        return self.file


def _compile(
    compiler: Callable[..., _Result], file: str, options: _Options, verify: bool
) -> _Result:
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


@app.command("compile")
@sharing(_Options)
def compile_command(
    options: _Options,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="By default build/FILE.")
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


@app.command("explain")
@sharing(_Options)
def explain(options: _Options) -> None:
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


@app.command()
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
    sizes: _Sizes = None,
    arguments: _Arguments = None,
    offload: _Mode = _Offload.auto,
    lnc: _Cores = None,
    max_instructions: MaxInstructions = None,
    toolchain: Toolchain = None,
    write_device_registers: WriteRegisters = False,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Run a kernel or an output folder, and compare the results with its reference."""
    from gpsimd_compiler.api import command
    from gpsimd_compiler.bucket_index import expect_no_buckets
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


@app.command("target")
def target_command(
    target: Annotated[str, typer.Argument(metavar=f"[{_TARGETS}]")] = "trn3", debug: Debug = False
) -> None:
    """Print a target's numbers with their sources, as a file for --target."""
    from gpsimd_compiler.target.file import describe_target

    print(describe_target(target), end="")
