"""Rewrites of a kernel that are proposed, but not yet chosen.

A proposal has the name of the idiom that it calls. Ops marked `{only_if = "f"}` take effect if it
is chosen, and ops marked `{unless = ["f"]}` then go. Proposals that replace the same op exclude
each other. With none chosen, the kernel is as the user wrote it.
"""

from __future__ import annotations

from collections.abc import Set
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute, Operation

from gpsimd_compiler.dialects import nki

_ONLY_IF, _UNLESS = "only_if", "unless"


def added_by(op: Operation) -> str | None:
    return name.data if isinstance(name := op.attributes.get(_ONLY_IF), StringAttr) else None


def replaced_by(op: Operation) -> list[str]:
    if not isinstance(names := op.attributes.get(_UNLESS), ArrayAttr):
        return []
    listed = cast(ArrayAttr[Attribute], names)
    return [name.data for name in listed if isinstance(name, StringAttr)]


def mark_added(op: Operation, proposal: str) -> None:
    op.attributes[_ONLY_IF] = StringAttr(proposal)


def mark_replaced(op: Operation, proposal: str) -> None:
    names = dict.fromkeys([*replaced_by(op), proposal])
    op.attributes[_UNLESS] = ArrayAttr(map(StringAttr, names))


def clear_marks(op: Operation) -> None:
    op.attributes.pop(_ONLY_IF, None)
    op.attributes.pop(_UNLESS, None)


def standing_ops(kernel: nki.KernelOp, chosen: Set[str] = frozenset()) -> list[Operation]:
    """The kernel's body, if these proposals and no others are chosen."""
    return [
        op
        for op in kernel.body.ops
        if not op.attributes
        or (
            ((name := added_by(op)) is None or name in chosen)
            and chosen.isdisjoint(replaced_by(op))
        )
    ]
