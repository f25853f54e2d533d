"""Running a traced kernel once, with its operators at one of the levels of evidence."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.utils.exceptions import DiagnosticException, ParseError

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.driver.comparison import is_comparable, unspecified_note
from gpsimd_compiler.driver.folder import PROGRAM
from gpsimd_compiler.driver.hand_written import expect_sources
from gpsimd_compiler.driver.job import Inputs
from gpsimd_compiler.driver.operator_calls import CompiledCalls, map_tensors, with_hbm_table
from gpsimd_compiler.driver.user_passes import full_context
from gpsimd_compiler.frontend.kernel_file import KernelFile
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.results import Level, Simulation
from gpsimd_compiler.sim import ir
from gpsimd_compiler.sim.interpreter import Execution, Interpreter
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.sim.operators.running import Counts

_UNEVALUATED = "no result was evaluated, so none was compared with the reference"


def read_program(path: Path, needed_for: str) -> ModuleOp:
    try:
        module = Parser(full_context(), path.read_bytes(), str(path)).parse_module()
        module.verify()
    except (OSError, DiagnosticException, ParseError) as error:
        raise InputError(
            f"expected the IR, {needed_for}, but it cannot be read: {error}",
            where=SourceLine(str(path)),
            fix="run the C++ with --on host",
        ) from error
    return module


def has_calls(module: ModuleOp) -> bool:
    return bool(calls(nki.kernels(module)[0]))


def execute(
    module: ModuleOp,
    file: KernelFile | None,
    inputs: Inputs,
    on: Level,
    uncleared: Collection[str] = (),
) -> tuple[Execution, Counts | None]:
    """The results, and on xtensa what the operators took."""
    programs = nki.kernels(module)
    if not calls(kernel := programs[0]):
        return Interpreter(*programs).run(inputs), Counts(0, 0) if on == "xtensa" else None
    if file is None:
        raise InputError("a kernel with gp.call needs its file, beside which its operators lie")
    map_tensors(kernel, file.hbm)
    interpreter, inputs = Interpreter(kernel), with_hbm_table(inputs, file.hbm)
    where = source_line(calls(kernel)[0])
    if on == "interpreter" and not file.is_generated:
        raise InputError(
            f"the interpreter cannot run '{calls(kernel)[0].callee}', which is hand-written C++",
            where=where,
            fix="run it with --on host or --on xtensa",
        )
    if on == "interpreter":
        program = read_program(file.path.with_name(PROGRAM), "whose operators the interpreter runs")
        return interpreter.run(inputs, ir.call_handler(program)), None
    if not file.is_generated:
        expect_sources(file, where)
    with OperatorLibrary.build(file.sources, on, cflags=file.cflags) as library:
        library.costs = target_of(kernel).cycles
        library.uncleared = uncleared
        execution = interpreter.run(inputs, compiled := CompiledCalls(library))
    return execution, Counts(compiled.instructions, compiled.cycles) if on == "xtensa" else None


def as_simulation(
    on: Level,
    execution: Execution,
    counts: Counts | None,
    compared: bool,
    mismatch: str | None,
    hazards: Sequence[str] = (),
) -> Simulation:
    note = unspecified_note(execution.outputs)
    result = Simulation(
        on=on,
        outputs=[np.array(output.values) for output in execution.outputs],
        written={name: result.values for name, result in execution.written.items()},
        matches_reference=mismatch is None
        if compared and is_comparable(execution.outputs)
        else None,
        mismatch=mismatch,
        instructions=counts.instructions if counts is not None else None,
        modelled_cycles=counts.cycles if counts is not None else None,
        warnings=(*hazards, *filter(None, [note])),
    )
    return replace(result, uncompared=_UNEVALUATED) if compared else result
