"""Reads and checks what a kernel file declares: FROZEN, RANGES, ASSUME and the rest."""

from __future__ import annotations

import ast
import math
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.frontend.compiler_flags import parse_flags
from gpsimd_compiler.frontend.errors import describe, suggestion
from gpsimd_compiler.frontend.values import items_of, plain
from gpsimd_compiler.structures import root_of

_BY_PATH = ("FROZEN", "RANGES")


@dataclass(frozen=True)
class Declarations:
    path: Path
    source: bytes
    namespace: Mapping[str, object]

    def function(self, key: str) -> Callable[..., Any] | None:
        value = self.namespace.get(key)
        if value is not None and not callable(value):
            raise self._refuse(key, "a function", value, f"define it with `def {key}(...)`")
        return value

    def tolerance(self) -> float | None:
        value = self.namespace.get("TOLERANCE")
        if value is None:
            return None
        if (number := _number(value)) is None or not 0 <= number < math.inf:
            raise self._refuse("TOLERANCE", "a number from 0 up", value, "write TOLERANCE = 1e-3")
        return float(number)

    def names(
        self, key: str, known: Sequence[str] | None = None, default: tuple[str, ...] = ()
    ) -> tuple[str, ...]:
        value = self.namespace.get(key, default)
        items = _listed(value)
        if items is None or not all(isinstance(item, str) for item in items):
            example = value if isinstance(value, str) else "..."
            raise self._refuse(key, "a list of strings", value, f'write {key} = ["{example}"]')
        for item in items:
            self._expect_known(key, item, known)
        return tuple(str(item) for item in items)

    def mapped(self, parameters: Sequence[str]) -> tuple[str, ...]:
        """`HBM` means something only beside the table of addresses. Plain NKI may use the name."""
        if HBM_TABLE not in parameters:
            return ()
        return self.names("HBM", [name for name in parameters if name != HBM_TABLE])

    def flags(self) -> tuple[str, ...]:
        """A path counts from the file's folder if it exists there."""
        words: list[str] = []
        for flag in parse_flags(self._flag_words()):
            if flag.path is None:
                words.append(flag.option)
            else:
                beside = os.path.abspath(self.path.parent / flag.path)
                words += flag.words(beside if os.path.exists(beside) else flag.path)
        return tuple(words)

    def _flag_words(self) -> tuple[str, ...]:
        if not isinstance(value := self.namespace.get("CFLAGS"), str):
            return self.names("CFLAGS")
        try:
            return tuple(shlex.split(value))
        except ValueError as error:
            raise self._refuse("CFLAGS", "flags", value, "close the quotation") from error

    def ranges(self, known: Sequence[str] | None) -> dict[str, tuple[float, float]]:
        value, fix = self.namespace.get("RANGES", {}), 'write RANGES = {"ids": (0, 1023)}'
        if not isinstance(value, dict):
            raise self._refuse("RANGES", "a dict", value, fix)
        ranges: dict[str, tuple[float, float]] = {}
        for name, bounds in cast(dict[object, object], value).items():
            self._expect_known("RANGES", name, known)
            match [_number(bound) for bound in items_of(bounds) or ()]:
                case [low, high] if low is not None and high is not None and low <= high:
                    ranges[str(name)] = (low, high)
                case _:
                    expected = f"(low, high) with low <= high for '{name}'"
                    raise self._refuse("RANGES", expected, bounds, fix)
        return ranges

    def line_of(self, key: str) -> SourceLine:
        """The last statement at the top of the file that binds a name."""
        lines = [
            statement.lineno for statement in ast.parse(self.source).body if _binds(statement, key)
        ]
        return SourceLine(str(self.path), lines[-1] if lines else None)

    def _expect_known(self, key: str, name: object, known: Sequence[str] | None) -> None:
        # A tensor inside an argument is named by its path, which only the inputs can confirm.
        root = root_of(name) if isinstance(name, str) and key in _BY_PATH else name
        if known is not None and root not in known:
            fix = suggestion(str(name), map(str, known)) or "remove it"
            raise self._refuse(key, f"one of {', '.join(known)}", name, fix)

    def _refuse(self, key: str, expected: str, found: object, fix: str) -> InputError:
        message = f"{key}: expected {expected}, found {describe(found)}"
        return InputError(message, where=self.line_of(key), fix=fix)


def _listed(value: object) -> Sequence[object] | None:
    if isinstance(value, set | frozenset):
        return sorted(cast(set[object], value), key=str)
    return items_of(value)


def _number(value: object) -> float | None:
    value = plain(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _binds(node: ast.AST, key: str) -> bool:
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return node.name == key
        case ast.alias():
            return (node.asname or node.name) == key
        case ast.Name():
            return node.id == key and isinstance(node.ctx, ast.Store)
        case _:
            return any(_binds(child, key) for child in ast.iter_child_nodes(node))
