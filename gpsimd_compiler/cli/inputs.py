"""Reads the text after `--set` and `--arg`. Slow to import, since that needs NumPy and xDSL."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from gpsimd_compiler.cli.options import assignments
from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.driver.arrays import read_npy
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.errors import suggestion
from gpsimd_compiler.structures import TensorSpec

_SHAPED = re.compile(r"([a-z_0-9]+)\s*\[([\d\s,]*)\]")


def parse_inputs(
    sizes: list[str] | None, arguments: list[str] | None
) -> tuple[dict[str, object], dict[str, object]]:
    parsed_sizes = assignments("--set", sizes, _parse_constant)
    return parsed_sizes, assignments("--arg", arguments, _parse_argument)


def _parse_constant(text: str) -> object:
    """A Python literal, or else the text itself."""
    try:
        return ast.literal_eval(text.strip())
    except (SyntaxError, TypeError, ValueError):
        return text


def _parse_argument(text: str) -> object:
    """`int32[128,512]`, `@x.npy` or a constant."""
    if text.startswith("@"):
        return read_npy(Path(text[1:]))
    if (shaped := _SHAPED.fullmatch(text.strip())) is None:
        if re.match(r"\s*\w+\s*\[", text):
            raise InputError(f"expected a tensor such as int32[128,512], found '{text}'")
        return _parse_constant(text)
    if shaped[1] not in list(DType):
        is_wide = shaped[1].endswith("64")
        raise InputError(
            f"expected one of {', '.join(DType)}, found '{shaped[1]}'",
            fix="NKI has no 64-bit type" if is_wide else suggestion(shaped[1], list(DType)),
        )
    return TensorSpec(DType(shaped[1]), tuple(map(int, re.findall(r"\d+", shaped[2]))))
