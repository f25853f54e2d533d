"""Summing weights by cell, over lists that lie in HBM."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.irregular.idiom import IdiomOp
from gpsimd_compiler.dialects.nki.arguments import is_list_of

MOST_CELLS = 1 << 24


class Field(NamedTuple):
    """Of entry i, `(tensor[i * step + offset] >> shift) & mask`, with unsigned elements."""

    tensor: int
    """Its position among the mapped tensors."""
    elements: int
    bits: int
    step: int
    offset: int
    shift: int
    mask: int

    @property
    def entries(self) -> int:
        return self.elements // self.step


class Span(NamedTuple):
    """A list: the entries from `(base + begin) * unit` up to `(base + end) * unit`.

    The first three are places in the flattened tile of bounds. It is empty unless begin < end.
    """

    base: int
    begin: int
    end: int
    unit: int


@dataclass(frozen=True)
class AccumulateSettings:
    cell: tuple[int, ...]
    weight: tuple[int, ...]
    lists: tuple[tuple[int, ...], ...]
    cells: int
    """Entries for this cell or a later one are left out."""
    expected_lists: int = 1
    """That are not empty."""
    expected_entries: int = 0

    @property
    def fields(self) -> tuple[Field, Field]:
        return Field(*self.cell), Field(*self.weight)

    @property
    def spans(self) -> list[Span]:
        return [Span(*each) for each in self.lists]


@irdl_op_definition
class AccumulateOp(IdiomOp):
    """(addresses, bounds) -> sums. Each element of `sums`, in row-major order, is a cell.

    It gets the total weight of the entries that name it, over all lists, wrapped to its width.
    `addresses` is the value of `gp_hbm`. A list that leaves its tensors is a bounds error.

    The result is defined if, in each list, the cells ascend. Only those that are left out or have
    no weight may repeat.
    """

    name = "irregular.accumulate"

    SETTINGS: ClassVar = AccumulateSettings

    def verify_(self) -> None:
        super().verify_()
        ins = [str(tile.dtype) for tile in self.ins]
        if ins != ["int32"] * 2 or self.ins[0].shape != (1, 16):
            raise VerifyException("expected int32[1, 16] addresses and int32 bounds")
        if len(self.outs) != 1 or not self.outs[0].dtype.is_unsigned:
            raise VerifyException("expected one tile of unsigned sums")
        settings: AccumulateSettings = self.settings
        most = min(MOST_CELLS, self.outs[0].bytes // self.outs[0].dtype.size)
        if not 1 <= settings.cells <= most:
            raise VerifyException(f"expected 1 to {most} cells, found {settings.cells}")
        for field in (settings.cell, settings.weight):
            if not _is_field(field):
                raise VerifyException(f"expected ({', '.join(Field._fields)}), found {field}")
        places = self.ins[1].bytes // 4
        if not settings.lists or not all(_is_span(each, places) for each in settings.lists):
            raise VerifyException(
                f"expected lists of three places below {places} and a positive unit, "
                f"found {settings.lists}"
            )


def _is_field(listed: tuple[int, ...]) -> bool:
    if not is_list_of(listed, int) or len(listed) != len(Field._fields) or min(listed) < 0:
        return False
    field = Field(*listed)
    fits = field.shift < field.bits and field.mask < 1 << field.bits
    return field.bits in (8, 16, 32) and fits and field.offset < field.step <= field.elements


def _is_span(listed: tuple[int, ...], places: int) -> bool:
    if not is_list_of(listed, int) or len(listed) != len(Span._fields):
        return False
    return all(0 <= place < places for place in listed[:3]) and listed[3] > 0
