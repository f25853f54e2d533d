"""The user's kernel as it was traced, to hold the rewritten one against."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.driver.job import Inputs
from gpsimd_compiler.driver.operator_calls import CompiledCalls, with_hbm_table
from gpsimd_compiler.driver.unevaluated import Numbering
from gpsimd_compiler.frontend.kernel_file import KernelFile
from gpsimd_compiler.passes.hazards import warnings_of
from gpsimd_compiler.passes.hazards.hazard import Program
from gpsimd_compiler.sim.interpreter import CallHandler, Execution, Interpreter
from gpsimd_compiler.sim.interpreter.arbitrary import Arbitrary
from gpsimd_compiler.sim.interpreter.work import work_of
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.steps import step

_UNWRITTEN_INPUT = "to be fully written before the call"


def arbitrary_results(seed: int | None, numbers: Mapping[Operation, int]) -> Arbitrary | None:
    return None if seed is None else Arbitrary(seed, numbers)


@dataclass
class Original:
    """What must be noted of the user's kernel before the passes change it."""

    interpreter: Interpreter
    work: int
    """Of one run."""
    broken_rules: Counter[str]
    numbering: Numbering
    warnings: list[str] = field(default_factory=list[str])
    file: KernelFile | None = None
    """Only if the kernel has hand-written calls. They run on the host."""
    fills_inputs: bool = True
    """False once a hand-written call was seen to take a tile that is not fully written."""
    overwriting: InputError | None = None
    """Set once a hand-written operator was seen to change a tile that is only its input."""
    _built: ExitStack = field(default_factory=ExitStack)

    @staticmethod
    def of(*programs: nki.KernelOp, file: KernelFile | None = None) -> Original:
        with step("look for hazards"):
            checked = [Program(kernel) for kernel in programs]
            warnings = warnings_of(checked)
        rules = Counter(rule for program in checked for _, rule in program.broken_rules)
        interpreter, work = Interpreter(*programs), sum(map(work_of, programs))
        return Original(interpreter, work, rules, Numbering(programs), warnings, file)

    @cached_property
    def _calls(self) -> CompiledCalls:
        assert self.file is not None
        with step("build the hand-written C++"):
            library = OperatorLibrary.build(self.file.sources, "host", cflags=self.file.cflags)
        return CompiledCalls(self._built.enter_context(library))

    def _call(self, op: gpsimd.CallOp, memory: Mapping[SSAValue, NDArray[np.uint8]]) -> None:
        written = {tile.tensor for tile in op.outs}
        kept = {n: memory[t.tensor].copy() for n, t in enumerate(op.ins) if t.tensor not in written}
        self._calls(op, memory)
        for number, before in kept.items():
            if not np.array_equal(before, memory[op.ins[number].tensor]):
                self.overwriting = InputError(
                    f"expected '{op.callee}' only to read its input {number}, but it writes there, "
                    "so the instructions around it cannot be moved safely",
                    where=source_line(op),
                    fix="list that tile in outs as well, or pass --offload never",
                )

    def run(self, inputs: Inputs, seed: int | None = None) -> Execution:
        """`seed` is for the results of the instructions that are not evaluated."""

        def run(call: CallHandler | None = None, strict: bool = False) -> Execution:
            arbitrary = arbitrary_results(seed, self.numbering.numbers)
            return self.interpreter.run(inputs, call, strict_calls=strict, arbitrary=arbitrary)

        if self.file is None:
            return run()
        inputs = with_hbm_table(inputs, self.file.hbm)
        try:
            return run(self._call, self.fills_inputs)
        except CheckError as error:
            if _UNWRITTEN_INPUT not in error.message:
                raise
            # The operator may never read those bytes, which only its author knows.
            self.fills_inputs = False
            self.warnings.append(f"{error.where or 'kernel'}: {error.message}")
        return run(self._call)

    def close(self) -> None:
        self._built.close()
