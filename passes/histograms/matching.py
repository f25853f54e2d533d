"""Finds the last reads of counts, and the instructions that a histogram would make needless."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import merged_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import Read, Step, dependences
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.passes.analysis.liveness import is_harmless, live_steps
from gpsimd_compiler.passes.editing.proposal import Declined
from gpsimd_compiler.passes.histograms.flow import Flow
from gpsimd_compiler.passes.histograms.formulas import starts_afresh
from gpsimd_compiler.passes.histograms.layout import Bins, Keys, Units, key_layout
from gpsimd_compiler.passes.histograms.tallies import Tallies, Tally

_LEAST_BINS = 2


class Use(NamedTuple):
    """A read that finds nothing but results of one histogram."""

    step: int
    read: Read
    tallies: list[Tally]
    is_store: bool
    """Whether it is a plain DMA to HBM, which can as well read another tile."""


@dataclass
class Histogram:
    uses: list[Use]
    members: list[int]
    """The steps that only lead to the uses."""
    group: int
    keys: Keys
    bins: Bins
    padding: int | None


class Miss(NamedTuple):
    """Counts that are no histogram that an operator makes."""

    members: list[int]
    reason: str


def _is_store(op: Operation, view: nki.View) -> bool:
    if not isinstance(op, nki.InstructionOp) or op.instruction != "dma_copy":
        return False
    dst = op.view("dst")
    is_plain = dst.index is None and len(merged_pattern(dst.pattern)) == 1
    return is_plain and not dst.buffer.on_chip and view == op.view("src")


def _can_be_filled(view: nki.View) -> bool:
    lanes = merged_pattern(view.pattern[1:])
    return view.is_dense or (first_partition(view) == 0 and len(lanes) == 1 and lanes[0][0] != 0)


class Matcher:
    def __init__(self, ops: Sequence[Operation]) -> None:
        self.ops, self._flow, self._tallies = ops, Flow(ops), Tallies()
        self._units = cache(self._find_units)

    def histograms(self) -> Iterator[Histogram | Miss]:
        if not any(term.has_fold for term in self._flow.terms.all):
            return
        self._find_dependences()
        for units, uses in self._last_uses(with_sums=True).items():
            found = self._match(units, uses)
            if isinstance(found, Miss):
                plain = self._last_uses(with_sums=False).get(units)
                found = (self._match(units, plain) if plain else None) or found
            if found is not None:
                yield found

    def _find_dependences(self) -> None:
        """Accumulators carry nothing from step to step if every instruction resets them."""
        inner = [each for op in self.ops for each in op.walk()]
        stateful = [
            op for op in inner if isinstance(op, nki.InstructionOp) and op.uses_hidden_state
        ]
        free: set[int] = set()
        if all(map(starts_afresh, stateful)):
            unnamed = {op for op in stateful if op.arguments["name"] is None}
            free = {step for step in self._flow.followed if self.ops[step] in unnamed}
        steps = [
            Step(
                self._flow.accesses(step, each.accesses),
                each.uses_hidden_state and step not in free,
            )
            for step, each in enumerate(map(Step.of, self.ops))
        ]
        self._edges = dependences(steps)
        self._roots = [not (is_harmless(op) or step in free) for step, op in enumerate(self.ops)]

    def _find_units(self, site: int, group: int) -> Units | None:
        units = list(self._flow.terms.innermost(site))
        if not group:
            return tuple(sorted((key,) for unit in units for key in unit))
        return tuple(sorted(units)) if all(len(unit) == group for unit in units) else None

    def _is_finished_sum(self, read: Read) -> bool:
        """A matrix product would not add to what another engine has put into PSUM."""
        is_plain = read.view.dtype is DType.float32 and first_partition(read.view) == 0
        return is_plain and self._flow.last_product.get(read.view.tensor, -1) <= max(read.writers)

    def _use(self, step: int, read: Read, with_sums: bool) -> tuple[Units, Use] | None:
        view, op = read.view, self.ops[step]
        cells, is_store = self._flow.found.get((step, view)), _is_store(op, view)
        if cells is None or (not is_store and not _can_be_filled(view)):
            return None
        if view.buffer is nki.Buffer.psum and not self._is_finished_sum(read):
            return None
        terms, sites = (each.ravel().tolist() for each in cells.spread(view.rows, view.lanes))
        if not any(self._flow.terms.all[number].has_fold for number in terms):
            return None
        tallies, found = list[Tally](), set[tuple[int, int]]()
        for number, site in zip(terms, sites, strict=True):
            tally = self._tallies.of(self._flow.terms.all[number])
            if tally is None or (tally.is_sum and not with_sums):
                return None
            tallies.append(tally)
            found |= {(site, tally.group)} if tally.bins else set()
        units, *others = [self._units(*each) for each in found] or [None]
        if units is None or any(other != units for other in others):
            return None
        return units, Use(step, read, tallies, is_store)

    def _needs(self, step: int, served: Sequence[Read]) -> set[int]:
        edges = self._edges[step]
        if not served:
            return edges.after_writes
        kept = (read.writers for read in edges.reads if all(read is not each for each in served))
        return edges.after_writes.difference(*(read.writers for read in served)).union(*kept)

    def _last_uses(self, with_sums: bool) -> dict[Units, list[Use]]:
        found: dict[Units, list[Use]] = defaultdict(list)
        live: set[int] = set()
        for step in reversed(range(len(self.ops))):
            if not self._roots[step] and step not in live:
                continue
            uses = [self._use(step, read, with_sums) for read in self._edges[step].reads]
            for units, use in filter(None, uses):
                found[units].insert(0, use)
            live |= self._needs(step, [use.read for _, use in filter(None, uses)])
        return dict(reversed(found.items()))

    def _needless(self, uses: Sequence[Use]) -> list[int]:
        served: dict[int, list[Read]] = defaultdict(list)
        for use in uses:
            served[use.step].append(use.read)
        # What the keys are copied from has no formula, so it is never among these.
        live = {step for step in range(len(self.ops)) if step not in self._flow.followed}
        live &= (before := live_steps(self._roots, self._edges))
        for step in reversed(range(len(self.ops))):
            if self._roots[step] or step in live:
                live |= {step, *self._needs(step, served.get(step, ()))}
        return sorted(before - live)

    def _match(self, units: Units, uses: list[Use]) -> Histogram | Miss | None:
        tallies = [tally for use in uses for tally in use.tallies]
        members = self._needless(uses)
        if not members or len({keys for each in tallies for keys in each.bins}) < _LEAST_BINS:
            return None
        try:
            keys = key_layout(self._flow, units)
            bins = Bins(tallies, keys.dtype)
            padding = bins.key_outside(keys.dtype) if keys.has_gaps else None
        except Declined as declined:
            return Miss(members, declined.reason)
        return Histogram(uses, members, len(units[0]), keys, bins, padding)
