"""The markers that stand for a call until it is injected: their tags and their order.

The protocol is that of He and Cong (arXiv:2611.11820), so that their tools and ours read the same
NEFFs. A marker is an ordinary GPSIMD instruction whose immediate, the tag, says what it marks.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

MARK = 1 << 20
"""The least tag."""

MAX_SITES = 256
MAX_INPUTS = 8
MAX_OUTPUTS = 8
SCRATCH_WORDS = 256
PARTITIONS = 128

_QUADRANT = 32
_ARGS, _CHUNKS = 16, 32
"""How many values those fields of a tag can hold."""

Chunks = Sequence[tuple[int, int]]
"""The partitions of a tile, in pieces of (start relative to the tile, size)."""


class Role(IntEnum):
    START = 0
    """Fills the site's token, which every later marker reads."""
    TOUCH = 1
    """Reads and writes a chunk of an input, and so shows its address."""
    CHAIN = 2
    """Makes the token depend on that touch."""
    FILL = 3
    """Writes the scratch tile, and so shows its address."""
    SCHAIN = 4
    """Makes the token depend on that fill."""
    JOIN = 5
    """Writes a chunk of an output, and so shows its address."""
    ORDER = 6
    """Makes the token depend on a chunk of an output of the previous site."""


class Marker(NamedTuple):
    role: Role
    arg: int
    chunk: int
    tag: int


def tag(site: int, role: Role, arg: int, chunk: int) -> int:
    fields = (("site", site, MAX_SITES), ("argument", arg, _ARGS), ("chunk", chunk, _CHUNKS))
    for what, value, limit in fields:
        if not 0 <= value < limit:
            raise ValueError(f"expected a {what} number from 0 to {limit - 1}, found {value}")
    return MARK + 4096 * site + 512 * role + 32 * arg + chunk


def untag(value: int) -> tuple[int, Marker] | None:
    """The site and the marker that have this tag, if any has."""
    site, rest = divmod(value - MARK, 4096)
    if not 0 <= site < MAX_SITES or rest // 512 not in list(Role):
        return None
    return site, Marker(Role(rest // 512), *divmod(rest % 512, _CHUNKS), value)


def chunks(first_partition: int, count: int) -> list[tuple[int, int]]:
    """Cuts a tile into pieces that may each be the operand of a compute instruction.

    A tile that starts inside a quadrant is extended downwards, so its first start is negative.
    """
    end = first_partition + count
    if not 0 <= first_partition < end <= PARTITIONS:
        raise ValueError(
            f"expected partitions within 0 to {PARTITIONS - 1}, "
            f"found {first_partition} to {end - 1}"
        )
    pieces: list[tuple[int, int]] = []
    at = first_partition - first_partition % _QUADRANT
    while at < end:
        aligned = (size for size in (128, 64) if at % size == 0 and at + size <= end)
        size = next(aligned, min(_QUADRANT, end - at))
        pieces.append((at - first_partition, size))
        at += size
    return pieces


def markers(
    site: int, ins: Sequence[Chunks], outs: Sequence[Chunks], previous_outs: Sequence[Chunks]
) -> list[Marker]:
    """Every marker of one site, in the order in which they are emitted."""
    fields = [(Role.START, 0, 0)]
    fields += [(Role.ORDER, *divmod(n, _CHUNKS)) for n in range(sum(map(len, previous_outs)))]
    for arg, chunk in _numbered(ins):
        fields += [(Role.TOUCH, arg, chunk), (Role.CHAIN, arg, chunk)]
    fields += [(Role.FILL, 0, 0), (Role.SCHAIN, 0, 0)]
    fields += [(Role.JOIN, arg, chunk) for arg, chunk in _numbered(outs)]
    return [Marker(role, arg, chunk, tag(site, role, arg, chunk)) for role, arg, chunk in fields]


def _numbered(tiles: Sequence[Chunks]) -> list[tuple[int, int]]:
    return [(arg, chunk) for arg, pieces in enumerate(tiles) for chunk in range(len(pieces))]
