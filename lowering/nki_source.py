"""Prints an `nki.kernel` as NKI source. Tracing that source gives the same kernel again."""

from __future__ import annotations

import base64
import copy
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.exceptions import DiagnosticException
from xdsl.utils.target import Target

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import CallOp
from gpsimd_compiler.dialects.locations import describe, kernel_lines
from gpsimd_compiler.dialects.nki import schedule
from gpsimd_compiler.dialects.nki.guesses import PRINTED_AS_CALLS, guessed_function
from gpsimd_compiler.dialects.nki.launches import launches
from gpsimd_compiler.dialects.nki.signatures import Kind, Parameter
from gpsimd_compiler.lowering.nki_views import ViewSpeller
from gpsimd_compiler.lowering.python_text import COLUMNS, Group, Names, Writer, is_name, quoted

_MODULES = {
    "base64": "base64",
    "math": "math",
    "gpsimd_nki": "gp",
    "ml_dtypes": "ml_dtypes",
    "nki": "nki",
    "nki.collectives": "ncc",
    "nki.isa": "nisa",
    "nki.language": "nl",
    "numpy": "np",
}
"""Every module that printed code may use, in the order of import, with its usual name."""

_LIST_PARAMETERS = frozenset(
    {"pattern", "scales", "shuffle_mask", "channel_ids", "source_target_pairs"}
)
"""NKI documents these as lists, and all other sequences as tuples."""

