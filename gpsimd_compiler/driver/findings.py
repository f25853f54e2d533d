"""From the IR to what the user is told."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from gpsimd_compiler.assumptions import Unproven
from gpsimd_compiler.diagnostics import SourceLine
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.locations import describe, kernel_lines
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.driver.folder import REPORT, TRACE, Files
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.lowering.plan import assumption_names, call_source, calls, is_hand_written
from gpsimd_compiler.passes.analysis.chains import chains
from gpsimd_compiler.passes.analysis.footprints import places_tiles
from gpsimd_compiler.passes.analysis.timeline import Timeline, timeline
from gpsimd_compiler.passes.editing.remarks import stands_for
from gpsimd_compiler.report.activity import Activity
from gpsimd_compiler.report.chrome_trace import chrome_trace
from gpsimd_compiler.report.listings import source_lines
from gpsimd_compiler.report.page import Region, page
from gpsimd_compiler.report.places import Places, Stack
from gpsimd_compiler.results import Chain, Compilation, Declined, MergedDmas, ModelledTime, Site
from gpsimd_compiler.target import Timing

_MOST_CHAINS = 5


def _us(ns: float) -> float:
    return round(ns / 1000, 2)


def _source(stacks: Iterable[Stack]) -> str:
    return describe([stack[-1] for stack in stacks if stack])


def _innermost(stacks: Collection[Stack]) -> str | None:
    lines = [stack[0] for stack in stacks if len(stack) > 1]
    return describe(lines) if lines else None


def _lines(stacks: Collection[Stack]) -> list[SourceLine]:
    """Every line on these stacks, those of the kernel's body first."""
    outer = {stack[-1] for stack in stacks}
    return [*sorted(outer), *sorted({line for stack in stacks for line in stack} - outer)]


def _unproven(call: gpsimd.CallOp, has_placed_tiles: bool) -> list[str]:
    is_used = {
        Unproven.PLACED_TILES: has_placed_tiles,
        Unproven.UNCLEARED_SCRATCH: not call.needs_scratch,
    }
    return [f"unproven:{name}" for name in is_used if is_used[name]]


def _site(
    call: gpsimd.CallOp, gone: Mapping[SourceLine, set[Stack]], has_placed_tiles: bool
) -> Region:
    """`gone` has the stacks of the instructions that the kernel lost, by line of its body."""
    if is_hand_written(call):
        own = Site(call.callee, call_source(call), 0, None, (), hand_written=True)
        return Region(own, sorted(kernel_lines([call.location])))
    stacks = {
        stack for line in kernel_lines([call.location]) for stack in gone.get(line, [(line,)])
    }
    site = Site(
        operator=call.callee,
        source=call_source(call),
        instructions_replaced=call.instructions_replaced,
        modelled_us=ModelledTime(_us(call.replaced_ns), _us(call.site_ns)),
        assumptions=(*assumption_names(call.premises), *_unproven(call, has_placed_tiles)),
        found=call.found or None,
        innermost_source=_innermost(stacks),
    )
    return Region(site, _lines(stacks))


def _see(flag: str | None) -> str:
    return f" (see {flag})" if flag is not None else ""


def _declined(remarks: Iterable[irregular.DeclinedOp], places: Places) -> list[Region]:
    """One entry for all regions on the same lines with the same reason, the largest first."""
    groups: dict[tuple[str, str, str | None], list[irregular.DeclinedOp]] = defaultdict(list)
    for op in remarks:
        flag = op.flag.data if op.flag is not None else None
        groups[describe(kernel_lines([op.location])), op.reason.data, flag].append(op)
    regions = list[tuple[Declined, set[Stack]]]()
    for (source, reason, flag), ops in groups.items():
        prices = [op.price for op in ops if op.price is not None]
        totals = [round(sum(side), 2) for side in zip(*prices, strict=True)]
        stacks = {stack for op in ops for stack in places.stacks(op)}
        declined = Declined(
            source=source,
            reason=reason + _see(flag),
            instructions=sum(op.instructions for op in ops),
            flag=flag,
            modelled_us=ModelledTime(*totals) if prices else None,
            found=_found(ops),
            innermost_source=_innermost(stacks),
        )
        regions.append((declined, stacks))
    regions.sort(key=lambda region: -region[0].instructions)
    return [Region(declined, _lines(stacks)) for declined, stacks in regions]


def _with_gains(suggested: Iterable[Declined], declined: Sequence[Region]) -> list[Region]:
    """Suggestions come first. One that answers a single remark makes one entry with it."""

    def subject(each: Declined) -> tuple[str, str | None, int]:
        return each.source, each.flag, each.instructions

    first, rest = list[Region](), list(declined)
    for gain in suggested:
        entry = Region(gain)
        for position, (remark, lines) in enumerate(rest):
            if gain.flag and isinstance(remark, Declined) and subject(remark) == subject(gain):
                why = remark.reason.removesuffix(_see(gain.flag))
                entry = Region(replace(remark, reason=f"{why}; {gain.reason}"), lines)
                del rest[position]
                break
        first.append(entry)
    return [*first, *rest]


