"""The ranges of the values in a kernel's tiles, and with them which instructions can be lifted.

Each instruction is lifted on its own and the ranges of its body are read off, so that there is one
definition of what it computes. Ranges hold for all rows of a tile. They start from the element
types and from what the user froze or declared, never from sample inputs.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.nki.symbols import WORDS
from gpsimd_compiler.dialects.nki.views import Pattern, pattern_offsets
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis import obstacles
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges, column_ranges
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Read, Step, dependences
from gpsimd_compiler.passes.analysis.footprints import is_aligned
from gpsimd_compiler.passes.analysis.intervals import (
    LEAST_NORMAL,
    MOST_DISTINCT_LANES,
    FloatRange,
    IntRange,
    Lanes,
    Range,
    any_element,
    compact,
    constants,
    hull,
    lane,
    to_float32,
)
from gpsimd_compiler.passes.analysis.lane_flow import origins, same_lanes
from gpsimd_compiler.passes.analysis.obstacles import MOVES_DATA, Obstacle, has_ranges
from gpsimd_compiler.passes.analysis.tables import Table
from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.maps.semantics import lift
from gpsimd_compiler.target import FLOAT32_EXACT

_REARRANGED = {"nc_transpose": "data", "nc_n_gather": "data", "dma_transpose": "src"}
"""Instructions whose results are all elements of one operand."""


@dataclass
class Facts:
    """What is known of one step."""

    operands: dict[str, Lanes] = field(default_factory=dict[str, Lanes])
    """By parameter, for the tiles that a call would have to read in its place."""
    result: Lanes | None = None
    obstacle: Obstacle | None = MOVES_DATA
    """None if it can be part of a region."""
    table: Table | None = None
    """What it gathers from, if that is known."""
    rounds_integers: bool = False
    premises: set[str] = field(default_factory=set[str])
    """What the user said that these facts rest on, as `--freeze x` and the like."""

    @property
    def is_constant(self) -> bool:
        return self.result is not None and constants(self.result) is not None


class _Outcome(NamedTuple):
    result: Lanes
    obstacles: tuple[Obstacle, ...]
    rounds_integers: bool


class KernelRanges:
    def __init__(self, kernel: nki.KernelOp, ops: list[Operation] | None = None) -> None:
        """`ops` narrows it to some of the kernel's ops, with every writer of what matters."""
        self.ops = irregular.standing_ops(kernel) if ops is None else ops
        self.edges = dependences([Step.of(op) for op in self.ops])
        self._shares_hbm = kernel.core is not None
        self._assumed = nki.assumptions(kernel)
        self._names: dict[SSAValue, str] = {arg: name for name, arg in kernel.tensors.items()}
        self._declared = {op.tensor: op.bounds for op in self.ops if isinstance(op, nki.RangeOp)}
        self._contents: dict[SSAValue, NDArray[Any]] = {
            op.tensor: array
            for op in self.ops
            if isinstance(op, nki.FrozenOp | nki.ConstantOp) and (array := op.array) is not None
        }
        self._tables: dict[Hashable, Table | None] = {}
        self._outcomes: dict[Hashable, _Outcome] = {}
        self.written: list[nki.View | None] = []
        """For each step, the view to which its `result` applies."""
        self.facts: list[Facts] = []
        for position, op in enumerate(self.ops):
            facts = self._analyse(position, op)
            self.facts.append(facts)
            self.written.append(
                None if facts.result is None else cast(nki.ArgumentsOp, op).view("dst")
            )

    def found_by(self, read: Read) -> tuple[Lanes, set[str]]:
        """The ranges that a read finds, and what they rest on."""
        return self._read(read, facts := Facts()), facts.premises

    def _analyse(self, position: int, op: Operation) -> Facts:
        facts = Facts()
        if not isinstance(op, nki.InstructionOp):
            return facts
        facts.obstacle = obstacles.form_obstacle(op)
        reads = {read.parameter: read for read in self.edges[position].reads}
        if facts.obstacle is not None:
            facts.result = self._unlifted_result(op, reads, facts)
        elif op.instruction == "dma_copy":
            self._analyse_dma(op, reads, facts)
        else:
            facts.operands = {name: self._read(read, facts) for name, read in reads.items()}
            self._evaluate(op, facts.operands, facts)
        if facts.result is not None and _may_leave_elements(op):
            facts.result = (hull([*facts.result, *self._read(reads["dst"], facts)]),)
            facts.obstacle = facts.obstacle or MOVES_DATA
        tiles = {name: reads[name].view for name in facts.operands}
        if facts.result is not None and (
            overlap := obstacles.overlap_obstacle(op.view("dst"), tiles.values())
        ):
            facts.result, facts.obstacle = None, facts.obstacle or overlap
        if facts.obstacle is None:
            facts.obstacle = obstacles.placement_obstacle(op, tiles)
        return facts

    def _analyse_dma(self, op: nki.InstructionOp, reads: dict[str, Read], facts: Facts) -> None:
        dst, src = op.view("dst"), op.view("src")
        moved = self._read(reads["src"], facts)
        if src.rows != dst.rows or not dst.buffer.on_chip:
            moved = (hull(moved),)
        self._evaluate(op, {"src": moved}, facts)
        facts.operands = {"src": moved}
        table, index = self._table(reads["src"]), reads.get("src.index")
        if table is None or index is None or facts.obstacle is not None or "dst" in reads:
            return
        is_plain = (src.dtype, src.rows, index.view.dtype.size) == (dst.dtype, dst.rows, 4)
        if is_plain and table.suits_operator:
            facts.table, facts.operands = table, {"src.index": self._read(index, facts)}

    def _evaluate(self, op: nki.InstructionOp, operands: dict[str, Lanes], facts: Facts) -> None:
        key = (op.name, op.uses_native_integers, shape_key(op), tuple(operands.items()))
        if key not in self._outcomes:
            self._outcomes[key] = _lift_alone(op, operands)
        outcome = self._outcomes[key]
        for obstacle in outcome.obstacles:
            if obstacle.assumption not in self._assumed:
                facts.obstacle = obstacle
                return
            facts.premises.add(f"--assume {obstacle.assumption}")
        facts.result, facts.rounds_integers = outcome.result, outcome.rounds_integers

    def _unlifted_result(
        self, op: nki.InstructionOp, reads: dict[str, Read], facts: Facts
    ) -> Lanes | None:
        if op.instruction == "iota":
            return _iota_range(op)
        if op.instruction == "reciprocal":
            return _constant_reciprocals(op, self._read(reads["data"], facts))
        source = reads.get(_REARRANGED.get(op.instruction, ""))
        if source is None or "dst" in reads or source.view.dtype != op.view("dst").dtype:
            return None
        return (hull(self._read(source, facts)),) if has_ranges(source.view.dtype) else None

    def _read(self, read: Read, facts: Facts) -> Lanes:
        """The ranges that a read finds. What they rest on is added to `facts`."""
        view = read.view
        if not has_ranges(view.dtype) or not is_aligned(view):
            return (any_element(view.dtype),)
        if read.is_untouched:
            return self._initial(read, facts)
        if self._shares_hbm and not view.buffer.on_chip:
            return (any_element(view.dtype),)  # The other core may have written it since.
        found = {writer: self._result_as(writer, view.dtype, facts) for writer in read.writers}
        if NOBODY in found:
            found[NOBODY] = self._initial(read, facts)
        written = [self.written[writer] if writer >= 0 else None for writer in found]
        is_tile = view.buffer.on_chip and view.index is None and view.lanes <= MOST_DISTINCT_LANES
        if is_tile and len(found) == 1 and written[0] is not None and same_lanes(written[0], view):
            return next(iter(found.values()))
        anywhere = hull(one for writer in sorted(found) for one in found[writer])
        if not is_tile or all(lanes == (anywhere,) for lanes in found.values()):
            return (anywhere,)
        return compact(
            anywhere if origin is None else lane(found[origin[0]], origin[1])
            for origin in origins(read, self.written)
        )

    def _result_as(self, writer: int, dtype: DType, facts: Facts) -> Lanes:
        unknown = (any_element(dtype),)
        if writer == NOBODY or (written := self.written[writer]) is None or not is_aligned(written):
            return unknown
        if written.dtype != dtype and not (dtype in WORDS and written.dtype in WORDS):
            return unknown
        facts.premises |= self.facts[writer].premises
        return self.facts[writer].result or unknown

    def _initial(self, read: Read, facts: Facts) -> Lanes:
        """The ranges of a view as the kernel finds it."""
        view, name = read.view, self._names.get(read.view.tensor)
        if (contents := self._contents.get(view.tensor)) is not None:
            facts.premises |= {f"--freeze {name}"} if name is not None else set[str]()
            if (table := self._table(read)) is not None:
                return table.ranges
            elements = _whole_elements(contents, view.dtype)
            if view.index is not None:
                return column_ranges(elements.reshape(-1, 1))
            offsets = pattern_offsets(view.pattern, view.offset)
            return column_ranges(elements[offsets].reshape(view.rows, view.lanes))
        if view.tensor in self._declared and view.dtype == view.storage.dtype:
            low, high = self._declared[view.tensor]
            facts.premises.add(f"--range {name}={low}:{high}")
            return (_declared_range(view.dtype, low, high),)
        return (any_element(view.dtype),)

    def _table(self, read: Read) -> Table | None:
        view, index = read.view, read.view.index
        if index is None or not (index.per_row and index.is_plain):
            return None
        if view.lanes > MOST_DISTINCT_LANES:
            return None
        if not read.is_untouched or (contents := self._contents.get(view.tensor)) is None:
            return None
        key = (view.tensor, view.dtype, view.offset, view.pattern[1:], index.stride, index.extent)
        if key not in self._tables:
            name = self._names.get(view.tensor, "table")
            self._tables[key] = Table.read_by(view, name, _whole_elements(contents, view.dtype))
        return self._tables[key]


