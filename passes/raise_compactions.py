from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.passes.analysis.intervals import FloatRange, IntRange
from gpsimd_compiler.passes.analysis.samples import observe
from gpsimd_compiler.passes.compaction.facts import Premises, TileFacts
from gpsimd_compiler.passes.compaction.flow import Column, may_store_gathered
from gpsimd_compiler.passes.compaction.lookups import Group, Kind, Lookup, Lookups
from gpsimd_compiler.passes.compaction.rewrite import FOUND, Plan, Rewrite
from gpsimd_compiler.passes.editing.proposal import Declined
from gpsimd_compiler.passes.editing.remarks import decline_idiom

_MOST_STATIC_CHUNKS = 32
_LARGE_BATCH = 4
_RATE_WITHOUT_SAMPLES = 0.5
_LARGEST_OUTPUT_BYTES = 2**31

_SHARED = "other instructions also read the gathered tiles, so every row must still be fetched"
_ZERO_FLAG = f"--assume {Assumption.MASKED_IS_ZERO}"


def _range_flag(kernel: nki.KernelOp, mask: nki.View | None) -> str | None:
    """The promise that would make a mask of an integer argument."""
    if mask is None or not mask.dtype.is_integer or mask.dtype is not mask.storage.dtype:
        return None
    names = (name for name, tensor in kernel.tensors.items() if tensor is mask.tensor)
    return next((f"--range {name}=0:1" for name in names), None)


def _mask_premises(kernel: nki.KernelOp, facts: TileFacts, group: Group) -> Premises:
    """What it takes for each multiplication to be a choice between the row and zero."""
    factors = [m.column for each in group.lookups for m in each.rows.masks if m.multiplies]
    premises = Premises()
    for read in {id(factor.read): factor.read for factor in factors}.values():
        if (found := facts.truths(read)) is None:
            reason = "the factor of each row is not proven to be 0 or 1"
            raise Declined(reason, _range_flag(kernel, facts.loaded_from(read)))
        premises |= found
    if not factors or (group.kind.table.dtype.is_integer and group.kind.output.dtype.is_integer):
        return premises
    if Assumption.MASKED_IS_ZERO not in nki.assumptions(kernel):
        raise Declined("a row times 0 may be -0.0 or NaN, and a miss would give +0.0", _ZERO_FLAG)
    return premises | {_ZERO_FLAG}


def _index_bounds(facts: TileFacts, lookup: Lookup) -> tuple[int, int, Premises]:
    values, premises = facts.range_of(lookup.index.read)
    return *cast(IntRange, values).unsigned, premises


def _never_hits(facts: TileFacts, kind: Kind, lookup: Lookup) -> Premises | None:
    for mask in lookup.rows.masks:
        values, premises = facts.range_of(mask.column.read, mask.column.lane)
        if isinstance(values, FloatRange):
            values = values._replace(negative_zero=False)
        if values.constant is not None and (values.constant == 0) != mask.keeps_at_zero:
            return premises
    least, _, premises = _index_bounds(facts, lookup)
    return premises if kind.skips and least >= kind.extent else None


def _plan(kernel: nki.KernelOp, facts: TileFacts, group: Group) -> Plan:
    kind = group.kind
    if kind.output.storage.bytes >= _LARGEST_OUTPUT_BYTES:
        raise Declined(f"a scatter is only known to reach {_LARGEST_OUTPUT_BYTES} bytes")
    if kind.bound < 1:
        raise Declined("the table has no whole row at index 0, which padding would read")
    premises, listed, most_hits = _mask_premises(kernel, facts, group), list[Lookup](), 0
    bound, checks_bounds = kind.bound, False
    for lookup in group.lookups:
        _, largest, in_range = _index_bounds(facts, lookup)
        is_safe, never = kind.skips or largest < bound, _never_hits(facts, kind, lookup)
        if lookup.drops_rows and not is_safe:
            raise Declined(
                "the indices of rows that are fetched but not stored may be out of bounds"
            )
        premises |= (in_range if is_safe and not kind.skips else Premises()) | (never or Premises())
        checks_bounds |= not is_safe
        most_hits += lookup.height if never is None else 0
        listed += [lookup] if never is None or not is_safe else []
    expected = round(_RATE_WITHOUT_SAMPLES * most_hits)
    return Plan(group, listed or group.lookups[:1], most_hits, expected, checks_bounds, premises)


def _deciding(kind: Kind, lookup: Lookup) -> list[Column]:
    return [mask.column for mask in lookup.rows.masks] + [lookup.index] * kind.skips


def _sampled(kernel: nki.KernelOp, facts: TileFacts, plans: Sequence[Plan]) -> Sequence[Plan]:
    """With the hits that the sample inputs give."""
    columns = [c for p in plans for each in p.listed for c in _deciding(p.group.kind, each)]
    if (
        not plans
        or (seen := observe(kernel, [(facts.ops[c.step], c.view) for c in columns])) is None
    ):
        return plans
    values = iter(seen)
    return [
        replace(plan, expected_hits=sum(_hits(plan.group.kind, values) for _ in plan.listed))
        for plan in plans
    ]


def _hits(kind: Kind, values: Iterator[NDArray[Any]]) -> int:
    tests = [(next(values) == 0) == keeps_at_zero for keeps_at_zero in kind.masks]
    tests += [next(values).view(np.uint32) < kind.extent] if kind.skips else []
    return int(np.all(tests, axis=0).sum())


def _batches(plan: Plan) -> Iterator[int | None]:
    if plan.chunks > 1:
        yield 1
    if plan.expected_chunks >= _LARGE_BATCH:
        yield _LARGE_BATCH
    if plan.chunks <= _MOST_STATIC_CHUNKS:
        yield None


def _raise(module: ModuleOp, kernel: nki.KernelOp) -> None:
    facts = TileFacts(kernel)
    lookups, plans = Lookups(facts), list[Plan]()

    def decline(group: Group, reason: str, flag: str | None = None) -> None:
        members = [facts.ops[step] for step in sorted(group.steps)]
        decline_idiom(module, members, FOUND, reason, flag=flag)

    for group in lookups.groups():
        if (shared := lookups.split_off_shared(group)).lookups:
            decline(shared, _SHARED)
        try:
            plans += [_plan(kernel, facts, group)] if group.lookups else []
        except Declined as declined:
            decline(group, declined.reason, declined.flag)
    for plan in _sampled(kernel, facts, plans):
        for batch in _batches(plan):
            Rewrite(kernel, facts.ops, plan, batch).propose()


@dataclass(frozen=True)
class RaiseCompactions(ModulePass):
    """Proposes to fetch only those rows of a gather that its mask keeps.

    It follows rows from an indirect DMA, through copies, conversions and positive constant factors,
    to a store in HBM of all of them or the first few. On the way they are multiplied by a factor
    that is 0 or 1, or chosen against zeros by a predicate, or the gather skips indices out of
    bounds and its tile was zero. The kernel's own indices and masks go to `irregular.compact`. The
    output is cleared, and the hits are gathered and scattered 128 at a time: by a run-time loop, or
    by a padded static schedule if the ranges allow few enough.
    Indices that are not proven in bounds are checked, hit or not.

    Preconditions: a multiplication of floats needs the assumption `masked-is-zero`.

    Limits: nothing else may read the gathered tiles. Each row is stored whole and in one piece, and
    one store holds rows of one table. Gathers inside run-time loops are not looked at. A group ends
    where something else touches what it has stored, or writes its table.
    """

    name = "raise-compactions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            if may_store_gathered(irregular.standing_ops(kernel)):
                _raise(op, kernel)
