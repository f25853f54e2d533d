"""Writes a call's markers as `nki.isa` instructions, to AWS's tracer or to ours."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from gpsimd_nki import protocol
from gpsimd_nki.protocol import Chunks, Marker, Role

Tile = Any
"""An `NkiTensor`, of whichever `nki` is tracing."""


class MarkerEmitter:
    """Numbers the sites of one trace, and orders each after the one before."""

    def __init__(self) -> None:
        self._site = 0
        self._previous_outs: list[Tile] = []
        self.sites: list[dict[str, Any]] = []
        """The calls so far, as `sites.json` lists them."""

    def emit(self, name: str, ins: Sequence[Tile], outs: Sequence[Tile]) -> None:
        _check(name, ins, outs)
        chunked = ([_chunks(tile) for tile in tiles] for tiles in (ins, outs, self._previous_outs))
        markers = protocol.markers(self._site, *chunked)
        site = _Site(ins, outs, self._previous_outs)
        for marker in markers:
            site.write(marker)
        self.sites.append(
            {
                "site": self._site,
                "kernel": name,
                "ins": [*map(_described, ins)],
                "outs": [*map(_described, outs)],
                "scratch": _described(site.scratch),
            }
        )
        self._site += 1
        self._previous_outs = list(outs)


class _Site:
    def __init__(self, ins: Sequence[Tile], outs: Sequence[Tile], previous: Sequence[Tile]) -> None:
        self._nl: Any = import_module("nki.language")
        self._nisa: Any = import_module("nki.isa")
        self._ins, self._outs = ins, outs
        self._awaited = (_piece(tile, *chunk) for tile in previous for chunk in _chunks(tile))
        nl = self._nl
        self.scratch = nl.ndarray((1, protocol.SCRATCH_WORDS), dtype=nl.int32, buffer=nl.sbuf)
        self._token = nl.ndarray((protocol.PARTITIONS, 1), dtype=nl.float32, buffer=nl.sbuf)

    def write(self, marker: Marker) -> None:
        tag, engine, add = float(marker.tag), self._nisa.engine.gpsimd, self._nl.add
        if marker.role is Role.START:
            self._nisa.memset(dst=self._token, value=tag, engine=engine)
            return
        dst, data = self._operands(marker)
        # With a tile as its first operand, AWS's compiler cannot fold the tag into another number.
        rows = self._token[0 : dst.shape[0], 0:1]
        self._nisa.tensor_scalar(
            dst=dst, data=data, op0=add, operand0=rows, op1=add, operand1=tag, engine=engine
        )

    def _operands(self, marker: Marker) -> tuple[Tile, Tile]:
        """The destination and the data of any marker but the start."""
        first_word = _corner(self._token)
        if marker.role is Role.ORDER:
            return first_word, _corner(next(self._awaited))
        if marker.role is Role.FILL:
            return self.scratch, self._spread(self.scratch)
        if marker.role is Role.SCHAIN:
            return first_word, _corner(self.scratch)
        tile = (self._outs if marker.role is Role.JOIN else self._ins)[marker.arg]
        start, size = _chunks(tile)[marker.chunk]
        piece = _piece(tile, start, size)
        if marker.role is Role.CHAIN:
            return first_word, _corner(piece)
        # The partitions below an output that was extended downwards hold someone else's data.
        return piece, piece if marker.role is Role.TOUCH or start < 0 else self._spread(piece)

    def _spread(self, tile: Tile) -> Tile:
        """The token, repeated to a tile's shape."""
        partitions, *free = tile.shape
        return self._token.ap(pattern=[[1, partitions], *([0, size] for size in free)], offset=0)


def _chunks(tile: Tile) -> Chunks:
    return protocol.chunks(tile.offset // tile.strides[0], tile.shape[0])


def _described(tile: Tile) -> dict[str, Any]:
    return {
        "shape": [int(size) for size in tile.shape],
        "dtype": str(getattr(tile.dtype, "name", getattr(tile.dtype, "__name__", tile.dtype))),
        "partition_start": int(tile.offset // tile.strides[0]),
        "chunks": [[int(start), int(size)] for start, size in _chunks(tile)],
    }


def _piece(tile: Tile, start: int, size: int) -> Tile:
    if start >= 0:
        return tile if size == tile.shape[0] else tile[start : start + size]
    (stride, _), *free = tile.get_pattern()
    return tile.ap(pattern=[[stride, size], *free], offset=start * stride)


def _corner(tile: Tile) -> Tile:
    return tile[(slice(0, 1),) * len(tile.shape)]


def _check(name: object, ins: Sequence[Tile], outs: Sequence[Tile]) -> None:
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise ValueError(f"gp.call: expected a C identifier as operator, found {name!r}")
    if len(ins) > protocol.MAX_INPUTS or not 1 <= len(outs) <= protocol.MAX_OUTPUTS:
        raise ValueError(
            f"gp.call: expected at most {protocol.MAX_INPUTS} inputs and 1 to "
            f"{protocol.MAX_OUTPUTS} outputs, found {len(ins)} and {len(outs)}"
        )
    nl: Any = import_module("nki.language")
    for tile in (*ins, *outs):
        if not nl.is_sbuf(tile.buffer):
            raise ValueError(f"gp.call: expected every tile in sbuf, found one in {tile.buffer}")
