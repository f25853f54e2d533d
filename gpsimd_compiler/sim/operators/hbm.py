"""Where the cores see the HBM tensors that are mapped for a call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import InputError

# As in runtime/include/gpsimd/gpsimd.h.
_START = 0xE000_0000
_TENSORS = 14
_MAGIC = 0x48424D31
_TABLE_WORDS = 16

_BYTES = 2**32 - _START
_LEAST_WINDOW = 16 << 20


def hbm_addresses(sizes: Sequence[int]) -> list[int]:
    """The core address of each tensor, given their sizes in bytes.

    Each takes an aligned window whose size is a power of two, of at least 16 MB.
    """
    if len(sizes) > _TENSORS:
        raise InputError(
            f"{len(sizes)} HBM tensors are to be mapped, but the cores can see {_TENSORS}",
            fix="join some of them, or pass the small ones as tiles",
        )
    windows = [1 << (max(int(size), _LEAST_WINDOW) - 1).bit_length() for size in sizes]
    if sum(windows) > _BYTES:
        raise InputError(
            f"the mapped HBM tensors need {sum(windows) >> 20} MB of addresses, but the cores have "
            f"{_BYTES >> 20} MB; each takes a power of two, of at least {_LEAST_WINDOW >> 20} MB",
            fix="map fewer or smaller tensors, and let the kernel load from the others",
        )
    addresses, free = [0] * len(sizes), _START
    # Largest first, so that alignment wastes nothing.
    for index in sorted(range(len(sizes)), key=lambda index: -windows[index]):
        addresses[index] = free
        free += windows[index]
    return addresses


def hbm_table(arrays: Sequence[NDArray[Any]]) -> NDArray[np.int32]:
    """The value of a kernel's `gp_hbm` argument when these tensors are mapped, in this order."""
    table = np.zeros((1, _TABLE_WORDS), np.uint32)
    table[0, : len(arrays)] = hbm_addresses([array.nbytes for array in arrays])
    table[0, -1] = _MAGIC
    return table.view(np.int32)
