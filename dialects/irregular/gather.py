from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.irregular.idiom import IdiomOp
from gpsimd_compiler.dialects.nki.arguments import is_list_of


@dataclass(frozen=True)
class GatherSettings:
    extent: int
    """How many rows the table has."""
    stride: int = 1
    width: int = 1
    """Row `i` is this many elements from `i * stride` on."""
    gathers_before: tuple[int, ...] = ()
    """For each scatter, how many gathers come before it."""
    heights: tuple[int, ...] = ()
    """For each scatter, how many partitions take part."""


@irdl_op_definition
class GatherOp(IdiomOp):
    """`(table, indices[, places, values]) -> (rows[, table])`: gathers and scatters, in order.

    The table is flat, in row-major order. Each column of `indices` is a gather, which gives `width`
    columns of `rows`. Each column of `places` is a scatter of `width` columns of `values`, in which
    the last partition wins among equal places. A gather sees the scatters before it and no others,
    and the second result is the table after all of them.

    It is a bounds error if an index or a place is not below `extent`, as unsigned.
    """

    name = "irregular.gather"

    SETTINGS: ClassVar = GatherSettings
    ROW_MULTIPLE: ClassVar[int] = 32
    """Of `indices`, so that they can be taken several at a time, and need few markers."""

    def verify_(self) -> None:
        super().verify_()
        settings: GatherSettings = self.settings
        order, heights = settings.gathers_before, settings.heights
        if not (is_list_of(order, int) and is_list_of(heights, int) and len(order) == len(heights)):
            raise VerifyException("expected gathers_before and heights to list each scatter")
        if (len(self.ins), len(self.outs)) != ((4, 2) if order else (2, 1)):
            raise VerifyException(
                "expected (table, indices) -> (rows), or with scatters "
                "(table, indices, places, values) -> (rows, table)"
            )
        table, indices, *scattered = self.ins
        if any(not t.dtype.is_integer or t.dtype.size != 4 for t in (indices, *scattered[:1])):
            raise VerifyException("expected 32-bit integers as indices and places")
        if any(tile.dtype != table.dtype for tile in (*scattered[1:], *self.outs)):
            raise VerifyException(f"expected values and results of {table.dtype}, like the table")
        reach = (settings.extent - 1) * settings.stride + settings.width
        is_positive = min(settings.extent, settings.width) > 0 and settings.stride >= settings.width
        if not is_positive or reach > table.shape[0] * table.shape[1]:
            raise VerifyException(f"expected rows that lie apart and within {table}")
        rows, gathers = indices.shape
        if rows % self.ROW_MULTIPLE:
            raise VerifyException(
                f"expected a multiple of {self.ROW_MULTIPLE} partitions of indices, found {rows}"
            )
        expected = [(rows, gathers * settings.width)]
        if order:
            most = max(heights)
            expected += [table.shape, (most, len(order)), (most, len(order) * settings.width)]
        if (found := [tile.shape for tile in (*self.outs, *scattered)]) != expected:
            raise VerifyException(
                f"expected results, places and values of shapes {expected}, found {found}"
            )
        if (steps := [0, *order, gathers]) != sorted(steps) or min(heights, default=1) < 1:
            raise VerifyException(
                f"expected positive heights, and gathers_before to rise from 0 to at most {gathers}"
            )
