"""Telling the markers of `gp.call` from ordinary instructions whose constants look like tags."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.neff.slots import Opcode, Slot
from gpsimd_compiler.target import DTYPE_CODES, TRN3
from gpsimd_nki import protocol
from gpsimd_nki.protocol import Marker, Role

_ADD, _FROM_POINTER, _FROM_SLOT = 4, 1, 0


@dataclass(frozen=True)
class Found:
    """A slot that has the form of a marker."""

    index: int
    site: int
    marker: Marker
    token: int
    """The byte offset of the tile that it fills, or reads its first operand from."""


def _as_marker(index: int, slot: Slot) -> Found | None:
    if slot.opcode == Opcode.MEMSET and slot[32] == DTYPE_CODES[DType.float32]:
        value_at, token_at = 40, 44
    elif slot.opcode == Opcode.TENSOR_SCALAR and (slot[35], slot[36], slot[37], slot[39]) == (
        _FROM_POINTER, _ADD, _ADD, _FROM_SLOT,
    ):  # fmt: skip
        value_at, token_at = 44, 40
    else:
        return None
    value: float = struct.unpack_from("<f", slot, value_at)[0]
    if not value.is_integer() or (fields := protocol.untag(int(value))) is None:
        return None
    site, marker = fields
    if (marker.role is Role.START) != (slot.opcode == Opcode.MEMSET):
        return None
    return Found(index, site, marker, slot.field(token_at, "I") % TRN3.sbuf_partition_bytes)


def marker_groups(pool: Sequence[Slot]) -> list[list[Found]]:
    """The markers of a Pool stream, by site and token, each group in stream order.

    A slot counts only together with two of other roles that have the same site number and token.
    No ordinary constant does that by chance.
    """
    groups: dict[tuple[int, int], list[Found]] = defaultdict(list)
    for index, slot in enumerate(pool):
        if (found := _as_marker(index, slot)) is not None:
            groups[found.site, found.token].append(found)
    return [group for group in groups.values() if len({each.marker.role for each in group}) > 2]


def find_markers(pool: Sequence[Slot]) -> dict[int, Found]:
    """Every marker of a Pool stream, by the index of its slot."""
    return {found.index: found for group in marker_groups(pool) for found in group}
