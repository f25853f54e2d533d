"""How a raising pass proposes to replace instructions by a call of an idiom."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import TypeVar, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.locations import fused, located
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.editing.call_sites import new_tile
from gpsimd_compiler.passes.editing.guards import idle_copies, keep_inputs_alive

_Op = TypeVar("_Op", bound=Operation)


class Declined(Exception):
    """Why an idiom that was recognised gets no proposal, in the user's terms."""

    def __init__(self, reason: str, flag: str | None = None) -> None:
        """`flag` is what the user could give to remove the reason."""
        super().__init__(reason)
        self.reason, self.flag = reason, flag


class Proposal:
    """Adds marked ops beside the instructions that they would replace; `select-idioms` decides.

    Each proposal must be right alone, and also beside any other that replaces none of the same
    instructions. So it may touch one of the user's tensors only where that is right for every
    standing op, replaced by others or not: in practice, where one of its own members did.
    """

    def __init__(self, kernel: nki.KernelOp, stem: str, members: Sequence[Operation]) -> None:
        """`members` are ops of the kernel's own body. What only fed them goes by itself."""
        self._module = cast(ModuleOp, kernel.parent_op())
        taken = {op.symbol for op in irregular.idioms(self._module)} | {kernel.sym_name.data}
        self.name = next(name for n in count() if (name := f"{stem}{n}") not in taken)
        self._location = fused({inner.location for op in members for inner in op.walk()})
        for op in members:
            irregular.mark_replaced(op, self.name)
        self.before(members[0])

    def before(self, op: Operation) -> None:
        """What is added from now on goes in front of this op, and takes its source line."""
        self._point, self._line = InsertPoint.before(op), op.location

    def add(self, op: _Op) -> _Op:
        """A loop is added with its body complete."""
        irregular.mark_added(op, self.name)
        for inner in op.walk():
            inner.location = self._line
        Rewriter.insert_op(op, self._point)
        return op

    def instruction(self, name: str, /, **arguments: nki.Argument) -> nki.InstructionOp:
        return self.add(nki.instruction(name, **arguments))

    def tile(self, name: str, dtype: DType, rows: int, columns: int) -> nki.View:
        alloc = self.add(new_tile(nki.TensorType.of(dtype, (rows, columns)), name))
        return nki.View.whole(alloc.tensor)

    def scalar(self, dst: nki.View, data: nki.View, op: str, operand: float) -> None:
        """On the Vector Engine, whose roundings are documented."""
        self.instruction(
            "tensor_scalar", dst=dst, data=data, op0=op, operand0=operand, engine="vector"
        )

    def read_in_vain(self, tiles: Sequence[nki.View], into: nki.View) -> None:
        """Every output of a call must be read. These are, by copies that never happen."""
        into, *tiles = (view.reinterpreted(DType.uint8) for view in (into, *tiles))
        for op in idle_copies(tiles, into):
            self.add(op)

    def call(
        self,
        idiom: type[irregular.IdiomOp],
        settings: object,
        ins: Sequence[nki.View],
        outs: Sequence[nki.View],
        *,
        found: str,
        premises: Iterable[str] = (),
    ) -> None:
        """Once for each proposal, with whole tiles of its own.

        Inputs must be fully written, and the operator must write all of each output. `found` is in
        the user's terms, and `premises` are the flags that the rewrite relies on.
        """
        types = ([tile.storage for tile in side] for side in (ins, outs))
        op = idiom.of(self.name, next(types), next(types), settings)
        self._module.body.block.add_op(located(op, self._location))
        call = gpsimd.CallOp.to(self.name, ins, outs)
        call.annotate(0, (0, 0), premises)
        call.found = found
        for each in (call, *keep_inputs_alive(call)):
            located(self.add(each), self._location)