def _may_leave_elements(op: nki.InstructionOp) -> bool:
    """Whether it counts as the writer of elements that may keep their old values."""
    return op.view("dst").index is not None or op.given_arguments.get("oob_mode") == "skip"


def shape_key(op: nki.InstructionOp) -> str:
    """The arguments of an instruction, less where its tiles lie."""
    return repr(
        {
            name: (argument.dtype, argument.shape[1:])
            if isinstance(argument, nki.View)
            else argument
            for name, argument in op.given_arguments.items()
        }
    )


def _lift_alone(op: nki.InstructionOp, operands: dict[str, Lanes]) -> _Outcome:
    names = [name for name in operands if "." not in name]
    block = Block(arg_types=[irregular.element_type(op.view(name).dtype) for name in names])
    tiles: dict[str, SSAValue] = dict(zip(names, block.args, strict=True))
    ranges = BodyRanges({tiles[name]: operands[name] for name in names})
    result = lift(op, tiles, BodyBuilder(InsertPoint.at_end(block), ranges))
    found = tuple(dict.fromkeys(obstacles.value_obstacles(op, tiles, block, ranges)))
    return _Outcome(ranges[result], found, obstacles.rounds_integers(op, block, ranges))


def _whole_elements(contents: NDArray[Any], dtype: DType) -> NDArray[Any]:
    raw = contents.reshape(-1).view(np.uint8)
    return raw[: len(raw) - len(raw) % dtype.size].view(dtype.numpy)


