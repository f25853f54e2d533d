from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.irregular.idiom import IdiomOp


@dataclass(frozen=True)
class CompactSettings:
    padding: int
    """The place of the pairs that follow the last hit."""
    bound: int = 0
    """Unless it is 0, every row must be below it, hit or not."""
    batch: int = 1
    """How many chunks count as one in `batches`."""
    expected_hits: int = 0


@irdl_op_definition
class CompactOp(IdiomOp):
    """`(hits, rows, places) -> (pairs[, batches])`: lists the row and the place of each hit.

    All tiles hold 32-bit words. `rows` and `places` have one for each lookup, and `hits` one byte,
    which is 0 or 1. Lookups are taken in row-major order. With P partitions in `pairs`, the k-th
    hit is in partition `k % P`, at columns `2 * (k // P)` and the next; a *chunk* is two such
    columns. The remaining pairs are `(0, padding)`. `batches` is one word: how many groups of
    `batch` chunks hold any hit.

    It is a bounds error if a row is not below `bound`, as unsigned, or if the hits do not fit.
    """

    name = "irregular.compact"

    SETTINGS: ClassVar = CompactSettings
    COLUMN_MULTIPLE: ClassVar[int] = 16
    """Of `rows`, so that hits can be tested four words at a time."""

    @property
    def capacity(self) -> int:
        """How many pairs the list holds."""
        height, width = self.outs[0].shape
        return height * width // 2

    def verify_(self) -> None:
        super().verify_()
        if len(self.ins) != 3 or len(self.outs) not in (1, 2):
            raise VerifyException("expected (hits, rows, places) -> (pairs) or (pairs, batches)")
        for tile in (*self.ins, *self.outs):
            if not tile.dtype.is_integer or tile.dtype.size != 4:
                raise VerifyException(f"expected 32-bit integers, found {tile}")
        hits, rows, places = (tile.shape for tile in self.ins)
        if rows != places or rows != (hits[0], 4 * hits[1]) or rows[1] % self.COLUMN_MULTIPLE:
            raise VerifyException(
                f"expected rows and places of one shape, a multiple of {self.COLUMN_MULTIPLE} "
                f"wide, and a byte of hits for each, found {list(rows)}, {list(places)} and "
                f"{list(hits)} words"
            )
        settings: CompactSettings = self.settings
        if settings.batch < 1 or self.outs[0].shape[1] % (2 * settings.batch):
            raise VerifyException(
                f"expected whole batches of {settings.batch} chunks, found {self.outs[0]}"
            )
        if any(tile.shape != (1, 1) for tile in self.outs[1:]):
            raise VerifyException(f"expected one word as batches, found {self.outs[1]}")
        numbers = (settings.padding, settings.bound, settings.expected_hits)
        if not all(0 <= number < 2**32 for number in numbers):
            raise VerifyException("expected padding, bound and expected_hits from 0 to 2**32 - 1")
