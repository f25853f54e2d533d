"""Prints an `nki.kernel` as NKI source. Tracing that source gives the same kernel again."""

from __future__ import annotations

import base64
import math
import textwrap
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
from gpsimd_compiler.dialects.nki.signatures import Kind, Parameter
from gpsimd_compiler.lowering.nki_views import ViewSpeller
from gpsimd_compiler.lowering.python_text import COLUMNS, Group, Names, Writer, is_name, quoted

_MODULES = {
    "base64": "base64",
    "math": "math",
    "gpsimd_nki": "gp",
    "ml_dtypes": "ml_dtypes",
    "nki": "nki",
    "nki.isa": "nisa",
    "nki.language": "nl",
    "numpy": "np",
}
"""Every module that printed code may use, in the order of import, with its usual name."""

_LIST_PARAMETERS = frozenset({"pattern", "scales", "shuffle_mask"})
"""NKI documents these as lists, and all other sequences as tuples."""

_MOST_ELEMENTS_LISTED = 256


def print_kernel(kernel: nki.KernelOp, *, name: str | None = None) -> str:
    """The text of one `@nki.jit` function."""
    return _KernelPrinter(kernel, name).text


def imports(kernel: nki.KernelOp) -> list[str]:
    """The import statements that `print_kernel`'s text needs."""
    return _KernelPrinter(kernel, None).imports


@dataclass(frozen=True)
class NkiSourceTarget(Target):
    """Emits a Python file with each kernel of the module."""

    name = "nki"

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        printed = [_KernelPrinter(kernel, None) for kernel in nki.kernels(module)]
        lines = dict.fromkeys(line for kernel in printed for line in kernel.imports)
        header = "".join(f"{line}\n" for line in lines)
        output.write("\n\n".join([header, *(kernel.text for kernel in printed)]))


class _KernelPrinter:
    def __init__(self, kernel: nki.KernelOp, name: str | None) -> None:
        for parameter in kernel.parameter_names:
            if not is_name(parameter):
                raise DiagnosticException(f"expected a Python name, found parameter '{parameter}'")
        self._parameters = kernel.parameter_names
        self._names = Names(self._parameters)
        # A parameter may be called `np` or `gp`, and then the module gives way.
        self._aliases = {module: self._names.fresh(alias) for module, alias in _MODULES.items()}
        self._used = {"nki"}
        self._variables: dict[SSAValue, str] = {arg: key for key, arg in kernel.tensors.items()}
        self._views = ViewSpeller(self._variables.__getitem__, self._module("nki.language"))
        self._out = Writer()
        self._location: Attribute | None = None
        self._comment = ""

        function = name or kernel.sym_name.data
        is_usable = is_name(function) and function not in self._aliases.values()
        self._print_header(kernel, function if is_usable else "kernel")
        with self._out.indented():
            self._print_checks(kernel)
            self._print_block(kernel.body.block)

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
        for op in block.ops:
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
            case nki.InstructionOp():
                self._print_instruction(op)
            case nki.AllocOp():
                self._print_alloc(op)
            case nki.ConstantOp():
                self._print_constant(op)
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
            case nki.ReturnOp() | nki.YieldOp():
                self._print_return(op.arguments["value"])
            case _:
                raise DiagnosticException(f"expected an op that NKI can spell, found {op.name}")

    def _print_instruction(self, op: nki.InstructionOp) -> None:
        given = op.given_arguments
        if op.instruction == "tensor_scalar":
            given.setdefault("operand0", None)  # NKI wants it even for a unary operator
        keywords = [
            self._keyword(parameter, given[parameter.name])
            for parameter in op.SIGNATURE.parameters
            if parameter.name in given
        ]
        self._out.enclosed(f"{self._nisa}.{op.instruction}(", keywords, ")")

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
        element = f"{numpy if hasattr(np, dtype) else self._module('ml_dtypes')}.{dtype}"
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

    def _print_return(self, value: nki.Argument) -> None:
        if not isinstance(value, list):
            self._out.line("return" if value is None else f"return {self._argument(value)}")
            return
        results = [self._argument(view) for view in value]
        if len(results) > 1 and self._out.fits(line := f"return {', '.join(results)}"):
            self._out.line(line)
        else:
            self._out.enclosed("return [", results, "]")

    def _tiles(self, key: str, views: list[nki.View]) -> Group:
        return Group(f"{key}=[", [self._views.spell(view) for view in views], "]")

    def _keyword(self, parameter: Parameter, value: nki.Argument) -> str | Group:
        key = parameter.name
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


def _is_nan(value: nki.Literal) -> bool:
    return isinstance(value, float) and math.isnan(value)
