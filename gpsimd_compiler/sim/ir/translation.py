"""An operator as a Python generator, which runs one core and yields at each barrier and scan.

Loops that depend on data take too long op by op. A scalar is an `int` of its bits, and a memory is
a `memoryview`, which checks its subscripts. Only numbers and our own names enter the source.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from xdsl.dialects import arith, memref, scf
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.gpsimd.core import is_variable
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.ir.core_state import fault
from gpsimd_compiler.sim.ir.lanes import Lanes, out_of_bounds, runs_at_once
from gpsimd_compiler.sim.ir.scalars import literal, numpy_type, on_bits, poisoned, python_source

FILE_NAME = "<gpsimd.operator>"

Running = Generator[tuple[Operation, int], tuple[int, int] | None, None]
"""Yields a barrier or a scan with this core's word, and is sent the two sums."""


class Program(NamedTuple):
    start: Callable[..., Running]
    """Takes a `Core`, the most trips that it may make in all, and the tiles."""
    ops: Sequence[Operation]
    """For each line of the source."""
    names: dict[SSAValue, str]


class _Translator:
    def __init__(self, operator: gpsimd.OperatorOp) -> None:
        self._lines: list[str] = []
        self._ops: list[Operation] = []
        self._names: dict[SSAValue, str] = {}
        self._globals: dict[str, Any] = {"fault": fault, "out_of_bounds": out_of_bounds}
        self._depth = 0
        with self._suite(
            operator, f"def run(core, trips, {self._listed(operator.body.block.args)})"
        ):
            self._block(operator.body.block)
            self._line(operator, "yield from ()")
        exec(compile("\n".join(self._lines), FILE_NAME, "exec"), self._globals)
        self.program = Program(self._globals["run"], self._ops, self._names)

    def _line(self, op: Operation, text: str) -> None:
        self._lines.append(" " * self._depth + text)
        self._ops.append(op)

    @contextmanager
    def _suite(self, op: Operation, header: str) -> Generator[None]:
        self._line(op, f"{header}:")
        self._depth, start = self._depth + 1, len(self._lines)
        yield
        if len(self._lines) == start:
            self._line(op, "pass")
        self._depth -= 1

    def _name(self, value: SSAValue) -> str:
        return self._names.setdefault(value, f"v{len(self._names)}")

    def _listed(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(map(self._name, values))

    def _global(self, thing: object) -> str:
        self._globals[name := f"g{len(self._globals)}"] = thing
        return name

    def _assign(self, op: Operation, targets: Sequence[SSAValue], text: str) -> None:
        self._line(op, f"{self._listed(targets)} = {text}" if targets else text)

    def _pass_on(self, op: Operation, targets: Sequence[SSAValue], to: Iterable[SSAValue]) -> None:
        if targets:
            self._assign(op, targets, self._listed(to))

    def _block(self, block: Block, yielded: Sequence[SSAValue] = ()) -> None:
        for op in block.ops:
            match op:
                case scf.YieldOp():
                    self._pass_on(op, yielded, op.operands)
                case scf.ConditionOp():
                    self._pass_on(op, yielded, op.operands[1:])
                    self._line(op, f"if not {self._name(op.operands[0])}: break")
                case scf.ForOp():
                    self._for(op)
                case scf.WhileOp():
                    self._while(op)
                case scf.IfOp():
                    self._if(op)
                case arith.ConstantOp():
                    self._names[op.result] = str(on_bits(op)())
                case _:
                    self._assign(op, op.results, self._text(op))

    def _element(self, memory: SSAValue, indices: Sequence[SSAValue]) -> str:
        if is_variable(memory):
            return self._name(memory)
        return f"{self._name(memory)}[{self._listed(indices) or '()'}]"

    def _text(self, op: Operation) -> str:
        match op:
            case memref.LoadOp() | gpsimd.LoadOp():
                return self._element(op.operands[0], op.operands[1:])
            case memref.StoreOp() | gpsimd.StoreOp():
                return f"{self._element(op.operands[1], op.operands[2:])} = {self._name(op.value)}"
            case memref.AllocaOp() if is_variable(op.memref):
                return str(poisoned((), numpy_type(op.memref.type.element_type)).item())
            case memref.AllocaOp():
                return f"core.allocate({self._global(op)})"
            case gpsimd.DataOp():
                type = op.memref.type
                data = literal(op.values, type.element_type).reshape(type.get_shape()).data
                return self._global(data.toreadonly())
            case gpsimd.HbmOp():
                return f"core.mapped({self._global(op)})"
            case gpsimd.CoreOp():
                return "core.number"
            case gpsimd.SplitOp():
                return f"core.split({op.count.value.data})"
            case gpsimd.CopyOp():
                return f"core.copy({self._global(op)}, {self._listed(op.operands)})"
            case gpsimd.DmaOp():
                return f"core.dma({self._global(op)}, {self._listed(op.operands)})"
            case gpsimd.WaitOp():
                return f"core.wait({self._listed(op.operands)})"
            case gpsimd.BarrierOp() | gpsimd.ScanOp():
                return f"yield {self._global(op)}, {self._listed(op.operands) or 0}"
            case gpsimd.FailOp():
                return f"raise out_of_bounds({self._global(op)})"
            case _ if len(op.results) != 1 or op.regions:
                raise InputError(f"the interpreter cannot run {op.name}", where=source_line(op))
            case _:
                source = python_source(op, [self._name(operand) for operand in op.operands])
                return source or f"{self._global(on_bits(op))}({self._listed(op.operands)})"

    def _spend(self, loop: Operation, trips: str) -> None:
        error = f"fault({self._global(loop)}, f'does not end on core {{core.number}}')"
        self._line(loop, f"if (trips := trips - {trips}) < 0: raise {error}")

    def _for(self, op: scf.ForOp) -> None:
        if runs_at_once(op) and not any(map(is_variable, (lanes := Lanes(op)).captured)):
            self._line(op, f"{self._global(lanes)}({self._listed(lanes.captured)})")
            return
        counter, *carried = op.body.block.args
        self._pass_on(op, carried, op.iter_args)
        self._spend(op, f"len(counts := range({self._listed(op.operands[:3])}))")
        with self._suite(op, f"for {self._name(counter)} in counts"):
            self._block(op.body.block, carried)
        self._pass_on(op, op.results, carried)

    def _while(self, op: scf.WhileOp) -> None:
        test, body = op.before_region.block, op.after_region.block
        self._pass_on(op, test.args, op.operands)
        with self._suite(op, "while True"):
            self._block(test, body.args)
            self._spend(op, "1")
            self._block(body, test.args)
        self._pass_on(op, op.results, body.args)

    def _if(self, op: scf.IfOp) -> None:
        for header, region in zip((f"if {self._name(op.cond)}", "else"), op.regions, strict=True):
            if region.blocks:
                with self._suite(op, header):
                    self._block(region.block, op.results)


@functools.lru_cache(maxsize=16)
def _cached(operator: gpsimd.OperatorOp, _contents: Hashable) -> Program:
    return _Translator(operator).program


def translated(operator: gpsimd.OperatorOp) -> Program:
    # A pass may have changed the operator in place since its last run.
    contents = tuple(
        (op, op.parent, *op.operands, *op.properties.values(), *op.attributes)
        for op in operator.walk()
    )
    return _cached(operator, contents)
