"""The options of the commands that work on kernels."""

from __future__ import annotations

import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import gpsimd_compiler
from gpsimd_compiler.assumptions import Assumption, Unproven
from gpsimd_compiler.cli.display import users_output_aside
from gpsimd_compiler.cli.options import (
    AsJson,
    Debug,
    MaxInstructions,
    repeated,
)
from gpsimd_compiler.diagnostics import InputError


class Offload(StrEnum):
    auto = "auto"
    always = "always"
    never = "never"


TARGETS = "trn3|trn2|FILE"
Sizes = Annotated[list[str] | None, repeated("--set", "SIZE=VALUE", "A size for make_inputs.")]
Arguments = Annotated[
    list[str] | None,
    repeated("--arg", "NAME=VALUE", "An argument: 'int32[128,512]', @x.npy or a constant."),
]
_Frozen = Annotated[
    list[str] | None, repeated("--freeze", "ARG", "Promise that it always holds these values.")
]
_Ranges = Annotated[
    list[str] | None,
    repeated("--range", "ARG=LO:HI", "Promise that its elements lie in this range."),
]
_Assume = Annotated[
    list[str] | None, repeated("--assume", "NAME", f"Rely on this: {', '.join(Assumption)}.")
]
_Unproven = Annotated[
    list[str] | None,
    repeated("--unproven", "NAME", f"Allow, though no device has run it: {', '.join(Unproven)}."),
]
Mode = Annotated[Offload, typer.Option(help="auto: what wins. always: whatever is legal.")]
Cores = Annotated[
    int | None, typer.Option("--lnc", metavar="1|2", help="The cores to launch on, as kernel[2].")
]
Toolchain = Annotated[
    Path | None, typer.Option(metavar="PATH", help="Use this copy of the paper's toolchain.")
]
WriteRegisters = Annotated[
    bool,
    typer.Option(
        "--write-device-registers",
        help="Let our runner write undocumented device registers.",
    ),
]


@dataclass(frozen=True)
class CompileOptions:
    """What `compile` and `explain` share."""

    file: Annotated[str | None, typer.Argument(metavar="FILE[:NAME]", help="A kernel file.")] = None
    sizes: Sizes = None
    arguments: Arguments = None
    freeze: _Frozen = None
    ranges: _Ranges = None
    assume: _Assume = None
    unproven: _Unproven = None
    offload: Mode = Offload.auto
    lnc: Cores = None
    max_instructions: MaxInstructions = None
    target: Annotated[
        str, typer.Option(metavar=TARGETS, help="The machine to model; see `gpsimd target`.")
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
