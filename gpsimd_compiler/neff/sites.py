"""Call sites as they lie in a compiled NEFF: where their tiles and their markers are."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.json_files import Json
from gpsimd_compiler.target import DTYPE_CODES


@dataclass(frozen=True)
class Tile:
    first_partition: int
    partitions: int
    offset: int
    """Bytes into a partition."""
    dtype: DType
    dims: tuple[tuple[int, int], ...]
    """(step, count) in elements, innermost first."""

    @property
    def elements(self) -> int:
        """In each partition."""
        return math.prod(count for _, count in self.dims)

    def byte_offsets(self) -> Iterator[int]:
        size = self.dtype.size
        axes = [[step * size * index for index in range(count)] for step, count in self.dims]
        return (self.offset + sum(parts) for parts in product(*axes, range(size)))

    def overlaps(self, other: Tile) -> bool:
        first = max(self.first_partition, other.first_partition)
        end = min(tile.first_partition + tile.partitions for tile in (self, other))
        return first < end and not set(self.byte_offsets()).isdisjoint(other.byte_offsets())

    def __str__(self) -> str:
        place = f"from partition {self.first_partition}, byte {self.offset:#x}"
        layout = "" if self.dims == ((1, self.elements),) else f", (step, count) {list(self.dims)}"
        return f"{self.dtype}[{self.partitions}, {self.elements}] {place}{layout}"

    def to_json(self) -> Json:
        return {
            "part0": self.first_partition,
            "nparts": self.partitions,
            "offset": self.offset,
            "dtype": self.dtype.value,
            "dtype_code": DTYPE_CODES[self.dtype],
            "elem_bytes": self.dtype.size,
            "dims": [list(dim) for dim in self.dims],
            "elems": self.elements,
        }

    @staticmethod
    def from_json(data: Json) -> Tile:
        dims = tuple((step, count) for step, count in data["dims"])
        return Tile(data["part0"], data["nparts"], data["offset"], DType(data["dtype"]), dims)


@dataclass(frozen=True)
class ResolvedSite:
    site: int
    kernel: str
    """The operator."""
    ins: tuple[Tile, ...]
    outs: tuple[Tile, ...]
    scratch: Tile
    markers: tuple[int, ...]
    """The slots of the Pool stream before injection, in order."""
    effective: tuple[int, ...]
    """Those of the touches, the fill and the joins."""
    subgraph: str | None = None
    """None in a file of the paper's toolchain, which takes only one."""
    planned: Json | None = field(default=None, compare=False)
    """The site's `markers`, `injection` and `in_place` from `plan.json`, if it came from one."""
    needs_scratch: bool = True
    """False if the operator never touches its scratch tile, which is then not cleared."""

    @property
    def entry(self) -> str:
        return f"{self.kernel}__s{self.site}"

    @property
    def labelled_tiles(self) -> list[tuple[str, Tile]]:
        sides = (("input", self.ins), ("output", self.outs))
        tiles = [(f"{side} {n}", tile) for side, each in sides for n, tile in enumerate(each)]
        return [*tiles, ("scratch", self.scratch)]

    def to_json(self) -> Json:
        unneeded = None if self.needs_scratch else False
        ours = {"subgraph": self.subgraph, "plan": self.planned, "needs_scratch": unneeded}
        return {
            "site": self.site,
            "kernel": self.kernel,
            "entry": self.entry,
            "ins": [tile.to_json() for tile in self.ins],
            "outs": [tile.to_json() for tile in self.outs],
            "scratch": self.scratch.to_json(),
            "markers": list(self.markers),
            "effective": list(self.effective),
        } | {key: value for key, value in ours.items() if value is not None}

    @staticmethod
    def from_json(data: Json) -> ResolvedSite:
        """`data` must already have passed the schema."""
        return ResolvedSite(
            site=data["site"],
            kernel=data["kernel"],
            ins=tuple(map(Tile.from_json, data["ins"])),
            outs=tuple(map(Tile.from_json, data["outs"])),
            scratch=Tile.from_json(data["scratch"]),
            markers=tuple(data["markers"]),
            effective=tuple(data["effective"]),
            subgraph=data.get("subgraph"),
            planned=data.get("plan"),
            needs_scratch=data.get("needs_scratch") is not False,
        )
