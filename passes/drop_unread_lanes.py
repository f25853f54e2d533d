from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import Pattern, merged_pattern, pattern_offsets
from gpsimd_compiler.passes.analysis.dependences import SEVERAL, Read, Step, dependences
from gpsimd_compiler.passes.analysis.intervals import MOST_DISTINCT_LANES
from gpsimd_compiler.passes.analysis.lane_flow import origins
from gpsimd_compiler.passes.analysis.liveness import is_harmless, live_steps
from gpsimd_compiler.passes.analysis.obstacles import form_obstacle, overlap_obstacle
from gpsimd_compiler.passes.editing.call_sites import is_idiom_call, set_body

_LANE_WISE = (
    "dma_copy", "memset", "tensor_copy", "tensor_scalar", "tensor_tensor", "scalar_tensor_tensor",
)  # fmt: skip


def _lane_operands(op: Operation) -> dict[str, nki.View] | None:
    """The views that pair up lane by lane, `dst` among them, if it can work on fewer lanes."""
    if not nki.is_instruction(op, *_LANE_WISE) or not is_harmless(op):
        return None
    op = cast(nki.InstructionOp, op)
    dst = op.view("dst")
    scalars = ("operand0", "operand1") if op.instruction == "tensor_scalar" else ("operand0",)
    if dst.lanes > MOST_DISTINCT_LANES or form_obstacle(op) is not None:
        return None
    views = {name: view for name, view in op.given_arguments.items() if isinstance(view, nki.View)}
    if overlap_obstacle(dst, [view for view in views.values() if view.buffer.on_chip]) is not None:
        return None
    paired = {name: view for name, view in views.items() if name not in scalars}
    is_plain = all(
        (view.rows, view.lanes, view.index) == (dst.rows, dst.lanes, None)
        and len(merged_pattern(view.pattern[1:])) == 1
        for view in paired.values()
    )
    return paired if is_plain else None


def cover(read: set[int], lanes: int) -> tuple[int, Pattern]:
    """The first lane and the pattern of the fewest evenly spaced runs that have all of `read`."""
    first = min(read)
    distances = np.array(sorted(read)) - first
    best: Pattern = ((0, 1), (1, int(distances[-1]) + 1))
    for period in range(int(distances[-1]), 1, -1):
        runs, length = int(distances[-1]) // period + 1, int((distances % period).max()) + 1
        fits = first + (runs - 1) * period + length <= lanes
        if fits and runs * length < best[0][1] * best[1][1]:
            best = ((period, runs), (1, length))
    return first, merged_pattern(best)


def _narrowed(view: nki.View, first: int, pattern: Pattern) -> nki.View:
    ((stride, _),) = merged_pattern(view.pattern[1:])
    scaled = tuple((step * stride, count) for step, count in pattern)
    return replace(view, offset=view.offset + first * stride, pattern=(view.pattern[0], *scaled))


class _Demand:
    """Which lanes of each instruction's result are read. Steps are visited from last to first."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self._edges = dependences([Step.of(op) for op in ops])
        feeding = live_steps([*map(is_idiom_call, ops)], self._edges)
        self._ops = ops
        self._paired = {step: views for step in feeding if (views := _lane_operands(ops[step]))}
        self._written = [self._paired.get(step, {}).get("dst") for step in range(len(ops))]
        self._lanes: dict[int, set[int]] = defaultdict(set)

    def narrow(self) -> bool:
        """Returns whether any instruction changed."""
        changed = False
        for step in reversed(range(len(self._ops))):
            paired, kept = self._paired.get(step, {}), None
            if paired and not self._lanes[step]:
                continue
            if paired and (kept := self._narrow(step, paired)) is not None:
                changed = True
            for read in self._edges[step].reads:
                is_narrowed = kept is not None and read.parameter in paired
                self._ask(read, kept if is_narrowed else None)
        return changed

    def _narrow(self, step: int, paired: dict[str, nki.View]) -> list[int] | None:
        """Returns the lanes that it still works on, unless those are all."""
        op, lanes = cast(nki.InstructionOp, self._ops[step]), paired["dst"].lanes
        first, pattern = cover(self._lanes[step], lanes)
        if len(kept := pattern_offsets(pattern, first)) == lanes:
            return None
        views = {name: _narrowed(view, first, pattern) for name, view in paired.items()}
        op.set_arguments({**op.arguments, **views})
        return kept.tolist()

    def _ask(self, read: Read, lanes: Iterable[int] | None) -> None:
        """`lanes` are those of the read that matter, if not all."""
        if not (writers := read.writers & self._paired.keys()):
            return
        view, found = read.view, None
        if view.index is None and view.lanes <= MOST_DISTINCT_LANES:
            found = self._origins(read, range(view.lanes) if lanes is None else lanes)
        if found is None:
            found = [(w, n) for w in writers for n in range(self._paired[w]["dst"].lanes)]
        for writer, lane in found:
            self._lanes[writer].add(lane)

    def _origins(self, read: Read, lanes: Iterable[int]) -> list[tuple[int, int]] | None:
        every, writers = origins(read, self._written), read.lane_writers
        ours = [n for n in lanes if writers[n] == SEVERAL or writers[n] in self._paired]
        found = [origin for n in ours if (origin := every[n]) is not None]
        return found if len(found) == len(ours) else None


@dataclass(frozen=True)
class DropUnreadLanes(ModulePass):
    """Narrows the instructions in front of an idiom's call to the columns that are still read.

    When ranges have ruled out most lookups of a gather, this drops their hashes too. An instruction
    keeps the fewest evenly spaced runs of columns that cover what its readers need, and goes if
    they need none.

    Preconditions: idioms are calls, as after `select-idioms`.

    Limits: only element-wise instructions and loads, of integers or float32, whose rows have one
    stride. A store to HBM reads all its columns, so `forward-scratch` runs first.
    """

    name = "drop-unread-lanes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            ops = list(kernel.body.ops)
            if any(map(is_idiom_call, ops)) and _Demand(ops).narrow():
                set_body(kernel, ops)
