from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.irregular.idiom import IdiomOp
from gpsimd_compiler.dtypes import DType

KEYS_IN_A_WORD = 4
"""If they are packed."""


@dataclass(frozen=True)
class HistogramSettings:
    edges: tuple[int, ...]
    slots: tuple[int, ...]
    group: int
    sums: bool
    shares: int
    packed: bool

    @property
    def bins(self) -> int:
        return max(self.slots) + 1

    @property
    def width(self) -> int:
        """The results of one share."""
        return 2 * self.bins + 1 if self.sums else self.bins


@irdl_op_definition
class HistogramOp(IdiomOp):
    """Counts a tile of int32 or uint32 keys into one row of int32.

    If `packed`, the keys are the unsigned bytes of the tile instead, the low byte of a word first.

    A key that is at least `n` of the ascending `edges` is in bin `slots[n]`, or in none if that
    is -1. Each row is cut into groups of `group` keys, and the count of a bin is the number of
    groups with a key in it. With `sums`, the counts are followed by the sums of the first 0, 1, ...
    and all of them.

    The rows are dealt out in `shares` blocks of `ceil(rows / shares)`, of which the last may be
    short or empty. The result has the above for each block in turn.
    """

    name = "irregular.histogram"

    SETTINGS: ClassVar = HistogramSettings

    @property
    def key_type(self) -> DType:
        return DType.uint8 if self.settings.packed else self.ins[0].dtype

    def verify_(self) -> None:
        super().verify_()
        settings: HistogramSettings = self.settings
        if [tile.dtype for tile in self.ins] not in ([DType.int32], [DType.uint32]):
            raise VerifyException("expected one tile of int32 or uint32 keys")
        edges, slots, (rows, columns) = settings.edges, settings.slots, self.ins[0].shape
        if any(type(number) is not int for number in (*edges, *slots)):
            raise VerifyException("expected integers as 'edges' and 'slots'")
        least, most = self.key_type.limits
        if not edges or any(a >= b for a, b in pairwise([least, *edges, most + 1])):
            raise VerifyException(
                f"expected ascending edges from {least + 1} to {most}, found {list(edges)}"
            )
        if len(slots) != len(edges) + 1 or min(slots) < -1 or max(slots) < 0:
            raise VerifyException(
                f"expected {len(edges) + 1} slots, each a bin or -1 and not all -1, "
                f"found {list(slots)}"
            )
        columns *= KEYS_IN_A_WORD if settings.packed else 1
        if settings.group < 1 or columns % settings.group:
            raise VerifyException(
                f"expected a group that divides {columns} keys, found {settings.group}"
            )
        if settings.packed and settings.group % KEYS_IN_A_WORD and KEYS_IN_A_WORD % settings.group:
            raise VerifyException(
                f"expected packed groups that straddle no words, found groups of {settings.group}"
            )
        if not 1 <= settings.shares <= rows:
            raise VerifyException(f"expected 1 to {rows} shares, found {settings.shares}")
        width = settings.shares * settings.width
        if [(tile.dtype, tuple(tile.shape)) for tile in self.outs] != [(DType.int32, (1, width))]:
            raise VerifyException(f"expected one result of int32[1, {width}]")
