"""From the IR to what the user is told."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.locations import describe, kernel_lines
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.driver.emission import Files
from gpsimd_compiler.lowering.plan import assumption_names, call_source, calls
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.results import Compilation, Declined, ModelledTime, Site


def _site(call: gpsimd.CallOp) -> Site:
    return Site(
        operator=call.callee,
        source=call_source(call),
        instructions_replaced=call.instructions_replaced,
        modelled_us=ModelledTime(
            round(call.replaced_ns / 1000, 2), round(call.modelled_ns / 1000, 2)
        ),
        assumptions=tuple(assumption_names(call.premises)),
    )


def _declined(remarks: Iterable[irregular.DeclinedOp]) -> list[Declined]:
    """One entry for all regions on the same lines with the same reason, the largest first."""
    groups: dict[tuple[str, str, str | None], list[irregular.DeclinedOp]] = {}
    for op in remarks:
        flag = op.flag.data if op.flag is not None else None
        groups.setdefault((describe(kernel_lines([op.location])), op.reason.data, flag), []).append(
            op
        )
    found: list[Declined] = []
    for (source, reason, flag), ops in groups.items():
        prices = [op.price for op in ops if op.price is not None]
        time = (
            ModelledTime(*(round(sum(side), 2) for side in zip(*prices, strict=True)))
            if prices
            else None
        )
        reason += f" (see {flag})" if flag is not None else ""
        found.append(Declined(source, reason, sum(op.instructions for op in ops), flag, time))
    return sorted(found, key=lambda declined: -declined.instructions)


class Findings:
    """Made from the traced kernel, before any pass changes it."""

    def __init__(self, kernel: nki.KernelOp) -> None:
        self._before = _modelled_us(kernel)

    def compilation(
        self,
        module: ModuleOp,
        suggested: Sequence[Declined],
        verified_on: Sequence[str],
        warnings: Sequence[str],
        files: Files,
    ) -> Compilation:
        """`module` is the rewritten program. It need not be the one that held the kernel."""
        kernel = nki.only_kernel(module)
        sites = [_site(call) for call in calls(kernel)]
        return Compilation(
            sites=tuple(sites),
            declined=(*suggested, *_declined(irregular.declined(module))),
            assumptions=tuple(sorted({name for site in sites for name in site.assumptions})),
            verified_on=tuple(verified_on),
            modelled_us=ModelledTime(self._before, _modelled_us(kernel) if sites else self._before),
            warnings=tuple(warnings),
            files=files,
        )


def _modelled_us(kernel: nki.KernelOp) -> float:
    return round(timeline(list(kernel.body.ops), target_of(kernel).timing).ns / 1000, 2)
