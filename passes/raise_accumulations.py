from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.passes.accumulation.history import History
from gpsimd_compiler.passes.accumulation.lists import Entries, Format, Loop, prove
from gpsimd_compiler.passes.accumulation.proposing import FOUND, Replacement
from gpsimd_compiler.passes.accumulation.trips import trip_of
from gpsimd_compiler.passes.analysis.dependences import Step
from gpsimd_compiler.passes.analysis.footprints import places_tiles
from gpsimd_compiler.passes.editing.proposal import Declined
from gpsimd_compiler.passes.editing.remarks import decline_idiom


def _streamed(op: Operation) -> set[SSAValue]:
    """The tensors of which a counted loop loads blocks, if it also updates rows of another."""
    if not isinstance(op, nki.ForiLoopOp):
        return set()
    blocks, gathered, scattered = set[SSAValue](), set[SSAValue](), set[SSAValue]()
    for _, view, effect in Step.of(op).accesses:
        if isinstance(view, nki.View) and view.index is not None and not view.buffer.on_chip:
            rows = scattered if nki.Effect.WRITE in effect else gathered
            (rows if view.index.per_row else blocks).add(view.tensor)
    return blocks if gathered & scattered else set()


def _runs(history: History, loops: dict[Operation, Loop]) -> Iterator[tuple[Format, list[Loop]]]:
    """Loops of one format, between which nothing else touches their accumulator."""
    formats = {op: Format.of(loop.trip) for op, loop in loops.items()}
    for accumulator in dict.fromkeys(each.accumulator for each in formats.values()):
        users = sorted(history.users[accumulator], key=history.position.__getitem__)
        for format, ops in groupby(users, formats.get):
            if format is not None and format.accumulator is accumulator:
                yield format, [loops[op] for op in ops]


def _raise(module: ModuleOp, kernel: nki.KernelOp) -> None:
    streaming = {op: tensors for op in irregular.standing_ops(kernel) if (tensors := _streamed(op))}
    if not streaming:
        return
    history, loops, misses = History(kernel), dict[Operation, Loop](), dict[str, list[Operation]]()
    for op, tensors in streaming.items():
        assert isinstance(op, nki.ForiLoopOp)
        try:
            loops[op] = Loop(op, trip_of(op))
        except Declined as miss:
            if any(map(history.is_frozen, tensors)):
                misses.setdefault(miss.reason, []).append(op)
    for reason, ops in misses.items():
        decline_idiom(module, ops, FOUND, reason)

    known: dict[Format, Entries] = {}
    for format, run in _runs(history, loops):
        try:
            if places_tiles(kernel):
                raise Declined("the kernel places tiles by hand, so they may overlap")
            if format not in known:
                known = {format: Entries(history, format)}
            replacement = Replacement(kernel, history, run, prove(history, known[format], run))
        except Declined as miss:
            decline_idiom(module, [loop.op for loop in run], FOUND, miss.reason, flag=miss.flag)
        else:
            replacement.propose()


@dataclass(frozen=True)
class RaiseAccumulations(ModulePass):
    """Proposes one `irregular.accumulate` for loops that scatter-add lists from HBM into a tensor.

    Each trip loads a block by the loop's index or by a counter in a tile, cuts cells and weights
    out of it by shifts and masks, and adds every weight to its cell: by `dma_compute`, or by
    gather, add and scatter. The two may be bit fields of one element, neighbouring elements, or in
    parallel tensors.

    Preconditions: the lists are frozen, and so is the table from one row of which each loop has its
    bounds. Every list that it can name is in bounds and sorted by cell. The accumulator starts at
    0, and no sum can be so large that it rounds. All of that is checked here.

    Limits: weights are integers and are not scaled, a cell is one element, and no tile is placed by
    hand. `map-hbm` must follow.
    """

    name = "raise-accumulations"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            _raise(op, kernel)
