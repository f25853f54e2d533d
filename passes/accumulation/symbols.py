"""What an element of a tile can hold in a loop over a list."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.accumulation.history import Numbers


@dataclass(frozen=True)
class Counter:
    """`(index + base) * scale`, where `base` is an element of a tile that the loop only reads."""

    base: nki.View | None = None
    scale: int = 1
    is_carried: bool = False
    """Then `base` itself counts: the loop advances it, and the index is taken from its start."""


@dataclass(frozen=True)
class Advanced:
    """A carried counter for the next trip."""

    counter: Counter
    by: float


@dataclass(frozen=True)
class Bits:
    """`((element >> shift) & mask) << up`, of the block that starts at `counter * stride`."""

    tensor: SSAValue
    counter: Counter
    stride: int
    mask: int
    shift: int = 0
    up: int = 0


@dataclass(frozen=True)
class Cell:
    """What the accumulator held at a cell, with or without a weight added."""

    accumulator: SSAValue
    cell: Bits
    weight: Bits | None = None


Symbol = Counter | Advanced | Bits | Cell


class Values(NamedTuple):
    """For each element its symbol's number, and the elements of the block that it is made from."""

    symbols: Numbers
    first: Numbers
    second: Numbers


def shifted(bits: Bits, operator: object, number: int) -> Bits | None:
    if operator == "bitwise_and":
        return replace(bits, mask=bits.mask & (number % 2**32) >> bits.up)
    if operator not in ("left_shift", "right_shift") or not 0 <= number < 32:
        return None
    up = bits.up + (number if operator == "left_shift" else -number)
    if up < 0:
        return replace(bits, mask=bits.mask >> -up, shift=bits.shift - up, up=0)
    return replace(bits, mask=bits.mask & (2**32 - 1) >> up, up=up)
