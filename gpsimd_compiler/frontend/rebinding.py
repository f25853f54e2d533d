"""Tracing a function that was defined against AWS's `nki`.

Such a function holds the real modules and functions in its globals, closures and defaults. For the
length of a trace, every such reference that the kernel can reach points at our stand-in instead.
The real package itself is never changed.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import ExitStack, contextmanager
from enum import Enum
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar, cast

from gpsimd_compiler.frontend.errors import OWN_PACKAGES
from gpsimd_compiler.frontend.stand_in import MODULES, Kernel, StandIn, real_modules

_T = TypeVar("_T")

_ATOMS = (type(None), bool, int, float, str, bytes)
_NEVER_CALL_NKI = OWN_PACKAGES | sys.stdlib_module_names | {"nki", "neuronxcc", "numpy", "xdsl"}


@contextmanager
def rebound(root: _T) -> Generator[_T]:
    """`root` with the stand-ins in place of AWS's objects. Use it inside `nki_modules`."""
    real = real_modules()
    with ExitStack() as undo:
        yield _Rebinder(_counterparts(real), undo).visit(root) if real else root


def _counterparts(real: Mapping[str, ModuleType]) -> dict[int, object]:
    """Our object for each of AWS's, by the identity of theirs."""
    ours: dict[int, object] = {}
    for name, module in real.items():
        stand_in = MODULES.get(name) or StandIn(name, {})
        ours[id(module)] = stand_in
        if name not in MODULES and name not in ("neuronxcc.nki.isa", "neuronxcc.nki.language"):
            continue
        for key, value in vars(module).items():
            if key.startswith("_") or type(value) in _ATOMS or isinstance(value, ModuleType):
                continue
            if key in vars(stand_in) and _package(value) != "numpy":
                ours[id(value)] = vars(stand_in)[key]
            elif isinstance(value, FunctionType) and _package(value) in ("nki", "neuronxcc"):
                ours.setdefault(id(value), _refusal(stand_in, key))
    return ours


def _refusal(module: StandIn, name: str) -> Callable[..., object]:
    def refuse(*_positional: object, **_keywords: object) -> object:
        return getattr(module, name)

    refuse.__name__ = name
    return refuse


def _package(value: object) -> str:
    owner = value if isinstance(value, type | FunctionType) else type(value)
    return str(owner.__module__).partition(".")[0]


def _names(code: CodeType) -> set[str]:
    """Every global and attribute that a function, or one defined inside it, spells out."""
    inner = (_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


class _Rebinder:
    def __init__(self, counterparts: Mapping[int, object], undo: ExitStack) -> None:
        self._counterparts = counterparts
        self._undo = undo
        self._visited: dict[int, object] = {}
        # Only the attributes that reachable code names are followed into a module. That keeps the
        # walk out of most of a library such as torch.
        self._modules: list[ModuleType] = []
        self._spelled: set[str] = set()

    def visit(self, value: _T) -> _T:
        """What should take a value's place. Anything mutable is changed where it is."""
        return cast(_T, self._replacement(value))

    def _replacement(self, value: Any) -> object:
        if type(value) in _ATOMS:
            return value
        if id(value) in self._counterparts:
            return self._counterparts[id(value)]
        if isinstance(value, Enum):
            enum = self._counterparts.get(id(type(value)))
            return getattr(enum, value.name, value) if enum is not None else value
        if isinstance(value, Kernel) or (_package(value) == "nki" and hasattr(value, "func")):
            return Kernel(self.visit(value.func), getattr(value, "lnc", 1))
        if type(value) is tuple:
            return self._rebuilt_tuple(cast(tuple[object, ...], value))
        if type(value) is partial:
            return self._rebuilt_partial(cast(Any, value))
        if id(value) not in self._visited:
            self._visited[id(value)] = value
            self._look_inside(value)
        return value

    def _rebuilt_tuple(self, old: tuple[object, ...]) -> tuple[object, ...]:
        new = tuple(self.visit(item) for item in old)
        return old if all(a is b for a, b in zip(new, old, strict=True)) else new

    def _rebuilt_partial(self, old: partial[object]) -> partial[object]:
        func, args, keywords = self.visit((old.func, old.args, old.keywords))
        return old if func is old.func and args is old.args else partial(func, *args, **keywords)

    def _look_inside(self, value: object) -> None:
        match value:
            case FunctionType():
                self._look_inside_function(value)
            case ModuleType():
                if value.__name__.partition(".")[0] not in _NEVER_CALL_NKI:
                    self._modules.append(value)
                    self._swap_items(vars(value), self._spelled & vars(value).keys())
            case MethodType():
                self.visit((value.__func__, value.__self__))
            case staticmethod() | classmethod():
                self.visit(cast(Any, value).__func__)
            case property():
                self.visit((value.fget, value.fset))
            case dict():
                self._swap_items(cast(Any, value), cast(Any, value))
            case list():
                self._swap_items(cast(Any, value), range(len(cast(Any, value))))
            case type():
                self._look_inside_class(value)
            case _:
                self._look_inside_instance(value)

    def _look_inside_function(self, function: FunctionType) -> None:
        for cell in function.__closure__ or ():
            if cell != CellType():
                self._swap(cell.cell_contents, partial(setattr, cell, "cell_contents"))
        self._swap(function.__defaults__, partial(setattr, function, "__defaults__"))
        self.visit(function.__kwdefaults__)
        if str(function.__globals__.get("__name__")).partition(".")[0] in _NEVER_CALL_NKI:
            return
        names = _names(function.__code__)
        fresh = names - self._spelled
        self._spelled |= fresh
        for module in list(self._modules):
            self._swap_items(vars(module), fresh & vars(module).keys())
        self._swap_items(function.__globals__, names & function.__globals__.keys())

    def _look_inside_class(self, cls: type) -> None:
        if _package(cls) in _NEVER_CALL_NKI:
            return
        self.visit(cls.__bases__)
        for name, member in list(vars(cls).items()):
            self._swap(member, partial(setattr, cls, name))

    def _look_inside_instance(self, instance: object) -> None:
        if _package(instance) in _NEVER_CALL_NKI - {"functools", "types"}:
            return
        self.visit((type(instance), getattr(instance, "__dict__", None)))
        if isinstance(instance, tuple):
            self.visit(tuple(cast(Iterable[object], instance)))

    def _swap_items(self, container: Any, keys: Iterable[Any]) -> None:
        for key in list(keys):
            self._swap(container[key], partial(container.__setitem__, key))

    def _swap(self, old: object, assign: Callable[[object], None]) -> None:
        if (new := self.visit(old)) is not old:
            assign(new)
            self._undo.callback(assign, old)
