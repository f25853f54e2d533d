"""A loop that walks its arrays with pointers, and whose copies share their loads."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from xdsl.dialects import arith, memref, scf
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.lowering.cpp.expressions import Expression, expression, word
from gpsimd_compiler.lowering.cpp.writer import Writer
from gpsimd_compiler.passes.analysis.addressing import Cursor, Linear
from gpsimd_compiler.passes.analysis.loop_plans import LoopPlan, loaded_word
from gpsimd_compiler.passes.analysis.op_costs import MOVI_RANGE, constant_trips, integer_constant
from gpsimd_compiler.passes.maps.builder import width

Body = Callable[[dict[Operation, str], Callable[[], None] | None], None]
"""Prints the loop's body, given the accesses that walk.

If those `ahead` are done, it is also given what prints them for the next copy.
"""


def _multiple(factor: int, text: str) -> str:
    return text if factor == 1 else f"{word(factor).bare.text} * {text}"


def _sum(*parts: str) -> Expression:
    kept = [part for part in parts if part != "0"] or ["0"]
    is_simple = len(kept) == 1 and " " not in kept[0]
    return Expression(" + ".join(kept), None if is_simple else "+")


class CursorLoop:
    def __init__(self, out: Writer, loop: scf.ForOp, plan: LoopPlan, body: Body) -> None:
        self._out, self._loop, self._plan, self._body = out, loop, plan, body
        self._counter = loop.body.block.args[0]
        self._step = cast(int, integer_constant(loop.step))
        self._names: dict[Cursor, str] = {}

    def _before(self, value: SSAValue) -> Expression:
        """A value that does not change in the loop, spelled for use in front of it."""
        if not isinstance(op := value.owner, Operation) or not self._loop.is_ancestor(op):
            return self._out.values[value]
        if isinstance(op, memref.LoadOp):
            return self._out.values[op.memref]
        return cast(Expression, expression(op, [self._before(each) for each in op.operands]))

    def _term(self, value: SSAValue) -> Expression:
        """Clang would join a quotient and the element's size into a mask, which it must load."""
        term = self._before(value)
        return Expression(f"in_register({term.text})") if term.operator == "/" else term

    def _subscript(self, form: Linear) -> Expression:
        if len(form.terms) == 1 and (form.terms[0][1], form.constant) == (1, 0):
            return self._term(form.terms[0][0])
        parts = [
            (factor < 0, _multiple(abs(factor), self._term(value).under("*", False)))
            for value, factor in form.terms
        ]
        parts += [(form.constant < 0, word(abs(form.constant)).bare.text)] if form.constant else []
        parts.sort(key=lambda part: part[0])
        if not parts or parts[0][0]:
            parts.insert(0, (False, "0"))
        text = parts[0][1] + "".join(
            f" {'-' if minus else '+'} {each}" for minus, each in parts[1:]
        )
        return Expression(text, "+" if len(parts) > 1 else None)

    def _start(self, cursor: Cursor) -> str:
        array, subscripts = self._out.text(cursor.array), list(map(self._subscript, cursor.start))
        if len(subscripts) == 1:
            return _sum(array, subscripts[0].under("+", False)).text
        return f"&{array}" + "".join(f"[{each.text}]" for each in subscripts)

    def _places(self, copy: str | None) -> dict[Operation, str]:
        places: dict[Operation, str] = {}
        for op, (cursor, offset) in self._plan.walks.items():
            name = self._names[cursor]
            along = _multiple(abs(cursor.stride), copy) if copy else "0"
            if copy and cursor.stride < 0:
                name, along = f"({name} - {along})", "0"
            places[op] = f"{name}[{_sum(along, str(offset)).text}]"
        return places

    def _copies(self, first: str, count: int) -> None:
        """`count` trips, from the counter's value `first` on."""
        out = self._out
        if count == 1:
            out.values[self._counter] = Expression(first)
            return self._body(self._places(None), None)
        words = {load: cast(SSAValue, loaded_word(load)) for load in self._plan.ahead}
        arrays = {
            load: out.fresh(f"{words[load].name_hint or load.memref.name_hint}_ahead")
            for load in words
        }
        with out.scope():
            places = self._places(copy := out.fresh("copy"))
            own = "" if self._plan.is_staggered else f"[{copy}]"

            def load_ahead(at: dict[Operation, str], type: str = "") -> None:
                for load, name in arrays.items():
                    element = widened(load, at[load])
                    out.line(f"{type}{name}{own} = in_register<uint32_t>({element});")

            def refill() -> None:
                with out.braces(f"if ({copy} < {count - 1})"):
                    load_ahead(self._places(f"({copy} + 1)"))

            if self._plan.is_staggered:
                load_ahead(self._places(None), "uint32_t ")
            elif arrays:
                out.line(f"uint32_t {', '.join(f'{name}[{count}]' for name in arrays.values())};")
                with out.braces(f"UNROLLED({copy}, {count})"):
                    load_ahead(places)
            with out.braces(f"UNROLLED({copy}, {count})"):
                out.values[self._counter] = _sum(first, _multiple(self._step, copy))
                for load, name in arrays.items():
                    value = f"in_register({name}{own})"
                    out.line(
                        f"const uint32_t {out.name(words[load], load.res.name_hint)} = {value};"
                    )
                self._body(places, refill)

    def _held(self, limit: str) -> str:
        """A large literal would be loaded again on every trip."""
        if not limit.isdigit() or int(limit) in MOVI_RANGE:
            return limit
        name = self._out.fresh(f"{self._counter.name_hint}_stop")
        self._out.line(f"const uint32_t {name} = in_register({limit}u);")
        return name

    def _for(self, counter: str, start: str, limit: str, count: int) -> None:
        step = self._step * count
        advance = f"++{counter}" if step == 1 else f"{counter} += {step}"
        self._out.line("UNROLL(1)")
        with self._out.braces(f"for ({start}; {counter} < {limit}; {advance})"):
            self._copies(counter, count)
            for (_, _, stride), name in self._names.items():
                moved = f"{name} {'-' if stride < 0 else '+'} {abs(stride) * count}"
                self._out.line(f"{name} = in_register({moved});")

    def print(self) -> None:
        out, loop, copies = self._out, self._loop, self._plan.copies
        trips, hint = constant_trips(loop), self._counter.name_hint or "v"
        for cursor in dict.fromkeys(walk.cursor for walk in self._plan.walks.values()):
            self._names[cursor] = name = out.fresh(f"{cursor.array.name_hint}_at")
            start = self._start(cursor)
            out.line(f"auto *{name} = {f'in_register({start})' if trips == copies else start};")
        first, end = out.text(loop.lb), out.values[loop.ub].bare
        if trips == copies > 1:
            return self._copies(first, copies)
        if copies == 1 or (trips is not None and trips % copies == 0):
            limit = self._held(end.under("<", False))
            with out.scope():
                counter = out.fresh(hint)
                self._for(counter, f"uint32_t {counter} = {first}", limit, copies)
            return
        counter, last = out.fresh(hint), self._step * (copies - 1)
        out.line(f"uint32_t {counter} = {first};")
        if end.number is not None:
            limit = str(max(end.number, last) - last)
        else:
            limit = out.fresh(f"{hint}_stop")
            out.line(f"const uint32_t {limit} = max_u32({end.text}, {last}) - {last};")
        self._for(counter, "", self._held(limit), copies)
        self._for(counter, "", self._held(end.under("<", False)), 1)


def widened(load: memref.LoadOp, place: str) -> str:
    """The element, such that converting it to `uint32_t` gives `loaded_word(load)`."""
    is_signed = isinstance(cast(SSAValue, loaded_word(load)).owner, arith.ExtSIOp)
    return f"int{width(load.res)}_t({place})" if is_signed else place
