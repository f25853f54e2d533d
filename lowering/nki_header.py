"""The first lines of a printed kernel: its signature, and checks of its arguments."""

from __future__ import annotations

import math

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.lowering.nki_scope import Scope
from gpsimd_compiler.lowering.python_text import quoted


def print_header(scope: Scope, kernel: nki.KernelOp, name: str) -> None:
    """Constants default to their values, since callers may have relied on a default."""
    constants = kernel.constants
    parameters: list[str] = []
    needs_default = False
    for key in scope.parameters:
        needs_default |= key in constants
        value = constants.get(key)
        default = "..." if value == kernel.OPAQUE else scope.literal(value)
        parameters.append(f"{key}={default}" if needs_default else key)
    scope.out.line(f"@{scope.module('nki')}.jit")
    scope.out.enclosed(f"def {name}(", parameters, "):")


def print_checks(scope: Scope, kernel: nki.KernelOp) -> None:
    for key, argument in kernel.tensors.items():
        storage = nki.tensor_type(argument)
        shape, dtype = str(storage.shape), storage.dtype
        print_check(scope, f"{key}.shape == {shape}", f"{key} of shape {shape}", f"{key}.shape")
        print_check(
            scope, f"{key}.dtype == {scope.nl}.{dtype}", f"{key} of {dtype}", f"{key}.dtype"
        )
    for key, value in kernel.constants.items():
        if value != kernel.OPAQUE:
            print_check(scope, _equals(scope, key, value), f"{key} = {value!r}", f"{key}!r")
    scope.out.blank()


def print_check(scope: Scope, condition: str, expected: str, found: str) -> None:
    start = quoted(f"expected {expected}, found ").replace("{", "{{").replace("}", "}}")
    message = f'f{start[:-1]}{{{found}}}"'
    if scope.out.fits(line := f"assert {condition}, {message}"):
        scope.out.line(line)
    else:
        scope.out.enclosed(f"assert {condition}, (", [message], ")")


def _equals(scope: Scope, expression: str, value: nki.Literal) -> str:
    """A test that takes a list and a tuple alike, since the dialect does."""
    if value is None:
        return f"{expression} is None"
    if _is_nan(value):
        return f"{scope.module('math')}.isnan({expression})"
    if not isinstance(value, tuple):
        return f"{expression} == {scope.literal(value)}"
    if not any(isinstance(item, tuple) or _is_nan(item) for item in value):
        return f"[*{expression}] == {scope.literal(value, as_list=True)}"
    length = f"{expression}.__len__()" if "len" in scope.parameters else f"len({expression})"
    items = (_equals(scope, f"{expression}[{i}]", item) for i, item in enumerate(value))
    return " and ".join([f"{length} == {len(value)}", *items])


def _is_nan(value: nki.Literal) -> bool:
    return isinstance(value, float) and math.isnan(value)
