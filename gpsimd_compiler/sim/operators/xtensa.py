"""Compiles operators for Xtensa, and runs them on the instruction simulator."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.sim.operators import elf
from gpsimd_compiler.sim.operators.compiling import (
    LANGUAGE_FLAGS,
    OPERATOR_FLAGS,
    RUNTIME,
    cached,
    run_tool,
    unity_source,
)
from gpsimd_compiler.sim.operators.lines import SourceLines
from gpsimd_compiler.sim.operators.loadable import check_sections
from gpsimd_compiler.sim.operators.running import Counts, Limits, failure, run_simulator
from gpsimd_compiler.sim.operators.scalar_only import refuse_float_helpers
from gpsimd_compiler.sim.operators.tools import HOST_COMPILER, XTENSA_COMPILER, XTENSA_LINKER
from gpsimd_compiler.target import TRN3, Cycles

_FEATURES = (
    *("windowed", "density", "loop", "prid", "timers1"),
    *("mul16", "mul32", "mul32high", "div32", "minmax", "nsa", "sext", "clamps"),
)
_FLAGS = (
    "--target=xtensa",
    *(word for name in _FEATURES for word in ("-Xclang", "-target-feature", "-Xclang", f"+{name}")),
    *OPERATOR_FLAGS,
    *("-ffreestanding", "-nostdlibinc", "-fno-builtin", "-fno-jump-tables", "-fno-use-cxa-atexit"),
    *("-fomit-frame-pointer", "-fno-addrsig", "-gdwarf-4", "-gline-tables-only"),
)
# The ESP32 has every option that the flags above use.
_ASSEMBLER_FLAGS = ("-cc1as", "-triple", "xtensa", "-target-cpu", "esp32", "-filetype", "obj")

# The simulator charges these their published cost.
_TIMED_FUNCTIONS = ("gp_barrier", "gp_exscan_add_u32")

_NEW_AND_DELETE = ("_Znw", "_Zna", "_Zdl", "_Zda")


class XtensaProgram:
    def __init__(self, sources: Sequence[Path], folder: Path, cflags: Sequence[str]) -> None:
        linker = XTENSA_LINKER.require()
        with ThreadPoolExecutor() as pool:
            simulator = pool.submit(_build_simulator, HOST_COMPILER.require(), folder)
            objects = [
                compile_object(source, folder / f"operator{index}.o", cflags)
                for index, source in enumerate(sources)
            ]
            runtime = build_runtime(folder)
        self._simulator = simulator.result()

        defined = {s.name for s in elf.global_symbols([*objects, runtime]) if s.is_defined}
        for source, compiled in zip(sources, objects, strict=True):
            _check_loadable(source, compiled, defined)
        self._linked = folder / "operators.elf"
        script = RUNTIME / "src/xtensa/operators.ld"
        self.operators = elf.operator_names(objects)
        # Parts of the runtime that the sources do not use must not count against the limits.
        own = [symbol.name for symbol in elf.global_symbols(objects) if symbol.is_defined]
        roots = [f"--undefined={name}" for name in (*own, *_TIMED_FUNCTIONS)]
        options = ["--no-relax", "--gc-sections", *roots, "-T", script]
        run_tool([*linker, *options, runtime, *objects, "-o", self._linked])
        addr2line = shutil.which(Path(linker[0]).with_name("xtensa-lx106-elf-addr2line"))
        self._lines = SourceLines(addr2line, self._linked, sources)

        self._code, self._data = folder / "code.bin", folder / "data.bin"
        self.code_bytes = self._code.write_bytes(elf.section_bytes(self._linked, ".text"))
        self.data_bytes = self._data.write_bytes(elf.section_bytes(self._linked, ".data"))
        _check_size(
            "code", self.code_bytes, TRN3.limits.code_bytes, "unroll less, or use fewer operators"
        )
        _check_size(
            "static data", self.data_bytes, TRN3.limits.data_bytes, "pass large tables in as tiles"
        )
        self._addresses = {s.name: s.address for s in elf.global_symbols([self._linked])}

    def run(self, name: str, call_file: Path, limits: Limits, costs: Cycles) -> Counts:
        functions = ("gp_run_operator", name, *_TIMED_FUNCTIONS)
        numbers = [*(self._addresses[each] for each in functions), limits.xtensa_instructions]
        settings = [f"{cost}={cycles}" for cost, cycles in asdict(costs).items()]
        command = [
            self._simulator,
            self._code,
            self._data,
            call_file,
            *map(str, numbers),
            *settings,
        ]
        result = run_simulator(name, command, limits)
        if result.returncode == 0:
            return Counts(*map(int, result.stdout.split()))
        raise failure(name, result.returncode, result.stderr, self._lines)


def compile_object(source: Path, output: Path, cflags: Sequence[str] = ()) -> Path:
    # By way of assembly text, because clang misaligns literal pools when it writes objects itself.
    clang = XTENSA_COMPILER.require()
    assembly = output.with_suffix(".s")
    run_tool([*clang, *_FLAGS, *cflags, "-S", "-x", "c++", source, "-o", assembly], [source])
    run_tool([*clang, *_ASSEMBLER_FLAGS, assembly, "-o", output])
    return output


def build_runtime(folder: Path) -> Path:
    runtime = folder / "xtensa-runtime.o"
    source = unity_source(folder / "xtensa-runtime.cpp", "src/*.cpp", "src/xtensa/*.cpp")
    flags = ("-ffunction-sections", "-fdata-sections")
    compiler = XTENSA_COMPILER.require()
    return cached(runtime, compiler, lambda: compile_object(source, runtime, flags))


def _build_simulator(compiler: list[str], folder: Path) -> Path:
    simulator = folder / "xtensa-simulator"
    source = unity_source(folder / "xtensa-simulator.cpp", "sim/*.cpp", "sim/xtensa/*.cpp")
    command = [*compiler, *LANGUAGE_FLAGS, "-O2", source, "-o", simulator]
    return cached(simulator, compiler, lambda: run_tool(command))


def _check_loadable(source: Path, compiled: Path, defined: set[str]) -> None:
    """Refuses what a device's loader would refuse, or what would hang its cores."""
    where = SourceLine(str(source))
    missing = sorted({symbol.name for symbol in elf.global_symbols([compiled])} - defined)
    refuse_float_helpers(missing, where)
    if any(name.startswith(_NEW_AND_DELETE) for name in missing):
        raise InputError(
            "uses new or delete, but the cores have no heap",
            where=where,
            fix="declare a local array of a fixed size, and work in blocks",
        )
    if missing:
        raise InputError(
            f"uses {', '.join(missing)}, which the operator runtime does not have",
            where=where,
            fix="define it yourself: the cores have no heap and no C or C++ library",
        )
    check_sections(source, compiled)


def _check_size(kind: str, size: int, limit: int, fix: str) -> None:
    if size > limit:
        raise InputError(
            f"the operators and their runtime have {size} bytes of {kind}, but {limit} fit", fix=fix
        )
