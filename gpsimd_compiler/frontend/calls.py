"""Matches a call's arguments to an NKI function's parameters, with errors in NKI's terms."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import ParamSpec, TypeVar

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.frontend.errors import suggestion

_P = ParamSpec("_P")
_R = TypeVar("_R")


def bind(
    spelled: str,
    names: Sequence[str],
    required: Collection[str],
    positional: Sequence[object],
    keywords: Mapping[str, object],
) -> dict[str, object]:
    """The given arguments by name. `spelled` is the function as the user writes it."""

    def refuse(problem: str, fix: str | None = None) -> InputError:
        return InputError(f"{spelled}: {problem}", fix=fix or f"call {spelled}({', '.join(names)})")

    if len(positional) > len(names):
        raise refuse(f"expected at most {len(names)} arguments, found {len(positional)}")
    bound = dict(zip(names, positional, strict=False))
    for name in keywords:
        if name not in names:
            problem = f"expected one of {', '.join(names)} as keyword, found '{name}'"
            raise refuse(problem, suggestion(name, names))
        if name in bound:
            raise refuse(f"expected one argument for '{name}', found two")
    bound |= keywords
    for name in required:
        if name not in bound:
            raise refuse(f"expected an argument for '{name}', found none")
    return bound


def checked(function: Callable[_P, _R], spelled: str | None = None) -> Callable[_P, _R]:
    """Explains a call that does not fit the signature of a function or method."""

    @functools.wraps(function)
    def wrapper(*positional: _P.args, **keywords: _P.kwargs) -> _R:
        try:
            return function(*positional, **keywords)
        except TypeError:
            parameters = dict(inspect.signature(function).parameters)
            given = positional[1:] if parameters.pop("self", None) else positional
            required = [name for name, each in parameters.items() if each.default is each.empty]
            bind(spelled or function.__qualname__, list(parameters), required, given, keywords)
            raise

    return wrapper
