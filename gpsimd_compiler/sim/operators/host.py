"""Compiles operators natively, into a program that runs one call."""

import os
import re
import shutil
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from gpsimd_compiler.diagnostics import CheckError, GpsimdError, SourceLine
from gpsimd_compiler.sim.operators.compiling import (
    LANGUAGE_FLAGS,
    OPERATOR_FLAGS,
    RUNTIME,
    cached,
    run_tool,
    unity_source,
)
from gpsimd_compiler.sim.operators.elf import global_symbols, operator_names
from gpsimd_compiler.sim.operators.lines import SourceLines
from gpsimd_compiler.sim.operators.running import Limits, failure, run_simulator
from gpsimd_compiler.sim.operators.scalar_only import NO_FLOAT_FLAGS, refuse_float_helpers
from gpsimd_compiler.sim.operators.tools import HOST_COMPILER

_FRAME_POINTERS = "-fno-omit-frame-pointer"
_LINE_FLAGS = (_FRAME_POINTERS, "-gdwarf-4", "-g1")
# See hooks.hpp and bounds.cpp in runtime/sim/host. These rule out AddressSanitizer.
_HOOK_FLAGS = (
    *("-fsanitize=thread", "-U_FORTIFY_SOURCE", "-include", RUNTIME / "sim/host/hooked_memory.h"),
    *("-fsanitize=bounds", "-fno-sanitize-recover=bounds"),
    *(f"-fno-builtin-{name}" for name in ("memcpy", "memmove", "memset", "memcmp")),
)
_SANITIZER_FLAGS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g2")
# Copies are checked against the real stack, so locals must stay on it.
_SANITIZER_OPTIONS = "detect_leaks=0:detect_stack_use_after_return=0"
_SANITIZER_FINDING = re.compile(
    r"(?:runtime error|ERROR: AddressSanitizer): (.*?)(?: on .*)?$", re.M
)


class HostProgram:
    code_bytes = None
    data_bytes = None

    def __init__(
        self, sources: Sequence[Path], folder: Path, cflags: Sequence[str], sanitize: bool
    ) -> None:
        compiler = HOST_COMPILER.require()
        sanitizers = _SANITIZER_FLAGS if sanitize else ()
        checks = sanitizers or _HOOK_FLAGS
        flags = (*OPERATOR_FLAGS, *NO_FLOAT_FLAGS, *_LINE_FLAGS, *checks, *cflags)
        objects = [folder / f"operator{index}.o" for index in range(len(sources))]
        with ThreadPoolExecutor() as pool:
            runner = pool.submit(_build_runner, compiler, folder)
            for source, output in zip(sources, objects, strict=True):
                run_tool([*compiler, *flags, "-c", source, "-o", output], sources)
                undefined = (s.name for s in global_symbols([output]) if not s.is_defined)
                refuse_float_helpers(undefined, SourceLine(str(source)))

        self._sources = sources
        self._program = folder / "operators"
        libraries = ("-rdynamic", "-pthread", "-ldl", *sanitizers)
        run_tool([*compiler, *objects, runner.result(), *libraries, "-o", self._program])
        self.operators = operator_names(objects)
        addr2line = shutil.which("addr2line") or shutil.which("llvm-addr2line")
        self._lines = SourceLines(addr2line, self._program, sources)

    def run(self, name: str, call_file: Path, limits: Limits) -> None:
        command = [self._program, name, call_file, str(limits.host_seconds)]
        environment = {**os.environ, "ASAN_OPTIONS": _SANITIZER_OPTIONS}
        result = run_simulator(name, command, limits, environment)
        if result.returncode == 0:
            return
        if finding := _SANITIZER_FINDING.search(result.stderr):
            where = self._first_line_in(result.stderr)
            raise CheckError(f"operator {name}: a sanitizer found {finding[1]}", where=where)
        raise failure(name, result.returncode, result.stderr, self._lines)

    def _first_line_in(self, report: str) -> SourceLine | None:
        for source in self._sources:
            if mention := re.search(rf"{re.escape(source.name)}:(\d+)", report):
                return SourceLine(str(source), int(mention[1]))
        return None


@contextmanager
def caching_runner() -> Generator[None]:
    """Builds the runner on another core meanwhile, if the cache lacks it."""

    def build() -> None:
        # Whoever needs the runner will meet the same error, and report it.
        with (
            suppress(GpsimdError, OSError),
            tempfile.TemporaryDirectory(prefix="gpsimd-") as folder,
        ):
            _build_runner(HOST_COMPILER.require(), Path(folder))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(build)
        yield


def _build_runner(compiler: list[str], folder: Path) -> Path:
    """The runtime and the eight cores. At -O1 they build quickly and run fast enough."""
    runner = folder / "host-runner.o"
    source = unity_source(folder / "host-runner.cpp", "src/*.cpp", "sim/*.cpp", "sim/host/*.cpp")
    command = [*compiler, *LANGUAGE_FLAGS, "-O1", _FRAME_POINTERS, "-c", source, "-o", runner]
    return cached(runner, compiler, lambda: run_tool(command))
