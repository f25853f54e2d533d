"""Plain Python values in the forms that the dialect stores."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from enum import Enum
from typing import Any, cast

import numpy as np

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.errors import describe


def plain(value: object) -> object:
    """A NumPy scalar as the Python one; anything else as it is."""
    return cast(Any, value).item() if isinstance(value, np.generic) else value


def items_of(value: object) -> Sequence[object] | None:
    """The items of a list or a tuple, or None for anything else."""
    return cast("Sequence[object]", value) if isinstance(value, list | tuple) else None


def as_literal(value: object) -> nki.Literal:
    """Raises TypeError for a value that is no literal."""
    value = plain(value)
    if isinstance(value, DType):
        return value.value
    if value is None or type(value) in (bool, int, float, str):
        return cast(nki.Literal, value)
    if (items := items_of(value)) is None:
        raise TypeError(f"{describe(value)} is no literal")
    return tuple(as_literal(item) for item in items)


def as_integer(value: object, what: str) -> int:
    if isinstance(value, int | np.integer):
        return operator.index(cast(Any, value))
    raise InputError(
        f"expected an integer as {what}, found {describe(value)}",
        fix="use a compile-time integer; `/` gives a float where `//` does not",
    )


def as_integers(value: object, what: str) -> tuple[int, ...]:
    items = items_of(value)
    if items is not None and all(type(item) is int for item in items):
        return tuple(cast("Sequence[int]", items))
    return tuple(as_integer(item, what) for item in ([value] if items is None else items))


def as_dtype(value: object, what: str = "dtype") -> DType:
    """Takes NKI's types, their names and NumPy's."""
    if isinstance(value, DType):
        return value
    name = value.name if isinstance(value, Enum) else value
    if isinstance(name, str) and name in DType.__members__:
        return DType(name)
    try:
        numpy = None if name is None else np.dtype(cast(Any, name))
    except (TypeError, ValueError):
        numpy = None
    if numpy is not None and (dtype := DType.of(numpy)) is not None:
        return dtype
    narrower = {"i": "int32", "u": "uint32"}.get(numpy.kind if numpy is not None else "", "float32")
    raise InputError(
        f"expected one of {', '.join(DType)} as {what}, "
        f"found {describe(value) if numpy is None else numpy}",
        fix=f"use a type that NKI has, such as {narrower}; none has 64 bits",
    )


def as_buffer(value: object) -> nki.Buffer:
    if isinstance(value, nki.Buffer):
        return value
    name = value.name if isinstance(value, Enum) else value
    if not isinstance(name, str) or name not in nki.Buffer.__members__:
        raise InputError(
            f"expected one of {', '.join(nki.Buffer)} as buffer, found {describe(value)}",
            fix="write, for example, buffer=nl.sbuf",
        )
    return nki.Buffer(name)
