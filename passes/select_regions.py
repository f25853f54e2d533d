from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.boundaries import STAYS, better_outside
from gpsimd_compiler.passes.analysis.offers import Offer, offers
from gpsimd_compiler.passes.analysis.pricing import (
    LEAST_SHARE,
    OPERATOR_MARGIN,
    Price,
    kernel_price,
)
from gpsimd_compiler.passes.editing.remarks import TURNED_OFF, decline
from gpsimd_compiler.passes.maps.halved_maps import Halves
from gpsimd_compiler.steps import step
from gpsimd_compiler.target import TRN3

Offload = Literal["auto", "always", "never"]

_ALWAYS = "--offload always"
_LEAST_HALVING_SHARE = 0.1
"""Halving doubles the code, and its gain rests on an overlap that the model may overrate."""
_MOST_GROUPS = 4
"""Each costs a run of the model, so this keeps pricing linear in the kernel's length."""
_WIDE_ELEMENTS = 32 * TRN3.partitions


class _Selection:
    def __init__(self, module: ModuleOp, kernel: nki.KernelOp, offload: Offload) -> None:
        self._module, self._kernel, self._offload = module, kernel, offload
        self._target = target_of(module)
        self._prices: dict[frozenset[irregular.MapOp], Price] = {}

    def run(self) -> None:
        found = sorted(offers(self._kernel), key=lambda offer: -offer.gain_ns)
        chosen = self._fitting([offer for offer in found if self._passes_alone(offer)])
        if chosen and self._offload == "auto":
            self._drop_what_does_not_pay(self._halved_where_faster(chosen))

    def _price(self, chosen: Sequence[Offer]) -> Price:
        if (key := frozenset(offer.region for offer in chosen)) not in self._prices:
            with step("price the kernel"):
                self._prices[key] = kernel_price(self._kernel, chosen, OPERATOR_MARGIN)
        return self._prices[key]

    def _reject(self, offer: Offer, reason: str, flag: str | None = None) -> None:
        price = None
        if offer.operator is not None:
            price = (round(offer.builtin_ns / 1000, 2), round(offer.operator_ns / 1000, 2))
        decline(self._module, offer.members, reason, price=price, flag=flag, found=offer.found)
        for op in offer.members:
            irregular.set_member(op, None)
        self._module.body.block.erase_op(offer.region)

    def _passes_alone(self, offer: Offer) -> bool:
        if (objection := self._objection(offer)) is not None:
            self._reject(offer, *objection)
        return objection is None

    def _objection(self, offer: Offer) -> tuple[str, str | None] | None:
        if self._offload == "never":
            return TURNED_OFF
        if not offer.region.inputs:
            return "its operands are all constants, so a call has no input", None
        if offer.operator is None:
            return (
                f"one row does not fit the {self._target.limits.stack_bytes} bytes of stack, "
                f"or a copy of {TRN3.copy_row_bytes} bytes"
            ), None
        if self._offload == "always":
            return None
        for op in better_outside(offer):
            op.attributes[STAYS] = UnitAttr()
        if offer.builtin_ns < OPERATOR_MARGIN * offer.operator_ns:
            return self._why_slower(offer, offer.operator.uses_soft_float), _ALWAYS
        return None

    def _why_slower(self, offer: Offer, uses_soft_float: bool) -> str:
        if offer.operator_ns < 2 * self._target.timing.least_operator_ns:
            return "too little work to pay for a call"
        if max(op.view("dst").size for op in offer.members) >= _WIDE_ELEMENTS:
            wide = "wide work, which built-in instructions do faster than eight scalar cores"
            return wide + ("; its float32 rounding cannot be proved away" * uses_soft_float)
        if uses_soft_float:
            return "its float32 rounding cannot be proved away, and soft-float is too slow"
        return "an operator would not be clearly faster than the built-in instructions"

    def _fitting(self, wanted: list[Offer]) -> list[Offer]:
        """As many as fit together, from the front. Halving keeps the trials few."""
        fitting, pending = list[Offer](), [wanted] if wanted else []
        while pending:
            batch = pending.pop()
            if (reason := self._price([*fitting, *batch]).misfit) is None:
                fitting += batch
            elif len(batch) == 1:
                self._reject(batch[0], reason)
            else:
                pending += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
        return fitting

    def _halved_where_faster(self, chosen: list[Offer]) -> list[Offer]:
        for group in _groups(chosen):
            while merged := [offer for offer in group if len(offer.region.tiles) > 1]:
                before = self._price(chosen).ns
                cuts = [Halves(offer) for offer in merged]
                group = [half for cut in cuts for half in cut.offers]
                trial = [offer for offer in chosen if offer not in merged] + group
                is_faster = (
                    all(half.operator is not None for half in group)
                    and self._price(trial).ns < (1 - _LEAST_HALVING_SHARE) * before
                )
                for cut in cuts:
                    cut.keep() if is_faster else cut.undo()
                if not is_faster:
                    break
                chosen = trial
        return chosen

    def _drop_what_does_not_pay(self, chosen: list[Offer]) -> None:
        """Starts from all, since two regions that run side by side may only pay together."""
        unchanged = self._price([]).ns
        for group in reversed(_groups(chosen)):
            others = [offer for offer in chosen if offer not in group]
            without, with_calls = self._price(others).ns, self._price(chosen).ns
            if without - with_calls < LEAST_SHARE * unchanged:
                self._reject_in_context(group, without, with_calls)
                chosen = others
        if chosen and self._price(chosen).ns > (1 - LEAST_SHARE) * unchanged:
            self._reject_in_context(chosen, unchanged, self._price(chosen).ns)

    def _reject_in_context(self, group: Sequence[Offer], without: float, with_calls: float) -> None:
        reason = f"it would save less than {LEAST_SHARE:.0%} of the kernel's time"
        if with_calls > without:
            reason = (
                "other work hides these instructions now, and with a call the whole kernel could "
                f"take {with_calls / 1000:.1f} us instead of {without / 1000:.1f}"
            )
        for offer in group:
            self._reject(offer, reason, _ALWAYS)


def _groups(chosen: Sequence[Offer]) -> list[list[Offer]]:
    """Regions on the same lines are decided together, and so are all that gain least."""
    by_lines: dict[Attribute, list[Offer]] = defaultdict(list)
    for offer in chosen:
        by_lines[offer.region.location].append(offer)
    groups = sorted(by_lines.values(), key=lambda group: -sum(offer.gain_ns for offer in group))
    rest = [offer for group in groups[_MOST_GROUPS - 1 :] for offer in group]
    return groups[: _MOST_GROUPS - 1] + ([rest] if rest else [])


@dataclass(frozen=True)
class SelectRegions(ModulePass):
    """Keeps the regions that are to become calls, and dissolves the rest with a reason.

    With `offload=auto` the whole kernel is modelled with and without each call. A call stays if it
    saves 1% even with an operator 25% slower than estimated, and a merged map is halved while that
    saves another 10%. Members that look better outside their region are marked `stays`, for another
    trial of the pipeline. `always` ignores the price, and `never` keeps none. In every mode the
    operators must fit a core's code, data and stack together, and their tiles must fit SBUF. Where
    they do not, those that gain most come first.

    Preconditions: maps in their final form, after `expand-wide-arithmetic`.

    Limits: an operator must also beat its own instructions, so none is used just to relieve a busy
    engine. Beyond the three source locations that gain most, regions are decided together.
    """

    name = "select-regions"

    offload: Offload = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            _Selection(op, kernel, self.offload).run()
        irregular.erase_unused_tables(op)