def _declared_range(dtype: DType, low: float, high: float) -> Range:
    if not dtype.is_integer:
        return FloatRange(to_float32(low), to_float32(high), False, negative_zero=low <= 0 <= high)
    least, most = dtype.limits
    low, high = (min(max(bound, least), most) for bound in (low, high))
    return IntRange.between(32, math.floor(low), math.ceil(high))


def _iota_range(op: nki.InstructionOp) -> Lanes | None:
    arguments, dst = op.arguments, op.view("dst")
    per_row = cast(int, arguments["channel_multiplier"])
    first_row = pattern_offsets(cast(Pattern, arguments["pattern"]), cast(int, arguments["offset"]))
    values = np.stack([first_row, first_row + per_row * (dst.rows - 1)])
    least, most = dst.dtype.limits if dst.dtype.is_integer else (-FLOAT32_EXACT, FLOAT32_EXACT)
    if dst.dtype is not DType.int32:
        most = min(most, FLOAT32_EXACT)
    if not has_ranges(dst.dtype) or values.min() < least or values.max() > most:
        return None
    # The rows in between set bits that these two do not.
    return compact(
        IntRange.between(32, *one.signed) if isinstance(one, IntRange) else one
        for one in column_ranges(values.astype(dst.dtype.numpy))
    )


def _constant_reciprocals(op: nki.InstructionOp, data: Lanes) -> Lanes | None:
    """The instruction is correctly rounded, so frozen moduli give known reciprocals."""
    source, values = op.view("data").dtype, constants(data)
    if values is None or op.view("dst").dtype is not DType.float32 or not has_ranges(source):
        return None
    divisors = np.array([values]).astype(source.numpy).astype(np.float32)
    if not ((abs(divisors) >= LEAST_NORMAL) & (abs(divisors) <= 1 / LEAST_NORMAL)).all():
        return None
    return column_ranges(1 / divisors)
