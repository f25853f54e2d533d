"""Recording `no_reorder`, `depends_on` and `with_schedule`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki import schedule
from gpsimd_compiler.frontend.errors import describe, suggestion
from gpsimd_compiler.frontend.recorder import Recorder, is_rehearsal, recorder
from gpsimd_compiler.frontend.values import items_of


@dataclass
class _Issued:
    ops: list[Operation] = field(default_factory=list[Operation])
    next_mark: StringAttr | None = None
    """Set inside `no_reorder`."""


_ISSUED: WeakKeyDictionary[Recorder, _Issued] = WeakKeyDictionary()


def _issued() -> _Issued:
    if (issued := _ISSUED.get(active := recorder())) is None:
        issued = _ISSUED[active] = _Issued()
    return issued


class NkiInstruction:
    """What an instruction returns."""

    def __init__(self, op: Operation, number: int) -> None:
        self._op, self._number = op, number

    def __repr__(self) -> str:
        return "an instruction"

    def _may_wait_for(self, producer: NkiInstruction) -> bool:
        if (scope := producer._op.parent) is self._op.parent:
            return True
        return scope is not None and scope.is_ancestor(self._op) and producer._number < self._number

    def depends_on(self, *producers: object) -> NkiInstruction:
        for producer in () if is_rehearsal() else producers:
            if not isinstance(producer, NkiInstruction) or producer._op is self._op:
                raise InputError(
                    f"expected another instruction to depend on, found {describe(producer)}",
                    fix="pass what an earlier call of a nki.isa function returned",
                )
            if not self._may_wait_for(producer):
                raise InputError(
                    "expected to depend on an instruction of the same run-time loop or before it, "
                    "found an edge across the end of a loop",
                    fix="drop the edge; what follows a loop waits for all of it",
                )
            schedule.add_edge(self._op, producer._op, producer._number)
        return self


REHEARSED = NkiInstruction(nki.instruction("rank_id"), 0)
"""Stands for every instruction that a rehearsal leaves out."""


def issue(op: Operation, spelled: str) -> NkiInstruction:
    """Appends an instruction or a call to the trace."""
    issued = _issued()
    if issued.next_mark is not None:
        op.attributes[schedule.NO_REORDER], issued.next_mark = issued.next_mark, schedule.NEXT
    issued.ops.append(recorder().add(op, spelled))
    return NkiInstruction(op, len(issued.ops) - 1)


def issued_count() -> int:
    return len(_issued().ops)


@contextmanager
def no_reorder() -> Generator[None]:
    issued = _issued()
    if issued.next_mark is not None:
        yield
        return
    issued.next_mark = schedule.FIRST
    try:
        yield
    finally:
        issued.next_mark = None


def expect_free_order(spelled: str) -> None:
    if _issued().next_mark is not None:
        raise InputError(
            f"expected no run-time loop inside nl.no_reorder, found {spelled}",
            fix="move the `with` block into the loop's body",
        )


def scheduled(function: Callable[..., Any], edges: object) -> Callable[..., Any]:
    """The function, followed by a `depends_on` for each (consumer, producers) pair of names."""
    pairs = [items_of(edge) or [] for edge in items_of(edges) or ()]
    if items_of(edges) is None or any(len(pair) != 2 for pair in pairs):
        raise InputError(
            f"expected pairs of instruction names as a schedule, found {describe(edges)}",
            fix='write, for example, with_schedule([("later", "earlier")])',
        )

    @functools.wraps(function)
    def wrapper(*positional: object, **keywords: object) -> Any:
        first = issued_count()
        result = function(*positional, **keywords)
        named = _named_since(first)
        for consumer, producers in () if is_rehearsal() else pairs:
            names = [producers] if (listed := items_of(producers)) is None else listed
            for later in _called(named, consumer):
                later.depends_on(*(each for name in names for each in _called(named, name)))
        return result

    return wrapper


def _named_since(first: int) -> dict[str, list[NkiInstruction]]:
    named: dict[str, list[NkiInstruction]] = {}
    for number, op in enumerate(_issued().ops[first:], first):
        if isinstance(op, nki.InstructionOp) and isinstance(name := op.arguments.get("name"), str):
            named.setdefault(name, []).append(NkiInstruction(op, number))
    return named


def _called(named: dict[str, list[NkiInstruction]], name: object) -> list[NkiInstruction]:
    if not isinstance(name, str) or name not in named:
        raise InputError(
            f"expected the name of an instruction in the schedule, found {name!r}",
            fix=suggestion(str(name), named) or "give the instruction that name with name=",
        )
    return named[name]
