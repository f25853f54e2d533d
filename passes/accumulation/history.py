"""Where single elements of a kernel's tensors come from."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.nki.symbols import COPIES
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import Step
from gpsimd_compiler.passes.editing.proposal import Declined
from gpsimd_compiler.target import FLOAT32_EXACT

Numbers = NDArray[np.int64]


def greatest_exact(dtype: DType) -> int:
    """Whole numbers from 0 to this pass through the type and through float32 unchanged."""
    if dtype.is_integer:
        return min(dtype.limits[1], FLOAT32_EXACT)
    return {DType.float32: FLOAT32_EXACT, DType.float16: 2048, DType.bfloat16: 256}.get(dtype, 0)


def offsets(view: nki.View) -> Numbers:
    """Of its elements in row-major order, without what a run-time index adds."""
    is_gather = view.index is not None and view.index.per_row
    pattern = ((0, view.rows), *view.pattern[1:]) if is_gather else view.pattern
    return pattern_offsets(pattern, view.offset)


def is_plain(view: nki.View) -> bool:
    """Whether it sees the tensor's own elements, at most with another sign, and as numbers."""
    if (own := view.storage.dtype).is_opaque:
        return False
    return view.dtype is own or (
        view.dtype.is_integer and own.is_integer and view.dtype.raw is own.raw
    )


class Element(NamedTuple):
    """One element of a tensor, as it is just before an op of the kernel's body."""

    tensor: SSAValue
    offset: int
    before: int

    @staticmethod
    def of(view: nki.View, number: int, before: int) -> Element:
        return Element(view.tensor, int(offsets(view)[number]), before)


class Write(NamedTuple):
    position: int
    op: nki.InstructionOp
    number: int
    """Which element of its `dst`."""


class History:
    """For kernels without hand-placed tiles, in which two tensors never overlap."""

    def __init__(self, kernel: nki.KernelOp) -> None:
        self.ops = irregular.standing_ops(kernel)
        self.position = {op: position for position, op in enumerate(self.ops)}
        self.names: dict[SSAValue, str] = {tensor: key for key, tensor in kernel.tensors.items()}
        self._frozen = {op.tensor: op for op in self.ops if isinstance(op, nki.FrozenOp)}
        self.users: dict[SSAValue, set[Operation]] = defaultdict(set)
        self._writes: dict[SSAValue, list[tuple[int, nki.Access]]] = defaultdict(list)
        for position, op in enumerate(self.ops):
            for access in Step.of(op).accesses:
                target = access.target
                storage = target.tensor if isinstance(target, nki.View) else target
                self.users[storage].add(op)
                if nki.Effect.WRITE in access.effect:
                    self._writes[storage].append((position, access))

    def is_written(self, tensor: SSAValue) -> bool:
        return bool(self._writes.get(tensor))

    def is_frozen(self, tensor: SSAValue) -> bool:
        return tensor in self._frozen

    def contents(self, tensor: SSAValue) -> NDArray[Any]:
        """The flat elements of a frozen parameter that the kernel leaves as it is."""
        if (name := self.names.get(tensor)) is None or self.is_written(tensor):
            raise Declined(
                f"the kernel writes {f'{name!r}' if name else 'a tensor that they come from'}, "
                "so the lists are not known when compiling"
            )
        if tensor not in self._frozen:
            raise Declined(
                f"'{name}' is not frozen, so nothing shows that the lists are sorted and in bounds",
                f"--freeze {name}",
            )
        if (array := self._frozen[tensor].array) is None:
            raise Declined(f"'{name}' is too large for its frozen values to be checked")
        return array.ravel()

    def writes(self, storage: SSAValue, before: int) -> Iterator[tuple[int, nki.Access]]:
        """The latest first."""
        return (each for each in reversed(self._writes.get(storage, ())) if each[0] < before)

    def is_read_after(self, word: SSAValue, position: int) -> bool:
        """Whether what a tile of one element holds after this op can be seen."""
        later = (op for op in self.users[word] if self.position[op] > position)
        if (op := min(later, key=self.position.__getitem__, default=None)) is None:
            return False
        return any(
            isinstance(view, nki.View)
            and view.tensor is word
            and (effect != nki.Effect.WRITE or view.index is not None or not is_plain(view))
            for _, view, effect in Step.of(op).accesses
        )

    def last_write(self, element: Element) -> Write | None:
        """None unless the `dst` of an instruction is known to be the last to hold it."""
        for position, access in self.writes(element.tensor, element.before):
            op, view = self.ops[position], access.target
            if not isinstance(view, nki.View) or view.index is not None or not is_plain(view):
                return None
            if (numbers := np.flatnonzero(offsets(view) == element.offset)).size:
                is_known = access.parameter == "dst" and numbers.size == 1
                if not is_known or not isinstance(op, nki.InstructionOp):
                    return None
                return Write(position, op, int(numbers[0]))
        return None

    def origin(self, element: Element) -> Element:
        """Equal for elements that are copies of the same one."""
        while (write := self.last_write(element)) is not None:
            if (src := _copied(write.op)) is None or src.dtype is not write.op.view("dst").dtype:
                return element._replace(before=write.position + 1)
            element = Element.of(src, write.number, write.position)
        return element if self.is_written(element.tensor) else element._replace(before=0)

    def zeroing(self, view: nki.View, before: int) -> Sequence[Operation] | None:
        """The instructions that left +0 in all of a static view, if that is so."""
        if not is_plain(view):
            return None
        pending = np.zeros(math.prod(view.storage.shape), np.bool_)
        pending[offsets(view)] = True
        found: list[Operation] = []
        for position, access in self.writes(view.tensor, before):
            op, dst = self.ops[position], access.target
            if not isinstance(dst, nki.View) or dst.index is not None or not is_plain(dst):
                return None
            if not pending[written := offsets(dst)].any():
                continue
            if not isinstance(op, nki.InstructionOp) or not self._writes_zeros(op, position):
                return None
            pending[written] = False
            found.append(op)
            if not pending.any():
                return found
        return None

    def _writes_zeros(self, op: nki.InstructionOp, position: int) -> bool:
        if op.instruction == "memset":
            value = op.arguments["value"]
            return isinstance(value, int | float) and value == 0 and math.copysign(1, value) > 0
        src = _copied(op)
        return src is not None and src.buffer.on_chip and self.zeroing(src, position) is not None


def _copied(op: nki.InstructionOp) -> nki.View | None:
    """The source of a copy from a fixed place, which does not overlap its destination."""
    if op.instruction not in COPIES:
        return None
    src, dst = op.view("src"), op.view("dst")
    is_simple = src.index is None and is_plain(src) and src.size == dst.size
    return src if is_simple and src.tensor is not dst.tensor else None
