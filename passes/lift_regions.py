from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import groupby
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import fused, located, source_line
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.passes.analysis.dependences import Read
from gpsimd_compiler.passes.analysis.intervals import IntRange, Lanes, constants, hull, lane
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges
from gpsimd_compiler.passes.analysis.lane_flow import origins, same_lanes
from gpsimd_compiler.passes.analysis.regions import operand_reads
from gpsimd_compiler.passes.analysis.tables import Table
from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.maps.semantics import lift, reinterpret


class _Tables:
    """One `irregular.table` for each table that is gathered from."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._ops: dict[Table, irregular.TableOp] = {}

    def op_for(self, table: Table, gather: nki.InstructionOp) -> irregular.TableOp:
        if table not in self._ops:
            layout = nki.TensorType.of(gather.view("src").dtype, table.rows.shape, nki.Buffer.hbm)
            op = irregular.TableOp(f"{table.name}_{len(self._ops)}", layout, table.rows.tobytes())
            self._module.body.block.add_op(located(op, gather.location))
            self._ops[table] = op
        return self._ops[table]


class _RegionLifter:
    def __init__(self, name: str, steps: list[int], ranges: KernelRanges, tables: _Tables) -> None:
        self._name, self._steps, self._ranges, self._tables = name, steps, ranges, tables
        self._block = Block()
        self._builder = BodyBuilder(InsertPoint.at_end(self._block))
        self._inputs: list[irregular.Port] = []
        self._input_of: dict[Hashable, SSAValue] = {}
        self._values: dict[int, SSAValue] = {}
        self._feeds: list[irregular.Feed] = []

    def lift(self, escaping: set[int]) -> irregular.MapOp:
        """`escaping` are the steps whose results are read outside their own region."""
        outputs: dict[int, irregular.Port] = {}
        varying = [step for step in self._steps if not self._ranges.facts[step].is_constant]
        rows = cast(nki.View, self._ranges.written[(varying or self._steps)[0]]).rows
        for step in self._steps:
            op = cast(nki.InstructionOp, self._ranges.ops[step])
            self._builder.location, self._feeds = op.location, []
            self._values[step], dst = self._lift_step(step, op), op.view("dst")
            output = len(outputs) if step in escaping else None
            if output is not None:
                outputs[step] = irregular.Port(dst.dtype, dst.lanes)
            irregular.set_member(op, irregular.Member(self._name, 0, tuple(self._feeds), output))
        self._builder.insert(irregular.YieldOp(*(self._values[step] for step in outputs)))
        op = irregular.MapOp(
            self._name, [rows], self._inputs, [*outputs.values()], Region(self._block)
        )
        op.premises = {p for step in self._steps for p in self._ranges.facts[step].premises}
        return located(op, fused(self._ranges.ops[step].location for step in self._steps))

    def _lift_step(self, step: int, op: nki.InstructionOp) -> SSAValue:
        facts = self._ranges.facts[step]
        if facts.table is None and (values := constants(facts.result or ())):
            return self._builder.constant(values, irregular.element_type(op.view("dst").dtype))
        if facts.obstacle is not None:
            raise InputError(f"{op.name} is marked, but cannot be lifted", where=source_line(op))
        tiles = {
            read.parameter: self._operand(read, facts.operands[read.parameter])
            for read in operand_reads(self._ranges, step)
        }
        if facts.table is None:
            return lift(op, tiles, self._builder)
        index = self._builder.add(
            irregular.CheckedIndexOp(tiles["src.index"], len(facts.table.rows))
        )
        return self._builder.add(irregular.LookupOp(self._tables.op_for(facts.table, op), index))

    def _operand(self, read: Read, known: Lanes) -> SSAValue:
        view, written = read.view, self._ranges.written
        if (values := constants(known)) is not None:
            return self._builder.constant(values, irregular.element_type(view.dtype))
        inside = sorted(read.writers & self._values.keys())
        if not inside:
            return self._input(read, known, view.lanes)
        tiles = {writer: cast(nki.View, written[writer]) for writer in inside}
        sources = {
            writer: reinterpret(self._builder, self._values[writer], tile.dtype, view.dtype)
            for writer, tile in tiles.items()
        }
        if len(read.writers) == 1 and same_lanes(tiles[inside[0]], view):
            return sources[inside[0]]
        found = origins(read, written)
        picks = {
            position: (sources[origin[0]], origin[1])
            for position, origin in enumerate(found)
            if origin is not None and origin[0] in sources
        }
        picks |= self._outside_lanes(read, known, [n for n in range(view.lanes) if n not in picks])
        return self._builder.take([picks[position] for position in range(view.lanes)])

    def _outside_lanes(
        self, read: Read, known: Lanes, lanes: list[int]
    ) -> dict[int, irregular.Pick]:
        """Brings in the lanes that the region did not write, as runs of adjacent elements."""
        offsets: list[int] = pattern_offsets(read.view.pattern[1:]).tolist()
        ranges = {offsets[position]: lane(known, position) for position in lanes}
        by_offset: dict[int, irregular.Pick] = {}
        for _, group in groupby(enumerate(sorted(ranges)), key=lambda item: item[1] - item[0]):
            run = [offset for _, offset in group]
            of_run = tuple(ranges[offset] for offset in run)
            if (values := constants(of_run)) is not None:
                value = self._builder.constant(values, irregular.element_type(read.view.dtype))
            else:
                value = self._input(read, of_run, len(run), run[0])
            by_offset |= {offset: (value, position) for position, offset in enumerate(run)}
        return {position: by_offset[offsets[position]] for position in lanes}

    def _input(self, read: Read, known: Lanes, lanes: int, offset: int | None = None) -> SSAValue:
        dtype, key = read.view.dtype, (read.view, read.writers, offset, lanes)
        if key not in self._input_of:
            overall = hull(known)
            bounds = overall.bounds(dtype.is_unsigned) if isinstance(overall, IntRange) else None
            position = len(self._inputs)
            self._inputs.append(irregular.Port.within(dtype, lanes, bounds))
            self._feeds.append(irregular.Feed(read.parameter.replace(".", "_"), position, offset))
            self._input_of[key] = self._block.insert_arg(irregular.element_type(dtype), position)
        return self._input_of[key]


@dataclass(frozen=True)
class LiftRegions(ModulePass):
    """Describes each marked region as an `irregular.map` that computes exactly the same bits.

    Every float32 rounding and saturation of the hardware is spelled out. Operands that are known
    at compile time become constants, and gathers from frozen tensors become checked lookups. The
    kernel's instructions stay; their marks now say which operands feed the map.

    Preconditions: marks as `find-regions` leaves them, with the kernel unchanged since.

    Limits: an input's range is one interval for all its lanes.
    """

    name = "lift-regions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tables, lifted = _Tables(op), {region.symbol for region in irregular.maps(op)}
        for kernel in nki.kernels(op):
            marks = [irregular.member(inner) for inner in kernel.body.ops]
            names = [mark.region if mark is not None else None for mark in marks]
            steps: dict[str, list[int]] = defaultdict(list)
            for step, name in enumerate(names):
                if name is not None and name not in lifted:
                    steps[name].append(step)
            if not steps:
                continue
            ranges = KernelRanges(kernel)
            escaping = {
                writer
                for reader, edges in enumerate(ranges.edges)
                for writer in edges.after_writes
                if names[writer] != names[reader]
            }
            for name, members in steps.items():
                op.body.block.add_op(_RegionLifter(name, members, ranges, tables).lift(escaping))
