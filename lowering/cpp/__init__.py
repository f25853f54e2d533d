"""Operators as C++ against the `gp::` API."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.utils.target import Target

from gpsimd_compiler.diagnostics import SourceLine
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import call_stacks, describe, kernel_lines
from gpsimd_compiler.lowering.cpp.statements import Statements
from gpsimd_compiler.lowering.rendering import one_line, render


def _comment(stack: tuple[SourceLine, ...]) -> str:
    """`kernel.py:40 > 12`: line 40 calls a helper, in which line 12 is the instruction."""
    frames = stack[::-1]
    callers = (None, *frames)
    parts = (
        str(frame.line if caller is not None and caller.file == frame.file else frame)
        for caller, frame in zip(callers, frames, strict=False)
    )
    return one_line(" > ".join(parts))


def _comments(operator: gpsimd.OperatorOp) -> dict[Attribute, str]:
    locations = {op.location for op in operator.walk()} - {operator.location}
    return {at: _comment(stacks[0]) for at in locations if len(stacks := call_stacks(at)) == 1}


def _tiles(tiles: Sequence[nki.TensorType]) -> str:
    return ", ".join(f"{tile.dtype}{list(tile.shape)}" for tile in tiles)


def print_operators(module: ModuleOp) -> str:
    """One source file with every `gpsimd.operator` of the module."""
    operators = gpsimd.operators(module)
    bodies = [Statements(operator, _comments(operator)) for operator in operators]
    printed = [
        {
            "name": operator.symbol,
            "source": one_line(describe(kernel_lines([operator.location]))),
            "ins": _tiles([nki.tensor_type(tile) for tile in operator.ins]),
            "outs": _tiles([nki.tensor_type(tile) for tile in operator.outs]),
            "body": "\n".join(body.lines),
        }
        for operator, body in zip(operators, bodies, strict=True)
    ]
    used = {name for each in printed for name in re.findall(r"\w+", each["body"])}
    may_warn = any(body.has_constant_comparison for body in bodies)
    return render("op.cpp.jinja", operators=printed, used=used, may_warn=may_warn)


@dataclass(frozen=True)
class CppTarget(Target):
    """Emits `op.cpp`: the C++ of each `gpsimd.operator`."""

    name = "gpsimd-cpp"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        output.write(print_operators(module))
