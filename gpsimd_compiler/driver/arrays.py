"""Arrays in files, where bfloat16 and fp8 travel as unsigned bits."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.conversion import as_argument
from gpsimd_compiler.structures import map_leaves, tensors_in


def _travels_as_bits(dtype: DType | None) -> bool:
    return (
        dtype is not None and not dtype.is_integer and dtype not in (DType.float32, DType.float16)
    )


def npz_bytes(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Unlike `np.savez`, this takes any name and records no time, so that the bytes repeat."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            if _travels_as_bits(dtype := DType.of(array.dtype)):
                array = array.view(cast(DType, dtype).raw.numpy)
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)
    return buffer.getvalue()


def _load(path: Path, kind: str) -> NDArray[Any] | dict[str, NDArray[Any]]:
    try:
        loaded = np.load(path, allow_pickle=False)
        if not isinstance(loaded, NpzFile):
            return loaded
        with cast(Any, loaded) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except OSError as error:
        found, fix = error.strerror or str(error), "check the path"
    except zlib.error as error:
        found, fix = f"a damaged one ({error})", "save or copy it again"
    except (EOFError, ValueError, zipfile.BadZipFile):
        found, fix = "something else, or pickled objects", "save plain arrays with NumPy"
    raise InputError(
        f"expected a {kind} file, found: {found}", where=SourceLine(str(path)), fix=fix
    )


def read_npy(path: Path) -> NDArray[Any]:
    if isinstance(loaded := _load(path, ".npy"), dict):
        raise InputError("expected a .npy file, found a .npz", where=SourceLine(str(path)))
    return loaded


def read_npz(path: Path) -> dict[str, object]:
    if not isinstance(loaded := _load(path, ".npz"), dict):
        raise InputError(
            "expected a .npz file of named arrays, found a single array",
            where=SourceLine(str(path)),
            fix="save it with numpy.savez(path, NAME=array)",
        )
    return dict(loaded)


def converted(given: Mapping[str, object], like: Mapping[str, object]) -> dict[str, object]:
    """As arguments. Bits and 64-bit arrays take the type of the arguments that they replace."""
    models = tensors_in(like)
    return {
        name: map_leaves(name, value, lambda path, leaf: _converted(path, leaf, models.get(path)))
        for name, value in given.items()
    }


def _converted(name: str, value: object, model: object) -> object:
    dtype = DType.of(cast(NDArray[Any], model).dtype) if isinstance(model, np.ndarray) else None
    argument = as_argument(name, value, dtype)
    if dtype is None or not _travels_as_bits(dtype) or not isinstance(argument, np.ndarray):
        return argument
    array = cast(NDArray[Any], argument)
    # NumPy itself saves these types as bytes without a meaning.
    is_bits = array.dtype in (dtype.raw.numpy, np.dtype(f"V{dtype.size}"))
    return array.view(dtype.numpy) if is_bits else array
