"""Runs a kernel on formulas. Numbers that have none become keys when they are first read."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import Step
from gpsimd_compiler.passes.analysis.footprints import placement
from gpsimd_compiler.passes.analysis.obstacles import overlap_obstacle
from gpsimd_compiler.passes.histograms.formulas import Formulas, compared_floats
from gpsimd_compiler.passes.histograms.indicators import constant_value
from gpsimd_compiler.passes.histograms.lines import cut, is_line, without_broadcast
from gpsimd_compiler.passes.histograms.terms import (
    NO_SITE,
    Cells,
    Numbers,
    Term,
    Terms,
    Untracked,
    compacted,
    uniform,
)

MOST_ELEMENTS = 2**18
"""Of a tile that is followed."""

_UNWRITTEN, _UNKNOWN, _INTEGER = -1, -2, -3
"""In place of a term."""


class Source(NamedTuple):
    """A tile as it is just before a step. Its elements are the keys from `first` on."""

    step: int
    tile: nki.View
    first: int


def _is_followed(view: nki.View) -> bool:
    is_small = view.buffer.on_chip and view.storage.bytes <= MOST_ELEMENTS * view.dtype.size
    is_plain = view.index is None and view.dtype == view.storage.dtype
    return is_small and is_plain and placement(view.tensor) is None


def _blank(mark: int) -> Cells:
    return Cells(uniform(mark), uniform(NO_SITE))


def _offsets(view: nki.View) -> Numbers:
    return pattern_offsets(view.pattern, view.offset).reshape(view.rows, view.lanes)


def _is_whole(view: nki.View) -> bool:
    return view.offset == 0 and view.shape == tuple(view.storage.shape) and view.is_dense


def _part(held: Cells, view: nki.View) -> Cells:
    if _is_whole(view) or held.terms.size == held.sites.size == 1:
        return held
    whole = nki.View.whole(view.tensor)
    places = np.divmod(_offsets(view), whole.lanes)
    return held.spread(whole.rows, whole.lanes).moved(lambda array: compacted(array[places]))


class Flow:
    def __init__(self, ops: Sequence[Operation]) -> None:
        self.terms = Terms()
        self.sources: list[Source] = []
        self.followed: set[int] = set()
        """The steps whose results have formulas, and were never taken as keys."""
        self.found: dict[tuple[int, nki.View], Cells] = {}
        """What a step reads, if that is one row or one column of formulas."""
        self.last_product: dict[SSAValue, int] = {}
        """For a tile in PSUM, the last step that may add to it."""
        self._float_keys: dict[SSAValue, Cells] = {}
        self._parts: dict[tuple[int, nki.Access], list[nki.View]] = {}
        self._writers: dict[SSAValue, set[int]] = defaultdict(set)
        self._tiles: dict[SSAValue, Cells] = {}
        self._contested: set[SSAValue] = set()
        self._only_products: dict[SSAValue, bool] = {}
        self._keys = 0
        for step, op in enumerate(ops):
            self._run(step, op)

    def source_of(self, key: int) -> Source:
        return self.sources[bisect_right(self.sources, key, key=lambda each: each.first) - 1]

    def accesses(self, step: int, accesses: Sequence[nki.Access]) -> list[nki.Access]:
        """With each read cut into the parts that `found` knows."""
        return [
            access._replace(target=part)
            for access in accesses
            for part in self._parts.get((step, access), [access.target])
        ]

    def _where(self, terms: Numbers, test: Callable[[Term], bool]) -> NDArray[np.bool_]:
        numbers: list[int] = np.unique(terms).tolist()
        return np.isin(terms, [n for n in numbers if n >= 0 and test(self.terms.all[n])])

    def _note_read(self, step: int, access: nki.Access, view: nki.View) -> None:
        terms = self._peek(view).terms
        if terms.size == 1 and (terms.item() < 0 or not self.terms.all[terms.item()].has_fold):
            return
        parts = [view]
        if access.effect is nki.Effect.READ:
            if any(not stride for stride, _ in view.pattern[1:]):
                terms = self._peek(view := without_broadcast(view)).terms
            if not (is_fold := self._where(terms, lambda term: term.has_fold)).any():
                return
            is_zero = self._where(terms, lambda term: constant_value(term) == 0)
            parts = self._parts[step, access] = cut(view, is_fold, is_zero)
        for part in filter(is_line, parts):
            if (cells := self._peek(part)).terms.min() >= 0:
                self.found[step, part] = cells

    def _keep_writers(self, tile: SSAValue) -> None:
        """What they wrote loses its formula and may become keys, so they must stay."""
        self.followed -= self._writers.pop(tile, set())

    def _run(self, step: int, op: Operation) -> None:
        views = [(a, a.target) for a in Step.of(op).accesses if isinstance(a.target, nki.View)]
        read = [view for access, view in views if nki.Effect.READ in access.effect]
        for access, view in views:
            if nki.Effect.READ in access.effect and _is_followed(view):
                self._note_read(step, access, view)
        written = [(a, view) for a, view in views if nki.Effect.WRITE in a.effect]
        results: dict[str, Cells | None] = {}
        is_opaque = any(view.dtype.is_opaque for _, view in views)
        if (
            isinstance(op, nki.InstructionOp)
            and hasattr(Formulas, op.instruction)
            and not is_opaque
        ):
            with suppress(Untracked):
                results = self._results(step, op, read, [view for _, view in written])
                self.followed.add(step)
        is_product = nki.is_instruction(op, "nc_matmul") and step in self.followed
        for access, view in written:
            self._write(view, results.get(access.parameter) or _blank(self._mark(op, view)))
            self._writers[view.tensor].add(step)
            self._float_keys.pop(view.tensor, None)
            if op.regions or nki.is_instruction(op, "nc_matmul", "nc_matmul_mx"):
                self.last_product[view.tensor] = step
            self._only_products[view.tensor] = is_product and self._has_only_products(view)
            if irregular.replaced_by(op):
                self._contested.add(view.tensor)

    def _has_only_products(self, view: nki.View) -> bool:
        return self._only_products.get(view.tensor, True)

    @staticmethod
    def _mark(op: Operation, view: nki.View) -> int:
        if view.dtype.is_integer:
            return _INTEGER
        if not isinstance(op, nki.InstructionOp) or op.instruction != "dma_copy":
            return _UNKNOWN
        source = op.view("src").dtype
        is_cast = view.dtype is DType.float32 and source.is_integer and source is not DType.uint32
        return _INTEGER if is_cast and op.arguments["oob_mode"] == "error" else _UNKNOWN

    def _results(
        self, step: int, op: nki.InstructionOp, read: list[nki.View], written: list[nki.View]
    ) -> dict[str, Cells | None]:
        if not all(map(_is_followed, [*read, *written])):
            raise Untracked
        for view in written:
            others = [each for each in read if each.tensor is view.tensor and each != view]
            others += [each for each in written if each is not view]
            if overlap_obstacle(view, others) is not None or written.count(view) > 1:
                raise Untracked
        formulas = Formulas(self.terms, op, partial(self._operand, step, op))
        result: Cells = getattr(formulas, op.instruction)()
        if op.instruction == "nc_matmul" and self._accumulates(op):
            result = self.terms.apply("add", self._read(step, op.view("dst")), result)
        return {"dst": result, "reduce_res": formulas.reduce_res}

    def _accumulates(self, op: nki.InstructionOp) -> bool:
        if (given := op.arguments["accumulate"]) is not None:
            return bool(given)
        if not self._has_only_products(dst := op.view("dst")):
            raise Untracked
        return bool((self._peek(dst).terms != _UNWRITTEN).any())

    def _peek(self, view: nki.View) -> Cells:
        return _part(self._tiles.get(view.tensor, _blank(_UNWRITTEN)), view)

    def _operand(self, step: int, op: nki.InstructionOp, view: nki.View) -> Cells:
        """Floats are keys only to a comparison, the one operator that makes a number of a NaN."""
        is_key = view in compared_floats(op) and view.tensor not in self._contested
        if not is_key or (self._peek(view).terms != _UNKNOWN).any():
            return self._read(step, view)
        if view.tensor not in self._float_keys:
            whole = nki.View.whole(view.tensor).reinterpreted(DType.int32)
            key = self.terms.applied("as_float", (self.terms.key(DType.int32),), None)
            sites = self._new_keys(step, whole) + _offsets(whole)
            self._float_keys[view.tensor] = Cells(uniform(key.number), sites)
            self._keep_writers(view.tensor)
        return _part(self._float_keys[view.tensor], view)

    def _new_keys(self, step: int, whole: nki.View) -> int:
        self.sources.append(Source(step, whole, self._keys))
        self._keys += whole.size
        return self.sources[-1].first

    def _read(self, step: int, view: nki.View) -> Cells:
        cells = self._peek(view)
        if cells.terms.min() == _INTEGER:
            self._add_source(step, view)
            cells = self._peek(view)
        if cells.terms.min() < 0:
            raise Untracked
        return cells

    def _add_source(self, step: int, view: nki.View) -> None:
        whole = nki.View.whole(view.tensor)
        held = self._tiles[view.tensor].spread(whole.rows, whole.lanes)
        numbers, is_new = _offsets(whole), held.terms == _INTEGER
        if view.dtype.is_integer and not is_new.all():
            # Padding is a key like any other, even if it was never written.
            is_read = np.isin(numbers, _offsets(view))
            is_new |= is_read & (held.terms == _UNWRITTEN)
            is_padding = is_read & self._where(held.terms, lambda term: term.is_constant)
            if is_padding.any():
                is_new |= is_padding
                self._keep_writers(view.tensor)
        if view.tensor in self._contested:
            # Another proposal may write the rest of the tile later than the kernel does.
            is_new &= np.isin(numbers, _offsets(view))
        key = self.terms.key(view.dtype if view.dtype.is_integer else DType.int32)
        if not view.dtype.is_integer:
            key = self.terms.applied("convert", (key,), view.dtype)
        self._tiles[view.tensor] = Cells(
            compacted(np.where(is_new, key.number, held.terms)),
            np.where(is_new, self._new_keys(step, whole) + numbers, held.sites),
        )

    def _write(self, view: nki.View, cells: Cells) -> None:
        if not _is_followed(view):
            if view.storage.dtype.is_integer:
                self._keep_writers(view.tensor)
            self._tiles[view.tensor] = _blank(
                _INTEGER if view.storage.dtype.is_integer else _UNKNOWN
            )
        elif _is_whole(view):
            self._tiles[view.tensor] = cells._replace(terms=compacted(cells.terms))
        else:
            whole = nki.View.whole(view.tensor)
            held = self._tiles.get(view.tensor, _blank(_UNWRITTEN))
            if held.terms.max() < 0 and cells.terms.max() == _UNKNOWN:
                self._tiles[view.tensor] = _blank(_UNKNOWN)
                return
            held = held.spread(whole.rows, whole.lanes).moved(np.copy)
            for array, new in zip(held, cells, strict=True):
                array[np.divmod(_offsets(view), whole.lanes)] = new
            self._tiles[view.tensor] = held
