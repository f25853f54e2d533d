"""The waits that come from SBUF and PSUM being finite.

Addresses are fixed before a kernel runs, so a tile cannot be written until the tiles that had its
bytes are done with. Here a tile lives from its first use to its last, and takes in program order
the bytes that have been free longest, whether or not they are adjacent. So every wait is for an
earlier step, and there is none if all tiles fit side by side.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.dependences import Edges, Step
from gpsimd_compiler.passes.analysis.footprints import placement
from gpsimd_compiler.passes.analysis.liveness import allocated_bytes
from gpsimd_compiler.target import Limits

Waits = dict[int, list[int]]
"""What each step must follow. A negative number is a join, which is over when all that it must
follow are. Joins keep the graph linear in size when both tiles have many users."""


@dataclass(slots=True)
class _Tile:
    size: int
    first: int
    last: int
    last_users: list[int]
    """When these have ended, so have all its users."""
    writers: list[int]


def reuse_waits(
    ops: Sequence[Operation], steps: Mapping[int, Step], edges: Sequence[Edges], limits: Limits
) -> Waits:
    """`steps` has those of `ops` that run, by position and in order."""
    tiles = _tiles(ops, steps, edges)
    waits: Waits = {}
    _allocate(tiles[nki.Buffer.sbuf], limits.sbuf_bytes, waits)
    _allocate(tiles[nki.Buffer.psum], limits.psum_bytes, waits)
    return waits


def _tiles(
    ops: Sequence[Operation], steps: Mapping[int, Step], edges: Sequence[Edges]
) -> dict[nki.Buffer, list[_Tile]]:
    """By first use. Placed tiles already wait for each other, and a loop's own end with it."""
    by_buffer = {nki.Buffer.sbuf: list[_Tile](), nki.Buffer.psum: list[_Tile]()}
    known: dict[SSAValue, _Tile] = {}
    for position, step in steps.items():
        op = ops[position]
        for access in step.accesses:
            view = access.target
            if not isinstance(view, nki.View) or (tiles := by_buffer.get(view.buffer)) is None:
                continue
            if (tile := known.get(tensor := view.tensor)) is None:
                if placement(tensor) is not None or (op.regions and op.is_ancestor(tensor.owner)):
                    continue
                size = allocated_bytes(view.storage)
                tiles.append(tile := _Tile(size, position, position, [position], []))
                known[tensor] = tile
            elif tile.last != position:
                if tile.last in edges[position].after_writes:
                    tile.last_users.pop()
                tile.last_users.append(position)
                tile.last = position
            if access.effect is not nki.Effect.READ:
                tile.writers.append(position)
    return by_buffer


def _allocate(tiles: Sequence[_Tile], limit: int, waits: Waits) -> None:
    """A kernel whose live tiles pass the limit is given just what they need, and never spills."""
    if sum(tile.size for tile in tiles) <= limit:
        return
    leaving = deque(sorted(tiles, key=attrgetter("last")))
    free = deque([(max(limit, _peak(tiles, leaving)), list[int]())])
    for tile in tiles:
        while leaving[0].last < tile.first:
            gone = leaving.popleft()
            free.append((gone.size, _joined(gone.last_users, waits)))
        needed, awaited = tile.size, list[int]()
        while needed > 0:
            size, users = free.popleft()
            awaited += users
            if size > needed:
                free.appendleft((size - needed, users))
            needed -= size
        if awaited := _joined(awaited, waits):
            for writer in tile.writers:
                waits.setdefault(writer, []).extend(awaited)


def _peak(by_first: Iterable[_Tile], by_last: Iterable[_Tile]) -> int:
    leaving, held, peak = deque(by_last), 0, 0
    for tile in by_first:
        while leaving[0].last < tile.first:
            held -= leaving.popleft().size
        held += tile.size
        peak = max(peak, held)
    return peak


def _joined(awaited: list[int], waits: Waits) -> list[int]:
    if len(awaited) <= 2:
        return awaited
    waits[join := -1 - len(waits)] = awaited
    return [join]
