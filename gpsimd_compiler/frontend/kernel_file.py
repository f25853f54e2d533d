"""Loads a kernel file: the kernel, its sample inputs, its reference and its promises."""

from __future__ import annotations

import ast
import copy
import inspect
import os
import sys
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.frontend.conversion import Form, as_argument, as_array
from gpsimd_compiler.frontend.declarations import Declarations
from gpsimd_compiler.frontend.errors import blaming_user, describe, suggestion
from gpsimd_compiler.frontend.imports import ImportScope, scope_of
from gpsimd_compiler.frontend.packages import import_root
from gpsimd_compiler.frontend.stand_in import Kernel
from gpsimd_compiler.frontend.tracer import definition_of, python_function
from gpsimd_compiler.frontend.user_output import quiet_if_repeated
from gpsimd_compiler.frontend.values import items_of
from gpsimd_compiler.structures import is_large, map_leaves

_MODULE_NAME = "__gpsimd_kernel__"


@dataclass(frozen=True)
class KernelFile:
    path: Path
    """Absolute."""
    name: str
    kernel: Callable[..., Any]
    source: bytes = field(repr=False)
    make_inputs: Callable[..., Any] | None
    reference: Callable[..., Any] | None
    tolerance: float | None
    frozen: tuple[str, ...]
    ranges: dict[str, tuple[float, float]]
    assume: tuple[str, ...]
    ops: tuple[str, ...]
    cflags: tuple[str, ...]
    hbm: tuple[str, ...]
    """The parameters that its operators read in HBM."""
    namespace: dict[str, Any] = field(repr=False)
    local_modules: tuple[Path, ...]
    """The Python files that loading imported from `root` or below, relative to it."""
    root: Path
    """The file's folder, or the one that holds the package that it imports from."""
    forms: dict[str, Form | None] = field(
        default_factory=dict[str, Form | None], init=False, repr=False, compare=False
    )
    """For each argument that `make_inputs` has given, how, if it had to be converted."""

    @property
    def sources(self) -> list[Path]:
        """The C++ files of its operators."""
        paths = (Path(os.path.abspath(self.path.parent / name)) for name in self.ops)
        return list(dict.fromkeys(paths))

    @property
    def is_generated(self) -> bool:
        """Whether it is the `kernel.py` of an output folder."""
        return {"_original", "original_kernel"} <= self.namespace.keys()

    def inputs(
        self, seed: int | np.random.Generator = 0, sizes: Mapping[str, object] | None = None
    ) -> dict[str, Any]:
        """The kernel's arguments, from `make_inputs`, with tensors as arrays of NKI's types."""
        if self.make_inputs is None:
            raise InputError(
                "expected a function make_inputs, found none",
                where=SourceLine(str(self.path)),
                fix="define make_inputs(rng), or give each argument with --arg",
            )
        sizes = sizes or {}
        with self._running(self.make_inputs, "make_inputs"):
            _expect_sizes(self.make_inputs, sizes)
            made: object = self.make_inputs(np.random.default_rng(seed), **sizes)
            if not _is_by_name(made):
                raise InputError(
                    f"expected make_inputs to return a dict by name, found {describe(made)}",
                    fix="return {parameter name: value}, in the order of the kernel's parameters",
                )
            given = cast(dict[str, Any], made)
            return {name: map_leaves(name, each, self._converted) for name, each in given.items()}

    def _converted(self, path: str, value: object) -> object:
        argument = as_argument(path, value)
        self.forms[path] = Form.of(value, argument)
        return argument

    def expected(self, inputs: Mapping[str, object]) -> list[NDArray[Any]]:
        """The kernel's results, from `reference`."""
        if self.reference is None:
            raise InputError(
                "expected a function reference, found none",
                where=SourceLine(str(self.path)),
                fix="define reference(**inputs), which returns a list of the kernel's results",
            )
        if not self.forms and not any(map(is_large, inputs.values())):
            # Only `make_inputs` shows what `reference` expects, even if all arguments were given.
            with suppress(InputError):
                self.inputs()
        with self._running(self.reference, "reference"):
            returned = self.reference(
                **{k: map_leaves(k, _protected(v), self._as_made) for k, v in inputs.items()}
            )
            items = items_of(returned)
            # A kernel may leave gaps among its results, and so may its reference.
            present = [returned] if items is None else [each for each in items if each is not None]
            results = [as_array(each, "a result") for each in present]
            if any(result is None for result in results):
                raise InputError(
                    f"expected reference to return a list of arrays, found {describe(returned)}",
                    fix="return one array or tensor for each result of the kernel",
                )
            return cast(list[NDArray[Any]], results)

    def _as_made(self, path: str, value: object) -> object:
        form = self.forms.get(path)
        return value if form is None else form.restored(value)

    @contextmanager
    def _running(self, function: object, name: str) -> Generator[None]:
        where = definition_of(function) or SourceLine(str(self.path))
        with (
            scope_of(self.namespace),
            blaming_user(where, f"running {name}"),
            quiet_if_repeated(name),
        ):
            yield


