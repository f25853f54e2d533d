"""`nl.NKIObject`, the base class of a kernel's own classes."""

from __future__ import annotations

import dataclasses
import inspect
from typing import Any, cast

from gpsimd_compiler.frontend.calls import bind


class NKIObject:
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
