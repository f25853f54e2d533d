"""The `gpsimd neff` commands."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from gpsimd_compiler import neff
from gpsimd_compiler.assumptions import UnprovenInjection
from gpsimd_compiler.cli.display import warn
from gpsimd_compiler.cli.options import AsJson, Debug, assignments, group, print_json, repeated
from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.files import expect_not_an_input
from gpsimd_compiler.neff.disassembly import dump_json
from gpsimd_compiler.neff.slots import ENGINES

app = group("Read, check and inject compiled NEFFs.")

_Neff = Annotated[Path, typer.Argument(metavar="NEFF")]
_Output = Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write.")]


def _show(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.to_json())
    else:
        print(result)


@app.command(short_help="Show a NEFF's target, packaging and subgraphs.")
def info(file: _Neff, as_json: AsJson = False, debug: Debug = False) -> None:
    """Show the target, the packaging, and the slots, markers and operators of each subgraph."""
    _show(neff.info(file), as_json)


@app.command()
def dump(
    file: _Neff,
    engines: Annotated[
        list[str] | None, typer.Argument(metavar="[ENGINE]...", help=f"{', '.join(ENGINES)}.")
    ] = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Disassemble the streams of all engines, or of some."""
    chosen = cast(Any, engines or ENGINES)
    try:
        if as_json:
            print_json(dump_json(neff.read(file), chosen))
        else:
            print(neff.dump(file, chosen))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough, as `head` has. Python flushes once more when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@app.command()
def check(
    file: _Neff,
    sites: Annotated[
        Path | None,
        typer.Option(metavar="RESOLVED", help="The calls' tiles, if other tools injected them."),
    ] = None,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Look for hangs, races and markers that were never injected."""
    _show(report := neff.check(file, sites), as_json)
    if report.verdict != "safe":
        raise typer.Exit(CheckError.exit_status)


@app.command()
def analyze(
    file: _Neff,
    plan: Annotated[Path, typer.Argument(metavar="PLAN", help="plan.json or sites.json.")],
    output: _Output,
    as_json: AsJson = False,
    debug: Debug = False,
) -> None:
    """Find the plan's markers, and recover the address of each tile."""
    expect_not_an_input(output, [file, plan])
    resolved = neff.analyze(file, plan)
    resolved.save(output)
    _show(resolved, as_json)
    if not as_json:
        print(f"Wrote {output}.")


@app.command()
def inject(
    file: _Neff,
    resolved: Annotated[Path, typer.Argument(metavar="RESOLVED", help="What analyze wrote.")],
    library: Annotated[Path, typer.Argument(metavar="LIBRARY", help="The operators, as ops.so.")],
    output: _Output,
    others: Annotated[
        list[str] | None, repeated("--library", "SUBGRAPH=FILE", "Another one for this subgraph.")
    ] = None,
    unproven: Annotated[
        list[str] | None, repeated("--unproven", "NAME", f"{', '.join(UnprovenInjection)}.")
    ] = None,
    debug: Debug = False,
) -> None:
    """Replace the markers by calls. Writes nothing unless that is proven no less safe."""
    own = assignments("--library", others, Path)
    expect_not_an_input(output, [file, resolved, library, *own.values()])
    original = neff.read(file)
    libraries = {subgraph.name: library for subgraph in original.subgraphs}
    for name in own.keys() - libraries.keys():
        raise InputError(f"expected a subgraph among {', '.join(libraries)}, found '{name}'")
    injection = neff.inject(original, resolved, libraries | own, unproven=unproven or ())
    injection.save(output)
    warn(injection.warnings)
    print(f"Injected {', '.join(site.entry for site in injection.sites)}.")
    print(f"Wrote {output}, proven no less safe than {file}. Not run on a device.")
