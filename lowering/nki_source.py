"""Prints an `nki.kernel` as NKI source. Tracing that source gives the same kernel again."""

from __future__ import annotations

import base64
import copy
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation
from xdsl.utils.exceptions import DiagnosticException
from xdsl.utils.target import Target

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import CallOp
from gpsimd_compiler.dialects.locations import describe, kernel_lines
from gpsimd_compiler.dialects.nki import schedule
from gpsimd_compiler.dialects.nki.contents import is_listable
from gpsimd_compiler.dialects.nki.launches import launches
from gpsimd_compiler.lowering.nki_calls import CallPrinter, is_function_result, is_returned
from gpsimd_compiler.lowering.nki_header import print_check, print_checks, print_header
from gpsimd_compiler.lowering.nki_scope import Scope
from gpsimd_compiler.lowering.python_text import COLUMNS, quoted


def print_kernel(*programs: nki.KernelOp, name: str | None = None) -> str:
    """The text of one `@nki.jit` function, from its program for each core."""
    return _KernelPrinter(programs, name).text


def imports(*programs: nki.KernelOp) -> list[str]:
    """The import statements that `print_kernel`'s text needs."""
    return _KernelPrinter(programs, None).imports


@dataclass(frozen=True)
class NkiSourceTarget(Target):
    """Emits a Python file with each kernel of the module."""

    name = "nki"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        printed = [_KernelPrinter(programs, None) for programs in launches(module)]
        lines = dict.fromkeys(line for kernel in printed for line in kernel.imports)
        header = "".join(f"{line}\n" for line in lines)
        output.write("\n\n".join([header, *(kernel.text for kernel in printed)]))


