"""The names and modules of one printed kernel, and the spelling of values in it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from xdsl.ir import SSAValue
from xdsl.utils.exceptions import DiagnosticException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.lowering.nki_views import ViewSpeller
from gpsimd_compiler.lowering.python_text import Group, Names, Writer, is_name, quoted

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


class Scope:
    def __init__(self, programs: Sequence[nki.KernelOp]) -> None:
        self.parameters = programs[0].python_parameters
        for parameter in self.parameters:
            if not is_name(parameter):
                raise DiagnosticException(f"expected a Python name, found parameter '{parameter}'")
        self.names = Names(self.parameters)
        # A parameter may be called `np` or `gp`, and then the module gives way.
        self._aliases = {module: self.names.fresh(alias) for module, alias in _MODULES.items()}
        self._used = {"nki"}
        self._variables: dict[SSAValue, str] = {
            arg: key for each in programs for key, arg in each.tensors.items()
        }
        self.views = ViewSpeller(self._variables.__getitem__, self.nl)
        self.out = Writer()

    def function_name(self, wanted: str) -> str:
        return wanted if is_name(wanted) and wanted not in self._aliases.values() else "kernel"

    @property
    def imports(self) -> list[str]:
        return [
            f"import {module}" if alias == module else f"import {module} as {alias}"
            for module, alias in self._aliases.items()
            if module in self._used
        ]

    def module(self, module: str) -> str:
        self._used.add(module)
        return self._aliases[module]

    @property
    def nl(self) -> str:
        return self.module("nki.language")

    @property
    def nisa(self) -> str:
        return self.module("nki.isa")

    def define(self, value: SSAValue, default: str) -> str:
        self._variables[value] = self.names.fresh(value.name_hint or default)
        return self._variables[value]

    def tiles(self, key: str, views: list[nki.View]) -> Group:
        return Group(f"{key}=[", [self.views.spell(view) for view in views], "]")

    def argument(self, value: nki.Argument) -> str:
        assert not isinstance(value, list)
        if isinstance(value, nki.View | SSAValue):
            return self.views.spell(value)
        return self.literal(value)

    def literal(self, value: nki.Literal, *, as_list: bool = False) -> str:
        match value:
            case str():
                return quoted(value)
            case float() if not math.isfinite(value):
                sign = "-" if math.copysign(1, value) < 0 else ""
                return f"{sign}{self.module('math')}.{abs(value)}"
            case tuple():
                items = ", ".join(self.literal(item, as_list=as_list) for item in value)
                return f"[{items}]" if as_list else f"({items}{',' * (len(value) == 1)})"
            case _:
                return repr(value)
