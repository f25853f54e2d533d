"""Where a kernel's integers come from and go to, which says how far to believe their ranges.

A range that is wide only because nothing is known of an argument is weak evidence: most such
values are indices. It counts only if all 32 bits are seen to matter.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum

from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, COMPARISONS, COPIES, WORDS
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Read
from gpsimd_compiler.passes.analysis.intervals import IntRange, Lanes
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges
from gpsimd_compiler.passes.hazards.hazard import Program
from gpsimd_compiler.target import FLOAT32_EXACT

_ARITHMETIC = frozenset(
    {"activation", "dma_compute", "scalar_tensor_tensor", "tensor_reduce", "tensor_scalar"}
    | {"tensor_scalar_reduce", "tensor_tensor", "tensor_tensor_scan"}
)
_MOVES = frozenset(
    {"dma_transpose", "local_gather", "nc_n_gather", "nc_stream_shuffle", "nc_transpose"}
    | {"tensor_copy_predicated"}
)
_ALWAYS_CHECKED = 10_000
_LIMITERS = COMPARISONS | {"minimum", "maximum"}
"""What is done to indices, and not to words."""
_SELECTORS = ("index", "indices", "predicate")
"""The ends of the names of operands that choose among values, and are not values themselves."""


class Origin(IntEnum):
    """Of a value made from several, the greatest."""

    BOUNDED = 0
    """Constants, masks and promises: the range is close to the truth."""
    OPAQUE = 1
    """Floats, searches, narrow arguments: the range says little, and nothing suggests a word."""
    ARGUMENT = 2
    """32-bit integers of which nothing is promised."""


def goes_through_float32(op: nki.InstructionOp) -> bool:
    """Whether it writes 32-bit integers that it has computed or converted in float32."""
    if op.instruction in COPIES:
        return (dtype := op.view("dst").dtype) in WORDS and op.view("src").dtype is not dtype
    if op.instruction not in _ARITHMETIC or op.view("dst").dtype not in WORDS:
        return False
    return not op.uses_native_integers and BITVEC_OPERATORS.isdisjoint(op.operators)


class IntegerFlow:
    """The ranges of the instructions that handle 32-bit integers. Dense work is left out."""

    def __init__(self, program: Program) -> None:
        self._results = program.results
        self._promised = {
            op.tensor
            for op in program.ops
            if isinstance(op, nki.RangeOp | nki.FrozenOp | nki.ConstantOp)
        }
        self.ranges = KernelRanges(program.kernel, _without_tail(list(_integer_work(program))))
        self._origins: list[Origin] = []
        for position in range(len(self.ranges.ops)):
            self._origins.append(self._origin_of_result(position))
        self._exposed = self._find_exposed()

    @staticmethod
    def of(program: Program) -> IntegerFlow | None:
        """None if there is nothing to check."""
        instructions = (op for op in program.ops if isinstance(op, nki.InstructionOp))
        return IntegerFlow(program) if any(map(goes_through_float32, instructions)) else None

    def float32_steps(self) -> Iterator[tuple[int, nki.InstructionOp]]:
        for position, op in enumerate(self.ranges.ops):
            if isinstance(op, nki.InstructionOp) and goes_through_float32(op):
                yield position, op

    def origin(self, position: int) -> Origin:
        """Of the operands of a step."""
        found = (self._origin_of(read, w) for read in self._data(position) for w in read.writers)
        return max(found, default=Origin.BOUNDED)

    def is_credible(self, position: int) -> bool:
        """Whether the operands of a step should be expected to fill their ranges."""
        origin = self.origin(position)
        return origin is Origin.BOUNDED or (origin is Origin.ARGUMENT and position in self._exposed)

    def _data(self, position: int) -> Iterator[Read]:
        reads = self.ranges.edges[position].reads
        return (read for read in reads if not read.parameter.endswith(_SELECTORS))

    def _origin_of(self, read: Read, writer: int) -> Origin:
        if writer != NOBODY:
            written = self.ranges.written[writer]
            is_recast = written is not None and written.dtype.size != read.view.dtype.size
            return max(self._origins[writer], Origin.OPAQUE if is_recast else Origin.BOUNDED)
        tensor = read.view.tensor
        if tensor in self._promised:
            return Origin.BOUNDED
        is_argument = not isinstance(tensor.owner, Operation) and read.view.dtype in WORDS
        return Origin.ARGUMENT if is_argument else Origin.OPAQUE

    def _origin_of_result(self, position: int) -> Origin:
        op, result = self.ranges.ops[position], self.ranges.facts[position].result
        if not isinstance(op, nki.InstructionOp):
            return Origin.OPAQUE
        if op.instruction == "rng":
            return Origin.ARGUMENT
        names = op.operators
        if result is not None and names and _is_mask(names[-1]) and _is_small(result):
            return Origin.BOUNDED
        if result is not None:
            return self.origin(position)
        carries = op.instruction in COPIES | _ARITHMETIC | _MOVES
        return max(self.origin(position), Origin.OPAQUE) if carries else Origin.OPAQUE

    def _find_exposed(self) -> set[int]:
        """The steps whose values reach an integer result or an exclusive or, as hashes do."""
        exposed: set[int] = set()
        for position, op in reversed(list(enumerate(self.ranges.ops))):
            if not isinstance(op, nki.InstructionOp):
                continue
            if op.instruction not in COPIES | _ARITHMETIC | _MOVES:
                continue
            dst, names = op.view("dst"), op.operators
            if (dst.tensor in self._results and dst.dtype in WORDS) or "bitwise_xor" in names:
                exposed.add(position)
            if not _LIMITERS.isdisjoint(names):
                exposed.discard(position)
            if position in exposed:
                exposed.update(*(read.writers for read in self._data(position)))
        return exposed


def _is_mask(operator: str) -> bool:
    return operator == "bitwise_and" or operator in COMPARISONS


def _is_small(lanes: Lanes) -> bool:
    return all(
        max(map(abs, one.signed)) < FLOAT32_EXACT
        if isinstance(one, IntRange)
        else one.is_small_integer
        for one in lanes
    )


def _without_tail(ops: list[Operation]) -> list[Operation]:
    """Ranges are slow, so a long trace is cut where it starts only to repeat its source lines."""
    if len(ops) <= _ALWAYS_CHECKED:
        return ops
    # Ops of one line share their location, which would be slow to hash.
    firsts = {id(op.location): position for position, op in reversed(list(enumerate(ops)))}
    return ops[: max(firsts.values()) + _ALWAYS_CHECKED]


def _integer_work(program: Program) -> Iterator[Operation]:
    """Whatever writes integers, floats made only of them, or a tensor that holds either."""
    tracked: set[SSAValue] = set()
    for op in program.ops:
        if isinstance(op, nki.RangeOp | nki.FrozenOp | nki.ConstantOp):
            tracked.add(op.tensor)
            yield op
        if not isinstance(op, nki.InstructionOp):
            continue
        read, written = list[nki.View](), list[nki.View]()
        for parameter, view, effect in op.accesses():
            if isinstance(view, nki.View) and not parameter.endswith(_SELECTORS):
                (read if effect is nki.Effect.READ else written).append(view)
        is_converted = bool(read) and all(v.dtype.is_integer or v.tensor in tracked for v in read)
        if is_converted or any(v.dtype.is_integer or v.tensor in tracked for v in written):
            tracked.update(view.tensor for view in written)
            yield op
