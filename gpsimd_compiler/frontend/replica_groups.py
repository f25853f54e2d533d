"""The ranks that take part in a collective."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.frontend.errors import describe
from gpsimd_compiler.frontend.values import as_integers


@dataclass(frozen=True, init=False)
class ReplicaGroup:
    """Lists of ranks. The ranks of each list run a collective among themselves."""

    ranks: tuple[tuple[int, ...], ...]

    def __init__(self, value: Iterable[Iterable[int]]) -> None:
        try:
            ranks = tuple(as_integers(list(group), "a rank") for group in value)
        except TypeError:
            raise InputError(
                f"expected lists of ranks for a ReplicaGroup, found {describe(value)}",
                fix="write, for example, ReplicaGroup([[0, 1], [2, 3]])",
            ) from None
        object.__setattr__(self, "ranks", ranks)
