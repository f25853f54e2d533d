from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.nki.guesses import PRINTED_AS_CALLS, guessed_function
from gpsimd_compiler.dialects.nki.schedule import BACKWARD, has_backward_edge
from gpsimd_compiler.passes.analysis.boundaries import STAYS
from gpsimd_compiler.passes.analysis.effort import MINOR, skimmed, without_minor
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges
from gpsimd_compiler.passes.analysis.liveness import live_steps, writes_only_tiles
from gpsimd_compiler.passes.analysis.regions import bare_checks, grow_regions
from gpsimd_compiler.passes.editing.remarks import (
    EXPLAINED,
    GENERATED,
    decline,
    placement_objection,
)

_AFTER_LOOP = "it comes in or after a run-time loop, and calls are only known to work before one"
_FASTER_AS_IS = "built-in instructions do this part faster than eight scalar cores"
_ROUNDS = (
    "its integers may pass 2^24 and be rounded in float32, which an operator would have to "
    "imitate in software"
)
_GUESSED = "AWS does not say which instructions nl.{} is"
_OUR_CHOICE = "; a rewritten kernel has our choice of them, which may round differently"

_Objection = tuple[str, str | None]
"""A reason, and the flag that would remove it."""


def _passes_on(ranges: KernelRanges, step: int) -> bool:
    """Whether it takes one tile to another. What combines many would join all their regions."""
    is_unary = nki.is_instruction(ranges.ops[step], "tensor_copy", "tensor_scalar")
    return is_unary and ranges.facts[step].obstacle is None


def _objections(
    kernel: nki.KernelOp, ranges: KernelRanges, trim: bool
) -> dict[int, _Objection | None]:
    """For each live instruction that computes something, why it must stay, if it must."""
    checks = bare_checks(ranges)
    roots = [step in checks or not writes_only_tiles(op) for step, op in enumerate(ranges.ops)]
    live = live_steps(roots, ranges.edges)
    loops = [step for step, op in enumerate(ranges.ops) if isinstance(op, nki.LoopOp)]
    placed, is_reversed = placement_objection(kernel), has_backward_edge(kernel)
    objections: dict[int, _Objection | None] = {}
    for step in sorted(live):
        facts, writers = ranges.facts[step], ranges.edges[step].after_writes
        is_first = not any(w in objections and objections[w] is None for w in writers)
        if GENERATED in ranges.ops[step].attributes and (is_first or not _passes_on(ranges, step)):
            continue
        if (function := guessed_function(ranges.ops[step])) is not None:
            caveat = "" if function in PRINTED_AS_CALLS else _OUR_CHOICE
            objections[step] = (_GUESSED.format(function) + caveat, None)
            continue
        if (obstacle := facts.obstacle) is not None:
            if obstacle.reason is not None:
                flag = obstacle.assumption and f"--assume {obstacle.assumption}"
                objections[step] = (obstacle.reason, flag)
            continue
        if is_first and facts.is_constant:
            continue
        if loops and step > loops[0]:
            objections[step] = (_AFTER_LOOP, None)
        elif is_reversed:
            objections[step] = (BACKWARD, None)
        elif STAYS in ranges.ops[step].attributes:
            objections[step] = (_FASTER_AS_IS, "--offload always")
        elif placed is not None:
            objections[step] = placed
        else:
            is_trimmed = trim and is_first and facts.rounds_integers
            objections[step] = (_ROUNDS, "--range ARG=LO:HI") if is_trimmed else None
    return objections


def _computes_in_loop(op: Operation) -> bool:
    return isinstance(op, nki.InstructionOp) and op.instruction.startswith("tensor_")


@dataclass(frozen=True)
class FindRegions(ModulePass):
    """Marks the instructions that could run together as one call, and says why others cannot.

    Regions grow along the dataflow between instructions whose exact result is known for all values
    in range. No path leaves a region and re-enters it, so each could move to a single point.
    With `trim`, integer arithmetic that would need soft-float stays outside where it would be the
    first thing that a region does. So does every instruction that is marked `stays`.
    A region also takes over the copies that hand its results to an idiom's call, and the bounds
    check of a gather from a frozen table whose rows nothing reads.
    In a long kernel, `trim` also leaves out the regions that are too small to price.

    Preconditions: an `nki.kernel` with no marks yet.

    Limits: regions lie before the first run-time loop, in SBUF, and keep to one number of rows.
    Work joins the last region that it could, so a side result may form a small region of its own.
    """

    name = "find-regions"

    trim: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        taken = {inner.callee for inner in op.walk() if isinstance(inner, gpsimd.CallOp)}
        taken |= {kernel.sym_name.data for kernel in nki.kernels(op)}
        names = (name for number in count() if (name := f"region{number}") not in taken)
        for kernel in nki.kernels(op):
            standing = irregular.standing_ops(kernel)
            objections = skimmed(standing) if self.trim else None
            if objections is None:
                objections = self._mark_regions(kernel, names)

            explained = {o for o in standing if o.attributes.pop(EXPLAINED, None) is not None}
            explained |= {o for o in standing if GENERATED in o.attributes}
            declined: dict[_Objection, list[Operation]] = defaultdict(list)
            for step, objection in objections.items():
                if objection is not None and standing[step] not in explained:
                    declined[objection].append(standing[step])
            for loop in (loop for loop in standing if isinstance(loop, nki.LoopOp)):
                if loop not in explained:
                    declined[_AFTER_LOOP, None] += filter(_computes_in_loop, loop.walk())
            for (reason, flag), ops in declined.items():
                if ops:
                    decline(op, ops, reason, flag=flag)

    def _mark_regions(
        self, kernel: nki.KernelOp, names: Iterator[str]
    ) -> Mapping[int, _Objection | None]:
        ranges = KernelRanges(kernel)
        objections = _objections(kernel, ranges, self.trim)
        candidates = {step for step, objection in objections.items() if objection is None}
        regions = [
            steps
            for steps in grow_regions(ranges, candidates)
            if any(GENERATED not in ranges.ops[step].attributes for step in steps)
        ]
        if self.trim:
            regions, minor = without_minor(ranges, regions)
            objections |= dict.fromkeys(minor, MINOR)
        for steps, name in zip(regions, names, strict=False):
            for step in steps:
                irregular.set_member(ranges.ops[step], irregular.Member(name))
        return objections
