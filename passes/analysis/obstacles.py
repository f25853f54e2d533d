"""Why an instruction cannot be part of a region.

An operator must give what the engines would have given. Where the documentation does not say what
that is, and ranges do not rule the case out, the instruction stays where it is.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.nki.schedule import PINNED, is_pinned
from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, COMPARISONS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.analysis.footprints import (
    first_partition,
    lane_bytes,
    lane_offsets,
    storage_of,
)
from gpsimd_compiler.passes.analysis.intervals import (
    LEAST_NORMAL,
    MOST_DISTINCT_LANES,
    Bounds,
    FloatRange,
    to_float32,
)
from gpsimd_compiler.passes.maps.semantics import LIFTED_INSTRUCTIONS, LIFTED_OPERATORS
from gpsimd_compiler.target import FLOAT32_EXACT


@dataclass(frozen=True)
class Obstacle:
    reason: str | None
    """None for what nobody would expect to be offloaded, such as a load."""
    assumption: Assumption | None = None
    """The one that would remove it."""


MOVES_DATA = Obstacle(None)
DENSE = Obstacle(
    "floating-point work, which the Tensor, Vector and Scalar Engines do in hardware "
    "and an operator would do in software"
)

_ORDER_FREE = frozenset({"add", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor"})
_FLOAT_WORK = frozenset(
    {"nc_matmul", "reciprocal", "activate2", "exponential", "bn_stats", "bn_aggr"}
)
_NOT_COMPUTE = ("dma_", "register_", "memset", "iota")


def _undocumented(what: str, assumption: Assumption | None = None) -> Obstacle:
    return Obstacle(f"{what}, and what the hardware then gives is not documented", assumption)


def has_ranges(dtype: DType) -> bool:
    return dtype.is_integer or dtype is DType.float32


def _tiles(op: nki.InstructionOp) -> list[nki.View]:
    return [view for view in op.given_arguments.values() if isinstance(view, nki.View)]


def form_obstacle(op: nki.InstructionOp) -> Obstacle | None:
    """What stops `semantics.lift` from describing the instruction, whatever its operands hold."""
    if op.SIGNATURE.communicates or op.SIGNATURE.module != "nki.isa":
        return MOVES_DATA
    if not all(has_ranges(tile.dtype) for tile in _tiles(op)):
        return MOVES_DATA if op.instruction.startswith(_NOT_COMPUTE) else DENSE
    if op.instruction not in LIFTED_INSTRUCTIONS:
        if op.instruction.startswith(_NOT_COMPUTE):
            return MOVES_DATA
        is_dense = op.instruction in _FLOAT_WORK
        return DENSE if is_dense else Obstacle(f"no operator is generated for {op.instruction}")
    if any(name not in LIFTED_OPERATORS for name in op.operators):
        return DENSE
    return next(_form_obstacles(op), None)


def _form_obstacles(op: nki.InstructionOp) -> Iterator[Obstacle]:
    arguments, dst, operators = op.arguments, op.view("dst"), op.operators
    if op.uses_hidden_state:
        yield Obstacle("it is part of a chain through an engine's accumulator")
    if any(name in BITVEC_OPERATORS for name in operators):
        yield from _bitvec_obstacles(op)
    elif op.instruction in ("tensor_scalar", "scalar_tensor_tensor"):
        scalars = ["operand0", "operand1"] if op.instruction == "tensor_scalar" else ["operand0"]
        if any(isinstance(v := arguments[s], nki.View) and v.dtype.is_integer for s in scalars):
            yield _undocumented("a per-partition operand of arithmetic is not float32")
    match op.instruction:
        case "tensor_copy" if arguments["engine"] == "scalar" and dst.dtype.size == 4:
            yield _undocumented("32-bit values are copied on the Scalar Engine")
        case "tensor_scalar" if arguments["op0"] is None:
            yield _undocumented("the first operator is None")
        case "tensor_scalar" if arguments["engine"] == "scalar" and len(operators) > 1:
            yield _undocumented("the Scalar Engine may fuse two roundings into one")
        case "activation" if arguments["bias"] is not None or arguments["scale"] != 1:
            yield DENSE
        case "tensor_reduce" if operators[0] not in _ORDER_FREE:
            yield _undocumented(f"a reduction by {operators[0]} depends on its order")
        case "tensor_reduce" if op.view("data").lanes > MOST_DISTINCT_LANES:
            yield Obstacle(f"a reduction over more than {MOST_DISTINCT_LANES} columns is wide work")
        case "memset" if not _fits(arguments["value"], dst.dtype):
            yield MOVES_DATA
        case "tensor_copy_predicated":
            src, mask = arguments["src"], op.view("predicate").dtype
            is_tile = isinstance(src, nki.View)
            same = src.dtype == dst.dtype if is_tile else _survives_float32(src, dst.dtype)
            if not same or not mask.is_unsigned:
                yield _undocumented("a predicated copy converts, or has a signed predicate")
        case _:
            pass


def _fits(number: nki.Argument, dtype: DType) -> bool:
    if not dtype.is_integer:
        return True
    value = cast(float, number)
    return dtype.limits[0] <= value <= dtype.limits[1] and value == int(value)


def _survives_float32(number: nki.Argument, dtype: DType) -> bool:
    """Whether an immediate is the same as an element of `dtype` and by way of float32."""
    value = cast(float, number)
    return _fits(value, dtype) and (not dtype.is_integer or to_float32(value) == value)


def _bitvec_obstacles(op: nki.InstructionOp) -> Iterator[Obstacle]:
    arguments, bits = op.arguments, op.view("dst").dtype.bits
    if op.instruction == "scalar_tensor_tensor" or arguments.get("negate"):
        yield _undocumented("a bitwise operator is used where only arithmetic is allowed")
    if any(tile.dtype.bits != bits for tile in _tiles(op)):
        yield _undocumented("a bitwise operator mixes tiles of different widths")
    if bits < 32 and any(name.endswith("_shift") for name in op.operators):
        yield _undocumented(f"a tile of {bits}-bit integers is shifted")
    for immediate in (arguments.get("operand0"), arguments.get("operand1")):
        if isinstance(immediate, int | float) and not -(1 << bits - 1) <= immediate < 1 << bits:
            yield _undocumented(f"a constant does not fit in {bits} bits")


def placement_obstacle(op: nki.InstructionOp, tiles: Mapping[str, nki.View]) -> Obstacle | None:
    """What stops a call from reading `tiles` and writing the destination, row for row."""
    dst = op.view("dst")
    for view in (dst, *tiles.values()):
        if view.buffer is nki.Buffer.psum:
            return Obstacle("GPSIMD cannot reach PSUM")
        if view.buffer is not nki.Buffer.sbuf or view.index is not None or view.rows != dst.rows:
            return MOVES_DATA
    if is_pinned(op):
        return Obstacle(PINNED)
    if op.arguments["name"] is not None:
        return Obstacle("it has a name, by which a schedule may refer to it")
    return None


def overlap_obstacle(dst: nki.View, sources: Iterable[nki.View]) -> Obstacle | None:
    """What makes a result on chip depend on the order in which the elements are visited."""
    if not dst.buffer.on_chip or dst.index is not None:
        return None
    if not dst.is_dense and len(np.unique(lane_offsets(dst))) < dst.lanes:
        return _undocumented("an element is written twice")
    if any(_overlaps_partly(dst, view) for view in sources):
        return _undocumented("a source partly overlaps the destination")
    return None


def _overlaps_partly(dst: nki.View, src: nki.View) -> bool:
    if storage_of(dst) != storage_of(src) or dst == src:
        return False
    shift = first_partition(dst) - first_partition(src)
    if not -dst.rows < shift < src.rows:
        return False
    written, read = lane_bytes(dst), lane_bytes(src)
    is_in_place = shift == 0 and np.array_equal(written, read)
    return not is_in_place and bool(np.isin(written, read).any())


def value_obstacles(
    op: nki.InstructionOp, tiles: Mapping[str, SSAValue], lifted: Block, ranges: BodyRanges
) -> Iterator[Obstacle]:
    """The undocumented cases that the ranges allow, for `op` as lifted from `tiles`."""
    operators = op.operators
    if op.uses_native_integers and operators[0] not in BITVEC_OPERATORS:
        unsigned = [op.view(name).dtype.is_unsigned for name in ("data1", "data2")]
        for left, right in ranges.by_lane(tiles["data1"], tiles["data2"]):
            bounds = left.bounds(unsigned[0]), right.bounds(unsigned[1])
            yield from _native_obstacles(op, operators[0], unsigned, *bounds)
    is_float_result = not op.view("dst").dtype.is_integer
    for inner in lifted.ops:
        if (obstacle := _scalar_obstacle(inner, ranges, is_float_result)) is not None:
            yield obstacle
    floats = _floats(lifted, ranges)
    if op.instruction == "activation" and not all(value.whole for value in floats):
        yield DENSE
    if op.arguments.get("engine") == "scalar" and operators == ["multiply"] and is_float_result:
        product = next(inner for inner in lifted.ops if isinstance(inner, arith.MulfOp))
        if math.prod(_least_magnitude(ranges.floating(v)) for v in product.operands) < LEAST_NORMAL:
            yield _undocumented("a product on the Scalar Engine may be subnormal")
    if op.instruction == "tensor_reduce" and operators == ["add"]:
        data = floats[0]
        terms = op.view("data").lanes // op.view("dst").lanes
        if not data.whole or data.negative_zero or terms * data.magnitude > FLOAT32_EXACT:
            yield _undocumented("a float32 sum may be rounded, so that its order matters")
    # A reduction of one element lifts to no op, but the hardware still applies its operator.
    is_float_reduction = op.instruction == "tensor_reduce" and operators[0] not in BITVEC_OPERATORS
    if is_float_reduction and any(value.nan for value in floats):
        yield _meets_nan(is_float_result)


def _meets_nan(is_float_result: bool) -> Obstacle:
    return DENSE if is_float_result else _undocumented("a float32 value may be a NaN")


def _least_magnitude(known: FloatRange) -> float:
    """A lower bound for the values other than zero."""
    return max(1.0 if known.whole else 0.0, known.low, -known.high)


def _floats(block: Block, ranges: BodyRanges) -> list[FloatRange]:
    values = [*block.args, *(result for op in block.ops for result in op.results)]
    return [ranges.floating(value) for value in values if value.type == f32]


def _scalar_obstacle(op: Operation, ranges: BodyRanges, is_float_result: bool) -> Obstacle | None:
    match op:
        case arith.ShLIOp() | arith.ShRUIOp() if ranges.integer(op.rhs).unsigned[1] > 31:
            return _undocumented("a shift count may lie outside 0 to 31")
        case irregular.RoundOp() if ranges.floating(op.value).nan:
            return _undocumented("a NaN may be converted to an integer")
        case arith.FloatingPointLikeBinaryOperation() if ranges.floating(op.result).nan:
            return _meets_nan(is_float_result)
        case arith.MaximumfOp() | arith.MinimumfOp() if is_float_result:
            left, right = ranges.floating(op.lhs), ranges.floating(op.rhs)
            both_zero = left.may_be_zero and right.may_be_zero
            if both_zero and (left.negative_zero or right.negative_zero):
                return _undocumented("a minimum or maximum may meet both 0.0 and -0.0")
            return None
        case _:
            return None


def _native_obstacles(
    op: nki.InstructionOp, name: str, unsigned: list[bool], left: Bounds, right: Bounds
) -> Iterator[Obstacle]:
    dtype = op.view("dst").dtype
    functions = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
    function = (functions | {"maximum": max, "minimum": min}).get(name)
    results = [function(x, y) for x in left for y in right] if function is not None else [0, 1]
    fits = dtype.limits[0] <= min(results) and max(results) <= dtype.limits[1]
    if name in functions:
        if not fits and (dtype.is_unsigned or any(unsigned)):
            yield _undocumented("arithmetic on uint32 may overflow", Assumption.UINT32_WRAPS)
        return
    if name not in COMPARISONS and function is None:
        return
    if not fits or (unsigned[0] != unsigned[1] and max(*left, *right) >= 1 << 31):
        yield _undocumented("a comparison mixes int32 and uint32 values that differ in meaning")
    # Rounding to float32 is monotonic, so it cannot matter against a value below 2**24.
    decisive = [results] if function is not None else [left, right]
    if all(max(map(abs, values)) >= FLOAT32_EXACT for values in decisive):
        yield _undocumented(
            "32-bit integers above 2^24 may be compared", Assumption.EXACT_INT_COMPARE
        )


def rounds_integers(op: nki.InstructionOp, lifted: Block, ranges: BodyRanges) -> bool:
    """Whether it is integer arithmetic whose float32 rounding the ranges do not rule out."""
    floats = _floats(lifted, ranges)
    results = [
        ranges.floating(inner.operands[0] if isinstance(inner, irregular.RoundOp) else inner.result)
        for inner in lifted.ops
        if isinstance(inner, irregular.RoundOp | arith.AddfOp | arith.SubfOp | arith.MulfOp)
    ]
    is_integer_work = op.view("dst").dtype.is_integer and all(value.whole for value in floats)
    return is_integer_work and not all(value.is_small_integer for value in results)
