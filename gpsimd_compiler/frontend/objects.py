"""`nl.NKIObject`, the base class of a kernel's own classes."""

from __future__ import annotations

import dataclasses
import inspect
from abc import ABCMeta
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, cast

from gpsimd_compiler.frontend.calls import bind


class _LenientFields(ABCMeta):
    def __call__(cls, *positional: object, **keywords: object) -> Any:
        """Unlike that of `@dataclass`, NKI's initialiser needs no field, and no annotation."""
        fields: dict[str, object] | None = getattr(cls, "__dataclass_fields__", None)
        if fields is None:
            return super().__call__(*positional, **keywords)
        instance, parameters = cast(Any, cls).__new__(cls), _parameters(cls.__init__)
        for name in [name for name in keywords if name not in parameters and hasattr(cls, name)]:
            object.__setattr__(instance, name, keywords.pop(name))
        for name, each in list(parameters.items())[1 + len(positional) :]:
            if name in fields and each.default is each.empty:
                keywords.setdefault(name, None)
        instance.__init__(*positional, **keywords)
        return instance


@lru_cache(maxsize=256)
def _parameters(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


class NKIObject(metaclass=_LenientFields):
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
