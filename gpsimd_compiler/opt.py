"""`gpsimd-opt`: xDSL's driver, which finds our dialects, passes and emitters by itself.

On top of `xdsl-opt` it reads kernel files, and reports bad input without a traceback.
"""

from __future__ import annotations

import argparse
import codecs
import io
import os
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import (
    ArgSpecParseError,
    DiagnosticException,
    ParseError,
)
from xdsl.xdsl_opt_main import xDSLOptMain

from gpsimd_compiler.diagnostics import GpsimdError, InputError, SourceLine
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.driver.checked_passes import apply_checked, first_invalid
from gpsimd_compiler.driver.user_passes import class_of, load_passes
from gpsimd_compiler.files import reporting_write_errors


@dataclass(frozen=True)
class _Checked(ModulePass):
    """A user's pass, whose faults are reported with its file and line."""

    inner: ModulePass

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.inner.name)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_checked(self.inner, ctx, op)


class _HeldOutput(io.StringIO):
    def close(self) -> None:
        """xDSL closes its output before it is known whether the run succeeded."""


class _Driver(xDSLOptMain):
    module: ModuleOp | None = None
    _held: _HeldOutput | None = None

    def run(self) -> None:
        super().run()
        if self._held is not None:
            # In place, to keep its permissions and links, and since it may be an open stream.
            with reporting_write_errors(path := Path(self.args.output_file)):
                path.write_bytes(self._held.getvalue().encode())

    def prepare_output(self) -> IO[str]:
        """A file is written only on success, so it may also be the input."""
        if self.args.output_file in (None, "-", "/dev/stdout"):
            return sys.stdout
        self._held = _HeldOutput()
        return self._held

    def get_input_stream(self) -> tuple[IO[bytes], str]:
        name = self.get_input_name()
        if name.rpartition(":")[0].endswith(".py") and not os.path.exists(name):
            return io.BytesIO(), "py"  # FILE:NAME, which `_trace` opens.
        stream, extension = super().get_input_stream()
        with stream:
            return io.BytesIO(stream.read().removeprefix(codecs.BOM_UTF8)), extension.lower()

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.add_argument("--debug", action="store_true", help="Show tracebacks")
        arg_parser.add_argument(
            "--load-pass",
            action="append",
            default=[],
            metavar="FILE.py",
            help="Register the passes that this file defines, for -p to name. May be repeated",
        )

    def setup_pipeline(self) -> None:
        loaded = load_passes(self.args.load_pass)
        for name, each in loaded.items():
            self.register_pass(name, lambda each=each: class_of(each))
        super().setup_pipeline()
        # With these flags xDSL's own handling of faults is what was asked for.
        if not (self.args.disable_verify or self.args.verify_diagnostics):
            passes = (_Checked(p) if p.name in loaded else p for p in self.pipeline.passes)
            self.pipeline = replace(self.pipeline, passes=tuple(passes))

    def register_all_frontends(self) -> None:
        super().register_all_frontends()
        self.available_frontends["py"] = self._trace

    def _trace(self, _: IO[bytes]) -> ModuleOp:
        from gpsimd_compiler.driver.job import Job
        from gpsimd_compiler.frontend.kernel_file import load_kernel_file

        with redirect_stdout(sys.stderr):
            return Job.of_file(load_kernel_file(self.get_input_name())).module()

    def prepare_input(self) -> tuple[list[tuple[IO[bytes], int]], str]:
        try:
            return super().prepare_input()
        except ValueError as error:
            raise InputError(
                str(error), fix="name the file .mlir or .py, or pass it on standard input"
            ) from error

    def apply_passes(self, prog: ModuleOp) -> None:
        self.module = prog
        try:
            target_of(prog)
        except InputError as error:
            error.where = SourceLine(self.get_input_name())
            raise
        super().apply_passes(prog)


def _run() -> None:
    try:
        driver = _Driver("The optimizer driver of gpsimd-compiler")
    except (ArgSpecParseError, ValueError) as error:
        raise InputError(str(error), fix="see --help for the passes and their options") from error
    try:
        driver.run()
    except UnicodeError as error:
        where = SourceLine(driver.get_input_name())
        raise InputError(str(error), where=where, fix="save the file as UTF-8") from error
    except (ParseError, OSError) as error:
        raise InputError(str(error).rstrip()) from error
    except DiagnosticException as error:
        op = first_invalid(driver.module) if driver.module is not None else None
        where = (op and source_line(op)) or SourceLine(driver.get_input_name())
        raise InputError(f"{op.name}: {error}" if op else str(error), where=where) from error


def main() -> None:
    try:
        _run()
    except GpsimdError as error:
        if "--debug" in sys.argv:
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
