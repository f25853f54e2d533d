"""`nl.NKIObject`, the base class of a kernel's own classes."""

from __future__ import annotations

import dataclasses
import inspect
import math
from abc import ABCMeta
from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

from gpsimd_compiler.frontend.calls import bind


class _WithOptionalFields(ABCMeta):
    def __call__(cls, *positional: object, **keywords: object) -> Any:
        """`@dataclass` writes an initialiser that requires fields, and NKI's does not."""
        fields: dict[str, dataclasses.Field[Any]] = getattr(cls, "__dataclass_fields__", {})
        if fields:
            parameters = _required(cls.__init__)
            absent = [name for at, name in parameters if at > len(positional) and name in fields]
            keywords = dict.fromkeys(absent) | keywords
        return super().__call__(*positional, **keywords)


@lru_cache(maxsize=256)
def _required(function: Callable[..., object]) -> list[tuple[float, str]]:
    """The position and name of each parameter without a default."""
    return [
        (math.inf if each.kind is each.KEYWORD_ONLY else position, name)
        for position, (name, each) in enumerate(inspect.signature(function).parameters.items())
        if each.default is each.empty
    ]


class NKIObject(metaclass=_WithOptionalFields):
    """Behaves as a dataclass does, with or without the decorator. A field defaults to None."""

    def __init__(self, *positional: object, **keywords: object) -> None:
        kind = type(self)
        fields = _fields(kind)
        names = list(dict.fromkeys([*fields, *keywords]))
        given = bind(kind.__name__, names if keywords else fields, (), positional, keywords)
        for name in names:
            object.__setattr__(self, name, given[name] if name in given else _default(kind, name))
        if (finish := getattr(self, "__post_init__", None)) is not None:
            finish()

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        """Fields may change, so they take no part."""
        return hash(type(self))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"


def _fields(kind: type) -> list[str]:
    annotated = (
        name
        for base in reversed(kind.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
        if "ClassVar" not in str(annotation)
    )
    return list(dict.fromkeys(annotated))


def _default(kind: type, name: str) -> object:
    default: object = getattr(kind, name, None)
    if not isinstance(default, dataclasses.Field):
        return default
    field = cast("dataclasses.Field[Any]", default)
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return None if field.default is dataclasses.MISSING else field.default
