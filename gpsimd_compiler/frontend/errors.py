"""Turns whatever goes wrong in the user's Python into one error that points at their line."""

from __future__ import annotations

import difflib
import os
import re
import sys
import traceback
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from types import FrameType

from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.diagnostics import InputError, SourceLine

OWN_PACKAGES = frozenset({"gpsimd_compiler", "gpsimd_nki"})

_ENCODING_TROUBLE = re.compile(
    r"\(unicode error\) 'utf-8'|Non-UTF-8 code|cannot contain null bytes|unknown encoding"
)


class MissingName(AttributeError):
    """An attribute that a stand-in lacks. It stays an AttributeError so that `hasattr` works."""

    def __init__(self, message: str, fix: str | None) -> None:
        super().__init__(message)
        self.fix = fix


def legacy_nki(name: str) -> MissingName:
    return MissingName(
        f"expected the current nki package, found the legacy {name}",
        "import nki, nki.isa and nki.language instead, and pass each instruction its destination "
        "first; AWS's NKI migration guide lists the other changes",
    )


def suggestion(name: str, known: Iterable[str]) -> str | None:
    close = difflib.get_close_matches(name, sorted(known), n=1)
    return f"did you mean '{close[0]}'?" if close else None


def describe(value: object) -> str:
    """A value as it reads after "found"."""
    text = repr(value)
    return text if len(text) <= 60 and " at 0x" not in text else f"a {type(value).__name__}"


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_installed(file: str) -> bool:
    """Whether a file belongs to Python or to an installed library, and so not to the user."""
    if file.startswith(("<frozen", os.path.dirname(os.__file__) + os.sep)):
        return True
    return not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))


@contextmanager
def blaming_user(fallback: SourceLine | None, doing: str) -> Generator[None]:
    """Runs user code. `fallback` is blamed when none of its frames is in the traceback."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError) and error.where is not None:
            raise
        message, fix = _explain(error, doing)
        lines = _user_lines(error)
        if lines and lines[0] != lines[-1]:
            message += f" (reached from {lines[0]})"
        raise InputError(message, where=lines[-1] if lines else fallback, fix=fix) from error


def _user_lines(error: BaseException) -> list[SourceLine]:
    """The user's part of the traceback, outermost first. Failing that, their libraries' part."""
    foreign = [
        (SourceLine(frame.f_code.co_filename, line), _is_library(frame))
        for frame, line in traceback.walk_tb(error.__traceback__)
        if package_of(frame) not in OWN_PACKAGES | {"contextlib", "importlib", "xdsl"}
    ]
    if isinstance(error, SyntaxError) and (file := error.filename) is not None:
        foreign.append((SourceLine(file, error.lineno or None), is_installed(file)))
    own = [source for source, is_library in foreign if not is_library]
    return own or [source for source, _ in foreign]


def _is_library(frame: FrameType) -> bool:
    """A Cython frame names a source that is not installed, and a dataclass's names none."""
    file = frame.f_code.co_filename
    return file == "<string>" or is_installed(str(frame.f_globals.get("__file__", file)))


def _explain(error: BaseException, doing: str) -> tuple[str, str | None]:
    match error:
        case InputError():
            return error.message, error.fix
        case MissingName():
            return str(error), error.fix
        case VerifyException():
            return str(error), "change the arguments so that they agree"
        case ImportError():
            return _explain_import(error)
        case SyntaxError() | ValueError() if _ENCODING_TROUBLE.search(str(error)):
            return (
                f"expected Python source in UTF-8, or in the encoding that it declares: {error}",
                "save the file as UTF-8",
            )
        case SyntaxError():
            return f"syntax error: {error.msg}", "correct the Python on this line"
        case SystemExit():
            return (
                f"sys.exit({error.code!r}) was called while {doing}",
                'move code that runs as a script under `if __name__ == "__main__":`',
            )
        case AssertionError():
            return (
                f"assertion failed while {doing}: {str(error) or _failing_source(error)}",
                "use sizes and arguments that satisfy the assertion",
            )
        case _:
            return (
                f"{type(error).__name__} while {doing}: {error}",
                "correct this line, or the values that reach it",
            )


def _failing_source(error: BaseException) -> str:
    return traceback.extract_tb(error.__traceback__)[-1].line or "no message"


def _explain_import(error: ImportError) -> tuple[str, str | None]:
    module = error.name or ""
    # `from module import name` drops the module's own explanation, so ask for it again.
    if wanted := re.match(r"cannot import name '(\w+)'", str(error)):
        module += f".{wanted[1]}"
    parent, _, name = module.rpartition(".")
    try:
        getattr(sys.modules.get(parent), name)
    except MissingName as missing:
        return str(missing), missing.fix
    except AttributeError:
        pass
    return f"import failed: {error}", "install the module, or put it beside the kernel file"
