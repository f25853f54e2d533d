"""Which engine runs an instruction, and for how long. All times are modelled nanoseconds."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple, cast

from xdsl.ir import Operation

from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS
from gpsimd_compiler.dialects.nki.views import merged_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.target import TRN3, Timing
from gpsimd_nki import protocol


class Engine(StrEnum):
    tensor = "Tensor"
    vector = "Vector"
    scalar = "Scalar"
    gpsimd = "GPSIMD"
    sync = "Sync"
    dma = "DMA"
    """The queues that move data, once an engine has issued the descriptors."""


class Span(NamedTuple):
    holds: float
    """From its start until its engine can start something else."""
    lasts: float


class Transfer(NamedTuple):
    delay: float
    """From the issue to the first packet, if the queues are free."""
    span: Span


class Cost(NamedTuple):
    engine: Engine
    alone: Span
    in_run: Span
    """If its engine has already waited for all that it needs."""
    transfer: Transfer | None = None
    markers: float = 0
    """The part of a call that comes before its operator."""

    @property
    def latency(self) -> float:
        """From its start to its result."""
        if self.transfer is None:
            return self.alone.lasts
        return self.transfer.delay + self.transfer.span.lasts


_ON_SCALAR = {"activation", "activation_reduce", "activate2"}
_GATHERS = {"nc_n_gather", "local_gather"}
_ON_GPSIMD = _GATHERS | {
    "iota", "affine_select", "topk", "nonzero_with_count", "tensor_partition_reduce",
    "sequence_bounds",
}  # fmt: skip
_REDUCTIONS = {"tensor_reduce", "max8", "nc_find_index8", "nc_match_replace8", "bn_stats"}
_SCANS = {"tensor_tensor_scan", "tensor_copy_predicated", "select_reduce"}
_RANDOM = {"rng", "rand2", "dropout"}
_PAIRS = {"tensor_tensor", "scalar_tensor_tensor"}


def wait_ns(engine: Engine, timing: Timing) -> float:
    """From the end of a producer to the start of its consumer on this engine."""
    return {
        Engine.tensor: timing.tensor_wait_ns,
        Engine.scalar: timing.scalar_wait_ns,
        Engine.gpsimd: timing.gpsimd_wait_ns,
    }.get(engine, timing.vector_wait_ns)


def cost_of(op: Operation, timing: Timing) -> Cost | None:
    """None for what takes no time, and for loops."""
    if isinstance(op, gpsimd.CallOp):
        return _call(op, timing)
    if not isinstance(op, nki.InstructionOp):
        return None
    if op.instruction.startswith("register_") or op.SIGNATURE.returns is not None:
        return _plain(Engine.sync, timing.register_ns, timing.register_ns)
    if op.instruction.startswith("dma_") or op.instruction in ("sendrecv", "device_print"):
        return _dma(op, timing)
    if op.instruction == "core_barrier":
        return _plain(_engine(op), timing.barrier_ns, timing.barrier_ns)
    tiles = [
        access.target
        for access in op.accesses()
        if isinstance(access.target, nki.View) and not access.parameter.endswith(".index")
    ]
    if op.SIGNATURE.communicates:
        return _collective(tiles, timing)
    match _engine(op):
        case Engine.tensor:
            return _matmul(op, timing)
        case Engine.gpsimd:
            return _on_gpsimd(op, tiles, timing)
        case engine:
            return _pipelined(engine, op.instruction, tiles, timing)


def _plain(engine: Engine, holds: float, lasts: float) -> Cost:
    return Cost(engine, Span(holds, lasts), Span(holds, lasts))


def _engine(op: nki.InstructionOp) -> Engine:
    name, arguments = op.instruction, op.arguments
    if name in ("nc_matmul", "nc_matmul_mx"):
        return Engine.tensor
    if name == "nc_transpose" and op.view("dst").buffer is nki.Buffer.psum:
        return Engine.tensor
    if (chosen := arguments.get("engine")) in ("vector", "scalar", "gpsimd"):
        return Engine[cast(str, chosen)]
    if name in _ON_GPSIMD or (op.uses_native_integers and arguments["op"] not in BITVEC_OPERATORS):
        return Engine.gpsimd
    return Engine.scalar if name in _ON_SCALAR else Engine.vector


def _pipelined(engine: Engine, name: str, tiles: list[nki.View], timing: Timing) -> Cost:
    if engine is Engine.scalar:
        ghz, each = timing.scalar_ghz, timing.scalar_element_cycles
        alone = (timing.scalar_hold_cycles, timing.scalar_fixed_cycles)
        in_run = (timing.scalar_run_hold_cycles, timing.scalar_run_fixed_cycles)
    else:
        ghz, each = timing.vector_ghz, _vector_element_cycles(name, timing)
        alone = (timing.vector_hold_cycles, timing.vector_fixed_cycles)
        in_run = (timing.vector_run_hold_cycles, timing.vector_run_fixed_cycles)
    if name not in _REDUCTIONS | _SCANS and all(tile.dtype.size <= 2 for tile in tiles):
        each /= timing.narrow_speedup
    work = each * max((tile.lanes for tile in tiles), default=1)
    first, later = (Span((a + work) / ghz, (b + work) / ghz) for a, b in (alone, in_run))
    return Cost(engine, first, later)


def _vector_element_cycles(name: str, timing: Timing) -> float:
    if name in _REDUCTIONS:
        return timing.vector_reduce_cycles
    if name in _SCANS:
        return timing.vector_scan_cycles
    if name in _RANDOM:
        return timing.random_cycles
    if name == "quantize_mx":
        return timing.vector_quantize_cycles
    if name == "reciprocal":
        return timing.vector_reciprocal_cycles
    return timing.vector_pair_cycles if name in _PAIRS else timing.vector_element_cycles


def _on_gpsimd(op: nki.InstructionOp, tiles: list[nki.View], timing: Timing) -> Cost:
    lanes, each = max((tile.lanes for tile in tiles), default=1), timing.gpsimd_compare_cycles
    if op.instruction in _GATHERS:
        lanes, each = op.view("dst").lanes, timing.gpsimd_gather_cycles
    elif op.instruction in _RANDOM:
        each = timing.random_cycles
    elif op.instruction == "topk":
        each = timing.gpsimd_topk_cycles
    elif op.instruction in ("iota", "affine_select", "memset", "tensor_copy"):
        each = timing.gpsimd_fill_cycles
    elif op.instruction == "tensor_tensor":
        each = {
            "add": timing.gpsimd_add_cycles,
            "subtract": timing.gpsimd_subtract_cycles,
            "multiply": timing.gpsimd_multiply_cycles,
        }.get(cast(str, op.arguments["op"]), each)
    lasts = (timing.gpsimd_fixed_cycles + each * lanes) / timing.gpsimd_ghz
    return _plain(Engine.gpsimd, max(lasts - timing.gpsimd_overlap_ns, 0), lasts)


def _matmul(op: nki.InstructionOp, timing: Timing) -> Cost:
    if op.instruction == "nc_transpose":
        stationary, columns = op.view("data"), op.view("data").rows
    else:
        stationary, columns = op.view("stationary"), op.view("moving").lanes
        if op.arguments.get("perf_mode") == "double_row":
            columns //= 2
    slowdown = timing.tensor_float32_slowdown if stationary.dtype is DType.float32 else 1
    moving = slowdown * max(timing.tensor_least_cycles, columns)
    loading = slowdown * timing.tensor_load_cycles * stationary.lanes
    lasts = loading + moving + timing.tensor_drain_cycles
    return _plain(
        Engine.tensor, max(moving, loading) / timing.tensor_ghz, lasts / timing.tensor_ghz
    )


def _dma(op: nki.InstructionOp, timing: Timing) -> Cost:
    views = [
        access.target
        for access in op.accesses()
        if isinstance(access.target, nki.View) and not access.parameter.endswith(".index")
    ]
    indices = max((view.rows for view in views if view.index and view.index.per_row), default=0)
    engine, issue, delay = Engine.gpsimd, timing.direct_issue_ns, timing.direct_start_ns
    if indices:
        issue, delay = (
            fixed + indices * timing.indirect_index_ns
            for fixed in (timing.indirect_issue_ns, timing.indirect_start_ns)
        )
    elif op.arguments.get("dge_mode") in ("hwdge", "none"):
        engine, issue = Engine.sync, timing.hardware_issue_ns

    moved = max(_charged_bytes(view, timing) for view in views) * max(len(views) - 1, 1)
    partitions = min((view.rows for view in views if view.buffer.on_chip), default=TRN3.partitions)
    engines = -(-partitions * timing.dma_engines // TRN3.partitions)
    holds = moved / (timing.dma_engines * timing.dma_engine_bytes_per_ns)
    lasts = max(timing.dma_least_ns, moved / (engines * timing.dma_engine_bytes_per_ns))
    if indices and op.instruction == "dma_compute":
        lasts += timing.indirect_update_ns
    return _plain(engine, issue, issue)._replace(transfer=Transfer(delay, Span(holds, lasts)))


def _collective(tiles: list[nki.View], timing: Timing) -> Cost:
    """Half of what it names goes each way. Other ranks are taken to be ready."""
    moved = sum(tile.size * tile.dtype.size for tile in tiles) / 2
    lasts, issue = moved / timing.collective_bytes_per_ns, timing.direct_issue_ns
    transfer = Transfer(timing.collective_start_ns, Span(lasts, lasts))
    return _plain(Engine.gpsimd, issue, issue)._replace(transfer=transfer)


def _charged_bytes(view: nki.View, timing: Timing) -> float:
    """Each run of adjacent elements takes a descriptor, and short ones cost as much as longer."""
    has_rows = view.buffer.on_chip or (view.index is not None and view.index.per_row)
    stride, count = merged_pattern(view.pattern[1:] if has_rows else view.pattern)[-1]
    run = count if stride == 1 else 1
    return view.size / run * max(run * view.dtype.size, timing.dma_least_bytes)


def _call(op: gpsimd.CallOp, timing: Timing) -> Cost:
    ins, outs = (
        [protocol.chunks(first_partition(tile), tile.rows) for tile in side]
        for side in (op.ins, op.outs)
    )
    markers = timing.marker_ns * len(protocol.markers(0, ins, outs, []))
    markers += timing.scratch_ns if op.needs_scratch else 0
    lasts = markers + (op.modelled_ns or timing.least_operator_ns) + timing.return_ns
    return _plain(Engine.gpsimd, lasts, lasts)._replace(markers=markers)