class _KernelPrinter:
    def __init__(self, programs: Sequence[nki.KernelOp], name: str | None) -> None:
        scope = self._scope = Scope(programs)
        self._out, self._calls = scope.out, CallPrinter(scope)
        self._location: Attribute | None = None
        self._comment = ""

        kernel = programs[0]
        function = scope.function_name(name or kernel.function_name)
        print_header(scope, kernel, function)
        with self._out.indented():
            print_checks(scope, kernel)
            if len(programs) == 1:
                self._print_block(kernel.body.block)
            else:
                self._print_programs(programs)
        if len(programs) > 1:
            self._out.line(f"\n\n{function} = {function}[{len(programs)}]")
        self.text, self.imports = self._out.text, scope.imports

    def _print_programs(self, programs: Sequence[nki.KernelOp]) -> None:
        scope = self._scope
        count, names = f"{scope.nl}.num_programs(0)", scope.names
        print_check(scope, f"{count} == 2", "a launch on 2 cores", count)
        openings = (f"if {scope.nl}.program_id(0) == 0:", "else:")
        for opening, program in zip(openings, programs, strict=True):
            scope.names, self._calls, self._comment = copy.deepcopy(names), CallPrinter(scope), ""
            self._out.line(opening)
            with self._out.indented():
                self._print_block(program.body.block)

    def _print_block(self, block: Block) -> None:
        for is_ordered, ops in schedule.stretches(block):
            if not is_ordered:
                self._print_ops(ops)
                continue
            self._out.line(f"with {self._scope.nl}.no_reorder():")
            with self._out.indented():
                self._print_ops(ops)

    def _print_ops(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if not isinstance(op, nki.FrozenOp | nki.RangeOp | nki.AssumeOp):
                self._print_source_line(op)
                self._print_op(op)

    def _print_source_line(self, op: Operation) -> None:
        if op.location is self._location or isinstance(op, nki.ReturnOp | nki.YieldOp):
            return
        self._location = op.location
        lines = kernel_lines([op.location])
        if lines and (comment := describe(lines)) != self._comment:
            self._comment = comment
            self._out.line(f"# {comment if comment.isprintable() else quoted(comment)}")

    def _print_op(self, op: Operation) -> None:
        match op:
            case nki.AllocOp() if is_function_result(op):
                self._scope.define(op.tensor, "tile")
            case nki.InstructionOp():
                self._calls.print(op)
            case nki.AllocOp():
                self._print_alloc(op)
            case nki.ConstantOp():
                self._print_constant(op)
            case nki.RegisterAllocOp() if is_returned(op):
                self._scope.define(op.register, "register")
            case nki.RegisterAllocOp():
                initial = "" if op.initial is None else self._scope.literal(op.initial.data)
                register = self._scope.define(op.register, "register")
                self._out.line(f"{register} = {self._scope.nisa}.register_alloc({initial})")
            case nki.LoopOp():
                self._print_loop(op)
            case CallOp():
                tiles = [self._scope.tiles("ins", op.ins), self._scope.tiles("outs", op.outs)]
                opening = f"{self._scope.module('gpsimd_nki')}.call("
                self._out.enclosed(opening, [quoted(op.callee), *tiles], ")")
            case nki.ReturnOp():
                self._print_return(op.arguments["value"], op.gaps)
            case nki.YieldOp():
                self._print_return(op.arguments["value"])
            case _:
                raise DiagnosticException(f"expected an op that NKI can spell, found {op.name}")

    def _print_alloc(self, op: nki.AllocOp) -> None:
        storage = op.tensor.type
        arguments = [str(storage.shape), f"dtype={self._scope.nl}.{storage.dtype}"]
        if storage.buffer is not nki.Buffer.sbuf:
            arguments.append(f"buffer={self._scope.nl}.{storage.buffer}")
        if op.label is not None:
            arguments.append(f"name={quoted(op.label.data)}")
        if op.placement is not None:
            arguments.append(f"address={op.placement}")
        variable = self._scope.define(op.tensor, "tile" if storage.buffer.on_chip else "tensor")
        self._out.enclosed(f"{variable} = {self._scope.nl}.ndarray(", arguments, ")")

    def _print_constant(self, op: nki.ConstantOp) -> None:
        array, dtype, out = op.array, op.tensor.type.dtype, self._out
        numpy, variable = self._scope.module("numpy"), self._scope.define(op.tensor, "constant")
        held = dtype.numpy.name
        element = f"{numpy if hasattr(np, held) else self._scope.module('ml_dtypes')}.{held}"
        if held != dtype:
            element = f"{self._scope.nl}.{dtype}"
        if is_listable(array):
            numbers = [self._scope.literal(number) for number in array.ravel().tolist()]
            out.enclosed(f"{variable} = {numpy}.array([", numbers, f"], {element})")
        else:
            out.line(f"{variable} = {numpy}.frombuffer({self._scope.module('base64')}.b64decode(")
            with out.indented():
                for row in textwrap.wrap(base64.b64encode(op.contents.data).decode(), COLUMNS - 20):
                    out.line(quoted(row))
            out.line(f"), {element})")
        out.line(
            f"{variable} = {self._scope.nl}.shared_constant({variable}.reshape({array.shape}))"
        )

    def _print_loop(self, op: nki.LoopOp) -> None:
        is_counted, block = isinstance(op, nki.ForiLoopOp), op.body.block
        body = self._scope.names.fresh("body")
        register = self._scope.define(block.args[0], "i" if is_counted else "condition")
        self._out.line(f"def {body}({register}):")
        with self._out.indented():
            self._print_block(block)
            if block.is_empty:
                self._out.line("pass")
        self._out.blank()
        given = {key: self._scope.argument(value) for key, value in op.given_arguments.items()}
        step = [f"step={given.pop('step')}"] if "step" in given else []
        self._out.enclosed(
            f"{self._scope.nl}.{op.SIGNATURE.name}(", [*given.values(), body, *step], ")"
        )

    def _print_return(self, value: nki.Argument, gaps: Sequence[int] = ()) -> None:
        if not isinstance(value, list):
            self._out.line("return" if value is None else f"return {self._scope.argument(value)}")
            return
        results = [self._scope.argument(view) for view in value]
        for position in gaps:
            results.insert(position, "None")
        if len(results) > 1 and self._out.fits(line := f"return {', '.join(results)}"):
            self._out.line(line)
        else:
            self._out.enclosed("return [", results, "]")
