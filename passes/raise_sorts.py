from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.irregular.sort import (
    ROUND,
    WORKSPACE,
    SortOp,
    SortResult,
    SortSettings,
)
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.dialects.nki.symbols import WORDS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import NOBODY
from gpsimd_compiler.passes.analysis.footprints import placement
from gpsimd_compiler.passes.analysis.intervals import FloatRange, float_bits, hull
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges
from gpsimd_compiler.passes.analysis.operator_cycles import estimate
from gpsimd_compiler.passes.analysis.samples import observe
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.editing.call_sites import tile_copy
from gpsimd_compiler.passes.editing.proposal import Declined, Proposal
from gpsimd_compiler.passes.editing.remarks import decline_idiom
from gpsimd_compiler.passes.operators.sort import candidates
from gpsimd_compiler.passes.operators.sort_digits import expecting
from gpsimd_compiler.passes.sorts.deliveries import Delivery, deliver, deliveries
from gpsimd_compiler.passes.sorts.rounds import Round, Sorts, member_steps
from gpsimd_compiler.target import FLOAT32_EXACT, Target

_FINITE_KEYS = f"--assume {Assumption.FINITE_KEYS}"


@dataclass
class _Sort:
    rounds: Sequence[Round]
    members: list[Operation]
    deliveries: list[Delivery]
    premises: set[str] = field(default_factory=set[str])

    @property
    def keys(self) -> nki.View:
        return self.rounds[0].keys.view

    @property
    def count(self) -> int:
        return ROUND * len(self.rounds)

    @property
    def replacement(self) -> float:
        first = self.rounds[0].replacement
        return -math.inf if first is None else first

    @property
    def found(self) -> str:
        rows, keys = self.keys.rows, self.keys.lanes
        what = "a sort" if self.count == keys else f"the top {self.count}"
        return f"{what} of {keys} keys" + (f" in each of {rows} rows" if rows > 1 else "")

    @property
    def settings(self) -> SortSettings:
        wanted = {delivery.result for delivery in self.deliveries}
        settings = SortSettings(tuple(str(r) for r in SortResult if r in wanted), self.count)
        if SortResult.remaining not in wanted:
            return settings
        struck = ROUND * sum(round.replacement is not None for round in self.rounds)
        return replace(settings, struck=struck, replacement=float_bits(self.replacement))


def _key_range(ranges: KernelRanges, step: int) -> tuple[float, float, set[str]]:
    """The least and greatest, which are NaN if a key may be, and what they rest on."""
    lanes, premises = ranges.found_by(keys := ranges.edges[step].read("src"))
    if not isinstance(found := hull(lanes), FloatRange):
        return *found.bounds(keys.view.dtype.is_unsigned), premises
    return (math.nan, math.nan, premises) if found.nan else (found.low, found.high, premises)


@lru_cache(maxsize=64)
def _fastest(
    rows: int, keys: int, settings: SortSettings, target: Target
) -> tuple[float, SortSettings]:
    """With all cores on each row, or each on rows of its own. Gives the time, if either fits."""
    shared = replace(settings, results=(*settings.results, *WORKSPACE))
    times = [(math.inf, shared)]
    for each in (settings, shared):
        tile = nki.TensorType.of(DType.float32, (rows, keys))
        for operator in candidates(
            SortOp.of("sort", [tile], each.result_types(rows, keys), each), target
        ):
            if operator.stack_bytes + target.frame_bytes <= target.limits.stack_bytes:
                times.append((estimate(operator, target).ns, each))
    return min(times, key=lambda pair: pair[0])


