"""The commands for machines with AWS's tools: `build` and `doctor`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import gpsimd_compiler
from gpsimd_compiler.assumptions import UnprovenInjection
from gpsimd_compiler.cli.display import print_table, progress, users_output_aside, warn
from gpsimd_compiler.cli.kernel_options import Toolchain, WriteRegisters
from gpsimd_compiler.cli.options import (
    AsJson,
    Debug,
    MaxInstructions,
    group,
    print_json,
    repeated,
)
from gpsimd_compiler.diagnostics import CheckError, InputError

app = group()


@app.command(short_help="Make a NEFF with the operators injected.")
def build(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="An output folder, or kernel.py with op.cpp.")
    ],
    toolchain: Toolchain = None,
    unproven: Annotated[
        list[str] | None, repeated("--unproven", "NAME", f"{', '.join(UnprovenInjection)}.")
    ] = None,
    max_instructions: MaxInstructions = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Compile a folder with AWS's tools, and inject its operators into the NEFF."""
    with users_output_aside(), progress():
        result = gpsimd_compiler.build(
            folder, toolchain=toolchain, unproven=unproven or (), max_instructions=max_instructions
        )
    warn(result.warnings)
    if as_json:
        print_json(result.to_json())
        return
    print(f"Injected {', '.join(result.entries) or 'nothing, since the kernel has no gp.call'}.")
    print(f"Wrote {result.neff}, proven no less safe than AWS's NEFF. Verdict: {result.verdict}.")
    for finding in result.not_proven:
        print(f"Not proven: {finding}")
    print("Not proven: that it runs. It has not been on a device, and needs a runner's mapping.")


@app.command()
def doctor(
    self_check: Annotated[
        bool, typer.Option("--self-check", help="Run two kernels at every level that is present.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="By default gpsimd-self-check.json."),
    ] = None,
    toolchain: Toolchain = None,
    write_device_registers: WriteRegisters = False,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Show which tools and versions are present, and what each unlocks."""
    from gpsimd_compiler.doctor import findings

    if self_check:
        path = output or Path("gpsimd-self-check.json")
        _self_check(path, toolchain, write_device_registers, as_json)
        return
    if output or toolchain or write_device_registers:
        raise InputError("expected --self-check with these options, found none", fix="add it")
    found = findings()
    if as_json:
        print_json({"tools": [finding._asdict() for finding in found]})
        return
    rows = [(f.name, f.version or f"MISSING: {f.install}", f.unlocks) for f in found]
    print_table(("Tool", "Found", "Unlocks"), [*rows])


def _headline(message: str) -> str:
    return message.partition("\n")[0].rstrip(":")


def _self_check(path: Path, toolchain: Path | None, may_write: bool, as_json: bool) -> None:
    from gpsimd_compiler.device.self_check import self_check
    from gpsimd_compiler.files import write_file
    from gpsimd_compiler.json_files import json_text

    with users_output_aside(), progress():
        report = self_check(toolchain, may_write)
    write_file(path, f"{json_text(report)}\n".encode())
    if as_json:
        print_json(report)
    else:
        rows = [
            (each["kernel"], each["level"], each["status"], _headline(each["detail"]))
            for each in report["checks"]
        ]
        print_table(("Kernel", "Level", "Result", "Detail"), [*rows])
        print(f"Wrote {path}. It has the whole messages; send it with any report of a problem.")
    if any(each["status"] == "failed" for each in report["checks"]):
        raise typer.Exit(CheckError.exit_status)