def _found(remarks: Sequence[irregular.DeclinedOp]) -> str | None:
    if not (named := [op for op in remarks if op.found]):
        return None
    largest, others = max(named, key=lambda op: op.instructions).found, len(remarks) - 1
    if others and all(op.found == largest for op in remarks):
        return f"{largest}, {len(remarks)} times"
    return f"{largest}, and {others} more" if others else largest


def _merged_dmas(kernel: nki.KernelOp, places: Places) -> Iterator[MergedDmas]:
    """One entry for all of a kind on the same lines."""
    groups: dict[tuple[str, bool], list[Operation]] = defaultdict(list)
    for op in kernel.body.ops:
        if isinstance(op, nki.InstructionOp) and stands_for(op) > 1:
            groups[_source(places.stacks(op)), op.view("src").index is not None].append(op)
    for (source, is_gather), ops in groups.items():
        inner = _innermost({stack for op in ops for stack in places.stacks(op)})
        kind = "gathers" if is_gather else "loads"
        yield MergedDmas(source, inner, kind, sum(map(stands_for, ops)), len(ops))


def _chains(line: Timeline, timing: Timing, places: Places) -> tuple[Chain, ...]:
    """Chains that an unrolled loop repeats count as one."""
    alike: dict[tuple[frozenset[Stack], int], Chain] = {}
    for found in chains(line, timing):
        stacks = frozenset(places.of(op).stack for op in found.ops)
        if (first := alike.get(key := (stacks, len(found.ops)))) is not None:
            alike[key] = replace(first, runs=first.runs + found.runs)
            continue
        alike[key] = Chain(
            source=_source(stacks),
            innermost_source=_innermost(stacks),
            instructions=len(found.ops),
            engines=dict(Counter(engine.value for engine in found.engines).most_common()),
            modelled_us=_us(found.ns),
            runs=found.runs,
        )
    return tuple(sorted(alike.values(), key=lambda chain: -chain.modelled_us)[:_MOST_CHAINS])


def _timeline(kernel: nki.KernelOp) -> Timeline:
    return timeline(list(kernel.body.ops), target_of(kernel).timing)


def _instructions(kernel: nki.KernelOp, places: Places) -> Counter[tuple[Stack, str]]:
    ops = (op for op in kernel.walk() if isinstance(op, nki.InstructionOp | nki.LoopOp))
    # Stacks are slow to hash, and the ops of an unrolled loop share their locations.
    alike: dict[tuple[int, str], list[Operation]] = defaultdict(list)
    for op in ops:
        alike[id(op.location), op.name].append(op)
    counts = Counter[tuple[Stack, str]]()
    for group in alike.values():
        if stack := places.of(group[0]).stack:
            counts[stack, group[0].name] += len(group)
    return counts


class Findings:
    """Made from the traced kernel, before any pass changes it."""

    def __init__(self, kernel: nki.KernelOp, job: Job) -> None:
        self._places = Places(kernel)
        self._before = Activity.of(line := _timeline(kernel), self._places)
        self._chains = _chains(line, target_of(kernel).timing, self._places)
        self._instructions = _instructions(kernel, self._places)
        self._has_placed_tiles = places_tiles(kernel)
        self._job = job
        self._title = job.file.path.name if job.file is not None else kernel.sym_name.data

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
        before, target = self._before, target_of(kernel).name
        offloaded = self._offloaded(kernel)
        after = Activity.of(_timeline(kernel), self._places) if offloaded else before
        declined = _declined(irregular.declined(module), self._places)
        regions = [*offloaded, *_with_gains(suggested, declined)]
        sites = tuple(found for found, _ in regions if isinstance(found, Site))
        result = Compilation(
            sites=sites,
            declined=tuple(found for found, _ in regions if isinstance(found, Declined)),
            assumptions=tuple(sorted({name for site in sites for name in site.assumptions})),
            verified_on=tuple(verified_on),
            modelled_us=ModelledTime(_us(before.ns), _us(after.ns)),
            warnings=tuple(warnings),
            files=files,
            target=target,
            busy_us={
                engine.value: ModelledTime(_us(before.busy_ns(engine)), _us(after.busy_ns(engine)))
                for engine in before.tracks
            },
            chains=self._chains,
            merged_dmas=tuple(_merged_dmas(kernel, self._places)) if offloaded else (),
        )
        issuing = {line for stack, _ in self._instructions for line in stack}
        shown = {
            REPORT: page(self._title, result, (before, after), regions, issuing, self._read),
            TRACE: chrome_trace(before, after, target),
        }
        return replace(result, files=files | shown)

    def _offloaded(self, kernel: nki.KernelOp) -> list[Region]:
        if not (found := calls(kernel)):
            return []
        gone: dict[SourceLine, set[Stack]] = defaultdict(set)
        for stack, _ in self._instructions - _instructions(kernel, self._places):
            gone[stack[-1]].add(stack)
        return [_site(call, gone, self._has_placed_tiles) for call in found]

    def _read(self, name: str) -> list[str]:
        return source_lines(name, self._job.kernel, self._job.file)
