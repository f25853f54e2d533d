"""Instructions that stand for an `nl` function whose own instructions AWS does not document.

They carry a name that says so. Like any name, it keeps them out of operators and in the kernel.
"""

from __future__ import annotations

from xdsl.ir import Operation

from gpsimd_compiler.dialects.nki.instructions import InstructionOp

PRINTED_AS_CALLS = frozenset(
    {"divide", "mod", "fmod", "sin", "cos", "tan", "ceil", "floor", "trunc", "negative"}
    | {"logical_not"}
)
"""Each is one instruction here, and is printed as the function again, for AWS to lower."""

_PREFIX = "stands_for_nl_"


def guess_label(function: str, number: int) -> str:
    return f"{_PREFIX}{function}_{number}"


def guessed_function(op: Operation | None) -> str | None:
    if not isinstance(op, InstructionOp) or "label" not in op.properties:
        return None
    label = str(op.arguments["name"])
    return label.removeprefix(_PREFIX).rpartition("_")[0] if label.startswith(_PREFIX) else None