class _Raising:
    def __init__(self, module: ModuleOp, kernel: nki.KernelOp) -> None:
        self._module, self._kernel, self._target = module, kernel, target_of(module)
        self._ops = irregular.standing_ops(kernel)

    @cached_property
    def _ranges(self) -> KernelRanges:
        return KernelRanges(self._kernel)

    def run(self) -> None:
        sorts, allowed = Sorts(self._ops), list[_Sort]()
        for rounds in sorts.found:
            members = [self._ops[step] for step in sorted(member_steps(rounds))]
            if not (sort := _Sort(rounds, members, deliveries(sorts, rounds))).deliveries:
                continue
            try:
                sort.premises = self._premises(sort)
            except Declined as declined:
                self._decline(sort, declined.reason, declined.flag)
            else:
                allowed.append(sort)
        points = [(self._ops[sort.rounds[0].step], sort.keys) for sort in allowed]
        samples = observe(self._kernel, points) if allowed else None
        # Sorts that differ only in their samples should share an operator.
        alike: dict[tuple[Hashable, SortSettings], list[NDArray[Any]]] = defaultdict(list)
        for sort, sample in zip(list(allowed), samples or (), strict=False):
            alike[sort.keys.shape, sort.settings].append(sample)
            if _FINITE_KEYS in sort.premises and (reason := _contradiction(sort, sample)):
                allowed.remove(sort)
                self._decline(sort, reason)
        expected = {key: expecting(key[1], np.vstack(rows)) for key, rows in alike.items()}
        for sort in allowed:
            self._propose(sort, expected.get((sort.keys.shape, sort.settings), sort.settings))

    def _premises(self, sort: _Sort) -> set[str]:
        """What it rests on that the keys suit an operator. Raises `Declined` if they may not."""
        keys, replacement = sort.rounds[0].keys, sort.replacement
        if NOBODY in keys.writers and isinstance(keys.view.tensor.owner, nki.AllocOp):
            raise Declined("some of its keys are never written")
        if not replacement < float(np.finfo(np.float32).max):
            raise Declined(f"no key can be above its replacement value, {replacement:g}")
        low, high, premises = _key_range(self._ranges, sort.rounds[0].step)
        are_words = keys.view.dtype in WORDS
        if are_words and max(-low, high) > FLOAT32_EXACT:
            raise Declined(
                f"its {keys.view.dtype} keys may pass 2^24, where NKI does not say which "
                "of them match; give their range with --range"
            )
        if low > replacement:
            return premises
        if high <= replacement:
            raise Declined(f"no key is above its replacement value, {replacement:g}")
        if Assumption.FINITE_KEYS not in nki.assumptions(self._kernel):
            doubt = "NaN or " if math.isnan(low) else ""
            reason = f"a key may be {doubt}no greater than the replacement value, {replacement:g}"
            raise Declined(reason, _FINITE_KEYS)
        return {_FINITE_KEYS, *(premises if are_words else ())}

    def _decline(self, sort: _Sort, reason: str, flag: str | None = None) -> None:
        """A flag is not worth trying if the operator would lose even on the easiest keys."""
        price = None
        if flag is not None:
            easiest = expecting(sort.settings, np.zeros((1, ROUND)))
            least, _ = _fastest(sort.keys.rows, sort.keys.lanes, easiest, self._target)
            own = timeline(sort.members, self._target.timing, keep_unused=True).ns
            if least >= own:
                flag, price = None, (round(own / 1000, 2), round(least / 1000, 2))
                reason = (
                    f"it takes {own / 1000:.1f} us, and an operator at least {least / 1000:.1f}; "
                    f"one would also need {_FINITE_KEYS}"
                )
        decline_idiom(self._module, sort.members, sort.found, reason, flag=flag, price=price)

    def _propose(self, sort: _Sort, settings: SortSettings) -> None:
        rows, keys = sort.keys.rows, sort.keys.lanes
        _, settings = _fastest(rows, keys, settings, self._target)
        proposal = Proposal(self._kernel, "sort", sort.members)
        staged = sort.keys
        if not _suits_a_call(staged):
            staged = proposal.tile("keys", DType.float32, rows, keys)
            proposal.add(tile_copy(staged, sort.keys))
        outs = {
            result: proposal.tile(result, tile.dtype, *tile.shape)
            for result, tile in zip(
                settings.results, settings.result_types(rows, keys), strict=True
            )
        }
        tiles = list(outs.values())
        proposal.call(
            SortOp, settings, [staged], tiles, found=sort.found, premises=sorted(sort.premises)
        )
        if settings.shares_rows:
            proposal.read_in_vain([outs[name] for name in WORKSPACE], into=tiles[0])
        for delivery in sort.deliveries:
            proposal.before(self._ops[delivery.step])
            deliver(proposal, delivery, outs[delivery.result])


def _suits_a_call(keys: nki.View) -> bool:
    plain = nki.TensorType.of(DType.float32, (keys.rows, keys.lanes))
    is_whole = keys == nki.View.whole(keys.tensor) and isinstance(keys.tensor.owner, nki.AllocOp)
    return is_whole and keys.storage == plain and placement(keys.tensor) is None


def _contradiction(sort: _Sort, sample: NDArray[Any]) -> str | None:
    """An assumption that the user's own inputs break is not relied on."""
    keys = sample.astype(np.float32)
    if np.isnan(keys).any():
        return f"the sample inputs give a NaN as a key, against {_FINITE_KEYS}"
    if ((keys > sort.replacement).sum(axis=1) < sort.count).any():
        return (
            f"the sample inputs give keys that are not above the replacement value, "
            f"{sort.replacement:g}, against {_FINITE_KEYS}"
        )
    return None


@dataclass(frozen=True)
class RaiseSorts(ModulePass):
    """Proposes an `irregular.sort` for rounds of `max8` and `nc_match_replace8`.

    Each round must search the keys that the one before left, in place or not. Its values, its
    positions (from `dst_idx` or `nc_find_index8`, each with its own order of ties) and the keys
    left at the end may go anywhere, also through copies: each is copied there from the call's
    outputs, and copies that continue each other become one.

    Preconditions: keys are not NaN and are above the replacement value, by their ranges or by
    `finite-keys`. 32-bit integer keys lie within 2^24 of 0.

    Limits: rounds inside a run-time loop are not seen. Where something else reads the keys between
    two rounds, or the replacement value changes, there are two sorts. A top-k sorts all its keys.
    """

    name = "raise-sorts"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            if any(nki.is_instruction(each, "nc_match_replace8") for each in kernel.body.ops):
                _Raising(op, kernel).run()
