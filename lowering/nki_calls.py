"""Prints instructions as calls, with the scheduling edges between them."""

from __future__ import annotations

from collections.abc import Sequence

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki import schedule
from gpsimd_compiler.dialects.nki.guesses import PRINTED_AS_CALLS, guessed_function
from gpsimd_compiler.dialects.nki.signatures import Kind, Parameter
from gpsimd_compiler.lowering.nki_scope import Scope
from gpsimd_compiler.lowering.python_text import Group

_LIST_PARAMETERS = frozenset(
    {"pattern", "scales", "shuffle_mask", "channel_ids", "source_target_pairs"}
)
"""NKI documents these as lists, and all other sequences as tuples."""


class CallPrinter:
    """For the program of one core."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._events: dict[int, str] = {}
        self._awaiting: dict[int, list[str]] = {}

    def print(self, op: nki.InstructionOp) -> None:
        if guessed_function(op) in PRINTED_AS_CALLS:
            self._print_function(op)
        else:
            self._print_instruction(op)

    def _print_instruction(self, op: nki.InstructionOp) -> None:
        given = op.given_arguments
        if op.instruction == "tensor_scalar":
            given.setdefault("operand0", None)  # NKI wants it even for a unary operator
        result = given.pop(op.SIGNATURE.returns) if op.SIGNATURE.returns else None
        keywords = [
            self._keyword(parameter, given[parameter.name])
            for parameter in op.SIGNATURE.parameters
            if parameter.name in given
        ]
        module = self._scope.module(op.SIGNATURE.module)
        number, awaited = schedule.event(op), schedule.awaited(op)
        handle = "" if number is None and not awaited else self._scope.names.fresh(op.instruction)
        target = handle if result is None else self._scope.argument(result)
        call = f"{module}.{op.instruction}("
        self._scope.out.enclosed(f"{target} = {call}" if target else call, keywords, ")")
        self._print_edges(handle, number, awaited)

    def _print_function(self, op: nki.InstructionOp) -> None:
        given, function, dst = op.given_arguments, guessed_function(op), op.view("dst")
        keys = ["data"] if function == "logical_not" else ["data", "operand0", "data1", "data2"]
        operands = [self._scope.argument(given[key]) for key in keys if key in given]
        operands = operands[::-1] if given.get("reverse0") else operands
        call = Group(
            f"{self._scope.nl}.{function}(", [*operands, f"dtype={self._scope.nl}.{dst.dtype}"], ")"
        )
        if isinstance(op.prev_op, nki.AllocOp) and is_function_result(op.prev_op):
            self._scope.out.enclosed(
                f"{self._scope.argument(dst)} = {call.opening}", call.items, ")"
            )
        else:
            self._scope.out.enclosed(
                f"{self._scope.nisa}.tensor_copy(", [self._scope.argument(dst), call], ")"
            )

    def _print_edges(self, handle: str, number: int | None, awaited: Sequence[int]) -> None:
        """Each as soon as both of its instructions stand, since a producer may come second."""
        for producer in awaited:
            if producer in self._events:
                self._scope.out.line(f"{handle}.depends_on({self._events[producer]})")
            else:
                self._awaiting.setdefault(producer, []).append(handle)
        if number is not None:
            self._events[number] = handle
            for consumer in self._awaiting.pop(number, ()):
                self._scope.out.line(f"{consumer}.depends_on({handle})")

    def _keyword(self, parameter: Parameter, value: nki.Argument) -> str | Group:
        key = parameter.name
        if isinstance(value, list) and parameter.kind is Kind.CHANNELS:
            return Group(f"{key}=[", [f"[{self._scope.views.spell(view)}]" for view in value], "]")
        if isinstance(value, tuple) and parameter.kind is Kind.REPLICA_GROUP:
            ranks = self._scope.literal(value, as_list=True)
            return f"{key}={self._scope.module('nki.collectives')}.ReplicaGroup({ranks})"
        if isinstance(value, list):
            return self._scope.tiles(key, value)
        if isinstance(value, tuple) and key in _LIST_PARAMETERS:
            return Group(
                f"{key}=[", [self._scope.literal(item, as_list=True) for item in value], "]"
            )
        if isinstance(value, str) and parameter.enum is not None:
            return f"{key}={self._scope.nisa}.{parameter.enum}.{value}"
        if isinstance(value, str) and parameter.kind is Kind.OPERATOR:
            return f"{key}={self._scope.nl}.{value}"
        return f"{key}={self._scope.argument(value)}"


def is_function_result(op: nki.AllocOp) -> bool:
    """Whether the tile is what the `nl` function that comes next returns."""
    call = op.next_op
    if not isinstance(call, nki.InstructionOp) or guessed_function(call) not in PRINTED_AS_CALLS:
        return False
    return not op.properties and call.view("dst") == nki.View.whole(op.tensor)


def is_returned(op: nki.RegisterAllocOp) -> bool:
    """Whether the register is the value of the call that comes next."""
    query = op.next_op
    if not isinstance(query, nki.InstructionOp) or query.SIGNATURE.returns is None:
        return False
    return query.arguments[query.SIGNATURE.returns] is op.register
