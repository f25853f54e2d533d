"""Keeps the modules beside a kernel file apart from the rest of the process."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Generator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import ModuleType

from gpsimd_compiler.frontend.errors import OWN_PACKAGES, is_installed
from gpsimd_compiler.frontend.stand_in import MODULES, StandIn, nki_modules

_SCOPE = "__gpsimd_imports__"


class ImportScope:
    """The import state of one kernel file. It is in force only while that file's code runs."""

    def __init__(self, folder: Path, main: ModuleType) -> None:
        self._folder = folder
        # The neighbours of an installed package are other libraries.
        package = _top(main.__package__ or "")
        self._home = folder / package if is_installed(str(folder)) else folder
        self._path = [str(folder)]
        self._modules = {main.__name__: main}
        self._main = main

    @property
    def local_files(self) -> tuple[Path, ...]:
        """The Python files imported so far from the folder or below it, relative to it."""
        files = {_file(module) for module in self._modules.values()} - {_file(self._main)}
        return tuple(
            sorted(
                file.relative_to(self._folder)
                for file in files
                if file is not None and file.suffix == ".py" and _is_under(file, [self._home])
            )
        )

    @contextmanager
    def entered(self) -> Generator[None]:
        with nki_modules():
            path, bytecode = sys.path, sys.dont_write_bytecode
            hidden = {name: sys.modules.pop(name) for name in self._clashing_names()}
            before = set(sys.modules)
            sys.modules.update(self._modules)
            sys.path, sys.dont_write_bytecode = [*self._path, *path], True
            importlib.invalidate_caches()
            try:
                yield
            finally:
                self._path = list(
                    dict.fromkeys([self._path[0], *(p for p in sys.path if p not in path)])
                )
                self._take_own_modules(set(sys.modules) - before)
                sys.path, sys.dont_write_bytecode = path, bytecode
                sys.modules.update(hidden)

    def _clashing_names(self) -> list[str]:
        """Modules from elsewhere that would be found in place of the folder's own."""
        packages = {_top(name) for name in self._modules}
        for entry in self._folder.glob("*"):
            module = sys.modules.get(entry.stem)
            if module is None or entry.stem in {*OWN_PACKAGES, *MODULES, "__main__"}:
                continue
            file = _file(module)
            is_users = entry.stem not in sys.stdlib_module_names and not is_installed(str(file))
            is_importable = entry.suffix == ".py" or (entry / "__init__.py").exists()
            if is_users and (is_importable or (file is None and entry.is_dir())):
                packages.add(entry.stem)
        return [name for name in list(sys.modules) if _top(name) in packages]

    def _take_own_modules(self, new: set[str]) -> None:
        """Other libraries stay imported: many of them cannot be imported a second time."""
        roots = [self._home, *(Path(entry).absolute() for entry in self._path[1:])]
        packages = {_top(name) for name in self._modules} | {
            _top(name)
            for name in new
            if _top(name) not in OWN_PACKAGES and _belongs_to_kernel(sys.modules[name], roots)
        }
        for name in new:
            if _top(name) in packages:
                self._modules[name] = sys.modules.pop(name)
                getattr(self._modules[name], "__dict__", {})[_SCOPE] = self


def _top(name: str) -> str:
    return name.partition(".")[0]


def _file(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return Path(file).absolute() if isinstance(file, str) else None


def _is_under(file: Path, roots: list[Path]) -> bool:
    """A virtual environment inside the folder does not count."""
    return any(
        file.is_relative_to(root) and not is_installed(str(file.relative_to(root)))
        for root in roots
    ) and (not is_installed(str(file)) or is_installed(str(roots[0])))


def _belongs_to_kernel(module: object, roots: list[Path]) -> bool:
    members: Mapping[str, object] = getattr(module, "__dict__", {})
    if (file := _file(module)) is None:
        portions = getattr(members.get("__spec__"), "submodule_search_locations", None) or ()
        return any(_is_under(Path(portion), roots) for portion in portions)
    # A library that took our stand-ins would go on using them where the real ones are wanted.
    return _is_under(file, roots) or any(type(each) is StandIn for each in members.values())


def scope_of(namespace: Mapping[str, object]) -> AbstractContextManager[None]:
    """The imports that the functions of a module expect, for those that import when called."""
    scope = namespace.get(_SCOPE)
    return scope.entered() if isinstance(scope, ImportScope) else nki_modules()
