"""The `gpsimd` command."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from gpsimd_compiler.cli import devices, kernels, neffs
from gpsimd_compiler.cli.options import Debug, group
from gpsimd_compiler.diagnostics import CheckError, GpsimdError

app = group("Offload the integer work of NKI kernels to Trainium's GPSIMD cores.")
app.add_typer(kernels.app)
app.add_typer(devices.app)
app.add_typer(neffs.app, name="neff")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib import metadata

        print(f"gpsimd-compiler {metadata.version('gpsimd-compiler')}")
        raise typer.Exit


@app.callback()
def _options(  # pyright: ignore[reportUnusedFunction]
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
    debug: Debug = False,
) -> None:
    pass


def _at_exit() -> None:
    sys.stdout.flush()
    os.dup2(2, 1)
    gc.freeze()  # Freeing the IR object by object would only delay the exit.


def main() -> None:
    # The IR is a large graph that lives to the end, so looking for cycles in it is wasted time.
    gc.set_threshold(100_000, 50, 100)
    try:
        app()
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        if not isinstance(error, GpsimdError):
            fix = "this is a bug in gpsimd-compiler; --debug shows the traceback to report"
            error = CheckError(f"internal error: {type(error).__name__}: {error}", fix=fix)
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        # Registered last, it runs before the exit handlers of the user's file, which may print.
        atexit.register(_at_exit)
