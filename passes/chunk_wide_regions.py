from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.blocking import blockings
from gpsimd_compiler.passes.analysis.intervals import MOST_DISTINCT_LANES
from gpsimd_compiler.passes.analysis.stages import Stages

_NARROWEST = 32


def _has_interchangeable_lanes(region: irregular.MapOp) -> bool:
    """Whether every wide value is computed the same way in each lane, from that lane alone."""
    lanes = region.lane_counts()
    return all(
        lanes[value] <= MOST_DISTINCT_LANES
        for op in region.block.ops
        if isinstance(op, irregular.TakeOp | irregular.ConstantOp | irregular.LookupOp)
        for value in (*op.operands, *op.results)
    )


def _narrowed(ports: list[irregular.Port], chunks: int) -> list[irregular.Port]:
    return [
        port._replace(lanes=-(-port.lanes // chunks)) if port.lanes > MOST_DISTINCT_LANES else port
        for port in ports
    ]


def _chunk(region: irregular.MapOp) -> None:
    inputs, outputs = region.inputs, region.outputs
    wide = [port.lanes for port in inputs + outputs if port.lanes > MOST_DISTINCT_LANES]
    if not wide or region.chunks > 1 or not _has_interchangeable_lanes(region):
        return
    target = target_of(region)
    while max(wide) // region.chunks >= 2 * _NARROWEST:
        keeps_cores_busy = region.partitions * region.slots >= target.cores
        is_narrow = min(wide) // region.chunks < 2 * _NARROWEST
        if (keeps_cores_busy or is_narrow) and blockings(region, Stages(region), target):
            return
        region.set_tiles(region.tiles, 2 * region.chunks)
        region.set_ports(_narrowed(inputs, region.chunks), _narrowed(outputs, region.chunks))


@dataclass(frozen=True)
class ChunkWideRegions(ModulePass):
    """Cuts the columns of a wide map into chunks, each of which counts as a tile of its own.

    The number of chunks doubles until a row fits the stack and one copy, and every core has a row.

    Preconditions: values of more than 256 lanes are purely element-wise, as they are in every map
    that `lift-regions` builds.

    Limits: narrow inputs are copied, and narrow results computed, once for each chunk.
    """

    name = "chunk-wide-regions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for region in irregular.maps(op):
            _chunk(region)
