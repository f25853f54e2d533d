"""The element types of NKI tensors."""

from __future__ import annotations

from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np


class DType(StrEnum):
    """Named as in `nki.language`."""

    int8 = "int8"
    uint8 = "uint8"
    int16 = "int16"
    uint16 = "uint16"
    int32 = "int32"
    uint32 = "uint32"
    float32 = "float32"
    float16 = "float16"
    bfloat16 = "bfloat16"
    float8_e4m3 = "float8_e4m3"
    float8_e4m3fn = "float8_e4m3fn"
    float8_e5m2 = "float8_e5m2"
    float8_e8m0fnu = "float8_e8m0fnu"
    tfloat32 = "tfloat32"
    float8_e4m3fn_x4 = "float8_e4m3fn_x4"
    float8_e5m2_x4 = "float8_e5m2_x4"
    float4_e2m1fn_x4 = "float4_e2m1fn_x4"

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """A type that NumPy lacks is held as float32 if it is tfloat32, and otherwise as bits."""
        import numpy as np  # Slow to load, and reading a NEFF can do without it.

        if self in _HELD_AS:
            return _HELD_AS[self].numpy
        if hasattr(np, self.value):
            return np.dtype(self.value)
        import ml_dtypes  # Slow to load, and most runs of gpsimd-opt can do without it.

        return np.dtype(getattr(ml_dtypes, self.value))

    @cached_property
    def size(self) -> int:
        """Bytes per element."""
        if self in _HELD_AS:
            return _HELD_AS[self].size
        return 4 if self.endswith("32") else 2 if self.endswith("16") else 1

    @property
    def bits(self) -> int:
        return 8 * self.size

    @cached_property
    def is_integer(self) -> bool:
        return "int" in self.value

    @cached_property
    def is_unsigned(self) -> bool:
        return self.value.startswith("uint")

    @cached_property
    def is_packed(self) -> bool:
        """Whether one element holds four numbers."""
        return self.value.endswith("_x4")

    @cached_property
    def is_opaque(self) -> bool:
        """Whether no pass may reason about its values: it is packed, has no zero, or may round."""
        return self in _HELD_AS or self is DType.float8_e8m0fnu

    @property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer type."""
        least = 0 if self.is_unsigned else -(1 << self.bits - 1)
        return least, least + (1 << self.bits) - 1

    @property
    def raw(self) -> DType:
        """The unsigned type of the same size."""
        return DType(f"uint{self.bits}")

    @staticmethod
    def of(dtype: np.dtype[Any]) -> DType | None:
        """The NKI type for a NumPy one, or None if NKI has none. Booleans are stored as uint8."""
        name = "uint8" if dtype.kind == "b" else dtype.name
        return DType.__members__.get((dtype.metadata or {}).get("nki", name))


_HELD_AS = {
    DType.tfloat32: DType.float32,
    DType.float8_e4m3fn_x4: DType.uint32,
    DType.float8_e5m2_x4: DType.uint32,
    DType.float4_e2m1fn_x4: DType.uint16,
}


def register_with_numpy() -> None:
    """Lets NumPy take every type by its name, as kernels expect: `x.astype(nl.bfloat16)`.

    An array made with a type that NumPy lacks remembers it, for `DType.of`.
    """
    import numpy as np

    names: dict[str, Any] = np.sctypeDict
    for dtype in DType:
        held = dtype.numpy  # Loading ml_dtypes registers its names.
        if dtype in _HELD_AS:
            names.setdefault(dtype.value, np.dtype(held, metadata={"nki": dtype.value}))
