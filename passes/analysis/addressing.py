"""Finding the accesses of a loop that can go through a pointer which moves with it.

Given subscripts, clang centres its own pointers within an unrolled body. Xtensa's loads and stores
have no negative offsets, so that costs an instruction or two for every other access.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType, MemRefType, i32
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.gpsimd.core import is_variable
from gpsimd_compiler.passes.analysis.op_costs import integer_constant, is_pure, signed

REACH = 256
"""Of the offset in a load or store: in elements, upwards only."""

Access: TypeAlias = memref.LoadOp | memref.StoreOp


class Linear(NamedTuple):
    """A sum of multiples of values, modulo 2**32."""

    terms: tuple[tuple[SSAValue, int], ...] = ()
    constant: int = 0

    def times(self, factor: int) -> Linear:
        terms = tuple((value, signed(factor * each)) for value, each in self.terms)
        return Linear(terms, signed(factor * self.constant))

    def plus(self, other: Linear) -> Linear:
        factors = dict(self.terms)
        for value, each in other.terms:
            factors[value] = signed(factors.get(value, 0) + each)
        return Linear(tuple(factors.items()), signed(self.constant + other.constant))


class Cursor(NamedTuple):
    array: SSAValue
    start: tuple[Linear, ...]
    """The subscripts of the first trip. No term changes in the loop."""
    stride: int
    """In elements for each trip."""


class Walk(NamedTuple):
    cursor: Cursor
    offset: int


def _accesses(block: Block) -> Iterator[Access]:
    """Also in branches, but not in loops."""
    for op in block.ops:
        if isinstance(op, Access) and op.indices and not isinstance(op.memref.owner, gpsimd.HbmOp):
            yield op
        elif isinstance(op, scf.IfOp):
            yield from (each for r in op.regions for b in r.blocks for each in _accesses(b))


class _Subscripts:
    def __init__(self, loop: scf.ForOp) -> None:
        self._loop, self._counter = loop, loop.body.block.args[0]
        self._forms: dict[SSAValue, Linear | None] = {self._counter: Linear(((self._counter, 1),))}
        self._alike: dict[object, SSAValue] = {}
        self._written = {op.memref for op in loop.walk() if isinstance(op, memref.StoreOp)}

    def _form(self, value: SSAValue) -> Linear | None:
        """None if it changes in the loop other than linearly with the counter."""
        if value not in self._forms:
            form = self._derive(value)
            self._forms[value] = form if form and all(each for _, each in form.terms) else None
        return self._forms[value]

    def _first_like(self, value: SSAValue) -> SSAValue:
        """Builders repeat the arithmetic on indices, which has no variable in the C++."""
        op = value.owner
        if isinstance(op, Block) or value.type != IndexType() or value.name_hint or not is_pure(op):
            return value
        operands = map(self._first_like, op.operands)
        return self._alike.setdefault((op.name, *op.properties.values(), *operands), value)

    def _derive(self, value: SSAValue) -> Linear | None:
        op, itself = value.owner, Linear(((self._first_like(value), 1),))
        if (constant := integer_constant(value)) is not None:
            return Linear((), signed(constant))
        if not self._loop.is_ancestor(op):
            is_column = value.type == IndexType() and value.name_hint is None
            if not (is_column and isinstance(op, arith.AddiOp)):
                return itself
        if isinstance(op, Block) or value.type not in (i32, IndexType()):
            return None
        if isinstance(op, memref.LoadOp) and is_variable(op.memref):
            stays = op.memref not in self._written and not self._loop.is_ancestor(op.memref.owner)
            return Linear(((op.memref, 1),)) if stays else None
        if not is_pure(op) or any(each.type not in (i32, IndexType()) for each in op.operands):
            return None
        forms = [form for operand in op.operands if (form := self._form(operand))]
        if len(forms) < len(op.operands):
            return None
        match op, forms:
            case arith.IndexCastOp(), [form]:
                return form
            case arith.AddiOp() | arith.SubiOp(), [left, right]:
                return left.plus(right if isinstance(op, arith.AddiOp) else right.times(-1))
            case arith.MuliOp(), [form, Linear((), factor)] | [Linear((), factor), form]:
                return form.times(factor)
            case arith.ShLIOp(), [form, Linear((), count)] if 0 <= count < 32:
                return form.times(1 << count)
            case _:
                moves = any(self._counter in dict(form.terms) for form in forms)
                return None if moves else itself

    def cursor(self, op: Access, step: int) -> Cursor | None:
        shape, start, stride = cast(MemRefType, op.memref.type).get_shape(), list[Linear](), 0
        first = integer_constant(self._loop.lb)
        begin = Linear(((self._loop.lb, 1),)) if first is None else Linear((), first)
        for axis, index in enumerate(op.indices):
            if (form := self._form(index)) is None:
                return None
            factor = (terms := dict(form.terms)).pop(self._counter, 0)
            fixed = Linear(tuple(terms.items()), form.constant)
            start.append(fixed.plus(begin.times(factor)) if factor else fixed)
            stride += factor * step * math.prod(shape[axis + 1 :])
        is_usable = 0 < abs(stride) < 2**20 and not self._loop.is_ancestor(op.memref.owner)
        return Cursor(op.memref, tuple(start), stride) if is_usable else None


def walks(loop: scf.ForOp) -> dict[Operation, Walk]:
    """The accesses whose subscripts are linear in the counter, in the order of the body.

    Neighbours share a cursor. It starts at an element that every trip accesses, so that its
    subscripts cannot have wrapped.
    """
    if (step := integer_constant(loop.step)) is None or step < 1:
        return {}
    subscripts = _Subscripts(loop)
    own = {op: at for op in _accesses(loop.body.block) if (at := subscripts.cursor(op, step))}
    found: dict[Operation, Walk] = {}
    latest: dict[object, Cursor] = {}
    for op in sorted(own, key=lambda op: (own[op].start[-1].constant, op.parent_op() is not loop)):
        array, (*outer, last), stride = own[op]
        shared = latest.get(key := (array, *outer, frozenset(last.terms), stride))
        if shared is None or last.constant - shared.start[-1].constant >= REACH:
            if op.parent_op() is not loop:
                continue
            latest[key] = shared = own[op]
        found[op] = Walk(shared, last.constant - shared.start[-1].constant)
    return {op: found[op] for op in own if op in found}
