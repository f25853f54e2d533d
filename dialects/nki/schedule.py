"""What a kernel tells NKI's scheduler, as attributes of its instructions and calls.

An op with any of them is pinned: no pass removes it, or moves it past another pinned op.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block, Operation

from gpsimd_compiler.dialects.nki.arguments import LiteralAttr

NO_REORDER = "no_reorder"
"""On each op of an `nl.no_reorder()` block: `FIRST` or `NEXT`."""
FIRST, NEXT = StringAttr("first"), StringAttr("next")
EVENT = "event"
"""The number by which others wait for this op."""
DEPENDS_ON = "depends_on"
"""The events that this op waits for."""

PINNED = "its order is pinned by no_reorder, depends_on or with_schedule"
BACKWARD = "the kernel schedules an instruction after a later one, which a call could contradict"
"""Reasons for leaving instructions alone."""


def is_pinned(op: Operation) -> bool:
    marks = op.attributes
    return bool(marks) and (NO_REORDER in marks or EVENT in marks or DEPENDS_ON in marks)


def stretches(block: Block) -> Iterator[tuple[bool, list[Operation]]]:
    """The block's ops in runs, with whether each is one `no_reorder` block.

    What a pass has put between two ops of such a block counts as part of it. A run-time loop
    may not be, and need not: all engines finish before it and after it.
    """
    ordered, rest = list[Operation](), list[Operation]()
    for op in block.ops:
        mark = op.attributes.get(NO_REORDER)
        if mark is None:
            rest.append(op)
        elif mark == NEXT and ordered and not any(each.regions for each in rest):
            ordered += [*rest, op]
            rest = []
        else:
            yield from (run for run in ((True, ordered), (False, rest)) if run[1])
            ordered, rest = [op], []
    yield from (run for run in ((True, ordered), (False, rest)) if run[1])


def event(op: Operation) -> int | None:
    mark = op.attributes.get(EVENT)
    return cast(int, mark.data) if isinstance(mark, LiteralAttr) else None


def awaited(op: Operation) -> tuple[int, ...]:
    mark = op.attributes.get(DEPENDS_ON)
    return cast(tuple[int, ...], mark.data) if isinstance(mark, LiteralAttr) else ()


def has_backward_edge(kernel: Operation) -> bool:
    """Whether an op waits for a later one. A call between them could close that into a cycle."""
    seen: set[int | None] = set()
    for op in filter(is_pinned, kernel.walk()):
        if not seen.issuperset(awaited(op)):
            return True
        seen.add(event(op))
    return False


def add_edge(consumer: Operation, producer: Operation, number: int) -> None:
    """`number` is the producer's alone."""
    producer.attributes[EVENT] = LiteralAttr(number)
    consumer.attributes[DEPENDS_ON] = LiteralAttr(tuple(sorted({*awaited(consumer), number})))
    # One order, so that the text does not depend on which edge came first.
    for op in (consumer, producer):
        op.attributes = dict(sorted(op.attributes.items()))
