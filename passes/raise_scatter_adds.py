from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.irregular.scatter_add import (
    BIN_ELEMENTS,
    RUN_WORDS,
    ScatterAddOp,
    ScatterAddSettings,
    ScatterLayout,
)
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.footprints import places_tiles
from gpsimd_compiler.passes.analysis.samples import observe
from gpsimd_compiler.passes.editing.proposal import Declined, Proposal
from gpsimd_compiler.passes.editing.remarks import decline_idiom
from gpsimd_compiler.passes.scatter_adds import rewriting
from gpsimd_compiler.passes.scatter_adds.chains import Chain, Uses, chains
from gpsimd_compiler.passes.scatter_adds.fixed_point import FixedPoint, pack, to_fixed_point
from gpsimd_compiler.passes.scatter_adds.matching import Matcher, may_scatter_totals
from gpsimd_compiler.passes.scatter_adds.staging import Staging
from gpsimd_compiler.target import FLOAT32_EXACT

_FOUND = "a scatter-add with duplicate indices"
_NEEDS = {
    Assumption.ANY_SUM_ORDER: "add the updates in another order",
    Assumption.MASKED_IS_ZERO: "keep an infinite or NaN update out of its tile's other rows",
}

_Sample = tuple[NDArray[Any], NDArray[Any]]


def _check(kernel: nki.KernelOp, chain: Chain) -> None:
    table, limit = chain[0].table, target_of(kernel).limits.sbuf_bytes
    if places_tiles(kernel):
        raise Declined("the kernel places tiles by hand, and values are not followed through those")
    if not all(tile.is_float32 for tile in chain):
        raise Declined("the rows are not float32 throughout, so they are rounded after each tile")
    if table.width > BIN_ELEMENTS:
        raise Declined(f"a core sums rows of at most {BIN_ELEMENTS} elements, not {table.width}")
    sums = ScatterLayout(table.rows, table.width, 1).outs["sums"]
    if sums.partition_bytes > limit or table.rows > FLOAT32_EXACT:
        size = f"{table.rows} x {table.width}"
        raise Declined(
            f"sums for {size} elements would not fit the {limit} bytes of an SBUF partition"
        )
    if missing := [name for name in _NEEDS if name not in nki.assumptions(kernel)]:
        flags = " ".join(f"--assume {name}" for name in missing)
        raise Declined(f"a call would {', and '.join(_NEEDS[name] for name in missing)}", flags)


