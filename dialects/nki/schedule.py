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
"""As the reason for leaving it alone."""


def is_pinned(op: Operation) -> bool:
    marks = op.attributes
    return bool(marks) and (NO_REORDER in marks or EVENT in marks or DEPENDS_ON in marks)


def stretches(block: Block) -> Iterator[tuple[bool, list[Operation]]]:
    """The block's ops in runs, with whether each is one `no_reorder` block.

    What a pass has put between two ops of such a block counts as part of it.
    """
    ordered, rest = list[Operation](), list[Operation]()
    for op in block.ops:
        mark = op.attributes.get(NO_REORDER)
        if mark is None:
            rest.append(op)
        elif mark == NEXT and ordered:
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


def add_edge(consumer: Operation, producer: Operation, number: int) -> None:
    """`number` is the producer's alone."""
    producer.attributes[EVENT] = LiteralAttr(number)
    consumer.attributes[DEPENDS_ON] = LiteralAttr(tuple(sorted({*awaited(consumer), number})))
    # One order, so that the text does not depend on which edge came first.
    for op in (consumer, producer):
        op.attributes = dict(sorted(op.attributes.items()))
