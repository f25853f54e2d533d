"""Which tiles can be applied to their table at once, and which instructions then go."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.passes.analysis.dependences import NOBODY, Step, dependences
from gpsimd_compiler.passes.analysis.liveness import is_harmless
from gpsimd_compiler.passes.scatter_adds.matching import Source, TileUpdate

Chain = list[TileUpdate]

_NEEDED = -1


def _kind(tile: TileUpdate) -> Hashable:
    return tile.table, tile.checked, tile.subtracts


def chains(
    tiles: Sequence[TileUpdate], accesses: Mapping[SSAValue, Sequence[int]]
) -> Iterator[Chain]:
    """Tiles, in the order of their scatters, between which nothing else touches the table."""
    latest: dict[SSAValue, Chain] = {}
    for tile in tiles:
        chain, steps = latest.get(tile.table.tensor), accesses[tile.table.tensor]
        if chain is not None and _kind(chain[-1]) == _kind(tile):
            first, end = bisect_right(steps, chain[-1].scatter), bisect_left(steps, tile.scatter)
            if list(steps[first:end]) == [tile.gather]:
                chain.append(tile)
                continue
        if chain is not None:
            yield chain
        latest[tile.table.tensor] = [tile]
    yield from latest.values()


class Uses:
    def __init__(self, ops: Sequence[Operation]) -> None:
        self._edges = dependences([Step.of(op) for op in ops])
        self._is_root = [not is_harmless(op) for op in ops]

    def private_steps(self, groups: Sequence[Chain], read: Sequence[Source]) -> list[list[int]]:
        """For each group, its scatters and all that serves only them, if `read` is still needed."""
        owners = {step: _NEEDED for step, is_root in enumerate(self._is_root) if is_root}
        scatters = {tile.scatter for group in groups for tile in group}
        for number, group in enumerate(groups):
            owners |= {step: number for tile in group for step in (tile.gather, tile.scatter)}
        for source in read:
            writers = self._edges[source.step].read(source.parameter).writers
            owners |= dict.fromkeys(writers - scatters - {NOBODY}, _NEEDED)
        private: list[list[int]] = [[] for _ in groups]
        for step in reversed(range(len(self._edges))):
            if (owner := owners.get(step)) is None:
                continue
            if owner != _NEEDED:
                private[owner].append(step)
            for earlier in self._edges[step].after_writes - scatters:
                owners[earlier] = owner if owners.get(earlier, owner) == owner else _NEEDED
        return [steps[::-1] for steps in private]