def _pieces(chain: Chain) -> Iterator[Chain]:
    """As few as fit a call each, and equal where they can be, to share an operator."""
    most = max(1, RUN_WORDS // (1 + chain[0].table.width))
    length = -(-len(chain) // -(-len(chain) // most))
    return (chain[first : first + length] for first in range(0, len(chain), length))


def _samples(
    kernel: nki.KernelOp, ops: Sequence[Operation], groups: Sequence[Chain]
) -> list[_Sample | None]:
    sources = [each for chain in groups for t in chain for each in (t.targets, t.updates)]
    if not sources or (seen := observe(kernel, [(ops[s.step], s.view) for s in sources])) is None:
        return [None] * len(groups)
    arrays = iter(seen)
    pairs = [[(next(arrays), next(arrays)) for _ in chain] for chain in groups]
    return [
        (np.concatenate([t.ravel() for t, _ in each]), np.concatenate([u for _, u in each]))
        for each in pairs
    ]


def _expecting(
    settings: ScatterAddSettings, layout: ScatterLayout, targets: NDArray[Any]
) -> ScatterAddSettings:
    """The runs are taken to be stretches of the targets, as they are if those come from HBM."""
    rows = targets.astype(np.int64)
    share = layout.bin_rows * -(-layout.bins // layout.cores)
    inside = np.flatnonzero((rows >= 0) & (rows < layout.rows))
    owners = rows[inside] // share
    own = inside[owners == np.bincount(owners, minlength=1).argmax()]
    bins = rows[own] // layout.bin_rows
    parts = np.unique(bins * layout.runs + own // layout.run_length)
    return replace(
        settings,
        expected_updates=len(own),
        expected_rows=len(np.unique(rows[own])),
        expected_runs=round(len(parts) / max(1, len(np.unique(bins)))),
    )


def _propose(
    proposal: Proposal,
    ops: Sequence[Operation],
    chain: Chain,
    staging: Staging,
    sample: _Sample | None,
) -> None:
    table = chain[0].table
    layout = ScatterLayout(table.rows, table.width, staging.columns)
    amounts = None if sample is None else sample[1]
    bits, point, is_packed = FixedPoint.suiting(layout, staging.count, amounts)
    padding = layout.runs * layout.run_length - staging.count
    settings = ScatterAddSettings(
        table.rows,
        table.width,
        padding,
        chain[0].checked,
        is_packed,
        expected_exact=point is not None,
    )
    evenly = np.arange(staging.count) * table.rows // staging.count
    settings = _expecting(settings, layout, evenly if sample is None else sample[0])

    targets, updates = rewriting.stage(proposal, ops, staging, layout, chain[-1].scatter)
    steps, exact = to_fixed_point(proposal, updates, bits, point or 0)
    if is_packed:
        pack(proposal, layout, targets, steps)
    outs = [rewriting.tile(proposal, name, type) for name, type in layout.outs.items()]
    sums, are_floats, *exchanged = outs
    premises = [f"--assume {name}" for name in _NEEDS]
    ins = [targets, updates, steps, exact]
    proposal.call(ScatterAddOp, settings, ins, outs, found=_FOUND, premises=premises)
    proposal.read_in_vain(exchanged, into=are_floats)
    rewriting.add_to_table(proposal, chain[0], sums, are_floats, point or 0)


def _raise(module: ModuleOp, kernel: nki.KernelOp) -> None:
    ops = irregular.standing_ops(kernel)
    if not may_scatter_totals(ops) or not (tiles := (matcher := Matcher(ops)).found):
        return
    uses, sources = Uses(ops), [each for tile in tiles for each in (tile.targets, tile.updates)]
    alone = uses.private_steps([[tile] for tile in tiles], sources)
    watched = {tile for tile, steps in zip(tiles, alone, strict=True) if tile.gather not in steps}
    if watched:
        steps = sorted({step for tile in watched for step in (tile.gather, tile.scatter)})
        reason = "the rows as they are between two tiles are used for something else too"
        decline_idiom(module, [ops[step] for step in steps], _FOUND, reason)

    linked = chains([tile for tile in tiles if tile not in watched], matcher.accesses)
    groups = [piece for chain in linked for piece in _pieces(chain)]
    stagings = [Staging(chain) for chain in groups]
    private = uses.private_steps(groups, [each for staging in stagings for each in staging.sources])
    accepted: list[tuple[Chain, Staging, list[Operation]]] = []
    for chain, staging, steps in zip(groups, stagings, private, strict=True):
        members = [ops[step] for step in sorted({*steps, *(tile.gather for tile in chain)})]
        try:
            _check(kernel, chain)
        except Declined as declined:
            decline_idiom(module, members, _FOUND, declined.reason, flag=declined.flag)
        else:
            accepted.append((chain, staging, members))
    # Chains that are alike go by one sample, and so share an operator.
    alike = {(chain[0].table, staging.count): chain for chain, staging, _ in reversed(accepted)}
    samples = dict(zip(alike, _samples(kernel, ops, list(alike.values())), strict=True))
    for chain, staging, members in accepted:
        sample = samples[chain[0].table, staging.count]
        _propose(Proposal(kernel, "scatter_add", members), ops, chain, staging, sample)


@dataclass(frozen=True)
class RaiseScatterAdds(ModulePass):
    """Proposes one `irregular.scatter_add` for tiles that add to a table by equality matrices.

    A tile gathers its rows, adds or subtracts the product of its targets' equality matrix with its
    updates, and scatters the rows back. Values are followed element by element through copies,
    transposes, shuffles and one-hot products, so it does not matter how the matrix was made. The
    call takes the place of the last scatter, and the Vector Engine applies its sums to the table.

    Preconditions: `any-sum-order` and `masked-is-zero`.

    Limits: the table is float32, and its sums fit SBUF. Anything else that touches the table ends
    a chain of tiles, and a tile whose rows have another use stays. Tiles inside a run-time loop
    are not seen, and kernels with hand-placed tiles are declined.
    """

    name = "raise-scatter-adds"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            _raise(op, kernel)