_MOST_ELEMENTS_LISTED = 256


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
        kernel = programs[0]
        for parameter in kernel.python_parameters:
            if not is_name(parameter):
                raise DiagnosticException(f"expected a Python name, found parameter '{parameter}'")
        self._parameters = kernel.python_parameters
        self._names = Names(self._parameters)
        # A parameter may be called `np` or `gp`, and then the module gives way.
        self._aliases = {module: self._names.fresh(alias) for module, alias in _MODULES.items()}
        self._used = {"nki"}
        self._variables: dict[SSAValue, str] = {
            arg: key for each in programs for key, arg in each.tensors.items()
        }
        self._events: dict[int, str] = {}
        self._awaiting: dict[int, list[str]] = {}
        self._views = ViewSpeller(self._variables.__getitem__, self._module("nki.language"))
        self._out = Writer()
        self._location: Attribute | None = None
        self._comment = ""

        function = name or kernel.function_name
        is_usable = is_name(function) and function not in self._aliases.values()
        function = function if is_usable else "kernel"
        self._print_header(kernel, function)
        with self._out.indented():
            self._print_checks(kernel)
            if len(programs) == 1:
                self._print_block(kernel.body.block)
            else:
                self._print_programs(programs)
        if len(programs) > 1:
            self._out.line(f"\n\n{function} = {function}[{len(programs)}]")

    @property
    def text(self) -> str:
        return self._out.text

    @property
    def imports(self) -> list[str]:
        return [
            f"import {module}" if alias == module else f"import {module} as {alias}"
            for module, alias in self._aliases.items()
            if module in self._used
        ]

    def _module(self, module: str) -> str:
        self._used.add(module)
        return self._aliases[module]

    @property
    def _nl(self) -> str:
        return self._module("nki.language")

    @property
    def _nisa(self) -> str:
        return self._module("nki.isa")

    def _define(self, value: SSAValue, default: str) -> str:
        self._variables[value] = self._names.fresh(value.name_hint or default)
        return self._variables[value]

    def _print_header(self, kernel: nki.KernelOp, name: str) -> None:
        """Constants default to their values, since callers may have relied on a default."""
        constants = kernel.constants
        parameters: list[str] = []
        needs_default = False
        for key in self._parameters:
            needs_default |= key in constants
            value = constants.get(key)
            default = "..." if value == kernel.OPAQUE else self._literal(value)
            parameters.append(f"{key}={default}" if needs_default else key)
        self._out.line(f"@{self._module('nki')}.jit")
        self._out.enclosed(f"def {name}(", parameters, "):")

    def _print_programs(self, programs: Sequence[nki.KernelOp]) -> None:
        count, names = f"{self._nl}.num_programs(0)", self._names
        self._print_check(f"{count} == 2", "a launch on 2 cores", count)
        openings = (f"if {self._nl}.program_id(0) == 0:", "else:")
        for opening, program in zip(openings, programs, strict=True):
            self._names, self._events, self._comment = copy.deepcopy(names), {}, ""
            self._out.line(opening)
            with self._out.indented():
                self._print_block(program.body.block)

    def _print_checks(self, kernel: nki.KernelOp) -> None:
        for key, argument in kernel.tensors.items():
            storage = nki.tensor_type(argument)
            shape, dtype = str(storage.shape), storage.dtype
            self._print_check(f"{key}.shape == {shape}", f"{key} of shape {shape}", f"{key}.shape")
            self._print_check(
                f"{key}.dtype == {self._nl}.{dtype}", f"{key} of {dtype}", f"{key}.dtype"
            )
        for key, value in kernel.constants.items():
            if value != kernel.OPAQUE:
                self._print_check(self._equals(key, value), f"{key} = {value!r}", f"{key}!r")
        self._out.blank()

    def _print_check(self, condition: str, expected: str, found: str) -> None:
        start = quoted(f"expected {expected}, found ").replace("{", "{{").replace("}", "}}")
        message = f'f{start[:-1]}{{{found}}}"'
        if self._out.fits(line := f"assert {condition}, {message}"):
            self._out.line(line)
        else:
            self._out.enclosed(f"assert {condition}, (", [message], ")")

    def _equals(self, expression: str, value: nki.Literal) -> str:
        """A test that takes a list and a tuple alike, since the dialect does."""
        if value is None:
            return f"{expression} is None"
        if _is_nan(value):
            return f"{self._module('math')}.isnan({expression})"
        if not isinstance(value, tuple):
            return f"{expression} == {self._literal(value)}"
        if not any(isinstance(item, tuple) or _is_nan(item) for item in value):
            return f"[*{expression}] == {self._literal(value, as_list=True)}"
        length = f"{expression}.__len__()" if "len" in self._parameters else f"len({expression})"
        items = (self._equals(f"{expression}[{i}]", item) for i, item in enumerate(value))
        return " and ".join([f"{length} == {len(value)}", *items])

    def _print_block(self, block: Block) -> None:
        for is_ordered, ops in schedule.stretches(block):
            if not is_ordered:
                self._print_ops(ops)
                continue
            self._out.line(f"with {self._nl}.no_reorder():")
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
            case nki.InstructionOp() if guessed_function(op) in PRINTED_AS_CALLS:
                self._print_function(op)
            case nki.AllocOp() if _is_function_result(op):
                self._define(op.tensor, "tile")
            case nki.InstructionOp():
                self._print_instruction(op)
            case nki.AllocOp():
                self._print_alloc(op)
            case nki.ConstantOp():
                self._print_constant(op)
            case nki.RegisterAllocOp() if _is_returned(op):
                self._define(op.register, "register")
            case nki.RegisterAllocOp():
                initial = "" if op.initial is None else self._literal(op.initial.data)
                register = self._define(op.register, "register")
                self._out.line(f"{register} = {self._nisa}.register_alloc({initial})")
            case nki.LoopOp():
                self._print_loop(op)
            case CallOp():
                tiles = [self._tiles("ins", op.ins), self._tiles("outs", op.outs)]
                opening = f"{self._module('gpsimd_nki')}.call("
                self._out.enclosed(opening, [quoted(op.callee), *tiles], ")")
            case nki.ReturnOp():
                self._print_return(op.arguments["value"], op.gaps)
            case nki.YieldOp():
                self._print_return(op.arguments["value"])
            case _:
                raise DiagnosticException(f"expected an op that NKI can spell, found {op.name}")

    def _print_instruction(self, op: nki.InstructionOp) -> None:
        given = op.given_arguments
        if op.instruction == "tensor_scalar":
            given.setdefault("operand0", None)  # NKI wants it even for a unary operator
        result = given.pop(op.SIGNATURE.returns) if op.SIGNATURE.returns else None
        keywords = [
            self._keyword(parameter, given[parameter.name])
            for parameter in op.SIGNATURE.parameters
            if parameter.name in given
        ]
        module = self._module(op.SIGNATURE.module)
        number, awaited = schedule.event(op), schedule.awaited(op)
        handle = "" if number is None and not awaited else self._names.fresh(op.instruction)
        target = handle if result is None else self._argument(result)
        call = f"{module}.{op.instruction}("
        self._out.enclosed(f"{target} = {call}" if target else call, keywords, ")")
        self._print_edges(handle, number, awaited)

    def _print_function(self, op: nki.InstructionOp) -> None:
        given, function, dst = op.given_arguments, guessed_function(op), op.view("dst")
        keys = ["data"] if function == "logical_not" else ["data", "operand0", "data1", "data2"]
        operands = [self._argument(given[key]) for key in keys if key in given]
        operands = operands[::-1] if given.get("reverse0") else operands
        call = Group(f"{self._nl}.{function}(", [*operands, f"dtype={self._nl}.{dst.dtype}"], ")")
        if isinstance(op.prev_op, nki.AllocOp) and _is_function_result(op.prev_op):
            self._out.enclosed(f"{self._argument(dst)} = {call.opening}", call.items, ")")
        else:
            self._out.enclosed(f"{self._nisa}.tensor_copy(", [self._argument(dst), call], ")")

    def _print_edges(self, handle: str, number: int | None, awaited: Sequence[int]) -> None:
        """Each as soon as both of its instructions stand, since a producer may come second."""
        for producer in awaited:
            if producer in self._events:
                self._out.line(f"{handle}.depends_on({self._events[producer]})")
            else:
                self._awaiting.setdefault(producer, []).append(handle)
        if number is not None:
            self._events[number] = handle
            for consumer in self._awaiting.pop(number, ()):
                self._out.line(f"{consumer}.depends_on({handle})")

    def _print_alloc(self, op: nki.AllocOp) -> None:
        storage = op.tensor.type
        arguments = [str(storage.shape), f"dtype={self._nl}.{storage.dtype}"]
        if storage.buffer is not nki.Buffer.sbuf:
            arguments.append(f"buffer={self._nl}.{storage.buffer}")
        if op.label is not None:
            arguments.append(f"name={quoted(op.label.data)}")
        if op.placement is not None:
            arguments.append(f"address={op.placement}")
        variable = self._define(op.tensor, "tile" if storage.buffer.on_chip else "tensor")
        self._out.enclosed(f"{variable} = {self._nl}.ndarray(", arguments, ")")

    def _print_constant(self, op: nki.ConstantOp) -> None:
        array, dtype, out = op.array, op.tensor.type.dtype, self._out
        numpy, variable = self._module("numpy"), self._define(op.tensor, "constant")
        held = dtype.numpy.name
        element = f"{numpy if hasattr(np, held) else self._module('ml_dtypes')}.{held}"
        if held != dtype:
            element = f"{self._nl}.{dtype}"
        if array.size <= _MOST_ELEMENTS_LISTED and not np.isnan(array).any():
            numbers = [self._literal(number) for number in array.ravel().tolist()]
            out.enclosed(f"{variable} = {numpy}.array([", numbers, f"], {element})")
        else:
            out.line(f"{variable} = {numpy}.frombuffer({self._module('base64')}.b64decode(")
            with out.indented():
                for row in textwrap.wrap(base64.b64encode(op.contents.data).decode(), COLUMNS - 20):
                    out.line(quoted(row))
            out.line(f"), {element})")
        out.line(f"{variable} = {self._nl}.shared_constant({variable}.reshape({array.shape}))")

    def _print_loop(self, op: nki.LoopOp) -> None:
        is_counted, block = isinstance(op, nki.ForiLoopOp), op.body.block
        body = self._names.fresh("body")
        register = self._define(block.args[0], "i" if is_counted else "condition")
        self._out.line(f"def {body}({register}):")
        with self._out.indented():
            self._print_block(block)
            if block.is_empty:
                self._out.line("pass")
        self._out.blank()
        given = {key: self._argument(value) for key, value in op.given_arguments.items()}
        step = [f"step={given.pop('step')}"] if "step" in given else []
        self._out.enclosed(f"{self._nl}.{op.SIGNATURE.name}(", [*given.values(), body, *step], ")")

    def _print_return(self, value: nki.Argument, gaps: Sequence[int] = ()) -> None:
        if not isinstance(value, list):
            self._out.line("return" if value is None else f"return {self._argument(value)}")
            return
        results = [self._argument(view) for view in value]
        for position in gaps:
            results.insert(position, "None")
        if len(results) > 1 and self._out.fits(line := f"return {', '.join(results)}"):
            self._out.line(line)
        else:
            self._out.enclosed("return [", results, "]")

    def _tiles(self, key: str, views: list[nki.View]) -> Group:
        return Group(f"{key}=[", [self._views.spell(view) for view in views], "]")

    def _keyword(self, parameter: Parameter, value: nki.Argument) -> str | Group:
        key = parameter.name
        if isinstance(value, list) and parameter.kind is Kind.CHANNELS:
            return Group(f"{key}=[", [f"[{self._views.spell(view)}]" for view in value], "]")
        if isinstance(value, tuple) and parameter.kind is Kind.REPLICA_GROUP:
            ranks = self._literal(value, as_list=True)
            return f"{key}={self._module('nki.collectives')}.ReplicaGroup({ranks})"
        if isinstance(value, list):
            return self._tiles(key, value)
        if isinstance(value, tuple) and key in _LIST_PARAMETERS:
            return Group(f"{key}=[", [self._literal(item, as_list=True) for item in value], "]")
        if isinstance(value, str) and parameter.enum is not None:
            return f"{key}={self._nisa}.{parameter.enum}.{value}"
        if isinstance(value, str) and parameter.kind is Kind.OPERATOR:
            return f"{key}={self._nl}.{value}"
        return f"{key}={self._argument(value)}"

    def _argument(self, value: nki.Argument) -> str:
        assert not isinstance(value, list)
        if isinstance(value, nki.View | SSAValue):
            return self._views.spell(value)
        return self._literal(value)

    def _literal(self, value: nki.Literal, *, as_list: bool = False) -> str:
        match value:
            case str():
                return quoted(value)
            case float() if not math.isfinite(value):
                sign = "-" if math.copysign(1, value) < 0 else ""
                return f"{sign}{self._module('math')}.{abs(value)}"
            case tuple():
                items = ", ".join(self._literal(item, as_list=as_list) for item in value)
                return f"[{items}]" if as_list else f"({items}{',' * (len(value) == 1)})"
            case _:
                return repr(value)


def _is_function_result(op: nki.AllocOp) -> bool:
    """Whether the tile is what the `nl` function that comes next returns."""
    call = op.next_op
    if not isinstance(call, nki.InstructionOp) or guessed_function(call) not in PRINTED_AS_CALLS:
        return False
    return not op.properties and call.view("dst") == nki.View.whole(op.tensor)


def _is_returned(op: nki.RegisterAllocOp) -> bool:
    """Whether the register is the value of the call that comes next."""
    query = op.next_op
    if not isinstance(query, nki.InstructionOp) or query.SIGNATURE.returns is None:
        return False
    return query.arguments[query.SIGNATURE.returns] is op.register


def _is_nan(value: nki.Literal) -> bool:
    return isinstance(value, float) and math.isnan(value)
