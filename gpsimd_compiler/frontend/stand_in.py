"""Our recording `nki` modules, and putting them in the real package's place for a while."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend import collectives, isa, language
from gpsimd_compiler.frontend.errors import MissingName, legacy_nki, suggestion
from gpsimd_compiler.frontend.launch import expect_same_launch
from gpsimd_compiler.frontend.recorder import recorder
from gpsimd_compiler.frontend.scheduling import scheduled


@dataclass(frozen=True)
class Kernel:
    """What `@nki.jit` returns. A call from another kernel is inlined."""

    func: Callable[..., Any]
    lnc: object = 1

    def __post_init__(self) -> None:
        for name in ("__name__", "__doc__"):
            object.__setattr__(self, name, getattr(self.func, name, None))

    def __getitem__(self, cores: object) -> Kernel:
        return replace(self, lnc=cores)

    def with_schedule(self, schedule: object) -> Kernel:
        return replace(self, func=scheduled(self.func, schedule))

    def __call__(self, *positional: object, **keywords: object) -> Any:
        recorder()
        expect_same_launch(self)
        return self.func(*positional, **keywords)


def jit(fn: Callable[..., Any] | None = None, **_options: object) -> Any:
    """The options choose how AWS's compiler runs, which a trace does not depend on."""
    return jit if fn is None else fn if isinstance(fn, Kernel) else Kernel(fn)


def simulate(kernel: object) -> Callable[..., object]:
    from gpsimd_compiler.frontend.simulation import simulated  # It traces, which needs this module.

    return partial(simulated, kernel)


class StandIn(ModuleType):
    """A module that explains the names that it lacks."""

    def __init__(self, name: str, exports: Mapping[str, object]) -> None:
        super().__init__(name)
        # An empty path makes it a package whose submodules are never looked for on disk.
        vars(self).update(exports, __all__=sorted(exports), __path__=[])

    def __getattr__(self, name: str) -> NoReturn:
        full_name = f"{self.__name__}.{name}"
        is_legacy = self.__name__ == "nki.language" and name in language.LEGACY
        if is_legacy or self.__name__.startswith("neuronxcc.nki"):
            raise legacy_nki(full_name)
        raise MissingName(
            f"expected a name that {self.__name__} has, found '{name}'",
            suggestion(name, vars(self)["__all__"]) or "docs/nki-support.md lists what there is",
        )


class _Annotation:
    """Anything in `nki.typing`: it may be subscripted, and says nothing to a trace."""

    def __class_getitem__(cls, _parameters: object) -> type[_Annotation]:
        return cls


def _build_modules() -> dict[str, StandIn]:
    annotations = {"tensor": _Annotation, "mutable_tensor": _Annotation, "scalar": _Annotation}
    modules = [
        StandIn("nki", {"jit": jit, "simulate": simulate, "dtype": DType}),
        StandIn("nki.language", language.EXPORTS),
        StandIn("nki.isa", isa.EXPORTS),
        StandIn("nki.collectives", collectives.EXPORTS),
        StandIn("nki.isa.constants", {**isa.ENUM_TYPES, "nc_version": isa.nc_version}),
        StandIn("nki.typing", annotations),
        # Current kernels still take annotations from the legacy package.
        StandIn("neuronxcc", {}),
        StandIn("neuronxcc.nki", {}),
        StandIn("neuronxcc.nki.typing", annotations),
    ]
    by_name = {module.__name__: module for module in modules}
    for name, module in by_name.items():
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(by_name[parent], child, module)
    return by_name


MODULES: Mapping[str, StandIn] = _build_modules()

_LOCK = threading.RLock()
_displaced: list[dict[str, Any]] = []
"""For each open `nki_modules`, outermost first, what it took out of `sys.modules`."""


def _take_modules() -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in ("nki", "neuronxcc")]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def nki_modules() -> Generator[None]:
    """Makes `import nki` give the recording modules. Afterwards it gives what it did before.

    Use it to import a kernel where AWS's package is not installed. Blocks may nest.
    """
    with _LOCK:
        _displaced.append(_take_modules())
        sys.modules.update(MODULES)
        try:
            yield
        finally:
            _take_modules()
            sys.modules.update(_displaced.pop())


def real_modules() -> dict[str, ModuleType]:
    """AWS's modules that were imported before the outermost open `nki_modules`."""
    hidden = _displaced[0] if _displaced else {}
    return {name: module for name, module in hidden.items() if isinstance(module, ModuleType)}
