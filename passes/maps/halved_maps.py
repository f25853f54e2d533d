"""Undoing part of a merge, so that the first tiles' results are ready before the last begin."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from xdsl.dialects.builtin import StringAttr
from xdsl.rewriter import InsertPoint, Rewriter

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.offers import Offer, offer


class Halves:
    """Cuts a map of several tiles in two, at once. Either `keep` or `undo` must follow."""

    def __init__(self, whole: Offer) -> None:
        self._whole = whole
        self._marks = {op: cast(irregular.Member, irregular.member(op)) for op in whole.members}
        count = len(whole.region.tiles)
        self.offers = [
            self._part("a", range(count // 2)),
            self._part("b", range(count // 2, count)),
        ]

    def _part(self, suffix: str, tiles: range) -> Offer:
        whole = self._whole.region
        region = whole.clone()
        region.sym_name = StringAttr(name := f"{whole.symbol}.{suffix}")
        region.set_tiles([whole.tiles[tile] for tile in tiles], whole.chunks)
        Rewriter.insert_op(region, InsertPoint.before(whole))
        marks = {op: mark for op, mark in self._marks.items() if mark.tile in tiles}
        for op, mark in marks.items():
            irregular.set_member(op, replace(mark, region=name, tile=mark.tile - tiles.start))
        return offer(region, list(marks))

    def keep(self) -> None:
        Rewriter.erase_op(self._whole.region)

    def undo(self) -> None:
        for op, mark in self._marks.items():
            irregular.set_member(op, mark)
        for part in self.offers:
            Rewriter.erase_op(part.region)
