"""The passes of `gpsimd compile`, in order."""

from __future__ import annotations

from xdsl.passes import ModulePass

from gpsimd_compiler.passes.absorb_gathers import AbsorbGathers
from gpsimd_compiler.passes.chunk_wide_regions import ChunkWideRegions
from gpsimd_compiler.passes.coalesce_tiles import CoalesceTiles
from gpsimd_compiler.passes.drop_unread_lanes import DropUnreadLanes
from gpsimd_compiler.passes.expand_float_masks import ExpandFloatMasks
from gpsimd_compiler.passes.expand_wide_arithmetic import ExpandWideArithmetic
from gpsimd_compiler.passes.find_regions import FindRegions
from gpsimd_compiler.passes.forward_scratch import ForwardScratch
from gpsimd_compiler.passes.fuse_scans import FuseScans
from gpsimd_compiler.passes.insert_calls import InsertCalls
from gpsimd_compiler.passes.join_loads import JoinLoads
from gpsimd_compiler.passes.lift_regions import LiftRegions
from gpsimd_compiler.passes.map_hbm import MapHbm
from gpsimd_compiler.passes.merge_copies import MergeCopies
from gpsimd_compiler.passes.merge_regions import MergeRegions
from gpsimd_compiler.passes.order_ports import OrderPorts
from gpsimd_compiler.passes.raise_accumulations import RaiseAccumulations
from gpsimd_compiler.passes.raise_compactions import RaiseCompactions
from gpsimd_compiler.passes.raise_histograms import RaiseHistograms
from gpsimd_compiler.passes.raise_limbs import RaiseLimbs
from gpsimd_compiler.passes.raise_remainders import RaiseRemainders
from gpsimd_compiler.passes.raise_scatter_adds import RaiseScatterAdds
from gpsimd_compiler.passes.raise_sorts import RaiseSorts
from gpsimd_compiler.passes.raise_table_products import RaiseTableProducts
from gpsimd_compiler.passes.schedule_operators import ScheduleOperators
from gpsimd_compiler.passes.select_idioms import SelectIdioms
from gpsimd_compiler.passes.select_regions import Offload, SelectRegions
from gpsimd_compiler.passes.simplify_regions import SimplifyRegions
from gpsimd_compiler.passes.skip_clearing import SkipClearing
from gpsimd_compiler.passes.stack_gathers import StackGathers


def deciding_passes(offload: Offload) -> tuple[ModulePass, ...]:
    """Up to the last choice. Idioms are then calls, and the chosen maps are still to become so."""
    return (
        RaiseCompactions(),
        RaiseSorts(),
        RaiseScatterAdds(),
        RaiseHistograms(),
        RaiseAccumulations(),
        SelectIdioms(offload),
        ForwardScratch(),
        DropUnreadLanes(),
        FindRegions(trim=offload != "always"),
        LiftRegions(),
        MergeRegions(),
        SimplifyRegions(),
        RaiseTableProducts(),
        RaiseRemainders(),
        RaiseLimbs(),
        ExpandWideArithmetic(),
        ExpandFloatMasks(),
        OrderPorts(),
        ChunkWideRegions(),
        SelectRegions(offload),
    )


def rewriting_passes(offload: Offload) -> tuple[ModulePass, ...]:
    return (
        MapHbm(),
        InsertCalls(),
        CoalesceTiles(),
        MergeCopies(),
        JoinLoads(offload),
        StackGathers(offload),
        AbsorbGathers(offload),
        FuseScans(offload),
        ScheduleOperators(),
        SkipClearing(),
    )
