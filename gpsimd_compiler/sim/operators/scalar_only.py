"""Refuses floating-point and vector code, which hangs a GPSIMD core, wherever it is compiled."""

import platform
import re
from collections.abc import Iterable

from gpsimd_compiler.diagnostics import InputError, SourceLine

_MARK = "gp_vector_code"

NO_VECTOR_FLAGS = tuple(
    f"-D{attribute}(size)={_MARK}"
    for attribute in ("vector_size", "__vector_size__", "ext_vector_type")
)
"""Make a vector type an error, where a compiler would quietly take it apart."""

NO_FLOAT_FLAGS = ("-mgeneral-regs-only",) if platform.machine() in ("x86_64", "aarch64") else ()
"""Make the host's floating point an error, or calls of helpers, as it is on Xtensa."""

_FLOAT_HELPER = re.compile(
    r"__(?:[a-z]+[hsdxt]f[23]|fix(?:uns)?[hsdxt]f[sdt]i|float(?:un)?[sdt]i[hsdxt]f)"
)
_FLOAT_ERROR = re.compile(
    r"(?:SSE2?|x87) (?:register|disabled)|-mgeneral-regs-only|does not support it"
)
_VECTOR_HEADER = re.compile(r"intrin\.h|arm_neon\.h")


def refuse_float_helpers(undefined: Iterable[str], where: SourceLine) -> None:
    if helpers := sorted(filter(_FLOAT_HELPER.fullmatch, undefined)):
        raise _float_error(f" ({', '.join(helpers)})", where)


def explain_refusal(file: str, message: str, where: SourceLine) -> InputError | None:
    """Our words for a compiler's error in `file`, if the flags above caused it."""
    if _MARK in message or _VECTOR_HEADER.search(f"{file} {message}"):
        return InputError(
            "uses vector types or intrinsics, which are not known to work on a GPSIMD core",
            where=where,
            fix="write a loop over scalars",
        )
    return _float_error("", where) if _FLOAT_ERROR.search(message) else None


def _float_error(evidence: str, where: SourceLine) -> InputError:
    return InputError(
        f"uses float or double{evidence}, which hang a GPSIMD core",
        where=where,
        fix="use gp::f32, and GP_F32(x) for constants",
    )