def _is_by_name(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(key, str) for key in cast(Any, value))


def _protected(value: object) -> object:
    """A copy, so that a reference which writes in place, as its kernel may, does no harm."""
    if is_large(value):
        (read_only := cast(NDArray[Any], value).view()).flags.writeable = False
        return read_only
    if isinstance(value, np.ndarray | list | dict):
        return copy.deepcopy(cast(object, value))
    return value


def _expect_sizes(make_inputs: Callable[..., Any], sizes: Mapping[str, object]) -> None:
    parameters = list(inspect.signature(make_inputs).parameters.values())
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return
    known = [parameter.name for parameter in parameters[1:]]
    for name in sizes:
        if name not in known:
            raise InputError(
                f"expected a size that make_inputs takes ({', '.join(known) or 'it takes none'}), "
                f"found '{name}'",
                fix=suggestion(name, known) or f"drop '{name}', or add it to make_inputs",
            )


def load_kernel_file(spec: str | Path) -> KernelFile:
    """Runs FILE, or FILE:NAME for a kernel that is not called `kernel`."""
    given, name = _split(os.fspath(spec))
    source = _read(given)
    path = Path(os.path.abspath(given))
    module = ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    with blaming_user(SourceLine(str(path)), "reading the file"):
        tree = compile(source, str(path), "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    root = import_root(path, cast(ast.Module, tree))
    module.__package__ = ".".join(path.parent.relative_to(root).parts)
    scope = ImportScope(root, module)
    # A script that parses its command line must not see ours.
    argv, sys.argv = sys.argv, [str(path)]
    try:
        with (
            scope.entered(),
            blaming_user(SourceLine(str(path)), "loading the file"),
            quiet_if_repeated("load"),
        ):
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    finally:
        sys.argv = argv

    declared = Declarations(path, source, vars(module))
    kernel = _find_kernel(declared, vars(module), name)
    with blaming_user(SourceLine(str(path)), "loading the file"):
        parameters = inspect.signature(python_function(kernel)).parameters
    # A kernel that takes **keywords may be given any name.
    is_open = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return KernelFile(
        path=path,
        name=name,
        kernel=kernel,
        source=source,
        make_inputs=declared.function("make_inputs"),
        reference=declared.function("reference"),
        tolerance=declared.tolerance(),
        frozen=declared.names("FROZEN", None if is_open else list(parameters)),
        ranges=declared.ranges(None if is_open else list(parameters)),
        assume=declared.names("ASSUME", list(Assumption)),
        ops=declared.names("OPS", default=("op.cpp",)),
        cflags=declared.flags(),
        hbm=declared.mapped(list(parameters)),
        namespace=vars(module),
        local_modules=scope.local_files,
        root=root,
    )


def _split(spec: str) -> tuple[str, str]:
    """A file whose own name has a colon wins over FILE:NAME."""
    file, _, name = spec.rpartition(":")
    return (
        (file, name)
        if file and name.isidentifier() and not os.path.exists(spec)
        else (spec, "kernel")
    )


def _read(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except (OSError, ValueError) as error:
        if os.path.isdir(file):
            found, fix = "a directory", f"name a file in it, such as {Path(file, 'kernel.py')}"
        elif isinstance(error, FileNotFoundError):
            found, fix = "no such file", "check the path"
        else:
            found, fix = f"one that cannot be read ({error})", "check the path and its permissions"
        raise InputError(
            f"expected a kernel file, found {found}", where=SourceLine(file), fix=fix
        ) from error


def _find_kernel(declared: Declarations, namespace: Mapping[str, object], name: str) -> Any:
    if (kernel := declared.function(name)) is not None:
        return kernel
    jitted = [key for key, value in namespace.items() if isinstance(value, Kernel)]
    found = f"only {', '.join(jitted)}" if jitted else "none"
    example = f"{declared.path.name}:{jitted[-1] if jitted else 'NAME'}"
    raise InputError(
        f"expected a kernel named '{name}', found {found}",
        where=SourceLine(str(declared.path)),
        fix=f"call it '{name}', or choose another as {example}",
    )
