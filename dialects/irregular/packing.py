"""How the inputs and outputs of a map are laid out in the tiles of its call.

Ports with the same element size share one tile, so a call has at most three inputs and three
outputs. A row of the map is a run of adjacent columns, called a slot, and the rows that the merged
tiles have in one partition lie one after the other. So an operator sees a plain array of rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.map import MapOp, Port
from gpsimd_compiler.dtypes import DType


@dataclass(frozen=True)
class Pack:
    dtype: DType
    width: int
    """Elements in a slot."""
    columns: dict[int, int]
    """Where each of its ports starts within a slot."""

    @property
    def slot_bytes(self) -> int:
        return self.width * self.dtype.size

    def tile_type(self, region: MapOp) -> nki.TensorType:
        return nki.TensorType.of(self.dtype, (region.partitions, region.slots * self.width))


def packs(ports: Sequence[Port]) -> list[Pack]:
    found: list[Pack] = []
    for size in sorted({port.dtype.size for port in ports}, reverse=True):
        sharing = {number: port for number, port in enumerate(ports) if port.dtype.size == size}
        *starts, width = accumulate((port.lanes for port in sharing.values()), initial=0)
        first, *others = dict.fromkeys(port.dtype for port in sharing.values())
        found.append(
            Pack(first.raw if others else first, width, dict(zip(sharing, starts, strict=True)))
        )
    return found
