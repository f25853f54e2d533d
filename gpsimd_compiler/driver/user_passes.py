"""Passes that are not ours: those of installed universes, and those in the user's files."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Iterable
from functools import cache
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import cast

from xdsl.context import Context
from xdsl.passes import ModulePass
from xdsl.universe import Universe

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.frontend.errors import blaming_user, describe
from gpsimd_compiler.frontend.tracer import definition_of

UserPass = ModulePass | type[ModulePass]
PassSource = UserPass | str | os.PathLike[str]
"""A pass, its class, or a Python file that defines some."""

_module_numbers = count()


@cache
def installed() -> Universe:
    """Our passes and dialects, xDSL's, and those of every other installed universe."""
    with blaming_user(None, "loading the installed xDSL universes"):
        return Universe.get_multiverse()


def class_of(each: UserPass) -> type[ModulePass]:
    return each if isinstance(each, type) else type(each)


def is_ours(each: UserPass) -> bool:
    return class_of(each).__module__.startswith("gpsimd_compiler.")


def definition(each: UserPass) -> SourceLine | None:
    """The line of its `apply`, or else its file."""
    if not inspect.isabstract(kind := class_of(each)):
        return definition_of(kind.apply)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return SourceLine(file) if file is not None else None


def load_passes(sources: Iterable[object]) -> dict[str, UserPass]:
    """By name, in the order given. Each source must be a `PassSource`."""
    found: dict[str, UserPass] = {}
    files: set[str] = set()
    for source in sources:
        if isinstance(source, ModulePass) or _is_pass_class(source):
            _register(cast(UserPass, source), found)
        elif not isinstance(source, str | os.PathLike):
            raise InputError(
                f"expected a ModulePass, its class or a Python file, found {describe(source)}"
            )
        elif (file := os.path.abspath(cast(Path, source))) not in files:
            files.add(file)
            for each in _defined_in(file):
                _register(each, found)
    return found


def _is_pass_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, ModulePass)


def _register(each: UserPass, found: dict[str, UserPass]) -> None:
    kind, name = class_of(each), getattr(each, "name", None)
    if inspect.isabstract(kind):
        problem, fix = "an apply method, found none", "define apply(self, ctx, op)"
    elif not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", name):
        problem = f"a name of letters, digits and dashes, found {describe(name)}"
        fix = 'give the class a line such as name = "my-pass"'
    elif name in found or (name in (known := installed().all_passes) and known[name]() is not kind):
        problem, fix = f"a name of its own, but '{name}' is taken", "rename it"
    else:
        found[name] = each
        return
    raise InputError(
        f"expected the pass {kind.__name__} to have {problem}", where=definition(each), fix=fix
    )


def _defined_in(file: str) -> list[type[ModulePass]]:
    try:
        source = Path(file).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(
            f"expected a Python file with a pass: {getattr(error, 'strerror', error)}",
            where=SourceLine(file),
            fix="check the path; a pass that is installed is named in --pipeline",
        ) from error
    # It stays imported, since xDSL looks there for the types of a pass's options.
    module = ModuleType(f"_gpsimd_passes_{next(_module_numbers)}")
    module.__file__, sys.modules[module.__name__] = file, module
    path, sys.path = sys.path, [os.path.dirname(file), *sys.path]
    try:
        with blaming_user(SourceLine(file), "loading the file"):
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    finally:
        sys.path = path
    classes = dict.fromkeys(filter(_is_pass_class, vars(module).values()))
    own = [kind for kind in classes if kind.__module__ == module.__name__]
    # A base class that others share needs no name.
    if passes := [kind for kind in own if hasattr(kind, "name") or not kind.__subclasses__()]:
        return passes
    raise InputError(
        "expected the file to define a subclass of xdsl.passes.ModulePass, found none",
        where=SourceLine(file),
        fix="docs/tutorial.md shows one",
    )


def full_context() -> Context:
    """As `xdsl-opt` would give a pass."""
    context = Context()
    for name, dialect in installed().all_dialects.items():
        context.register_dialect(name, dialect)
    return context
