"""The body of an operator as C++ statements."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.lowering.cpp.copies import dma_call
from gpsimd_compiler.lowering.cpp.cursors import walks
from gpsimd_compiler.lowering.cpp.expressions import Expression, expression, type_name
from gpsimd_compiler.lowering.cpp.variables import stays_current

_LONGEST_INLINED = 56
_LINE = 100
_PLAIN_NAME = re.compile(r"[a-z][a-z0-9_]*(?<![0-9])(?<!_t)")
"""Numbers are ours to append, and names that end in _t may be types."""
_RESERVED = frozenset(
    """c call gp mulhi leading_zeros
    alignas alignof and asm auto bitand bitor bool break case catch char class
    compl const constexpr continue decltype default delete do double else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not nullptr
    operator or private protected public register return short signed sizeof static struct switch
    template this throw true try typedef typeid typename union unsigned using virtual void volatile
    while xor""".split()  # noqa: SIM905
)


class Statements:
    """Prints one operator. A short value that is used once, nearby, gets no variable."""

    def __init__(self, operator: gpsimd.OperatorOp, comments: Mapping[Attribute, str]) -> None:
        self.lines: list[str] = []
        self._comments, self._last_comment = comments, None
        self._values: dict[SSAValue, Expression] = {}
        self._taken: Counter[str] = Counter()
        self._walked: dict[Operation, str] = {}
        self._depth = 1
        self._line("gp::Call c(call);")
        for side, tiles in (("in", operator.ins), ("out", operator.outs)):
            for number, tile in enumerate(tiles):
                element = f"uint{nki.tensor_type(tile).dtype.bits}_t"
                if any(isinstance(use.operation, gpsimd.HbmOp) for use in tile.uses):
                    element = "int32_t"
                self._line(f"const auto {self._name(tile)} = c.{side}<{element}>({number});")
        mapped = (op.params for op in operator.walk() if isinstance(op, gpsimd.HbmOp))
        for params in dict.fromkeys(mapped):
            with self._braces(f"if (!gp::hbm_mapped({self._text(params)}))"):
                self._line("c.fail(kHbmNotMapped);")
                self._line("return;")
        self._block(operator.body.block)

    def _line(self, text: str) -> None:
        self.lines.append("  " * self._depth + text)

    @contextmanager
    def _braces(self, header: str, closing: str = "}") -> Generator[None]:
        self._line(f"{header} {{")
        self._depth += 1
        taken, self._last_comment = self._taken.copy(), None
        yield
        self._depth, self._taken, self._last_comment = self._depth - 1, taken, None
        self._line(closing)

    def _fresh(self, hint: str) -> str:
        stem = hint if _PLAIN_NAME.fullmatch(hint) and hint not in _RESERVED else "v"
        number = self._taken[stem]
        self._taken[stem] += 1
        return f"{stem}{number}" if number or len(stem) == 1 else stem

    def _name(self, value: SSAValue) -> str:
        self._values[value] = Expression(self._fresh(value.name_hint or "v"))
        return self._text(value)

    def _text(self, value: SSAValue) -> str:
        return self._values[value].text

    def _statement(self, op: Operation, text: str) -> None:
        if (comment := self._comments.get(op.location)) not in (None, self._last_comment):
            self._line(f"// {comment}")
            self._last_comment = comment
        self._line(text)

    def _define(self, op: Operation, value: Expression, may_inline: bool) -> None:
        result = op.results[0]
        user = result.get_user_of_unique_use()
        is_nearby = user is not None and user.parent is op.parent and result.name_hint is None
        is_cheap = isinstance(op, arith.ConstantOp) or (
            result.type == IndexType() and result.name_hint is None
        )
        if may_inline and (is_cheap or (is_nearby and len(value.text) <= _LONGEST_INLINED)):
            self._values[result] = value
        elif result.first_use is None:
            self._statement(op, f"{value.text};")
        else:
            self._statement(
                op, f"const {type_name(result.type)} {self._name(result)} = {value.text};"
            )

    def _block(self, block: Block, carried: Sequence[str] = ()) -> None:
        for op in block.ops:
            if isinstance(op, scf.YieldOp):
                self._assign(carried, op.operands)
            else:
                self._op(op)

    def _assign(self, variables: Sequence[str], values: Sequence[SSAValue]) -> None:
        texts = [self._text(value) for value in values]
        for position, variable in enumerate(variables):
            if any(re.search(rf"\b{variable}\b", text) for text in texts[position + 1 :]):
                self._line(f"const auto next_{variable} = {texts[position]};")
                texts[position] = f"next_{variable}"
        ordered = sorted(
            zip(variables, texts, strict=True), key=lambda pair: pair[1] == f"next_{pair[0]}"
        )
        for variable, text in ordered:
            self._line(f"{variable} = {text};")

    def _element(self, array: SSAValue, indices: Sequence[SSAValue]) -> str:
        return self._text(array) + "".join(f"[{self._text(index)}]" for index in indices)

    def _op(self, op: Operation) -> None:
        match op:
            case memref.AllocaOp():
                self._line(f"{self._array(op.memref)};")
            case gpsimd.DataOp():
                self._data(op)
            case gpsimd.HbmOp():
                element = type_name(op.memref.type.element_type)
                pointer = f"gp::hbm_ptr<{element}>({self._text(op.params)}, {op.number.value.data})"
                self._line(f"const volatile {element} *{self._name(op.memref)} = {pointer};")
            case memref.LoadOp() if not op.indices and stays_current(op):
                self._values[op.res] = self._values[op.memref]
            case memref.LoadOp():
                self._define(op, Expression(self._accessed(op)), may_inline=False)
            case memref.StoreOp():
                self._store(op)
            case gpsimd.LoadOp():
                self._define(op, Expression(self._in_tile(op)), may_inline=False)
            case gpsimd.StoreOp():
                self._statement(op, f"{self._in_tile(op)} = {self._text(op.value)};")
            case gpsimd.DmaOp():
                self._define(op, Expression(dma_call(op, self._values)), may_inline=False)
            case gpsimd.BarrierOp():
                self._line("c.barrier();")
            case gpsimd.ScanOp():
                self._line(f"uint32_t {self._name(op.total)};")
                scan = f"c.exscan_add({self._text(op.value)}, &{self._text(op.total)})"
                self._define(op, Expression(scan), may_inline=False)
            case scf.WhileOp():
                self._while(op)
            case gpsimd.SplitOp():
                share = self._name(op.begin)
                self._line(f"const gp::Range {share} = c.split({op.count.value.data});")
                self._values[op.begin] = Expression(f"{share}.lo")
                self._values[op.end] = Expression(f"{share}.hi")
            case gpsimd.CopyOp():
                self._define(op, Expression(self._copy(op)), may_inline=False)
            case gpsimd.WaitOp():
                self._line(
                    f"c.dma_wait({self._text(op.ticket)});" if op.ticket else "c.dma_wait_all();"
                )
            case gpsimd.FailOp():
                self._line("c.fail(kIndexOutOfBounds);")
            case scf.ForOp():
                self._for(op)
            case scf.IfOp():
                self._if(op)
            case _:
                operands = [self._values[operand] for operand in op.operands]
                if len(op.results) != 1 or (value := expression(op, operands)) is None:
                    types = ", ".join(map(str, op.result_types))
                    raise InputError(
                        f"{op.name} giving ({types}) has no C++ form", where=source_line(op)
                    )
                if op.results[0].first_use is not None:
                    self._define(op, value, may_inline=True)

    def _store(self, op: memref.StoreOp) -> None:
        place, value = self._accessed(op), self._text(op.value)
        if self.lines[-1].strip() == f"uint32_t {place};":
            self.lines[-1] = f"{self.lines[-1][:-1]} = {value};"
        else:
            self._statement(op, f"{place} = {value};")

    def _in_tile(self, op: gpsimd.LoadOp | gpsimd.StoreOp) -> str:
        return f"{self._text(op.tile)}.row({self._text(op.partition)})[{self._text(op.offset)}]"

    def _array(self, array: SSAValue) -> str:
        type = cast(MemRefType, array.type)
        sizes = "".join(f"[{size}]" for size in type.get_shape())
        return f"{type_name(type.element_type)} {self._name(array)}{sizes}"

    def _data(self, op: gpsimd.DataOp) -> None:
        *outer, columns = op.memref.type.get_shape()
        with self._braces(f"static const {self._array(op.memref)} =", "};"):
            rows = [
                op.values[start : start + columns] for start in range(0, len(op.values), columns)
            ]
            spell = "{:#010x}".format if max(op.values) >> 16 else str
            texts = [", ".join(map(spell, row)) for row in rows]
            # Rows stay on one line where they fit, so spaces within them are protected.
            joined = " ".join(f"{{{text}}}," if len(outer) == 1 else f"{text}," for text in texts)
            if max(map(len, texts)) < _LINE - 8:
                joined = re.sub(r"(?<!\}), ", ",\0", joined)
            for line in textwrap.wrap(joined, _LINE - 2 * self._depth):
                self._line(line.replace("\0", " "))

    def _copy(self, op: gpsimd.CopyOp) -> str:
        tile, partition, partitions = (
            self._text(v) for v in (op.tile, op.partition, op.partitions)
        )
        local = f"&{self._element(op.buffer, [op.slot])}[0][0]"
        is_fetch = isinstance(op, gpsimd.FetchOp)
        if op.row_bytes == nki.tensor_type(op.tile).partition_bytes:
            return (
                f"c.{'fetch' if is_fetch else 'flush'}({tile}, {partition}, {partitions}, {local})"
            )
        sbuf = f"{tile}.row({partition}) + {self._values[op.column].under('+', False)}"
        ends, pitches = [sbuf, local], [str(op.row_bytes), "GP_PARTITION_STRIDE"]
        dst, src = reversed(ends) if is_fetch else ends
        if partitions == "1":
            return f"c.dma({dst}, {src}, {op.row_bytes})"
        src_pitch, dst_pitch = reversed(pitches) if is_fetch else pitches
        return f"c.dma_2d({dst}, {src}, {op.row_bytes}, {partitions}, {src_pitch}, {dst_pitch})"

    def _start_cursors(self, loop: scf.ForOp) -> list[str]:
        """Declares a pointer for each array that the loop walks, and gives their steps."""
        cursors: dict[tuple[str, int], str] = {}
        for op, walk in walks(loop).items():
            subscripts = ("0" if index is None else self._text(index) for index in walk.indices)
            key = (self._text(walk.array) + "".join(f"[{s}]" for s in subscripts), walk.stride)
            if key not in cursors:
                cursors[key] = self._fresh(f"{walk.array.name_hint}_at")
                self._line(f"auto *{cursors[key]} = &{key[0]};")
            self._walked[op] = f"{cursors[key]}[{walk.offset}]"
        return [f"{name} += {stride}" for (_, stride), name in cursors.items()]

    def _accessed(self, op: memref.LoadOp | memref.StoreOp) -> str:
        return self._walked.get(op) or self._element(op.memref, op.indices)

    def _for(self, op: scf.ForOp) -> None:
        counter, *carried = op.body.block.args
        for variable, initial, result in zip(carried, op.iter_args, op.res, strict=True):
            self._line(
                f"{type_name(variable.type)} {self._name(variable)} = {self._text(initial)};"
            )
            self._values[result] = self._values[variable]
        taken, steps = self._taken.copy(), list[str]()
        if isinstance(factor := op.attributes.get(gpsimd.UNROLL), IntegerAttr):
            steps = self._start_cursors(op) if cast(IntegerAttr, factor).value.data > 1 else []
            taken = self._taken.copy()
            self._line(f"UNROLL({cast(IntegerAttr, factor).value.data})")
        name, step = self._name(counter), self._text(op.step)
        advance = ", ".join([f"++{name}" if step == "1" else f"{name} += {step}", *steps])
        limit = self._values[op.ub].under("<", False)
        with self._braces(
            f"for (uint32_t {name} = {self._text(op.lb)}; {name} < {limit}; {advance})"
        ):
            self._block(op.body.block, [self._text(variable) for variable in carried])
        self._taken = taken

    def _while(self, op: scf.WhileOp) -> None:
        if op.operands or op.results:
            raise InputError(
                "an scf.while that carries values has no C++ form", where=source_line(op)
            )
        *testing, test = op.before_region.block.ops
        with self._braces("while (true)"):
            start = len(self.lines)
            for inner in testing:
                self._op(inner)
            condition = self._values[test.operands[0]]
            if len(self.lines) == start:
                self.lines[-1] = self.lines[-1].replace("(true)", f"({condition.text})")
            else:
                self._line(f"if (!{condition.under('!', False)}) break;")
            self._block(op.after_region.block)

    def _if(self, op: scf.IfOp) -> None:
        for result in op.results:
            self._line(f"{type_name(result.type)} {self._name(result)};")
        results, comment = [self._text(result) for result in op.results], self._last_comment
        with self._braces(f"if ({self._text(op.cond)})"):
            self._block(op.true_region.block, results)
        if op.false_region.blocks:
            self.lines.pop()
            with self._braces("} else"):
                self._block(op.false_region.block, results)
        self._last_comment = comment
