"""Arguments as people have them, PyTorch tensors and 64-bit arrays, as arrays of NKI's types."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dtypes import DType

_NARROWER = {"int64": DType.int32, "uint64": DType.uint32, "float64": DType.float32}


def _is_tensor(value: object) -> bool:
    """Whether it behaves as PyTorch's do. That library is never imported here."""
    return not isinstance(value, type) and all(
        hasattr(type(value), method) for method in ("detach", "cpu", "numpy")
    )


def _is_beyond_numpy(dtype: str) -> bool:
    return dtype in DType.__members__ and not hasattr(np, dtype)


def as_array(value: object, what: str) -> NDArray[Any] | None:
    """The same elements in the same type, or None for what is neither a tensor nor an array."""
    if isinstance(value, np.ndarray):
        array = cast(NDArray[Any], value)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    if not _is_tensor(value):
        return None
    tensor = cast(Any, value)
    dtype = str(tensor.dtype).rpartition(".")[2]
    try:
        tensor = tensor.detach().cpu()
        if _is_beyond_numpy(dtype):
            return tensor.float().numpy().astype(DType(dtype).numpy)
        return tensor.numpy()
    except (RuntimeError, TypeError) as error:
        raise InputError(
            f"expected a tensor whose values can be read as {what}, found one of {dtype}: {error}",
            fix=f"pass a dense tensor with values, in one of {', '.join(DType)}",
        ) from error


def as_argument(name: str, value: object, like: DType | None = None) -> object:
    """An array in a type that NKI has, or a constant.

    64 bits become 32, or `like`. The values never choose the type, so all seeds get the same.
    """
    if (array := as_array(value, f"'{name}'")) is None:
        return value
    if array.ndim == 0:
        return array.item()
    if (narrower := _NARROWER.get(array.dtype.name)) is None:
        return array
    dtype = like or narrower
    with np.errstate(all="ignore"):
        narrow = array.astype(dtype.numpy)
        back = narrow.astype(array.dtype)
    # The signs are compared since a huge uint64 comes back from a signed type unchanged.
    changed = ((back != array) & ~(np.isnan(array) & np.isnan(back))) | (
        (narrow < 0) != (array < 0)
    )
    if not changed.any():
        return narrow
    index = np.array(np.unravel_index(int(changed.argmax()), array.shape)).tolist()
    raise InputError(
        f"expected the {array.dtype} argument '{name}' to convert exactly to {dtype}, "
        f"found {array[*index]} at {index}",
        fix=f"NKI has no 64-bit type; convert it yourself, as with {_advice(array, dtype, like)}",
    )


def _advice(array: NDArray[Any], dtype: DType, like: DType | None) -> str:
    if array.dtype.kind == "f" or like is not None:
        return f".astype('{dtype}'), if the values may change"
    if array.min() >= 0 and array.max() <= DType.uint32.limits[1]:
        return ".astype('uint32'), which holds these values"
    return f".view('{dtype}'), which gives two words for each"


@dataclass(frozen=True)
class Form:
    """How `make_inputs` gave an argument that was converted. `reference` expects it like that."""

    dtype: np.dtype[Any]
    """After conversion."""
    empty: Any
    """An array or tensor of the kind that was given, without elements."""

    @staticmethod
    def of(given: Any, converted: object) -> Form | None:
        if converted is given or not isinstance(converted, np.ndarray):
            return None
        empty = given.new_empty(0) if hasattr(given, "new_empty") else np.empty(0, _type(given))
        return Form(cast(NDArray[Any], converted).dtype, empty)

    def restored(self, value: object) -> object:
        """A copy in that form, unless an argument of another type has taken its place."""
        if not isinstance(value, np.ndarray) or cast(Any, value).dtype != self.dtype:
            return cast(object, value)
        array = cast(NDArray[Any], value)
        if not _is_tensor(self.empty):
            return array.astype(self.empty.dtype)
        readable = np.float32 if _is_beyond_numpy(self.dtype.name) else self.dtype
        return self.empty.new_tensor(np.ascontiguousarray(array, readable))


def _type(given: object) -> np.dtype[Any]:
    return cast(NDArray[Any], as_array(given, "an argument")).dtype
