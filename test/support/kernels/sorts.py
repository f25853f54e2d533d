"""Sorts in many spellings."""

import math
from dataclasses import dataclass

import numpy as np

from support.frontend import nisa, nl
from support.regions import Case, stored


@dataclass(frozen=True)
class Spelling:
    rounds: int | None = None
    positions: str | None = "claims"
    """From `dst_idx` (claims), from `nc_find_index8` (places), both or neither."""
    values: bool = False
    backwards: bool = False
    route: str = "direct"
    """How results reach their rows: direct, copy, reversed-copy or dma."""
    tiles: str = "in-place"
    """Where each round leaves its keys: in-place, ping-pong, fresh or copied-back."""
    negated: bool = False
    replacement: float = -math.inf
    strikes_last: bool = True
    returns_keys: bool = False
    position_type: str = "uint32"
    first_partition: int = 0
    between: object = None
    """Called after each round with its number, keys and positions. May return a result."""


class _Row:
    """A result that is filled eight at a time."""

    def __init__(self, spelling, rows, count, dtype):
        self._spelling, self._rows, self._count = spelling, rows, count
        buffer = nl.shared_hbm if spelling.route == "dma" else nl.sbuf
        self.tensor = nl.ndarray((rows, count), dtype, buffer)

    def _eight(self, number):
        if not self._spelling.backwards:
            return self.tensor[:, nl.ds(8 * number, 8)]
        pattern = [[self._count, self._rows], [-1, 8]]
        return self.tensor.ap(pattern, offset=self._count - 1 - 8 * number)

    def target(self, number):
        if self._spelling.route == "direct":
            return self._eight(number)
        return nl.ndarray((self._rows, 8), self.tensor.dtype)

    def keep(self, number, written):
        match self._spelling.route:
            case "copy":
                nisa.tensor_copy(self._eight(number), written)
            case "reversed-copy":
                flipped = written.ap([[8, self._rows], [-1, 8]], offset=7)
                nisa.tensor_copy(self._eight(number), flipped)
            case "dma":
                nisa.dma_copy(self._eight(number), written)

    def result(self):
        return self.tensor if self._spelling.route == "dma" else stored(self.tensor)


def sort_case(keys, spelling=Spelling(), assume=("finite-keys",), **promises):
    s, (rows, length) = spelling, keys.shape
    rounds = s.rounds or length // 8

    def kernel(x):
        top = s.first_partition
        left = nl.ndarray((top + rows, length), x.dtype)[top:]
        nisa.dma_copy(left, x)
        if s.negated:
            nisa.tensor_scalar(left, left, nl.multiply, -1.0)
        other, extra = nl.ndarray(x.shape, x.dtype), []
        values = _Row(s, rows, 8 * rounds, x.dtype)
        places, claims = (_Row(s, rows, 8 * rounds, getattr(nl, s.position_type)) for _ in "pc")
        finds, claims_too = (s.positions in (name, "both") for name in ("places", "claims"))
        for number in range(rounds):
            nisa.max8(largest := values.target(number), left)
            values.keep(number, largest)
            if finds:
                nisa.nc_find_index8(found := places.target(number), left, largest)
                places.keep(number, found)
            if number == rounds - 1 and not s.strikes_last and not claims_too:
                break
            dst = {"in-place": left, "fresh": nl.ndarray(x.shape, x.dtype)}.get(s.tiles, other)
            claimed = claims.target(number) if claims_too else None
            nisa.nc_match_replace8(dst, left, largest, s.replacement, dst_idx=claimed)
            if claims_too:
                claims.keep(number, claimed)
            if s.tiles == "copied-back":
                nisa.tensor_copy(left, dst)
            else:
                left, other = dst, left
            if s.between is not None:
                extra.append(s.between(number, left, claims.tensor))
        wanted = ((values, s.values), (places, finds), (claims, claims_too))
        results = [row.result() for row, is_wanted in wanted if is_wanted]
        extra.append(stored(left) if s.returns_keys else None)
        return (*results, *(each for each in extra if each is not None))

    return Case(kernel, {"x": keys}, assume=assume, **promises)


def ids(rows, length, distinct=12):
    return np.random.default_rng(length).integers(distinct, size=(rows, length)).astype(np.float32)
