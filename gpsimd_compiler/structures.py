"""Tensors among a kernel's arguments, also inside lists, tuples, dicts and objects.

One that is inside is named by the Python that reaches it: `xs[0]`, `config.table`, `layers['q']`.
"""

from __future__ import annotations

import copy
import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dtypes import DType

LARGE_BYTES = 256 << 20
"""A larger argument is made only once and never copied, so that memory never holds two."""

_DEEPEST = 16
"""Objects may refer to each other in a circle."""

_STEP = re.compile(r"\.\w+|\[-?\d+\]|\['[\w .:/-]*'\]")


@dataclasses.dataclass(frozen=True)
class TensorSpec:
    """A tensor argument without its values, which a trace never looks at."""

    dtype: DType
    shape: tuple[int, ...]


def is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray | TensorSpec)


def is_large(value: object) -> bool:
    if isinstance(value, TensorSpec):
        return math.prod(value.shape) * value.dtype.size > LARGE_BYTES
    return isinstance(value, np.ndarray) and value.nbytes > LARGE_BYTES


def _attributes(value: Any) -> list[str] | None:
    """Of an object that only holds values."""
    if isinstance(value, type | TensorSpec):
        return None
    if isinstance(value, tuple):
        return getattr(cast(object, value), "_fields", None)
    is_record = dataclasses.is_dataclass(value)
    if is_record and not hasattr(value, "__dict__"):
        return [field.name for field in dataclasses.fields(value)]
    is_nki_object = any(base.__name__ == "NKIObject" for base in type(value).__mro__)
    is_plain = is_record or is_nki_object or isinstance(value, SimpleNamespace)
    return list(getattr(value, "__dict__", ())) if is_plain else None


def map_leaves(
    path: str, value: Any, function: Callable[[str, Any], object], holders: tuple[int, ...] = ()
) -> Any:
    """The value with `function(path, leaf)` for each leaf. Only what changes is copied."""
    if id(value) in holders or len(holders) > _DEEPEST:
        return value
    parts: dict[Any, tuple[str, Any]]
    if (names := _attributes(value)) is not None:
        parts = {name: (f"{path}.{name}", getattr(value, name)) for name in names}
    elif isinstance(value, dict | list | tuple):
        held = cast(Any, value)
        items = held.items() if isinstance(value, dict) else enumerate(held)
        parts = {key: (f"{path}[{key!r}]", item) for key, item in items}
    else:
        return function(path, value)
    inside = (*holders, id(cast(object, value)))
    changed = {
        key: new
        for key, (inner, old) in parts.items()
        if (new := map_leaves(inner, old, function, inside)) is not old
    }
    return _with(value, changed) if changed else cast(Any, value)


def _with(value: Any, changed: Mapping[Any, object]) -> object:
    if hasattr(value, "_replace"):
        return value._replace(**changed)
    if isinstance(value, tuple):
        return tuple(changed.get(at, item) for at, item in enumerate(cast(Any, value)))
    copied = copy.copy(value)
    for key, item in changed.items():
        if isinstance(value, dict | list):
            copied[key] = item
        else:
            object.__setattr__(copied, key, item)  # It may be frozen.
    return copied


def tensors_in(arguments: Mapping[str, object]) -> dict[str, Any]:
    """Every array and `TensorSpec`, by its path."""
    found: dict[str, Any] = {}

    def note(path: str, leaf: object) -> object:
        if is_tensor(leaf):
            found[path] = leaf
        return leaf

    for name, value in arguments.items():
        map_leaves(name, value, note)
    return found


def root_of(path: str) -> str:
    """The argument that holds a tensor."""
    return re.split(r"[.\[]", path)[0]


def steps_of(path: str, root: str) -> list[str]:
    """Such as `[0]` and `.table`."""
    steps = _STEP.findall(path, len(root))
    if root + "".join(steps) != path:
        raise InputError(
            f"expected integers or plain words as the keys that lead to a tensor, found {path}",
            fix="use other keys, or pass the tensor as an argument of its own",
        )
    return steps
