"""The copies that put the outputs of a sort where its rounds left their results."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.sort import ROUND, SortResult
from gpsimd_compiler.dialects.nki.views import Pattern, merged_pattern, pattern_offsets
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.passes.editing.call_sites import tile_copy
from gpsimd_compiler.passes.editing.proposal import Proposal
from gpsimd_compiler.passes.sorts.rounds import Round, Sorts, member_steps


@dataclass
class Delivery:
    """One copy, at the step of the last write that it stands for."""

    step: int
    result: SortResult
    view: nki.View
    ranks: list[int]
    """For each lane, consecutive. Empty for the remaining keys."""
    deadline: int
    """It must come before this step."""

    def try_joining(self, other: Delivery) -> bool:
        """Takes in a later delivery of the following ranks, if that continues the same line."""
        stride, lanes = _stride(self.view), self.view.lanes
        if not self.ranks or stride is None or not self.step <= other.step < self.deadline:
            return False
        if _stride(other.view) != stride or other.ranks[0] != self.ranks[-1] + 1:
            return False
        if other.view.offset != self.view.offset + stride * lanes:
            return False
        pattern = (self.view.pattern[0], (stride, lanes + other.view.lanes))
        if not self.view.buffer.on_chip and _rows_overlap(pattern):
            return False
        self.view, self.step = replace(self.view, pattern=pattern), other.step
        self.ranks += other.ranks
        self.deadline = min(self.deadline, other.deadline)
        return True


def _rows_overlap(pattern: Pattern) -> bool:
    (pitch, rows), (stride, lanes) = pattern
    return rows > 1 and abs(pitch) <= abs(stride) * (lanes - 1)


def _stride(view: nki.View) -> int | None:
    """From each lane to the next, if that is always the same."""
    lanes = merged_pattern(view.pattern[1:])
    return lanes[0][0] if len(lanes) == 1 else None


def _flipped(view: nki.View) -> nki.View:
    """The same lanes from last to first."""
    last = int(pattern_offsets(view.pattern[1:], view.offset)[-1])
    lanes = ((-stride, count) for stride, count in view.pattern[1:])
    return replace(view, offset=last, pattern=(view.pattern[0], *lanes))


def deliveries(sorts: Sorts, rounds: Sequence[Round]) -> list[Delivery]:
    """For all that is read after the rounds have gone, in program order."""
    members, found = member_steps(rounds), list[Delivery]()
    latest: dict[Hashable, Delivery] = {}
    for number, round in enumerate(rounds):
        for piece in round.pieces:
            if not (outside := sorts.outside(piece, members)).is_read:
                continue
            view, ranks = piece.view, [number * ROUND + slot for slot in piece.slots]
            if piece.result is SortResult.remaining:
                ranks = []
            elif ranks[0] > ranks[-1]:
                view, ranks = _flipped(view), ranks[::-1]
            new = Delivery(piece.step, piece.result, view, ranks, outside.first_touch)
            partition = view.first_partition if view.buffer.on_chip else view.pattern[0]
            key = piece.result, view.tensor, view.dtype, partition
            if key not in latest or not latest[key].try_joining(new):
                found.append(new)
                latest[key] = new
    return sorted(found, key=lambda delivery: delivery.step)


def deliver(proposal: Proposal, delivery: Delivery, output: nki.View) -> None:
    dst, src = delivery.view, output
    if delivery.ranks:
        src = output.columns(delivery.ranks[0], len(delivery.ranks))
    if dst.buffer.on_chip and first_partition(dst) == 0:
        proposal.add(tile_copy(dst, src))
        return
    # The Vector Engine converts and reverses, so that the DMA is a plain one.
    if len(dst.pattern) > 1 and dst.pattern[-1][0] < 0:
        dst, src = _flipped(dst), _flipped(src)
    staged = proposal.tile("sorted", dst.dtype, dst.rows, dst.lanes)
    proposal.add(tile_copy(staged, src))
    proposal.instruction("dma_copy", dst=dst, src=staged)
