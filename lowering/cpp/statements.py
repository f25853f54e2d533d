"""The body of an operator as C++ statements."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.gpsimd.core import is_variable
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.lowering.cpp.copies import dma_call, slot_call
from gpsimd_compiler.lowering.cpp.cursors import CursorLoop, widened
from gpsimd_compiler.lowering.cpp.expressions import (
    Expression,
    expression,
    may_look_constant,
    type_name,
    word,
)
from gpsimd_compiler.lowering.cpp.variables import may_read_at_use, stays_current
from gpsimd_compiler.lowering.cpp.writer import Writer
from gpsimd_compiler.passes.analysis.interleaving import (
    Awaited,
    Literal,
    Pinned,
    Refill,
    interleaved,
)
from gpsimd_compiler.passes.analysis.loop_plans import (
    Loop,
    LoopPlan,
    Resident,
    Together,
    loaded_word,
    plan_loop,
    residents,
)
from gpsimd_compiler.passes.analysis.op_costs import needs_literal, unroll_factor

_LONGEST_INLINED = 56


class Statements(Writer):
    """Prints one operator. A short value that is used once, nearby, gets no variable."""

    def __init__(self, operator: gpsimd.OperatorOp, comments: Mapping[Attribute, str]) -> None:
        super().__init__(comments)
        self.has_constant_comparison = False
        self._plan = LoopPlan()
        self._places: dict[Operation, str] = {}
        self._residents: dict[Resident, Expression] = {}
        self._literals: dict[tuple[Operation, int], Expression] = {}
        self._awaited: set[Expression] = set()
        self._spelled: set[Operation] = set()
        """The extensions that were printed with their loads."""
        self.line("gp::Call c(call);")
        params = dict.fromkeys(op.params for op in operator.walk() if isinstance(op, gpsimd.HbmOp))
        for side, tiles in (("in", operator.ins), ("out", operator.outs)):
            for number, tile in enumerate(tiles):
                element = (
                    "int32_t" if tile in params else f"uint{nki.tensor_type(tile).dtype.bits}_t"
                )
                if tile.first_use is not None:
                    self.line(f"const auto {self.name(tile)} = c.{side}<{element}>({number});")
        for tile in params:
            with self.braces(f"if (!gp::hbm_mapped({self.text(tile)}))"):
                self.line("c.fail(kHbmNotMapped);")
                self.line("return;")
        self._block(operator.body.block)

    def _define(self, op: Operation, value: Expression, may_inline: bool) -> None:
        result = op.results[0]
        user = result.get_user_of_unique_use()
        is_nearby = user is not None and user.parent is op.parent and result.name_hint is None
        is_cheap = isinstance(op, arith.ConstantOp) or (
            result.type == IndexType() and result.name_hint is None
        )
        if may_inline and (is_cheap or (is_nearby and len(value.text) <= _LONGEST_INLINED)):
            self.values[result] = value
        elif result.first_use is None:
            self.statement(op, f"{'' if value.text.endswith(')') else '(void)'}{value.text};")
        else:
            declared = f"const {type_name(result.type)} {self.name(result)}"
            self.statement(op, f"{declared} = {value.bare.text};")

    def _block(
        self, block: Block, carried: Sequence[str] = (), refill: Callable[[], None] | None = None
    ) -> None:
        plan = self._plan if refill else replace(self._plan, ahead=[])
        order, outer = interleaved(block, plan, self._residents), dict(self._literals)
        grouped = {load for each in order if isinstance(each, Together) for load in each.loads}
        spelled = {cast(SSAValue, loaded_word(load)).owner for load in (*grouped, *plan.ahead)}
        for op in order:
            if isinstance(op, Together):
                words = (self.text(cast(SSAValue, loaded_word(load))) for load in op.loads)
                self.line(f"load_together({', '.join(words)});")
            elif isinstance(op, Pinned):
                self._compute(op.op, is_pinned=True)
            elif isinstance(op, Literal):
                name = self._in_register(op.number, "uint32_t")
                self._literals |= {(user, op.number): name for user in op.users}
            elif isinstance(op, Awaited):
                held = op.value
                self._awaited.add(
                    self._literals[held.users[0], held.number]
                    if isinstance(held, Literal)
                    else self.values[held]
                )
            elif isinstance(op, Refill):
                cast(Callable[[], None], refill)()
            elif isinstance(op, scf.YieldOp):
                self._assign(carried, op.operands)
            elif isinstance(op, memref.LoadOp) and op in grouped:
                self._load_word(op, is_pinned=True)
            elif isinstance(op, memref.StoreOp) and op.value.owner in grouped:
                # Or else the latest load is stored first.
                self.statement(op, f"{self._accessed(op)} = in_register({self.text(op.value)});")
            elif op not in spelled and not isinstance(op, scf.ConditionOp):
                self._op(op)
        self._literals = outer
        self._awaited.clear()

    def _assign(self, variables: Sequence[str], values: Sequence[SSAValue]) -> None:
        texts = [self.text(value) for value in values]
        for position, variable in enumerate(variables):
            if any(re.search(rf"\b{variable}\b", text) for text in texts[position + 1 :]):
                self.line(f"const auto next_{variable} = {texts[position]};")
                texts[position] = f"next_{variable}"
        ordered = sorted(
            zip(variables, texts, strict=True), key=lambda pair: pair[1] == f"next_{pair[0]}"
        )
        for variable, text in ordered:
            if variable != text:
                self.line(f"{variable} = {text};")

    def _op(self, op: Operation) -> None:
        match op:
            case memref.AllocaOp():
                is_read = any(not isinstance(u.operation, memref.StoreOp) for u in op.memref.uses)
                self.line(f"{'' if is_read else '[[maybe_unused]] '}{self.array(op.memref)};")
            case gpsimd.DataOp():
                self.data(op)
            case gpsimd.HbmOp():
                element = type_name(op.memref.type.element_type)
                pointer = f"gp::hbm_ptr<{element}>({self.text(op.params)}, {op.number.value.data})"
                self.line(f"const volatile {element} *{self.name(op.memref)} = {pointer};")
            case memref.LoadOp():
                self._load(op)
            case memref.StoreOp():
                self._store(op)
            case gpsimd.LoadOp():
                self._define(op, Expression(self._in_tile(op)), may_inline=False)
            case gpsimd.StoreOp():
                self.statement(op, f"{self._in_tile(op)} = {self.text(op.value)};")
            case gpsimd.DmaOp():
                self._define(op, Expression(dma_call(op, self.values)), may_inline=False)
            case gpsimd.CopyOp():
                self._define(op, Expression(slot_call(op, self.values)), may_inline=False)
            case gpsimd.WaitOp():
                self.line(
                    f"c.dma_wait({self.text(op.ticket)});" if op.ticket else "c.dma_wait_all();"
                )
            case gpsimd.BarrierOp():
                self.line("c.barrier();")
            case gpsimd.ScanOp():
                self._scan(op)
            case gpsimd.SplitOp():
                share = self.name(op.begin)
                self.line(f"const gp::Range {share} = c.split({op.count.value.data});")
                self.values[op.begin] = Expression(f"{share}.lo")
                self.values[op.end] = Expression(f"{share}.hi")
            case gpsimd.FailOp():
                self.line("c.fail(kIndexOutOfBounds);")
            case scf.ForOp() | scf.WhileOp():
                with self._in_loop(op):
                    self._for(op) if isinstance(op, scf.ForOp) else self._while(op)
            case scf.IfOp():
                self._if(op)
            case _ if op not in self._spelled:
                self._compute(op)
            case _:
                self._spelled.remove(op)

    def _operand(self, op: Operation, value: SSAValue) -> Expression:
        plain = self.values[value]
        if (number := plain.number) is not None and needs_literal(op, number):
            plain = self._residents.get(number) or self._literals.get((op, number), plain)
        if plain not in self._awaited:
            return plain
        self._awaited.remove(plain)
        return Expression(f"awaited({plain.text})")

    def _in_register(self, number: int, type: str = "const uint32_t") -> Expression:
        self.line(f"{type} {(name := self.fresh('k'))} = in_register({word(number).text});")
        return Expression(name)

    def _compute(self, op: Operation, is_pinned: bool = False) -> None:
        operands = [self._operand(op, operand) for operand in op.operands]
        if len(op.results) != 1 or (value := expression(op, operands)) is None:
            types = ", ".join(map(str, op.result_types))
            raise InputError(f"{op.name} giving ({types}) has no C++ form", where=source_line(op))
        if isinstance(op, arith.CmpiOp):
            self.has_constant_comparison |= may_look_constant(op, operands)
        if is_pinned and op.results[0].first_use is not None:
            self.statement(op, f"uint32_t {self.name(op.results[0])} = in_register({value.text});")
        elif op.results[0].first_use is not None:
            self._define(op, value, may_inline=True)

    def _scan(self, op: gpsimd.ScanOp) -> None:
        arguments = [self.text(op.value)]
        if op.total.first_use is not None:
            self.line(f"uint32_t {self.name(op.total)};")
            arguments.append(f"&{self.text(op.total)}")
        self._define(op, Expression(f"c.exscan_add({', '.join(arguments)})"), may_inline=False)

    def _accessed(self, op: memref.LoadOp | memref.StoreOp) -> str:
        if op in self._places:
            return self._places[op]
        array = self._residents.get(op.memref) or self.values[op.memref]
        return array.text + "".join(f"[{self.text(index)}]" for index in op.indices)

    def _load_word(self, op: memref.LoadOp, is_pinned: bool) -> None:
        """Left alone, clang issues a group's loads last first, and then waits for the latest."""
        element, loaded = widened(op, self._accessed(op)), cast(SSAValue, loaded_word(op))
        name = self.name(loaded, op.res.name_hint)
        if is_pinned:
            self.statement(op, f"uint32_t {name} = in_register<uint32_t>({element});")
        else:
            self.statement(op, f"const uint32_t {name} = {element};")

    def _load(self, op: memref.LoadOp) -> None:
        if is_variable(op.memref) and stays_current(op):
            self.values[op.res] = self.values[op.memref]
        elif (loaded := loaded_word(op)) is None:
            self._define(op, Expression(self._accessed(op)), may_inline=False)
        elif may_read_at_use(op) and loaded.name_hint is op.res.name_hint is None:
            self._define(op, Expression(self._accessed(op)), may_inline=True)
        elif loaded is op.res:
            self._define(op, Expression(self._accessed(op)), may_inline=False)
        else:
            self._load_word(op, is_pinned=False)
            self._spelled.add(cast(Operation, loaded.owner))

    def _store(self, op: memref.StoreOp) -> None:
        place, value = self._accessed(op), self._operand(op, op.value).bare
        if self.lines[-1].strip() == f"uint32_t {place};":
            self.lines[-1] = f"{self.lines[-1][:-1]} = {value.text};"
        elif (
            value.operator in tuple("+-*&|^") and value.operands and value.operands[0].text == place
        ):
            self.statement(op, f"{place} {value.operator}= {value.operands[1].bare.text};")
        elif value.text != place:
            self.statement(op, f"{place} = {value.text};")

    def _in_tile(self, op: gpsimd.LoadOp | gpsimd.StoreOp) -> str:
        return f"{self.text(op.tile)}.row({self.text(op.partition)})[{self.text(op.offset)}]"

    @contextmanager
    def _in_loop(self, loop: Loop) -> Generator[None]:
        outer = self._plan, self._places, self._residents
        wanted, enclosing = residents(loop, plan_loop), self._residents
        self._plan, self._residents = plan_loop(loop), {} if wanted else self._residents
        for each in wanted:
            if each in enclosing:
                self._residents[each] = enclosing[each]
            elif isinstance(each, int):
                self._residents[each] = self._in_register(each)
            else:
                name = self.fresh(f"{each.name_hint}_base")
                self.line(f"auto *const {name} = in_register({self.text(each)});")
                self._residents[each] = Expression(name)
        yield
        self._plan, self._places, self._residents = outer

    def _for(self, op: scf.ForOp) -> None:
        counter, *carried = op.body.block.args

        for variable, initial, result in zip(carried, op.iter_args, op.res, strict=True):
            self.line(f"{type_name(variable.type)} {self.name(variable)} = {self.text(initial)};")
            self.values[result] = self.values[variable]
        variables = [self.text(variable) for variable in carried]

        def walking(places: dict[Operation, str], refill: Callable[[], None] | None) -> None:
            self._places = places
            self._block(op.body.block, variables, refill)

        if self._plan.walks:
            return CursorLoop(self, op, self._plan, walking).print()
        if gpsimd.UNROLL in op.attributes:
            self.line(f"UNROLL({unroll_factor(op)})")
        with self.scope():
            name, step = self.name(counter), self.text(op.step)
            advance = f"++{name}" if step == "1" else f"{name} += {step}"
            test = f"{name} < {self.values[op.ub].bare.under('<', False)}"
            with self.braces(f"for (uint32_t {name} = {self.text(op.lb)}; {test}; {advance})"):
                self._block(op.body.block, variables)

    def _while(self, op: scf.WhileOp) -> None:
        if op.operands or op.results:
            raise InputError(
                "an scf.while that carries values has no C++ form", where=source_line(op)
            )
        with self.braces("while (true)"):
            start = len(self.lines)
            self._block(test := op.before_region.block)
            condition = self.values[cast(Operation, test.last_op).operands[0]]
            if len(self.lines) == start:
                self.lines[-1] = self.lines[-1].replace("(true)", f"({condition.text})")
            else:
                self.line(f"if (!{condition.under('!', False)}) break;")
            self._block(op.after_region.block)

    def _if(self, op: scf.IfOp) -> None:
        for result in op.results:
            self.line(f"{type_name(result.type)} {self.name(result)};")
        results, comment = [self.text(result) for result in op.results], self.last_comment
        with self.braces(f"if ({self.text(op.cond)})"):
            self._block(op.true_region.block, results)
        if op.false_region.blocks:
            self.lines.pop()
            with self.braces("} else"):
                self._block(op.false_region.block, results)
        self.last_comment = comment
